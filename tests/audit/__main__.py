"""The long audit: ``python -m tests.audit --problems 20000``."""

import argparse
import signal
import sys
import time
from collections import Counter

from joblib import Parallel, delayed

from tests.audit.trial import CHECKS, OUTCOMES, name_for, trial

PATIENCE = 60  # seconds of CPU, after which a problem counts as a hang


def _hang(*_):
    raise TimeoutError(f"no answer in {PATIENCE} s")


def attempt(name, seed):
    signal.signal(signal.SIGPROF, _hang)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    start = time.process_time()
    try:
        outcome = trial(name, seed)
    except Exception as error:
        outcome = "fault"
        print(f"FAULT --only {name} --first {seed}: {error!r:.200}", flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return name, outcome, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description="Check random problems against an oracle.")
    parser.add_argument("--problems", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", choices=CHECKS, metavar="CHECK", help="one row of the table")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.problems)
    jobs = (delayed(attempt)(options.only or name_for(seed), seed) for seed in seeds)
    results = Parallel(options.jobs)(jobs)

    print("| Check | problems |", " | ".join(OUTCOMES), "| CPU s |")
    print("|---" + "|--:" * (len(OUTCOMES) + 2) + "|")
    for name in (*CHECKS, "all"):
        if rows := [row for row in results if name in (row[0], "all")]:
            counts, seconds = Counter(row[1] for row in rows), round(sum(row[2] for row in rows))
            cells = name, len(rows), *(counts[outcome] for outcome in OUTCOMES), seconds
            print("|", " | ".join(map(str, cells)), "|")
    return any(outcome == "fault" for _, outcome, _ in results)


if __name__ == "__main__":
    sys.exit(main())
