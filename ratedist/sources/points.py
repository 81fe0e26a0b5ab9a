"""A source made of finitely many weighted points, or of letters."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ratedist.support.arguments import as_points, as_weights, counted, normalised
from ratedist.support.arrays import Floats, Integers
from ratedist.support.labels import require_same_order, rows_of


class Source:
    """Samples, or points with weights.

    Parameters
    ----------
    points : array or DataFrame of shape (n,) or (n, d)
        Samples of text are categories. They are counted, and each becomes one named letter.
    weights : array of shape (n,), optional
        Probabilities or counts. Equal by default.
    names : sequence of str, optional
        A name for each column; by default those of a DataFrame or Series.

    Attributes
    ----------
    points : array, in the shape given
    rows : array of shape (n, d)
        The same points, always two-dimensional.
    weights : array of shape (n,)
        Normalised to sum to 1.
    total : float
        The sum of the weights as given: the number of observations, if they were counts.
    names : tuple of str, or None
    row_labels : sequence or None
        The index of a pandas object, or the names of letters.
    kind : {"samples", "weighted points", "categories", "pmf"}
        What was read. The points of the last two are only the numbers 0, 1, 2, … of letters.

    Examples
    --------
    >>> import ratedist as rd
    >>> rd.Source([1.5, 2.0, 4.0], weights=[2, 1, 1])
    Source(3 weighted points)
    >>> rd.Source(["left", "right", "left", "wait"])
    Source(4 samples of 3 categories)
    """

    def __init__(
        self,
        points: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        names: Sequence[Hashable] | None = None,
    ) -> None:
        require_same_order(points=points, weights=weights)
        self.row_labels: Any = rows_of(points).labels
        self.kind = "samples" if weights is None else "weighted points"
        if categories := _categories(points):
            self.kind, (self.row_labels, index) = "categories", categories
            given = None if weights is None else as_weights(weights, "weights", len(index))
            weights = np.bincount(index, given, len(self.row_labels))
        self.rows = as_points(np.arange(len(self.row_labels)) if categories else points, "points")
        n = len(self.rows)
        counts = np.ones(n) if weights is None else as_weights(weights, "weights", n)
        self.weights: Floats = normalised(counts)
        with np.errstate(over="ignore"):
            self.total = float(counts.sum())
        self.rows.flags.writeable = self.weights.flags.writeable = False
        self.points: Floats = self.rows[:, 0] if np.ndim(points) == 1 else self.rows
        if names is None:
            names = getattr(points, "columns", [getattr(points, "name", None)])
        self.names = None if list(names) == [None] else tuple(map(str, names))
        if self.names and len(self.names) != self.dimension:
            raise ValueError(f"names must have an entry for each of {self.dimension} columns")

    @classmethod
    def of_letters(cls, weights: Floats, labels: Sequence[Hashable] | None, kind: str) -> Self:
        """The letters 0, 1, 2, … with these probabilities or counts, and these names."""
        source = cls(np.arange(len(weights)), weights)
        source.row_labels, source.kind = labels, kind
        return source

    @classmethod
    def restored(
        cls, points: Floats, weights: Floats, total: float, names: Any, row_labels: Any, kind: str
    ) -> Self:
        """A source from its own attributes. Normalising twice would change the last digits."""
        source = cls(points, weights, names=names)
        if not np.allclose(source.weights, weights, rtol=1e-12, atol=0):
            raise ValueError("the weights do not sum to 1")
        source.weights, source.total = weights, float(total)
        source.row_labels, source.kind, weights.flags.writeable = row_labels, kind, False
        return source

    @property
    def dimension(self) -> int:
        """The number of coordinates of a point."""
        return int(self.rows.shape[1])

    @property
    def description(self) -> str:
        """What was read, such as "1,000 samples" or "a pmf on 3 letters"."""
        is_counted = self.total > 1.5 and self.total.is_integer()
        if self.kind == "pmf" or (self.kind == "categories" and not is_counted):
            return f"a pmf on {counted(len(self), 'letters')}"
        if self.kind == "categories":
            return f"{counted(self.total, 'samples')} of {counted(len(self), 'categories')}"
        space = f" in {self.dimension:,} dimensions" if self.dimension > 1 else ""
        return counted(len(self), self.kind) + space

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Source({self.description})"


def merged(source: Source) -> Source:
    """The same law, on its distinct points of positive weight, in order."""
    used = source.weights > 0
    rows = source.points[used]
    points, index = np.unique(rows, axis=0 if rows.ndim > 1 else None, return_inverse=True)
    return Source(points, np.bincount(index.ravel(), source.weights[used]))


def is_text(values: object) -> bool:
    """Whether ``values`` is a flat run of text, not all of which spells numbers; "01" does not."""
    try:
        cells = np.asarray(values)
        if cells.ndim != 1 or cells.dtype.kind not in "OUT":
            return False
    except ValueError:
        return False
    try:
        cells.astype(float)
    except (TypeError, ValueError, OverflowError):
        return all(isinstance(x, str) or _is_missing(x) for x in np.asarray(values, dtype=object))
    return any(isinstance(x, str) and x[0] == "0" and x[1:].isdecimal() for x in cells.tolist())


def _is_missing(cell: object) -> bool:
    return not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>")


def _categories(values: Any) -> tuple[tuple[str, ...], Integers] | None:
    """For samples of text: the distinct names, and each sample's number among them."""
    if not is_text(values):
        return None
    for place, cell in enumerate(np.asarray(values, dtype=object)):
        if _is_missing(cell):
            raise ValueError(f"points[{place}] is missing: remove it, or give it a name")
    found, index = np.unique(np.asarray(values, dtype=str), return_inverse=True)
    declared = getattr(getattr(values, "dtype", None), "categories", found)
    places = {str(name): place for place, name in enumerate(declared)}
    return tuple(places), np.array([places[name] for name in found])[index]
