"""Reproduction laws for a population, fitted on some rows and chosen on others.

For any law q that was fitted without them, the mean of −log Z over new rows is unbiased for
F(q) ≥ min F. Two kinds of law compete: k atoms, and under squared error a mixture of k normal
laws. The second is fitted as a Gaussian mixture with no eigenvalue below 1/2β, which is reverse
water-filling in each component, and its rate is not capped at log k. The slopes are taken in
rising order. Each starts from the fits of the last, and doubles or halves k while that pays.
Whole numbers have a third law, on the whole numbers themselves, which serves the steepest slopes.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.core.pointwise import NormalMixture, costs_of
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.quadratic import Squared
from ratedist.solvers.mixture.covariances import gaussians
from ratedist.solvers.mixture.em import Fit, descend
from ratedist.solvers.mixture.gaussians import Gaussians
from ratedist.solvers.mixture.model import Bregman, Model
from ratedist.solvers.seeding import seed_centres
from ratedist.support.arrays import Floats

_TOL = 1e-3  # nats: far below the sampling error of any test set
_STEPS, _FIRST_STEPS = 7, 19  # of EM: from the fit at another slope, and from seeds
_MAX_DEFICIT = 1.0  # nats: atoms that are this far behind normal laws never catch up
_MOST_WHOLE = 4096  # atoms of a law on whole numbers


class _Candidate(NamedTuple):
    fit: Fit
    law: Law
    objectives: Floats  # −log Z of each validation row

    def beats(self, other: "_Candidate") -> bool:
        """Whether it is better by more than the noise of the validation rows."""
        with np.errstate(invalid="ignore"):
            gains = other.objectives - self.objectives
            return bool(gains.mean() > _TOL + 0.5 * gains.std() / len(gains) ** 0.5)


class _Fitter(ABC):
    """The search for k for one kind of law. It keeps the latest fit for each k that was tried."""

    def __init__(
        self, rows: Floats, validation: Floats, divergence: Divergence, rng: np.random.Generator
    ) -> None:
        self.rows, self.validation, self.divergence, self.rng = rows, validation, divergence, rng
        self.data = WeightedPoints.uniform(rows, divergence)
        self.fits: dict[int, Fit] = {}
        self.k = 1

    @property
    @abstractmethod
    def max_k(self) -> int:
        """The largest k: the rows must determine a fit, and a step of EM must stay quick."""

    @abstractmethod
    def model(self, rows: Floats, beta: float) -> Model:
        """The fitter's model of some rows."""

    @abstractmethod
    def law(self, model: Model, fit: Fit) -> Law:
        """The reproduction law of a fit."""

    def best(self, beta: float) -> _Candidate:
        """Double k for as long as that pays, allowing one doubling that does not; else halve it."""
        model, start = self.model(self.rows, beta), self.k
        best, k = self._fitted(model, beta, start), 2 * start
        while k <= min(self.max_k, (4 if self.k < 8 else 2) * self.k):
            if (rival := self._fitted(model, beta, k)).beats(best):
                best, self.k = rival, k
            k *= 2
        while 1 < self.k <= start and (rival := self._fitted(model, beta, self.k // 2)).beats(best):
            best, self.k = rival, self.k // 2
        return best

    def _fitted(self, model: Model, beta: float, k: int) -> _Candidate:
        # Where one component has been enough, those of a larger fit have merged, and stay so.
        if k in self.fits and (k == 1 or self.k > 1):
            start, steps = self.fits[k], _STEPS
        else:
            seeds = next(seed_centres(self.data, k, [self.rng], spread=k <= 64))
            atoms = model.atoms_at(np.clip(seeds, *self.data.inside)[None])[0]
            start, steps = Fit(np.full(len(atoms), 1 / len(atoms)), atoms, []), _FIRST_STEPS
        fit = self.fits[k] = descend(model, [start], _TOL, steps)[0]
        law = self.law(model, fit)
        costs = costs_of(law, beta, self.divergence, self.validation)
        return _Candidate(fit, law, costs.objectives(beta))


class _Atoms(_Fitter):
    @property
    def max_k(self) -> int:
        n, d = self.rows.shape
        return min(n, 1024, int(3e8 / (n * (d + 20))))

    def model(self, rows: Floats, beta: float) -> Model:
        return Bregman(WeightedPoints.uniform(rows, self.divergence), beta)

    def law(self, model: Model, fit: Fit) -> Law:
        return off_the_edge(Law(fit.marginal, fit.atoms), model.data)


class _Normals(_Fitter):
    @property
    def max_k(self) -> int:
        n, d = self.rows.shape
        return min(n // (d + 4), 128, int(6e8 / (n * (d * d + 40))))

    def model(self, rows: Floats, beta: float) -> Model:
        return gaussians(rows, np.full(len(rows), 1 / len(rows)), "full", floor=0.5 / beta)

    def law(self, model: Model, fit: Fit) -> Law:
        assert isinstance(model, Gaussians)
        variances, axes = np.linalg.eigh(model.covariances(fit.atoms))
        return NormalMixture(fit.marginal, fit.atoms[:, : model.dimension], axes, variances)


def off_the_edge(law: Law, data: WeightedPoints) -> Law:
    """Give each atom half a row more, inside the domain, where the data reach its edge.

    Otherwise a new row with a count where an atom has none would be infinitely far from it.
    """
    low, high = data.divergence.domain.bounds(data.dimension)
    touches = (data.low == low) | (data.high == high)
    if not touches.any():
        return law
    centre = data.divergence.domain.centre(data.dimension)
    inside = data.mean + (centre - data.mean) / (data.size + 1)
    shares = 0.5 / (law.marginal[:, None] * data.size + 1)
    return Law(law.marginal, law.atoms + shares * (inside - law.atoms))


def _on_whole_numbers(rows: Floats, divergence: Divergence) -> Law | None:
    """The rows' frequencies, with Good and Turing's unseen mass spread over twice their range.

    At a steep slope a new row that is on no atom costs β·d without bound; here it costs its log q.
    """
    domain, d = divergence.domain, rows.shape[1]
    if domain.simplices(d) or (rows % 1).any():
        return None
    first, last, (least, most) = rows.min(axis=0), rows.max(axis=0), domain.bounds(d)
    reach, inset = (last - first) / 2, 0.0 if getattr(domain, "closed", False) else 1e-9
    low = np.ceil(np.clip(least + inset, first - reach, first))
    sizes = np.floor(np.clip(most - inset, last, last + reach)) - low + 1
    if np.log(sizes).sum() > np.log(_MOST_WHOLE):
        return None
    steps = np.array(list(itertools.product(*(range(int(size)) for size in sizes))))
    places = (rows - low) @ (len(steps) / np.cumprod(sizes))
    counts = np.bincount(places.astype(int), minlength=len(steps))
    unseen = 1 + np.count_nonzero(counts == 1)
    return Law((counts + unseen / len(steps)) / (len(rows) + unseen), low + steps)


def fitted_laws(
    training: Floats,
    validation: Floats,
    divergence: Divergence,
    betas: Iterable[float],
    rng: np.random.Generator,
) -> Iterator[Law]:
    """A law for each of the rising positive slopes, refitted at the end on both sets of rows."""
    fitters: list[_Fitter] = [_Atoms(training, validation, divergence, rng)]
    if type(divergence) is Squared:
        fitters.insert(0, _Normals(training, validation, divergence, rng))
    rows = np.vstack([training, validation])
    previous: _Candidate | None = None
    whole, trial = _on_whole_numbers(rows, divergence), _on_whole_numbers(training, divergence)
    for beta in betas:
        found = {fitter: fitter.best(beta) for fitter in fitters}
        fitter = fitters[-1] if found[fitters[-1]].beats(found[fitters[0]]) else fitters[0]
        best = found[fitter]
        if found[fitters[-1]].objectives.mean() > best.objectives.mean() + _MAX_DEFICIT:
            fitters.pop()
        # A law for a gentler slope is smoother, and can serve better than one that overfits.
        if previous is not None:
            again = costs_of(previous.law, beta, divergence, validation).objectives(beta)
            previous = previous._replace(objectives=again)
        if previous is None or not previous.beats(best):
            model = fitter.model(rows, beta)
            previous, law = best, fitter.law(model, descend(model, [best.fit], _TOL, _STEPS)[0])
        takes_whole = trial is not None and _wins(trial, previous, beta, divergence, validation)
        yield whole if takes_whole and whole is not None else law


def _wins(whole: Law, best: _Candidate, beta: float, divergence: Divergence, rows: Floats) -> bool:
    """A steep slope gives ``whole`` a tie: the rare values that favour it may miss ``rows``."""
    costs = costs_of(whole, beta, divergence, rows)
    rival = best._replace(objectives=costs.objectives(beta))
    return not best.beats(rival) if beta * costs.distortions.mean() < 0.1 else rival.beats(best)
