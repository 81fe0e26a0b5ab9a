"""Where a grid's data are: under a title and a header, beside row labels, above a totals row."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ratedist.io.delimited import SAMPLE_ROWS
from ratedist.io.grids import Grid
from ratedist.io.numerals import counts_up, is_missing, is_number, is_word

Note: TypeAlias = Callable[[str], None]
Row: TypeAlias = Sequence[str]

_UNIT = re.compile(r"\(.*\)|\[.*\]")
_LOOSE_NUMBER = re.compile(r"(?<!\w)\d")
HEADER_HINT = "pass --header-row with the row of the column names, or 0 if there is none"


def is_numeric(cells: Sequence[str]) -> bool:
    """Whether a column is meant to hold numbers, whatever faults it has."""
    return sum(map(is_number, cells)) >= sum(map(is_word, cells))


def excerpt(row: Row) -> str:
    """The start of a row, for a message."""
    text = ", ".join(filter(None, row))
    return repr(text if len(text) <= 50 else text[:49] + "…")


def split_header(grid: Grid, header_row: int | None, note: Note) -> tuple[list[str], Grid]:
    """The column names ("" where there is none) and the rows of data."""
    header, start = _find_header(grid) if header_row is None else _given_header(grid, header_row)
    body = grid[start:]
    if len(body.cells) == 0:
        raise ValueError(f"there are no rows of data under {excerpt(grid.cells[-1].tolist())}")
    skipped = start if header is None else header
    if skipped:
        first = excerpt(grid.cells[0].tolist())
        note(f"skipped {skipped} row{'s' * (skipped > 1)} above the table, starting at {first}")
    if header is None:
        if header_row is None:
            note(f"found no header, so row {body.row_numbers[0]} is read as data")
        names, width = [], int(np.bincount(body.lengths).argmax())
    else:
        names = _aligned(grid.cells[header, : grid.lengths[header]].tolist(), body, note)
        width = len(names)
    if body.separator is not None:
        _check_width(body, width)
    return names + [""] * (grid.cells.shape[1] - len(names)), body


def _given_header(grid: Grid, header_row: int) -> tuple[int | None, int]:
    if header_row == 0:
        return None, 0
    if header_row not in grid.row_numbers:
        raise ValueError(f"--header-row is {header_row}, but that row is empty")
    index = int(np.searchsorted(grid.row_numbers, header_row))
    return index, index + 1


def _find_header(grid: Grid) -> tuple[int | None, int]:
    """The index of the header, if any, and that of the first row of data."""
    rows: list[list[str]] = grid.cells[:SAMPLE_ROWS].tolist()
    numeric = _numeric_columns(rows[len(rows) // 2 :])
    if not numeric:
        return _header_of_words(rows)
    above = list(itertools.takewhile(lambda row: not all(is_number(row[j]) for j in numeric), rows))
    # A title can be split into more cells than the data have, or fill only one of them.
    width = int(grid.lengths[min(len(above), len(rows) - 1) :].max())
    candidates = [
        (_name_score([row[j] for j in numeric]), index)
        for index, row in enumerate(above)
        if _could_be_header(row, numeric) and (grid.separator is None or not any(row[width:]))
    ]
    if candidates:
        return max(candidates)[1], max(candidates)[1] + 1
    titles = list(itertools.takewhile(lambda row: _is_title(row, numeric), above))
    _refuse_numeric_names(grid[len(titles) :], numeric)
    return None, len(titles)


def _header_of_words(rows: Sequence[Row]) -> tuple[int | None, int]:
    """The first full row, unless its cells come again below, as categories do."""
    first = int(np.argmax([sum(map(bool, row)) for row in rows]))
    recurs = all(name in below for name, *below in zip(*rows[first:], strict=True))
    return (None, first) if recurs else (first, first + 1)


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that are mostly filled with numbers."""
    columns = zip(*rows, strict=True)
    return [j for j, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) >= len(cells)]


def _could_be_header(row: Row, numeric: list[int]) -> bool:
    numbers = [cell for cell in row if is_number(cell)]
    words = sum(is_word(row[j]) for j in numeric)
    if not row[0] and sum(map(bool, row)) == 1 and numeric == [0, 1]:
        return is_word(row[1]) or row[1] == "0"  # How pandas writes a Series and its index.
    if numbers:
        named = not any(row[j] and is_missing(row[j]) for j in numeric)
        return named and (words > len(numbers) + 1 or (counts_up(numbers) and row[0] != numbers[0]))
    return 2 * words > len(numeric) or (words > 0 and sum(map(bool, row)) > 1)


def _name_score(cells: Row) -> tuple[int, bool]:
    """Names differ from each other, unlike units, and seldom hold a number, unlike bad data."""
    names = {cell for cell in cells if not is_missing(cell) and not _UNIT.fullmatch(cell)}
    return len(names), not any(map(_LOOSE_NUMBER.search, names))


def _is_title(row: Row, numeric: list[int]) -> bool:
    labelled = 0 not in numeric and is_word(row[0]) and any(row[1:])
    return any(map(is_word, row)) and not labelled and not any(is_number(row[j]) for j in numeric)


def _refuse_numeric_names(grid: Grid, numeric: list[int]) -> None:
    """In "age,1,2,3" above "young,5,3,1", the numbers may be the columns' names."""
    rows = grid.cells[:2].tolist()
    rising = [counts_up(row[j] for j in numeric) for row in rows]
    if rising == [True, False] and is_word(rows[0][0]):
        raise ValueError(
            f"is row {grid.row_numbers[0]}, {excerpt(rows[0])}, a header or data? {HEADER_HINT}"
        )


def _aligned(names: list[str], body: Grid, note: Note) -> list[str]:
    """R leaves the column of row labels out of the header."""
    top = body.cells[:SAMPLE_ROWS]
    if body.separator is None or top.shape[1] <= len(names) or not all(top[:, len(names)]):
        return names
    first = top[:, 0].tolist()
    if is_numeric(first) and not counts_up(first):
        return names
    note("the header is one name short, so the first column is read as row labels")
    return ["", *names]


def _check_width(body: Grid, width: int) -> None:
    """A stray separator moves the cells after it into the wrong columns."""
    longer = (body.cells[:, width:] != "").any(axis=1)
    if longer.any():
        row = int(np.argmax(longer))
        otherwise = f" (if the table starts elsewhere, {HEADER_HINT})" if longer.all() else ""
        raise ValueError(
            f"row {body.row_numbers[row]}, {excerpt(body.cells[row].tolist())}, has "
            f"{body.lengths[row]} cells in a table of {width} columns; "
            f"put quotes around any cell that holds {body.separator!r}{otherwise}"
        )
