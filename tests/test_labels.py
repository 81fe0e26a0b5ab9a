"""No public call pairs the rows or columns of two arguments against their labels.

The interface is walked by signature. Wherever data can meet other data, in a second argument or in
the object itself, each parameter needs a case in CASES or a reason in UNPAIRED. A case is called
as it stands, and then once for each axis that has text labels, with that axis shuffled.
"""

import inspect
import itertools
import re
from functools import cache, partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import ratedist as rd

ROWS, COLUMNS, OUTPUTS = list("abc"), list("uv"), list("rst")
P = pd.Series([0.5, 0.3, 0.2], ROWS)
N = pd.Series([9, 8, 7], ROWS)
X = pd.DataFrame([[1.0, 2], [4, 3], [6, 7]], ROWS, COLUMNS)  # paired both ways
BY_ROW = X.set_axis(range(2), axis=1)
BY_COLUMN = X.reset_index(drop=True)
LINE, POINT = X["u"], X.loc["a"]
MANY = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=COLUMNS)
COUNTS = pd.DataFrame([[9, 2, 1], [3, 8, 2], [1, 4, 7]], ROWS, OUTPUTS)
COSTS = pd.DataFrame([[0, 1, 3], [2, 0, 1], [4, 2, 0]], ROWS, OUTPUTS)
CHANNEL = COUNTS.div(COUNTS.sum(axis=1), axis=0)
ENCODER = CHANNEL.set_axis(range(3), axis=1)
LETTERS = pd.Series([1.0, 3, 7], OUTPUTS)
FORM = pd.DataFrame([[2, 0.5], [0.5, 1]], COLUMNS, COLUMNS)
SQUARED, MAHALANOBIS, SOURCE = rd.divergence("squared"), rd.Mahalanobis(FORM), rd.Source(BY_COLUMN)


@cache
def fitted(name, family=None):
    options = {"family": family} if family else {}
    return getattr(rd, name)(2, **options).fit(BY_COLUMN)


def method(estimator, name, family=None):
    return lambda **given: getattr(fitted(estimator, family), name)(**given)


def fit(estimator, name="fit", **options):
    return lambda **given: getattr(getattr(rd, estimator)(2, **options), name)(**given)


def built(estimator, k=3):
    return lambda **given: getattr(rd, estimator)(k, **given).fit(BY_COLUMN)


def onto(kind):
    return lambda **given: SQUARED.project(POINT, kind(**given))


def reloaded(**given):
    rd.solve(P, COSTS, beta=1).save("code.rd")
    return rd.load("code.rd", **given)


def case(name, call=None, *, aligned=None, **arguments):
    """``aligned`` gives a number of the result, for a call that may match labels and go on."""
    if call is None:
        call = rd.plot if name.startswith("plot.") else rd
        for part in name.removeprefix("plot.").split("."):
            call = getattr(call, part)
    return name, call, arguments, aligned


def coding_cases(name, **target):
    further = COSTS.set_axis(range(3), axis=1) ** 2
    yield case(name, source=P, distortion=COSTS, reproduction=LETTERS, **target)
    yield case(name, source=BY_COLUMN, distortion="squared", reproduction=BY_COLUMN, **target)
    yield case(name, source=BY_COLUMN, distortion=MAHALANOBIS, **target)
    yield case(name, source=P, distortion=COSTS, constraints=[(COSTS**2, 1)], **target)
    yield case(name, source=P, distortion="hamming", constraints=[(further, 1)], **target)
    yield case(name, source=P, distortion=COSTS, perception=(COSTS, 0.1), **target)
    for source in rd.Noisy(ENCODER), rd.SideInformation(ENCODER, "decoder"):
        yield case(name, source=source, distortion=COSTS, reproduction=LETTERS, **target)
    chain = rd.Markov(CHANNEL.set_axis(ROWS, axis=1), block=2)
    for source in chain, rd.SideInformation(ENCODER), rd.Independent([P, P]):
        yield case(name, source=source, distortion=further, **target)


