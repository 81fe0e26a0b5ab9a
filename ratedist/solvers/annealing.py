"""Many slopes of the bottleneck's problem: points that are distributions, under KL.

The slopes are annealed downwards from an atom for each point, as many at a time as fill an array
worth the interpreter's overhead. Each is searched for missing atoms, and then offered its
neighbours' answers in both directions, which makes the curve concave.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from ratedist.solvers.batch import Batch, midpoints
from ratedist.solvers.free import MAX_ATOMS, FreeProblem
from ratedist.solvers.problem import Code
from ratedist.support.arrays import Floats
from ratedist.support.progress import track
from ratedist.support.threads import one_blas_thread

_STEEPEST = 1e5  # above this slope, x·log y keeps too few digits of βd
_GROUP = 12_000  # entries of the arrays of one batch
_TALL = 400  # points, above which an atom for each is too costly a start in few dimensions
_NEWTON_COLUMNS = 40
_NEWTON_CELLS = 1000  # of a table whose every slope is finished by Newton's method
_ROUGH = 1e-4  # a tolerance from which that finish is left out
_SEARCH_WORK = 1e6  # seeds × points × columns, at one slope
_SEARCHES = 10
DEBUG = False
_PEAK = 2e-4  # log c from which a peak is tried as an atom
_NEW_ATOMS = 4
_TIE = 1e-10  # objectives closer than this are equal


class AnnealedProblem(FreeProblem):
    """A free problem whose points sum to 1, and whose divergence is KL."""

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if 0 < beta <= 1:  # relevance never exceeds complexity
            return replace(self._single_atom(beta), gap=0.0)
        if self._is_tall or not self._anneals(beta) or self.prover.chart is not None:
            return super().solve(beta, start, prove=prove)
        with one_blas_thread():
            roots = _roots(start) if start and beta <= start.beta < np.inf else self._identity
            codes = self._descended(np.array([beta]), roots[:, None])
            return next(self._finished(self._searched(codes), progress=False))

    def sweep(self, betas: Sequence[float], progress: bool | None = False) -> Iterator[Code]:
        if self._is_tall:
            return iter(track(super().sweep(betas), "slopes", len(betas), progress))
        slopes = [beta for beta in betas if self._anneals(beta)]
        with one_blas_thread():
            found = list(track(self._downwards(slopes[::-1]), "slopes", len(slopes), progress))
            codes = self._exchanged(self._exchanged(found[::-1])[::-1])
            finished = self._finished([code for code, _ in codes], progress)
            annealed = {code.beta: code for code in finished}
            return iter([annealed.get(beta) or self.solve(beta) for beta in betas])

    @property
    def _is_tall(self) -> bool:
        return self.cloud.size > _TALL and self.cloud.dimension <= _NEWTON_COLUMNS

    def _anneals(self, beta: float) -> bool:
        return 1 < beta <= _STEEPEST and 1 < self.cloud.size <= MAX_ATOMS

    @cached_property
    def _batch(self) -> Batch:
        return Batch(self.cloud)

    @property
    def _identity(self) -> Floats:
        return np.sqrt(self._batch.joint)

    def _single_atom(self, beta: float) -> Code:
        objective = beta * self.information
        return Code(
            beta,
            np.ones(1),
            self.cloud.mean[None],
            0.0,
            self.information,
            objective,
            objective,
            True,
            0,
        )

    def _downwards(self, betas: Sequence[float]) -> Iterator[tuple[Code, bool]]:
        """The code at each falling slope, and whether a search had to mend it."""
        roots, done = self._identity, 0
        while done < len(betas):
            size = len(roots) * max(self.cloud.points.shape)
            group = np.array(
                betas[done : done + (1 if self._batch.is_wide else _GROUP // size + 1)]
            )
            first = self._descended(group, np.repeat(roots[:, None], len(group), axis=1))
            codes = self._searched(first, done)
            for code, old in zip(codes, first, strict=True):
                yield code, code.objective < old.objective - 10 * self._accuracy
            roots, done = _roots(codes[-1]), done + len(group)

    def _exchanged(self, found: list[tuple[Code, bool]]) -> list[tuple[Code, bool]]:
        """Start each slope again from the one before it, where that could do better."""
        found = found.copy()
        for before, here in pairwise(range(len(found))):
            (source, mended), (code, _) = found[before], found[here]
            beats = source.rate + code.beta * source.distortion < code.objective - _TIE * code.beta
            if beats or (mended and source.beta < code.beta):
                rival = self._descended(np.array([code.beta]), _roots(source)[:, None])[0]
                if rival.objective < code.objective:
                    found[here] = rival, rival.objective < code.objective - self._accuracy
        return found

    @property
    def _accuracy(self) -> float:
        return float(np.clip(self.tol / 20, 1e-12, 5e-8))

    def _searched(self, codes: list[Code], turn: int = 0) -> list[Code]:
        """Add the peaks of c as atoms, for as long as that helps."""
        codes, open_ = codes.copy(), np.arange(len(codes))
        for search in range(turn, turn + _SEARCHES):
            betas = np.array([codes[i].beta for i in open_])
            stack = _stacked([codes[i] for i in open_])
            log_z = self._batch.assign(betas, stack)[2]
            peaks, heights = self._batch.climb(betas, log_z, self._seeds(betas, stack, search))
            rising = heights.max(axis=0) > _PEAK
            if DEBUG and heights.max() > 2e-5:
                print(betas, heights.max(axis=0), heights.argmax(axis=0))
            if not rising.any():
                break
            best = np.argsort(-heights, axis=0)[:_NEW_ATOMS], np.arange(len(open_))
            weights = np.where(heights[best] > _PEAK, 0.01 / len(stack), 0.0)
            starts = np.concatenate([stack, np.sqrt(weights[..., None] * peaks[best])])
            open_, rivals = open_[rising], self._descended(betas[rising], starts[:, rising])
            gains = np.array([codes[i].objective for i in open_]) - [r.objective for r in rivals]
            if DEBUG:
                print("   gain", gains)
            for i, rival in compress(zip(open_, rivals, strict=True), gains > 0):
                codes[i] = replace(rival, n_iter=rival.n_iter + codes[i].n_iter)
            open_ = open_[gains > self._accuracy]
            if not len(open_):
                break
        return codes

    def _seeds(self, betas: Floats, stack: Floats, turn: int) -> Floats:
        """Where a missing atom may lie: near a point, towards the mean, or between two atoms.

        A large table offers a share of its points, and ``turn`` says which.
        """
        cloud = self.cloud
        count = max(int(_SEARCH_WORK / cloud.points.size), 8)
        stride = -(-cloud.size // count)
        offsets = np.vstack(
            [cloud.points[turn % stride :: stride] - cloud.mean, np.zeros(cloud.dimension)]
        )
        reaches = (betas / (1 + betas), np.full(len(betas), 0.4))
        seeds = [cloud.mean + offsets[:, None] * reach[:, None] for reach in reaches]
        return np.concatenate([*seeds, midpoints(stack, count)])

    def _descended(self, betas: Floats, roots: Floats) -> list[Code]:
        """The unproven codes that the iteration reaches, or a single atom where that is as good."""
        ends = self._batch.descend(betas, roots, self._accuracy, self.max_iter)
        roots = self._batch.tidied(betas, ends.roots)
        objectives, posterior, _ = self._batch.assign(betas, roots)
        pooled, weights = roots * roots, self.cloud.weights
        masses, outputs = pooled.sum(axis=-1), posterior @ weights
        marginals = masses / masses.sum(axis=0)
        noise = -np.einsum("tbx,tbx->bx", posterior, np.log(posterior + 1e-300)) @ weights
        rates = -(outputs * np.log(outputs + 1e-300)).sum(axis=0) - noise
        costs = -(outputs * np.log(marginals + 1e-300)).sum(axis=0) - noise
        codes = []
        for i, (beta, objective) in enumerate(
            zip(betas.tolist(), objectives.tolist(), strict=True)
        ):
            used = masses[:, i] > 0
            code = Code(
                beta,
                marginals[used, i],
                pooled[used, i] / masses[used, i, None],
                max(float(rates[i]), 0.0),
                max(float(objective - costs[i]) / beta, 0.0),
                objective,
                objective,
                bool(ends.converged[i]),
                int(ends.n_steps[i]),
            )
            if objective > beta * (self.information - 1e-13):
                code = replace(
                    self._single_atom(beta), converged=code.converged, n_iter=code.n_iter
                )
            codes.append(code)
        return codes

    def _finished(self, codes: list[Code], progress: bool | None) -> Iterator[Code]:
        """Prove what can be proven, and give a tight tolerance the accuracy of Newton's method."""
        is_provable = self.prover.chart is not None
        is_small = (
            self.cloud.dimension <= _NEWTON_COLUMNS and self.cloud.points.size <= _NEWTON_CELLS
        )
        polish = self.tol < _ROUGH and (is_provable or is_small)
        if codes and is_provable and not polish:
            codes = self._proven_together(codes)
        for code in track(codes, "proofs", enabled=progress):
            unfinished = polish or (is_provable and code.gap > self.tol)
            yield FreeProblem.solve(self, code.beta, code) if unfinished else code

    def _proven_together(self, codes: list[Code]) -> list[Code]:
        betas = np.array([code.beta for code in codes])
        log_weights = np.log(self.cloud.weights) - self._batch.assign(betas, _stacked(codes))[2]
        found = self.prover.bound(betas, log_weights, 0.95 * self.tol, 0.05 * self.tol, rough=0.5)
        gaps = np.maximum(found.bounds, 0) + 1e-13 * betas
        return [
            replace(code, gap=min(float(gap), code.gap))
            for code, gap in zip(codes, gaps, strict=True)
        ]


def _roots(code: Code) -> Floats:
    return np.sqrt(code.marginal[:, None] * np.asarray(code.atoms))


def _stacked(codes: list[Code]) -> Floats:
    """The codes' laws in the form that a `Batch` takes."""
    laws = [_roots(code) for code in codes]
    stack = np.zeros((max(map(len, laws)), len(laws), laws[0].shape[1]))
    for i, law in enumerate(laws):
        stack[: len(law), i] = law
    return stack
