"""Composite sources and further limits, each reduced to a problem that is already solved.

- Independent sources: each is solved by itself at one slope, and the results add.
- Side information at both ends: the same for each p(x|y), with the weights p(y).
- A noisy source: the plain problem for the observation Z, under E[d(X, x̂) | z].
- A Markov chain: the plain problem for its blocks, with the weight 1/n.
- Side information at the decoder (Wyner and Ziv, 1976): a channel to the maps t from Y to the
  reproduction letters, under E[d(x, t(Y)) | x]. This and further limits are a `ChannelProgram`.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np

from ratedist.certificate.code import Code
from ratedist.coding.inputs import distinct_rows
from ratedist.coding.spec import ProblemSpec
from ratedist.core.channels import MAX_ENTRIES
from ratedist.core.program import ChannelLaw, ChannelProgram, Limit
from ratedist.core.tilted import centred, variance
from ratedist.geometry.distortion import Distortion
from ratedist.solvers.channel.problem import ChannelProblem
from ratedist.solvers.independent import (
    ConditionalProblem,
    FirstPartProblem,
    IndependentProblem,
    MarkovProblem,
    part_codes,
)
from ratedist.solvers.problem import Problem
from ratedist.sources.composite import Noisy, SideInformation
from ratedist.sources.points import Source
from ratedist.support.arguments import limit_size
from ratedist.support.arrays import Floats, Integers
from ratedist.support.units import nats_per

MAX_MAPS = 20_000
MAX_PROGRAM_ROWS, MAX_PROGRAM_ENTRIES = 2_000, 4_000_000
_UNUSED = 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class CompositeSpec(ProblemSpec):
    """``given`` holds the plain problem of X, or that of each independent source."""

    source: Any
    given: tuple[ProblemSpec, ...]
    limits: tuple[Limit, ...] = ()

    @property
    def is_fixed(self) -> bool:
        return all(spec.is_fixed for spec in self.given)

    @property
    def is_plain(self) -> bool:
        return False

    @cached_property
    def parts(self) -> tuple[ProblemSpec, ...]:
        """The problems that are solved side by side, and added with weights."""
        return ()

    def parts_of(self, code: Code) -> list[tuple[ProblemSpec, Code]]:
        return list(zip(self.parts, part_codes(code), strict=True)) if self.parts else []

    def rerun(self, located: Code) -> Code:
        if self.locator is self.problem:
            return located
        if located.beta == np.inf:  # a lossless code is known by its formula, not by its law
            return self.problem.solve(np.inf)
        return self.problem.certify(located.law, located.beta)

    def channel(self, code: Code) -> Floats:
        return self.problem.channel(code)

    @cached_property
    def _observed(self) -> tuple[Floats, Floats]:
        """The law of the table's columns, and that of X given each."""
        return _conditioned(self.source.table.T)

    def _plain(self, points: Floats, weights: Floats, **changes: Any) -> ProblemSpec:
        """The plain problem of X, for another source and with any other ``changes``."""
        own: dict[str, Any] = {"tol": self.tol, "effort": self.effort}
        own |= {name: getattr(self, name) for name in ("source_labels", "reproduction_labels")}
        return replace(self.given[0], source=Source(points, weights), **own | changes)


class IndependentSpec(CompositeSpec):
    """Independent sources."""

    @cached_property
    def parts(self) -> tuple[ProblemSpec, ...]:
        share = self.tol / len(self.given)
        return tuple(replace(spec, tol=share, effort=self.effort) for spec in self.given)

    @cached_property
    def problem(self) -> Problem:
        return IndependentProblem([part.problem for part in self.parts])

    @cached_property
    def locator(self) -> Problem:
        if all(part.locator is part.problem for part in self.parts):
            return self.problem
        return IndependentProblem([part.locator for part in self.parts])

    def tilts(self, code: Code) -> Floats:
        each = [part.tilts(c).reshape(-1, 2) for part, c in self.parts_of(code)]
        limit_size([len(j) for j in each], "the tilted information", "use .parts", MAX_ENTRIES)
        return reduce(lambda first, second: (first[:, None] + second).reshape(-1, 2), each)

    def dispersion(self, code: Code) -> float:
        return sum(part.dispersion(c) for part, c in self.parts_of(code))

    @property
    def has_normal_approximation(self) -> bool:
        return all(part.has_normal_approximation for part in self.parts)


