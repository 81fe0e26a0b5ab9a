"""Which columns of a table are points, and which make a matrix."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ratedist.bottlenecks.table import JointTable
from ratedist.io.layout import excerpt
from ratedist.io.numerals import counts_up, is_number, is_word
from ratedist.io.tables import Table
from ratedist.support.arrays import Floats

_FEWEST_NUMBERED = 5  # Fewer values can rise in equal steps by chance.
_WEIGHT_NAME = re.compile(r"n|p|pmf|prior|(count|weight)s?|freq(uenc(y|ies))?|prob\w*", re.I)


def point_columns(table: Table, wanted: Sequence[str], taken: Sequence[int] = ()) -> list[int]:
    """The ``wanted`` columns; by default every column of numbers that is not ``taken``."""
    if wanted:
        return [table.find(name) for entry in wanted for name in _names(table, entry)]
    if len(free := [j for j in range(len(table.header)) if j not in taken]) == 1:
        return free
    columns = _number_columns(table, taken)
    choose = f"choose from {table.describe(columns)} with --column"
    if name := _weight_name(table, columns):
        raise ValueError(
            f"does {name!r} hold weights or a coordinate? Pass --weights {name!r}, or {choose}"
        )
    if len(columns) > 1 and len(table) >= _FEWEST_NUMBERED:
        for j in columns:
            if table.header[j] and counts_up(table.top(j)):
                raise ValueError(f"{table.header[j]!r} may only number the rows: {choose}")
    return columns


def refuse_hidden_pmf(table: Table, columns: Sequence[int]) -> None:
    """A distortion matrix's source may be stored beside it, and would pass for one more letter."""
    letters = set(table.labels(0))  # "p" and "n" can be letters too.
    if name := _weight_name(table, [j for j in columns if table.header[j] not in letters]):
        raise ValueError(
            f"does {name!r} hold the source's weights or a letter's distortions? Pass "
            f"--weights {name!r}, or give the weights with --pmf"
        )


def matrix_columns(
    table: Table, labels: str | None, taken: Sequence[int] = ()
) -> tuple[int | None, list[int]]:
    """The column of row labels, if any, and the columns of entries.

    ``labels`` names the former, or is "none"; by default it is found.
    """
    if labels is None:
        label = _label_column(table, taken)
    else:
        label = None if labels == "none" else table.find(labels)
    return label, _number_columns(table, [*taken] if label is None else [*taken, label])


def joint_table(table: Table, labels: str | None) -> JointTable:
    """A table with a row for each value of X and a column for each value of Y."""
    label, columns = matrix_columns(table, labels)
    if len(columns) < 2:
        raise ValueError(
            f"a joint table needs two or more columns of counts, not only "
            f"{table.describe(columns)}; for one observation a row, pass --pairs X Y"
        )
    row_labels = None if label is None else table.labels(label)
    return JointTable(table.amounts(columns), row_labels, [table.name(j) for j in columns])


def cross_table(table: Table, x: str, y: str, weights: str | None) -> JointTable:
    """The counts of the pairs of values in two columns."""
    counts = None if weights is None else table.amounts([table.find(weights)])[:, 0]
    xs, ys = (_values(table, table.find(name)) for name in (x, y))
    return JointTable.from_samples(xs, ys, counts)


def _values(table: Table, column: int) -> list[Any]:
    """Numbers as numbers, so that 1 and 1.0 are one value, and anything else as text."""
    categories = table.categories(column)
    if any(map(is_word, set(categories))):
        return categories
    numbers = table.numbers([column])[:, 0].tolist()
    return [int(number) if number.is_integer() else number for number in numbers]


def letters(table: Table, columns: Sequence[int]) -> Floats:
    """Columns as an (n, d) array in which a word is its place in alphabetical order."""
    text = table.label_columns()
    return np.column_stack(
        [_places(table, j) if j in text else table.numbers([j]) for j in columns]
    )


def _places(table: Table, column: int) -> Floats:
    words, places = np.unique(table.categories(column), return_inverse=True)
    table.note(
        f"numbered the values {excerpt(words.tolist())} of {table.describe([column])} from 0"
    )
    return places.astype(float)


def _names(table: Table, entry: str) -> list[str]:
    """Commas separate names, unless they are part of one."""
    is_one = entry.casefold() in map(str.casefold, table.header)
    return [entry] if is_one else entry.split(",")


def _number_columns(table: Table, taken: Sequence[int]) -> list[int]:
    text = set(table.label_columns())
    free = [j for j in range(len(table.header)) if j not in taken]
    columns = [j for j in free if j not in text]
    if not columns:
        found = (
            f"; {table.describe(free[:1])} starts with {table.top(free[0])[0]!r}" if free else ""
        )
        raise ValueError(f"there is no column of numbers to use{found}")
    if ignored := [j for j in free if j in text]:
        table.note(f"not using the labels in {table.describe(ignored)}")
    if table.is_total(columns[-1], columns[:-1]):
        table.note(f"left out {table.name(columns[-1])!r}, the sum of the other columns")
        columns.pop()
    return columns


def _weight_name(table: Table, columns: Sequence[int]) -> str | None:
    return next(filter(_WEIGHT_NAME.fullmatch, (table.header[j] for j in columns)), None)


def _label_column(table: Table, taken: Sequence[int]) -> int | None:
    if text := table.label_columns():
        return text[0]
    corner, *names = table.header
    if 0 in taken or not is_word(corner):
        return None
    if names and all(map(is_number, names)):
        return 0
    first = table.top(0)
    # A distortion matrix can start 0, 1, 2 too, but then the rows agree with the column.
    if counts_up(first) and first != table.cells[0, : len(first)].tolist():
        raise ValueError(
            f"does {corner!r} hold row labels or data? Pass --labels {corner!r} or --labels none"
        )
    return None
