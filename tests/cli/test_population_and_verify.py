"""``curve --population`` and ``verify``."""

from pathlib import Path

import numpy as np
import pytest


def normal_column(seed, n):
    return "x\n" + "\n".join(map(str, np.random.default_rng(seed).normal(size=n)))


def test_a_samples_curve_and_its_populations_are_told_apart(run):
    assert "these 900 points" in run("curve in.csv --beta 2", normal_column(0, 900)).out
    assert "population behind 900 samples" in run("curve in.csv --population --betas 2").out
    Path("test.csv").write_text(normal_column(1, 500))
    band = run(
        "curve in.csv --population --test test.csv --betas 2 --unit nats --confidence 0.999 --json"
    )
    assert band["n_test"] == 500
    assert band["lower"][0] < np.log(2) + 0.5 < band["upper"][0]


@pytest.mark.parametrize(
    "options", ["--population -R 1", "--population --check", "--confidence 0.9"]
)
def test_options_that_would_be_ignored_are_refused(run, options):
    assert "--population" in run(f"curve in.csv {options}", normal_column(0, 50), code=2).err


def test_verify_encloses_a_saved_point_and_fails_an_unconverged_one(run):
    pytest.importorskip("flint")
    run("curve --pmf 1,1 --beta 2 --unit nats --save coin.rd")
    check = run("verify coin.rd --json")
    assert check["verdict"] == "verified"
    assert check["lower"] <= -np.log((1 + np.exp(-2)) / 2) <= check["upper"]
    run("curve --pmf 1,3 --beta 2 --method blahut-arimoto --max-iter 2 --save rough.rd", code=3)
    assert "wide" in run("verify rough.rd", code=3).out


def test_the_test_files_columns_are_found_by_name(run):
    samples, rows = np.random.default_rng(0).normal([0, 50], size=(2, 60, 2))
    np.savetxt("in.csv", samples, header="x y")
    for name, order in ("same", [0, 1]), ("swapped", [1, 0]):
        np.savetxt(f"{name}.csv", rows[:, order], header=" ".join("xy"[j] for j in order))
    line = "curve in.csv --population --betas 1 --json --test"
    assert run(f"{line} swapped.csv")["upper"] == run(f"{line} same.csv")["upper"]
    np.savetxt("capitals.csv", rows[:, ::-1], header="Y X")
    assert run(f"{line} capitals.csv")["upper"] == run(f"{line} same.csv")["upper"]
    np.savetxt("others.csv", rows, header="u v")
    assert "no column 'x'" in run("curve in.csv --population --test others.csv", code=1).err
