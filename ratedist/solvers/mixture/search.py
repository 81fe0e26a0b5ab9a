"""The fitter: a search for the best mixture of k atoms, which is not a convex problem.

1. A weighted sample takes the place of large data.
2. Seeded starts race: all take a few steps of EM, the best third go on, and so on.
3. The winner is regrouped. EM cannot leave a fit in which two atoms do the work of one, so two are
   merged and another is split, for as long as that lowers F (after Ueda, Nakano, Ghahramani and
   Hinton, 2000).
4. EM runs to the end on all the data.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from ratedist.core.points import WeightedPoints
from ratedist.solvers.mixture.em import Fit, descend, fit_atoms
from ratedist.solvers.mixture.model import Bregman, Model, least_distortion
from ratedist.solvers.mixture.moves import Splits, merges, transfers, without_twins
from ratedist.solvers.seeding import coreset, seed_centres
from ratedist.support.arrays import Floats
from ratedist.support.parallel import parallel_stream
from ratedist.support.progress import track

_LONG_ROWS = 8  # counts in a typical row, from which EM would freeze near its seeds


def fit_mixture(
    model: Model,
    k: int,
    *,
    tol: float,
    max_steps: int,
    n_starts: int | None = None,
    rng: np.random.Generator | None = None,
    starts: Sequence[tuple[Floats, Floats]] = (),
    anneal: bool = False,
    effort: int = 1,
    n_jobs: int | None = None,
) -> Fit:
    """The best mixture of ``k`` atoms that was found.

    Parameters
    ----------
    tol : float
        EM ends when F keeps falling by less than this.
    max_steps : int
        Of EM, for the start that is kept.
    n_starts : int, optional
        Seeded starts: by default from 48 on small problems to 3 on large ones. It may be 0.
    starts : sequence of (marginal, atoms)
        Further starts of at most k atoms, such as the fit at a nearby slope.
    anneal : bool
        Whether one start is annealed. Rows of many counts always have such a start.
    effort : int
        A factor on the size of the sample and, within limits, on the default starts.
    """
    rng = rng or np.random.default_rng(0)
    n, width = len(model.weights), len(model.limits[0])
    size = effort * max(k * max(80, min(width, 6 * model.dimension)), 600, n // 100)
    size = max(size, min(250 * k, 2000, n // 10))  # so few cost little more than the interpreter
    sample = model
    if n >= 4 * size:
        sample = model.subset(*coreset(model.weights, model.remoteness(), size, rng.permutation(n)))
        sample = sample.rough()
    data = sample.data
    # Small problems have the most local optima, and are also where a wide search costs least.
    affordable = 4e4 / (data.size * k) if sample is model else 0
    breadth = int(np.clip(affordable, max(3, min(effort, 10**6 // (data.size * k))), 48))
    search = _Search(sample, breadth, tol, max_steps, is_sample=sample is not model)

    fits = [Fit(*start, []) for start in starts]
    if anneal or (k > 1 and data.scaled_weights.sum() > _LONG_ROWS and data.dimension > 1):
        fit = _annealed(data, sample.beta if isinstance(sample, Bregman) else math.inf, k)
        fits.append(fit._replace(atoms=sample.atoms_at(fit.atoms[None])[0]))
    fits = [_grown(sample, fit, k) for fit in fits]
    cost = data.size * k * max((width - model.dimension) / 100, 1)  # matrices make a step dearer
    most = max(breadth, min(affordable, 32 * effort), min(1e5 / cost, 6))
    count = int(most) if n_starts is None else n_starts
    batches = search.seeded(k, min(count, 1) if k == 1 else count, rng, fits)
    winners = list(track(parallel_stream(search.race, batches, n_jobs), "starts"))
    best_few = {round(search.rank(fit), 6): fit for fit in sorted(winners, key=search.rank)[3::-1]}
    best = min(map(search.regrouped, best_few.values()), key=search.rank)
    if sample is model:
        return descend(model, [best], tol, max_steps - best.n_steps)[0]

    # Groups that do not overlap settle in two steps, which repay a rough model only if its matrices
    # are large for their number.
    _, posterior, _ = next(sample.posteriors(best.marginal[None], best.atoms[None]))
    is_slow = width > (2 * k + 9) * model.dimension or posterior.max(axis=1).mean() < 0.998
    rough = model.rough() if tol >= 1e-7 and is_slow else model
    fit = _finished(rough, search, best, tol)
    if rough is model:
        return fit
    blocks = model.posteriors(fit.marginal[None], fit.atoms[None])
    exact = -float(sum(log_z[0] @ model.weights[block] for block, _, log_z in blocks))
    return fit._replace(objectives=np.maximum([*fit.objectives[:-1], exact], exact).tolist())


def _finished(model: Model, search: "_Search", fit: Fit, tol: float) -> Fit:
    """EM on all the data, from a fit to the sample.

    Where components overlap, the sample's noise can favour a grouping that all the data do not, so
    a very promising regrouping is tried again. That is done early, as EM is slowest in a wrong one.
    """

    def run(start: Fit, steps: int) -> Fit:
        steps = min(steps, search.max_steps - start.n_steps)
        return start if start.converged else descend(model, [start], tol, steps)[0]

    def carried(found: Fit) -> Fit:
        sizes = found.marginal * len(search.model.weights)
        return Fit(found.marginal, model.carried(found.atoms, sizes), [])

    # A sample tells the shapes of components poorly, so all the data choose where they can.
    k, width = fit.atoms.shape
    is_noisy = width > 2 * model.dimension and len(model.weights) * k < 2**22
    fit, everywhere = run(carried(fit), 18), _Search(model, 1, tol, 0)
    while len(fit.atoms) > 1:
        patience = 1 if fit.converged else 2  # where EM is slow, a trial is slow to show its worth
        judge = everywhere if is_noisy and not fit.converged else search
        if not (trials := judge.regroupings(fit, 1, odds=1 / patience)):
            break
        trial = run(carried(trials[0]), 6 * patience)
        if _forecast(trial, 2 * patience) > fit.objectives[-1]:
            break
        trial = run(trial, 9 * patience)
        if not search.rank(trial) + 100 * tol + _to_come(fit) + 1e-10 < search.rank(fit):
            break
        fit = trial
    return run(fit, search.max_steps)


def _annealed(data: WeightedPoints, beta: float, k: int) -> Fit:
    """k means, grown from one as the slope rises to ``beta``, or until there are k if that is ∞.

    This is deterministic annealing (Rose, 1998). At each slope the spare atoms split others, and
    are merged back if that split is not yet due. Once there are k they are regrouped, while the
    slope is still gentle enough for points to move. The longest rows count as no longer than the
    upper quartile, or they would be the first to get atoms of their own.
    """
    if data.scales is not None:
        most = np.quantile(data.scales, 0.75, weights=data.weights, method="inverted_cdf")
        scales = np.minimum(data.scales, most)
        data = WeightedPoints(data.points, data.weights, data.divergence, scales)
    fit, full_stages = Fit(np.ones(1), data.mean[None], []), 0
    slope = 0.5 / (data.information or 1.0)  # below the first split, for squared error
    for _ in range(100):  # by when points differ only by rounding
        model = Bregman(data, min(slope, beta))
        fit = _grown(model, fit, min(2 * len(fit.atoms), k))
        fit = fit_atoms(data, model.beta, fit.marginal, fit.atoms, tol=1e-5, max_steps=20)
        fit = without_twins(model, fit, 1e-2 / (k * model.beta * data.scaled_weights.sum()))
        if len(fit.atoms) == k and (full_stages := full_stages + 1) <= 2:
            fit = _Search(model, 4, 1e-4, 100).regrouped(fit)
        if slope >= beta or (beta == math.inf and full_stages == 2):
            break
        slope *= 1.4
    return _grown(model, Fit(fit.marginal, fit.atoms, []), k)


def _grown(model: Model, fit: Fit, k: int) -> Fit:
    while len(fit.atoms) < k:
        fit = Splits(model, fit).cut(slice(k - len(fit.atoms)))
    return fit


class _Search:
    """The stages that work on the sample. ``breadth`` is how many fits are tried at once."""

    def __init__(
        self, model: Model, breadth: int, tol: float, max_steps: int, *, is_sample: bool = False
    ) -> None:
        self.model, self.breadth, self.max_steps = model, breadth, max_steps
        noise = is_sample * len(model.limits[0]) / len(model.weights)  # one atom's chance gain
        self.tol = max(tol, 1e-8, noise / 30)
        # On a sample a regrouping is soon given up, as all the data give it a second chance.
        self.odds, self.cycles = (1.0, 2) if is_sample else (0.5, 5)

    def rank(self, fit: Fit) -> float:
        """F, with no credit for a collapse, and so coarse that rounding settles no tie."""
        return round(fit.objectives[-1] + self.model.collapse_gain(fit.marginal, fit.atoms), 10)

    def seeded(
        self, k: int, count: int, rng: np.random.Generator, others: list[Fit]
    ) -> Iterator[list[Fit]]:
        """Batches of starts that fit in memory together; ``others`` join the first.

        The first starts are k-means++ seeds. Those are much alike, so the next are points drawn by
        weight, and on few points any past 64 are the centroids of a random soft partition.
        """
        data, width = self.model.data, len(self.model.limits[0])
        n_partitions = max(count - 64, 0) if data.size <= 30 * k else 0
        rngs = [np.random.default_rng(s) for s in rng.integers(2**63, size=count - n_partitions)]
        spread = max(len(rngs) // 2, 8)
        seeds = chain(
            seed_centres(data, k, rngs[:spread]),
            seed_centres(data, k, rngs[spread:], spread=False),
            (
                data.centroids(rng.dirichlet(np.ones(k), data.size).T)[1]
                for _ in range(n_partitions)
            ),
        )
        while batch := list(islice(seeds, int(np.clip(2**21 // (k * width), 1, 64)))):
            means = np.clip([each[np.arange(k) % len(each)] for each in batch], *data.inside)
            if width > data.dimension:  # a spread fitted to the seeds' cells would hold them there
                slope = data.dimension / max(least_distortion(data, means).min(), 1e-300)
                fixed, equal = Bregman(data, slope), np.full((len(batch), k), 1 / k)
                for _ in range(min(max(width // data.dimension // 2, 3), 20)):  # these are cheap
                    costs, _, means = fixed.step(equal, means)
                # Starts that have come to the same place need be run only once.
                means = means[np.unique(np.round(np.log(costs + 1), 3), return_index=True)[1]]
            yield others + [Fit(np.full(k, 1 / k), a, []) for a in self.model.atoms_at(means)]
            others = []
        if others:
            yield others

    def race(self, fits: list[Fit], incumbent: Fit | None = None) -> Fit:
        """The best of ``fits``, given up early if none is about to beat the ``incumbent``."""
        steps, on_trial = 4 + self.breadth // 3, incumbent is not None
        while True:
            last = len(fits) == 1 and not on_trial
            going = [fit for fit in fits if not fit.converged]
            if going:
                left = self.max_steps - max(fit.n_steps for fit in going)
                going = descend(self.model, going, self.tol, min(steps * (4 if last else 1), left))
            fits = [fit for fit in fits if fit.converged] + going
            if last:
                return fits[0]
            fits.sort(key=self.rank)
            if incumbent and _forecast(fits[0], self.cycles) > incumbent.objectives[-1]:
                return fits[0]
            fits, steps, on_trial = fits[: -(-len(fits) // 3)], 2 * steps, False

    def regrouped(self, fit: Fit) -> Fit:
        """Regroup while F falls. Of many atoms, several are first moved at once."""
        k, odds = len(fit.atoms), self.odds
        moved, rounds = max(k // 8, 1), max(3_000_000 // (len(self.model.weights) * k), 8)
        for _ in range(min(rounds, 2 * k) if k > 1 else 0):
            trials = self.regroupings(fit, moved, odds) if fit.n_steps < self.max_steps else []
            # A trial also gains what the fit had still to gain, which is no reason to go on.
            needed = 3 * self.tol + _to_come(fit)
            if trials and self.rank(best := self.race(trials, fit)) + needed < self.rank(fit):
                history = fit.objectives + [f for f in best.objectives if f < fit.objectives[-1]]
                history = best.objectives if history[-1] != best.objectives[-1] else history
                fit = best._replace(objectives=history, n_steps=max(fit.n_steps, best.n_steps))
            elif not (moved := moved // 2):
                break
        return fit

    def regroupings(self, fit: Fit, moved: int, odds: float) -> list[Fit]:
        """Starts with atoms merged and others split, the most promising first.

        A narrow search has none unless a split gains ``odds`` times what a merge loses.
        """
        model, k, choices = self.model, len(fit.atoms), math.isqrt(self.breadth)
        fewer = merges(model, fit, choices)
        if choices == 1 and Splits(model, fit).best_gain < odds * fewer[0][0]:
            return []
        trials = []
        for _, merged in fewer:
            while len(merged.atoms) > k - moved:
                merged = merges(model, merged, 1)[0][1]
            splits = Splits(model, merged)
            trials += [
                splits.cut(slice(j, j + moved)) for j in range(min(choices, k - 2 * moved + 1))
            ]
            trials.append(splits.with_points(moved))
        if type(model) is Bregman and len(model.weights) < min(30 * k, 300):
            trials += transfers(model, fit, 2 * self.breadth)
        return trials


def _forecast(fit: Fit, cycles: int = 5) -> float:
    """The objective that a fit would reach in a few more cycles like its last."""
    return fit.objectives[-1] - cycles * (fit.objectives[-2:][0] - fit.objectives[-1])


def _to_come(fit: Fit) -> float:
    return 0.0 if fit.converged else fit.objectives[-1] - _forecast(fit)
