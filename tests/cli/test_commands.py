import csv
import io
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import ratedist as rd

TWO_GROUPS = "name,x\n=a,0\nb,1\nc,2\nd,100\ne,102\n"
SYMMETRIC = "x,$a,b\n=u,9,1\n<v>,1,9\n"


def h2(p):
    return stats.entropy([p, 1 - p], base=2)


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize(
    ("source", "table"),
    [
        ("--pmf 1,3", None),
        ("in.csv -d hamming", "not now\nyes\nnot now\nnot now\n"),
        ("in.csv -d hamming", "answer\nyes\nno\nyes\nyes\n"),
        ("in.csv -c X -w n -d absolute", "x;n\n4,5;1\n5,5;3\n"),
        ("in.csv --reproduction 0,1", "x\n0\n1\n1\n1\n"),
        ("in.csv --matrix --pmf 0.25,0.75", "0,1\n1,0\n"),
        ("in.csv --matrix --pmf 0.25,0.75", "a,b\n0,1\n1,0\n"),
        ("in.csv --matrix -w p", "letter,p,a,b,c\na,1,0,1,inf\nb,3,1,0,inf\n"),
        ("--distribution bernoulli:0.25 -d hamming", None),
    ],
)
def test_each_way_to_give_a_biased_coin(run, source, table):
    point = run(f"curve {source} -D 0.1 --json", table)
    assert point["rate"] == pytest.approx(h2(0.25) - h2(0.1), abs=1e-7)
    assert point["status"] == "optimal"


def test_a_curve_is_printed_written_drawn_and_saved(run):
    files = "--out c.csv --plot c.svg --save c.npz"
    result = run(f"curve --pmf 1,1 --betas 1,2 --unit nats --bound --check --json {files}")
    D = 1 / (1 + np.exp([1, 2]))
    R = [math.log(2) * (1 - h2(d)) for d in D]
    assert result["distortions"] == pytest.approx(D)
    assert result["rates"] == pytest.approx(R)
    assert result["bounds"] == pytest.approx(R)
    assert [float(row["rate"]) for row in rows_of("c.csv")] == result["rates"]
    assert [row["verdict"] for row in rows_of("c.csv")] == ["agree", "agree"]
    assert rd.load("c.npz").rates == pytest.approx(R)
    assert "<svg" in Path("c.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "table"),
    [("--matrix", "x,p,a,b\na,0.25,0,1\nb,0.75,1,0\n"), ("-d hamming", "x,p\na,0.25\nb,0.75\n")],
)
def test_a_column_of_probabilities_is_not_taken_for_data(run, options, table):
    assert "--weights 'p'" in run(f"curve in.csv {options}", table, code=1).err


def test_a_matrix_has_a_bound_and_letters_of_any_name(run):
    point = run("curve in.csv --matrix --D 0.1 --bound --json", "x,p,n\np,0,1\nn,1,0\n")
    assert [point["rate"], point["bound"]] == pytest.approx([1 - h2(0.1)] * 2)


def test_a_named_distribution(run):
    point = run("curve --distribution 'norm(5, scale=2)' -D 1 --bound --json")
    assert [point["rate"], point["bound"]] == pytest.approx([1, 1], abs=1e-5)


def test_standard_input_to_standard_output(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"x\n1\n3\n")))
    (row,) = csv.DictReader(run("curve - -d 'pnorm(2)' --betas 0 --out -").out.splitlines())
    assert float(row["distortion"]) == pytest.approx(1)


@pytest.mark.parametrize("distortion", ["squared", "itakura-saito", "i-divergence"])
def test_old_faithful_is_proven_at_every_point(run, data, distortion):
    run(f"curve '{data}/faithful.csv' --column waiting --distortion {distortion} --out c.csv")
    assert {row["status"] for row in rows_of("c.csv")} == {"optimal"}


def test_cluster(run):
    fit = run("cluster in.csv -k 2 --json --out k.csv --plot k.png", TWO_GROUPS)
    assert sorted(fit["cluster_centers_"]) == [[1], [101]]
    assert fit["inertia_"] == pytest.approx(4)
    rows = rows_of("k.csv")
    assert (rows[0]["row"], rows[0]["label"]) == ("2", "'=a")
    assert [int(row["cluster"]) for row in rows] == fit["labels_"]


