"""Do the world's languages name colours efficiently?

Reproduces Zaslavsky, Kemp, Regier and Tishby (2018) on the World Color Survey:

    python -m experiments.colour_naming FOLDER [--figure colour-naming.png]

FOLDER holds chips.csv (chip, L, a, b, prior) and naming.csv.gz (language, chip, term, count).
If it also holds frontier.csv (beta, objective_bits), the frontier is compared with that.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import softmax

import ratedist as rd
from ratedist.plot.style import COLOURS, legend, panels

PERCEPTUAL_VARIANCE = 64  # in CIELAB units, as in the study
FEWEST_ANSWERS = 5  # a language with fewer for some chip is left out

# Dense just above 1, where the languages lie.
BETAS = np.concatenate(
    [
        np.linspace(1, 1.1, 84),
        1.1 + 0.005 * np.arange(1, 21),
        1.2 + 0.025 * np.arange(1, 33),
        2 * 2 ** (np.arange(1, 49) / 4),
    ]
).round(6)


def meanings(lab, prior):
    """p(m, u): a speaker who sees chip m has in mind a Gaussian blur of chips u around it."""
    blur = softmax(-cdist(lab, lab, "sqeuclidean") / (2 * PERCEPTUAL_VARIANCE), axis=1)
    return prior[:, None] * blur


def read_joint(folder):
    chips = pd.read_csv(folder / "chips.csv", index_col="chip")
    joint = meanings(chips[["L", "a", "b"]].to_numpy(), chips["prior"].to_numpy())
    return pd.DataFrame(joint, index=chips.index, columns=chips.index)


def judge_languages(folder, frontier):
    """A row of scores for each language that has enough answers."""
    answers = pd.read_csv(folder / "naming.csv.gz", dtype={"term": str}, keep_default_na=False)
    scores = {}
    for language, own in answers.groupby("language"):
        counts = own.pivot_table("count", "chip", "term", aggfunc="sum", fill_value=0)
        counts = counts.reindex(list(frontier.table.row_labels), fill_value=0)
        if counts.sum(axis=1).min() >= FEWEST_ANSWERS:
            judged = rd.judge_encoder(frontier, counts, as_published=True)
            names = ("complexity", "accuracy", "beta", "efficiency_loss", "gnid")
            scores[language] = {name: getattr(judged, name) for name in names}
    return pd.DataFrame.from_dict(scores, orient="index")


def draw(frontier, scores, path):
    figure, (plane, spread) = panels(2)
    frontier.plot(plane)
    plane.scatter(scores.complexity, scores.accuracy, s=6, color=COLOURS[1], label="languages")
    plane.set_ylabel("accuracy I(T;Y) (bits)")
    legend(plane, loc="lower right", bbox_to_anchor=(0.95, 0))
    spread.scatter(scores.efficiency_loss, scores.gnid, s=12, color=COLOURS[1])
    spread.set(xlabel="efficiency loss (bits)", ylabel="gNID to the optimal encoder")
    spread.set(xlim=(0, None), ylim=(0, None))
    figure.savefig(path, dpi=160)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder of the survey's tables")
    parser.add_argument("--figure", type=Path, default=Path("colour-naming.png"))
    options = parser.parse_args()
    for name in ("chips.csv", "naming.csv.gz"):
        if not (options.folder / name).is_file():
            parser.error(f"{options.folder} has no {name}")

    began = time.perf_counter()
    frontier = rd.bottleneck_curve(read_joint(options.folder), betas=BETAS)
    objectives = frontier.objectives
    print(f"frontier: {len(frontier)} slopes in {time.perf_counter() - began:.1f} s")
    if (options.folder / "frontier.csv").is_file():
        given = pd.read_csv(options.folder / "frontier.csv")
        excess = np.interp(given.beta, BETAS, objectives) - given.objective_bits
        print(f"objective minus frontier.csv: {excess.min():.1e} to {excess.max():.1e} bits")

    scores = judge_languages(options.folder, frontier)
    print(f"{len(scores)} languages\n{scores.agg(['mean', 'std']).round(3)}")
    draw(frontier, scores, options.figure)
    print(f"figure: {options.figure}")


if __name__ == "__main__":
    main()