class ConditionalSpec(CompositeSpec):
    """Side information at both ends. There is a part for each value of Y that occurs."""

    @cached_property
    def parts(self) -> tuple[ProblemSpec, ...]:
        points = self.given[0].points.points
        return tuple(self._plain(points, column) for column in self.source.table.T if column.any())

    @cached_property
    def problem(self) -> Problem:
        shares = self.source.table.sum(axis=0)
        return ConditionalProblem(
            [part.problem for part in self.parts], shares[shares > 0], self.is_fixed
        )

    def channel(self, code: Code) -> Floats:
        """Of shape (n, k, m). A value of Y that never occurs gets the marginal."""
        channels = [part.channel(c) for part, c in self.parts_of(code)]
        if not self.is_fixed:  # each part has its own atoms
            ends = np.cumsum([0] + [channel.shape[1] for channel in channels])
            widths = zip(channels, ends, ends[-1] - ends[1:], strict=False)
            channels = [np.pad(c, ((0, 0), (before, after))) for c, before, after in widths]
        whole = np.tile(code.marginal, (*self.source.table.shape, 1))
        whole[:, self.source.table.any(axis=0)] = np.stack(channels, axis=1)
        return whole

    def tilts(self, code: Code) -> Floats:
        """For each x and y. Each part's is taken about the whole code, not about its own."""
        table, parts = self.source.table, self.parts_of(code)
        used, whole = table.any(axis=0), np.zeros((*table.shape, 2))
        rates, distortions = np.array([(c.rate, c.distortion) for _, c in parts]).T
        shares = table.sum(axis=0)[used]
        shifts = centred(rates, shares) + centred(distortions, shares, code.beta)
        whole[:, used] = np.stack([part.tilts(c) for part, c in parts], axis=1) + shifts
        return whole

    def dispersion(self, code: Code) -> float:
        return variance(self.tilted_information(code).ravel(), self.source.table.ravel())


class NoisySpec(CompositeSpec):
    """A noisy source. For a Bregman divergence, E[d(X, x̂) | z] = d(E[X | z], x̂) + a constant."""

    @cached_property
    def parts(self) -> tuple[ProblemSpec, ...]:
        """The plain problem of Z; with free points, also the constant, as a one-letter source."""
        (x,), (p, posterior) = self.given, self._observed
        rows = x.points.rows
        means = np.clip(posterior @ rows, rows.min(axis=0), rows.max(axis=0))
        if self.is_fixed:
            return (self._plain(means, p, measure=_mean(posterior, x.matrix)),)
        noise, one = np.array([[p @ self._noise(means)]]), np.ones(1)
        constant = self._plain(one, one, measure=noise, tol=1e-6 * self.tol, source_labels=None)
        return self._plain(means, p), constant

    @cached_property
    def problem(self) -> Problem:
        return FirstPartProblem([part.problem for part in self.parts])

    def tilts(self, code: Code) -> Floats:
        observed, its_code = self.parts_of(code)[0]
        values, z = observed.tilts(its_code), observed.points
        return (
            values if self.is_fixed else values + centred(self._noise(z.rows), z.weights, code.beta)
        )

    def dispersion(self, code: Code) -> float:
        """The noise adds β²·Var(d | Z, X̂), which the encoder cannot see.

        See Kostina and Verdú, "Nonasymptotic noisy lossy source coding" (2016).
        """
        (p, posterior), channel = self._observed, self.channel(code)
        d = self.given[0].matrix if self.is_fixed else self._distortions(code.atoms)
        d = np.where(np.isinf(d), 0.0, d)  # such pairs never occur
        spread = sum(
            share * row @ (d - row @ d) ** 2 @ outputs
            for share, row, outputs in zip(p, posterior, channel, strict=True)
        )
        noise = code.beta**2 * float(spread) if spread > 1e-28 * np.abs(d).max() ** 2 else 0.0
        return variance(self.tilted_information(code), p) + noise

    def _noise(self, means: Floats) -> Floats:
        """E[d(X, E[X | z]) | z] for each z."""
        posterior, d = self._observed[1], self._distortions(means).T
        return np.asarray(np.vecdot(posterior, np.where(posterior > 0, d, 0)))

    def _distortions(self, atoms: Floats) -> Floats:
        (x,) = self.given
        assert isinstance(x.measure, Distortion)
        return x.measure.matrix(x.points.rows, atoms)