def test_cluster_says_what_a_zero_stands_for(run):
    done = run("cluster in.csv -k 2 -d itakura-saito", "power\n4\n0\n5\n3\n")
    assert "in 'power' 0 is read as 0.004" in done.err


def test_mixture_of_distant_groups(run):
    fit = run("mixture in.csv -k 2 --json", TWO_GROUPS)
    means = [1, 1, 1, 101, 101]
    expected = stats.norm(means, math.sqrt(0.8)).logpdf([0, 1, 2, 100, 102]).sum()
    expected += 3 * math.log(0.6) + 2 * math.log(0.4)
    assert fit["log_likelihood_"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ("--exposure t", stats.poisson([2, 4])),
        ("--trials t", stats.binom([10, 20], 0.2)),
        ("--variance t", stats.norm(8 / 3, np.sqrt([10, 20]))),
        ("-c x -f binomial:6", stats.binom(6, 0.5)),
    ],
)
def test_npmle_of_data_with_too_little_spread_is_one_component(run, options, law):
    fit = run(f"mixture in.csv {options} --json", "x,t\n2,10\n4,20\n")
    assert fit["log_likelihood"] == pytest.approx(
        law.logpmf([2, 4]).sum() if hasattr(law, "pmf") else law.logpdf([2, 4]).sum()
    )


@pytest.mark.parametrize(
    ("options", "table"),
    [("", SYMMETRIC), ("--pairs x y -w n", "x,y,n\nu,0,9\nu,1,1\nv,0,1\nv,1.0,9\n")],
)
def test_bottleneck_of_a_symmetric_channel(run, options, table):
    point = run(f"bottleneck in.csv {options} --complexity {1 - h2(0.2)} --json", table)
    assert point["relevance"] == pytest.approx(1 - h2(0.2 * 0.9 + 0.8 * 0.1), abs=1e-6)


def test_labels_stay_text(run):
    shown = run("bottleneck in.csv --beta 5 -o e.csv --plot e.pdf", SYMMETRIC + "\x1b[2Jw,5,5\n")
    assert [row["x"] for row in rows_of("e.csv")][:2] == ["'=u", "<v>"]
    assert r"\x1b[2Jw" in shown.out


@pytest.mark.parametrize("options", ["-c b", "--bottleneck"])
def test_explore(run, options):
    assert (
        "explorer.html"
        in run(f"explore in.csv {options} --n-points 4 --title '<b>'", SYMMETRIC).out
    )
    assert "&lt;b&gt;" in Path("explorer.html").read_text(encoding="utf-8")


def test_demo_says_where_its_figures_are(run):
    shown = run("demo").out
    figures = list(Path.cwd().glob("*.png"))
    assert len(figures) == 4
    assert all(str(path) in shown and path.read_bytes().startswith(b"\x89PNG") for path in figures)


def test_letters_match_whether_written_as_whole_numbers_or_not(run):
    Path("trials.csv").write_text("stimulus\n2.0\n1.0\n2.0\n2.0\n")
    line = "curve in.csv --matrix --source trials.csv --beta 0 --json"
    assert run(line, ",u,v\n2,0,1\n1,2,0\n")["distortion"] == 0.5
    line = "curve in.csv -d hamming --reproduction 1 --beta 0 --json"
    assert run(line, "word\na\nb\na\na\n")["distortion"] == 0.75


def test_words_that_are_numbered_among_several_columns_get_a_key(run):
    said = run("curve in.csv -c a,b -d hamming --beta 1", "a,b\nup,1\ndown,1\nup,2\n")
    assert "in 'a', 0 is 'down', 1 is 'up'" in said.err


def test_binary_words_are_not_merged_as_numbers(run):
    words = "word,y\n0,a\n00,b\n01,a\n1,b\n"
    assert run("curve in.csv -c word -d hamming -D 0 --json", words)["rate"] == pytest.approx(2)
    assert run("bottleneck in.csv --pairs word y --beta 99 --json")["relevance"] == pytest.approx(1)