def mixture_cases():
    for known, family in ("exposure", "poisson"), ("trials", "binomial"), ("variance", "gaussian"):
        line = partial(fit, "BregmanMixture", family=family)
        given = {"X": LINE.to_frame(0), "sample_weight": P, known: N}
        yield case("npmle", source=LINE, family=family, **{known: N})
        law = cache(partial(rd.npmle, LINE, family, **{known: N}))
        yield case(
            "MixingLaw.predict", lambda law=law, **new: law().predict(**new), x=LINE, **{known: N}
        )
        yield case("BregmanMixture.fit", line(), **given)
        yield case("BregmanMixture.fit_predict", line("fit_predict"), **given)
        for name in "aic", "bic", "score", "predict", "predict_proba", "score_samples":
            weights = {"sample_weight": 10 * P} if name in ("aic", "bic", "score") else {}

            def call(name=name, line=line, base=given, **given):
                return getattr(line()(**base), name)(**given)

            yield case(f"BregmanMixture.{name}", call, X=given["X"], **weights, **{known: N})
    for name in "aic", "bic", "score", "predict", "predict_proba", "score_samples":
        yield case(f"BregmanMixture.{name}", method("BregmanMixture", name), X=BY_COLUMN)
    for name in "mixture_to_code", "plot.mixture", "plot.equivalence":
        call = case(name)[1]
        yield case(name, lambda data, f=call: f(fitted("BregmanMixture"), data), data=BY_COLUMN)


CASES = [
    *coding_cases("solve", beta=1),
    *coding_cases("curve", betas=[1]),
    *mixture_cases(),
    case("MixingLaw.predict", lambda x: rd.npmle(X, "poisson").predict(x), x=BY_COLUMN),
    case("npmle", source=X, family="gaussian", variance=X),
    case("Source", points=BY_ROW, weights=P),
    case("Noisy", joint=ENCODER, points=LINE),
    case("SideInformation", joint=ENCODER, points=LINE),
    case("Markov", transitions=CHANNEL.set_axis(ROWS, axis=1), points=LINE),
    case("load", reloaded, source=P),
    case("load", reloaded, distortion=COSTS),
    case("Solution.evaluate", lambda samples: rd.solve(X, "squared", beta=1).evaluate(samples),
         samples=BY_COLUMN),
    case("capacity", channel=ENCODER, cost=N, budget=8),
    case("quantise", source=BY_COLUMN, divergence=MAHALANOBIS, n_levels=2),
    case("Quantiser.encode", lambda points: rd.quantise(X, "squared", 2).encode(points),
         points=BY_COLUMN),
    case("bregman_information", source=BY_COLUMN, divergence=MAHALANOBIS),
    case("shannon_bregman_bound", source=MANY, divergence=MAHALANOBIS, D=1),
    case("information_loss", source=X, divergence=MAHALANOBIS, channel=CHANNEL,
         reproduction=X.set_axis(OUTPUTS)),
    case("estimate_curve", samples=MANY, distortion="squared", betas=[1], test=MANY + 0.01),
    case("estimate_curve", samples=MANY, distortion=MAHALANOBIS, betas=[1]),
    *(case(name, counts=COUNTS, weights=P, **given)
      for name in ("judge_channel", "fit_channel")
      for given in ({"distortion": COSTS}, {"reward": -COSTS})),
    case("bottleneck", samples=(N, N % 2), beta=5),
    case("bottleneck_curve", samples=(N, N % 2), betas=[5]),
    case("JointTable.from_samples", x=N, y=N % 2, weights=P),
    case("JointTable", joint=COUNTS, row_labels=N, column_labels=LETTERS),
    case("gaussian_bottleneck", cov_x=FORM, cov_y=pd.DataFrame(np.eye(3) * 99, ROWS, ROWS),
         cov_xy=X.T, beta=9),
    case("gnid", first=ENCODER, second=N % 2, weights=P),
    case("judge_encoder",
         lambda encoder: rd.judge_encoder(rd.bottleneck_curve(COUNTS, betas=[9]), encoder),
         encoder=ENCODER, aligned=lambda judged: judged.relevance),
    case("SequentialBottleneck.predict", method("SequentialBottleneck", "predict"), X=BY_COLUMN),
    case("BregmanKMeans.fit", fit("BregmanKMeans"), X=BY_ROW, sample_weight=P),
    case("BregmanKMeans.partial_fit",
         lambda **given: rd.BregmanKMeans(2).fit(X).partial_fit(**given), X=X, sample_weight=P),
    case("BregmanKMeans.score", method("BregmanKMeans", "score"), X=X, sample_weight=P),
    case("BregmanKMeans.predict", method("BregmanKMeans", "predict"), X=BY_COLUMN),
    case("BregmanKMeans.transform", method("BregmanKMeans", "transform"), X=BY_COLUMN),
    case("BregmanKMeans", built("BregmanKMeans"), init=BY_COLUMN, divergence=MAHALANOBIS),
    case("BregmanKMeans", built("BregmanKMeans"), divergence="itakura-saito", zero_floor=POINT),
    case("KMeans", built("KMeans"), init=BY_COLUMN),
    case("LindeBuzoGray", built("LindeBuzoGray"), zero_floor=POINT),
    case("InformationTheoreticClustering", built("InformationTheoreticClustering"),
         init=BY_COLUMN.div(BY_COLUMN.sum(axis=1), axis=0)),
    case("BregmanMixture", built("BregmanMixture", 2), init=BY_COLUMN[:2]),
    case("Mahalanobis", A=FORM),
    *(case(name, getattr(MAHALANOBIS, name.split(".")[1]), **{argument: POINT})
      for name, argument in [("Divergence.phi", "x"), ("Divergence.grad", "x"),
                             ("Divergence.hessian", "x"), ("Divergence.conjugate", "theta"),
                             ("Divergence.inverse_grad", "theta")]),
    case("Distortion.__call__", SQUARED, x=X, y=X),
    case("Distortion.__call__", MAHALANOBIS, x=POINT, y=[0, 0]),
    case("Distortion.pairwise", SQUARED.pairwise, X=BY_COLUMN, Y=BY_COLUMN),
    case("Distortion.pairwise", MAHALANOBIS.pairwise, X=BY_COLUMN),
    case("Divergence.centroid", SQUARED.centroid, X=BY_ROW, weights=P),
    case("Divergence.bisector", SQUARED.bisector, y1=POINT, y2=POINT + 1),
    case("Divergence.bisector", MAHALANOBIS.bisector, y1=POINT, y2=[0, 0]),
    case("Divergence.project", MAHALANOBIS.project, y=POINT, onto=rd.Simplex()),
    case("Divergence.project", MAHALANOBIS.project, y=[1, 2], onto=[rd.HalfSpace(POINT, 1)]),
    case("HalfSpace", onto(rd.HalfSpace), normal=X, offset=N),
    case("Affine", onto(rd.Affine), normal=X[:2], offset=N[:2]),
    case("Box", onto(rd.Box), low=POINT, high=POINT + 1),
    case("Family.log_density", rd.family("poisson").log_density, x=X, mean=X),
    case("plot.clusters", lambda **given: rd.plot.clusters(fitted("KMeans"), **given),
         X=X, sample_weight=P),
    case("plot.balls", divergence=MAHALANOBIS, centres=BY_COLUMN, radii=1),
    case("plot.voronoi", divergence="squared", centres=BY_COLUMN, points=BY_COLUMN),
]  # fmt: skip