class MarkovSpec(CompositeSpec):
    """A Markov chain. Blocks are listed with their last letter running fastest."""

    @property
    def has_normal_approximation(self) -> bool:
        return False

    @cached_property
    def parts(self) -> tuple[ProblemSpec, ...]:
        """The plain problem of a block, under the sum of its letters' distortions."""
        (x,), n = self.given, self.source.block
        words = _words(len(x.points), n)
        p = x.points.weights[words[:, 0]] * self.source.table[words[:, :-1], words[:, 1:]].prod(1)
        rows = x.points.rows[words].reshape(len(p), -1)
        if not self.is_fixed:
            return (self._plain(rows, p, tol=self.tol * n),)
        matrix = reduce(_side_by_side, [x.matrix] * n)
        letters = _letters(x, _words(x.matrix.shape[1], n))
        return (self._plain(rows, p, measure=matrix, letters=letters, tol=self.tol * n),)

    @cached_property
    def problem(self) -> Problem:
        return MarkovProblem(self.parts[0].problem, self.source)

    @cached_property
    def locator(self) -> Problem:
        """The blocks alone, whose gap a search can close."""
        return FirstPartProblem([self.parts[0].problem], [1 / self.source.block])

    def tilts(self, code: Code) -> Floats:
        return np.asarray(self.parts[0].tilts(part_codes(code)[0]) / self.source.block)

    def dispersion(self, code: Code) -> float:
        return float(self.parts[0].dispersion(part_codes(code)[0]) / self.source.block)


class ProgramSpec(CompositeSpec):
    """Further limits, or side information at the decoder, or both."""

    @cached_property
    def encoded(self) -> tuple[Floats, Floats, Floats, list[Floats]]:
        """For what the encoder sees: its law, p(y|·), the letters, and each distortion's matrix."""
        (x,), source = self.given, self.source
        matrices = [x.matrix, *(np.asarray(c) for c, _, law in self.limits if law is None)]
        p, words = x.points.weights, _words(x.matrix.shape[1], 1)
        side: Floats = np.ones((len(p), 1))
        if isinstance(source, Noisy):
            p, posterior = self._observed
            matrices, side = [_mean(posterior, d) for d in matrices], np.ones((len(p), 1))
        elif isinstance(source, SideInformation):
            side, words = _conditioned(source.table)[1], decoder_maps(x, source)
            matrices = [_mean(side[:, None], d[:, words.T])[:, 0] for d in matrices]
            side = side[:, source.table.any(axis=0)]
        return p, side, _letters(x, words), matrices

    @cached_property
    def distinct(self) -> tuple[Integers, Floats, Integers]:
        """The program has equal rows once, and none of weight 0: see `_merged`."""
        p, side, _, matrices = self.encoded
        return _merged(p, np.hstack([side, *matrices]))

    @cached_property
    def problem(self) -> ChannelProblem:
        (_, side, letters, matrices), (rows, p, _) = self.encoded, self.distinct
        limits = [
            Limit(d[rows], limit.bound) for d, limit in zip(matrices[1:], self.limits, strict=False)
        ]
        size, m = len(p), len(letters)
        for costs, bound, reference in self.limits[len(limits) :]:
            if costs is not None and reference is not None:
                kept, reference, _ = _merged(reference, costs)
                costs, size = costs[kept], size + len(kept) + m
            limits.append(Limit(costs, bound, reference))
        advice = "use fewer letters, or bin the source"
        limit_size((size, size), "the program's Newton system", advice, MAX_PROGRAM_ROWS**2)
        limit_size((size, m, side.shape[1]), "the program", advice, MAX_PROGRAM_ENTRIES)
        program = ChannelProgram(p, matrices[0][rows], side[rows], limits)
        tol = self.tol * nats_per(self.unit)
        return ChannelProblem(program, letters, tol=tol, max_iter=self.max_iter)

    def reach(self, target: str, value: float, *more: Any, **options: Any) -> Code:
        code = self.problem.at_distortion(value) if target == "D" else None
        return code or super().reach(target, value, *more, **options)

    def channel(self, code: Code) -> Floats:
        return np.asarray(np.vstack([self.problem.channel(code), code.marginal])[self.distinct[2]])

    def listed(self, code: Code) -> list[int] | None:
        """The least used maps are left out, up to a total chance of `_UNUSED` for each letter."""
        if not isinstance(self.source, SideInformation):
            return None
        channel = self.problem.channel(code)
        order = np.argsort(channel.max(axis=0))
        return sorted(order[channel[:, order].cumsum(axis=1).max(axis=0) > _UNUSED].tolist())

    def multipliers(self, code: Code) -> Floats:
        assert isinstance(code.law, ChannelLaw)
        return self.problem.program.prices(code.law)

    def tilts(self, code: Code) -> Floats:
        assert isinstance(code.law, ChannelLaw)
        law = replace(code.law, slope=code.beta)
        return np.vstack([self.problem.program.tilts(law), np.zeros(2)])[self.distinct[2]]

    def dispersion(self, code: Code) -> float:
        return variance(self.tilted_information(code), self.encoded[0])

    @property
    def has_normal_approximation(self) -> bool:
        return isinstance(self.source, Source) and self.limits[-1].reference is None