# Each pattern is matched with "callable(parameter)".
UNPAIRED = {
    r".*\((random_state|rng|bins|betas|D|R|radii|ax|line|options|codec)\)": "settings, not data",
    r".*\.(\w*fit\w*|score)\(y\)": "ignored, as in scikit-learn",
    r"(Sequential|Agglomerative)Bottleneck\.fit\(X\)": "a new fit forgets the last",
    r"bottleneck(_curve)?\(joint\)": "given in place of samples",
    r"gaussian_bottleneck\(beta\)": "slopes, not data",
    r"(Source|plot\.clusters)\(names\)": "new names, which go by position",
    r"(npmle|BregmanMixture)\(family\)|BregmanMixture\(divergence\)": "has no labels",
    r"Bregman\(.*\)": "functions and a domain have no labels",
    r"Family\.(cumulant|log_base|mean|natural|sample)\(.*\)": "a family has no labels",
    r"(mixture_to_code|plot\.\w+)\((mixture|fit|model)\)": "the fit that the cases pair with",
    r"judge_encoder\(curve\)": "the table that the case pairs with",
    r"plot\.(curve|information_plane)\(.*\)": "results drawn side by side",
    r"plot\.population\(band\)": "a result drawn beside the user's points",
    r"shuffle_baseline\(curve\)": "alone but for the seed",
    r"Source\.restored\(.*\)": "a saved source's own parts",
    r"Distortion\.check_columns\(points\)": "the check itself",
}