def one_each(distortion: Any, count: int) -> list[Any]:
    """A list of distortions has one for each source, unless it is a matrix's list of rows."""
    first = distortion[0] if isinstance(distortion, list | tuple) and distortion else 0
    if np.ndim(first) == 1 or isinstance(first, int | float):
        return [distortion] * count
    if len(distortion) != count:
        raise ValueError(f"distortion lists {len(distortion)} distortions for {count} sources")
    return list(distortion)


def decoder_maps(x: ProblemSpec, source: SideInformation) -> Integers:
    """Each map from Y to the reproduction letters. A value that never occurs gets the first."""
    m, used = x.matrix.shape[1], source.table.sum(axis=0) > 0
    if m ** (k := int(used.sum())) > MAX_MAPS:
        raise ValueError(
            f"side information at the decoder needs every map from {k} values of Y to {m} "
            f"reproduction letters, and {m}^{k} is more than the limit of {MAX_MAPS:,}: merge "
            "values of Y, or use fewer letters; at='both' gives a lower bound at any size"
        )
    limit_size((len(x.points), m**k, len(used)), "the program", "bin X", MAX_PROGRAM_ENTRIES)
    maps = np.zeros((m**k, len(used)), np.intp)
    maps[:, used] = _words(m, k)
    return maps


def _words(letters: int, length: int) -> Integers:
    return np.array(list(product(range(letters), repeat=length)))


def _side_by_side(first: Floats, second: Floats) -> Floats:
    """The sum of two distortions, between pairs of letters."""
    return (first[:, None, :, None] + second[:, None]).reshape(len(first) * len(second), -1)


def _letters(x: ProblemSpec, words: Integers) -> Floats:
    """Each word of reproduction letters as one point."""
    return words.astype(float) if x.letters is None else x.letters[words].reshape(len(words), -1)


def _conditioned(table: Floats) -> tuple[Floats, Floats]:
    """The law of the rows, and that of the columns given each; an empty row gets their marginal."""
    p = table.sum(axis=1)
    rows = np.where(p[:, None] > 0, table, table.sum(axis=0))
    return p, rows / rows.sum(axis=1, keepdims=True)


def _mean(laws: Floats, costs: Floats) -> Floats:
    """``laws @ costs``, where an infinite cost of probability 0 counts for nothing."""
    forbidden = np.isinf(costs)
    means = np.where(laws @ forbidden > 0, np.inf, laws @ np.where(forbidden, 0.0, costs))
    least = means.min(axis=-1, keepdims=True)
    # Rounding must not break a tie, which would raise the rate at the least distortion.
    return np.where(np.isclose(means, least, rtol=1e-14, atol=0), least, means)


def _merged(p: Floats, rows: Floats) -> tuple[Integers, Floats, Integers]:
    """The distinct rows of positive weight, their weights, and each row's place or else −1."""
    used, places = np.flatnonzero(p > 0), np.full(len(p), -1)
    first, places[used] = distinct_rows(rows[used])
    return used[first], np.bincount(places[used], p[used]).astype(float), places