NOT_DATA = re.compile(r"\b(None|bool|int|float|str|tuple|Axes|PathLike)\b|[][|, ]")
# Solvers hand these to each other. They are plain arrays, which have no labels.
CHECKED = re.compile(r"\b(Floats|Integers|Code|ndarray)\b")


def interface():
    """Each public callable, by the name of the class that defines it, and whether it is bound."""
    for prefix, module in ("", rd), ("plot.", rd.plot):
        for name in module.__all__:
            thing = getattr(module, name)
            is_result = hasattr(thing, "to_dict")  # which only we construct
            if inspect.isfunction(thing) or (inspect.isclass(thing) and not is_result):
                # An estimator's settings meet the data that it is fitted to.
                yield prefix + name, thing, hasattr(thing, "fit")
            for key, member in inspect.getmembers(thing, inspect.isroutine):
                is_ours = (getattr(member, "__module__", None) or "").startswith("ratedist")
                if is_ours and inspect.isclass(thing) and (key[0] != "_" or key == "__call__"):
                    yield member.__qualname__, member, inspect.isfunction(member)


def data_parameters(function):
    if inspect.isclass(function) and issubclass(function, Warning):
        return []
    found = []
    for name, parameter in inspect.signature(function).parameters.items():
        kind = parameter.annotation
        text = kind if isinstance(kind, str) else inspect.formatannotation(kind)
        text = re.sub(r"\b(?:\w+\.)+(?=\w)", "", text)
        is_checked = CHECKED.search(text) and "Array" not in text
        if name not in ("self", "cls") and NOT_DATA.sub("", text) and not is_checked:
            found.append(name)
    return found


def unaccounted(callables):
    tried = {(name, key) for name, _, arguments, _ in CASES for key in arguments}
    missing = set()
    for name, function, is_bound in callables:
        parameters = data_parameters(function)
        for key in parameters if len(parameters) + is_bound > 1 else []:
            key = "exposure" if key == "known" else key  # **known
            is_excused = any(re.fullmatch(pattern, f"{name}({key})") for pattern in UNPAIRED)
            if (name, key) not in tried and not is_excused:
                missing.add(f"{name}({key})")
    return sorted(missing)


def test_every_argument_that_can_meet_another_has_a_case_or_a_reason():
    missing = unaccounted(interface())
    assert not missing, f"add to CASES or UNPAIRED: {', '.join(missing)}"


def test_a_new_call_or_a_new_argument_is_noticed():
    def new(source: "object", prior: "np.typing.ArrayLike | None", tol: "float"): ...

    assert unaccounted([("new", new, False)]) == ["new(prior)", "new(source)"]
    assert unaccounted([("solve", new, False)]) == ["solve(prior)"]


def test_help_shows_signatures_as_they_were_written():
    ours = {name: call for name, call, _ in interface() if name != "ConvergenceWarning"}
    assert [name for name in ours if "numpy._typing" in str(inspect.signature(ours[name]))] == []


def shuffles(value):
    """``value`` with each of its axes that has text labels reversed in turn."""
    if isinstance(value, pd.Series | pd.DataFrame):
        for axis, labels in enumerate(value.axes):
            if isinstance(labels[0], str):
                yield value.reindex(labels[::-1], axis=axis)
    elif isinstance(value, tuple | list):
        make = getattr(value, "_make", type(value))
        for place, item in enumerate(value):
            yield from (make([*value[:place], x, *value[place + 1 :]]) for x in shuffles(item))


@pytest.mark.filterwarnings("ignore::ratedist.ConvergenceWarning")
@pytest.mark.parametrize(("name", "call", "arguments", "aligned"), CASES, ids=[c[0] for c in CASES])
def test_a_shuffled_axis_is_refused(name, call, arguments, aligned, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = call(**arguments)
    plt.close("all")
    each = (zip(itertools.repeat(key), shuffles(value)) for key, value in arguments.items())
    variants = list(itertools.chain(*each))
    assert variants
    for key, shuffled in variants:
        if aligned:
            assert aligned(call(**arguments | {key: shuffled})) == pytest.approx(aligned(expected))
            continue
        # The second wording is scikit-learn's.
        with pytest.raises(ValueError, match=r"in different orders|in the same order"):
            call(**arguments | {key: shuffled})
