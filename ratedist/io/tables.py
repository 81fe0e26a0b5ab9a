"""The one table reader: named columns of numbers or labels, from any supported file."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratedist.io import numerals
from ratedist.io.delimited import SAMPLE_ROWS
from ratedist.io.grids import Grid, Hints, read_grid
from ratedist.io.layout import HEADER_HINT, Note, excerpt, is_numeric, split_header
from ratedist.support.arrays import Booleans, Floats, Integers
from ratedist.support.margins import adds_up, names_a_total

_STATISTIC = re.compile(r"(mean|average|median|mittelwert|moyenne|st\.? ?dev|std)\W?", re.I)
_SUMMARY_ROWS = 5


def read_table(path: str, hints: Hints, note: Note) -> "Table":
    """Read delimited text, xlsx, npy or a sparse npz, gzipped or not; "-" is standard input.

    ``note`` is told of everything that is left out or inferred. Where the file can be read in
    two ways, or is damaged, a ValueError names the cause.
    """
    grid = read_grid(path, hints)
    if not isinstance(grid, Grid):
        return Table([""] * grid.shape[1], grid, np.arange(len(grid)) + 1, note)
    header, body = split_header(grid, hints.header_row, note)
    kept = [j for j, name in enumerate(header) if name or body.cells[:, j].any()]
    cells = body.cells if len(kept) == len(header) else body.cells[:, kept]
    if len(kept) == 1:
        _note_gaps(grid.row_numbers[-len(cells) - any(header) :], note)
    names = [header[j] for j in kept]
    table = Table(names, cells, body.row_numbers, note, hints.decimal, body.separator)
    _refuse_statistics(table)
    return _without_totals(table)


@dataclass(frozen=True)
class Table:
    """Rows of data under a header. Cells become numbers only when a column is asked for."""

    header: list[str]
    cells: NDArray[Any]  # text, or floats from a NumPy file
    row_numbers: Integers
    note: Note
    decimal: str | None = None
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.cells)

    def name(self, column: int) -> str:
        """A column's name, or its position if it has none."""
        return self.header[column] or f"column {column + 1}"

    def describe(self, columns: Sequence[int]) -> str:
        """The names of some columns, for a message."""
        shown = ", ".join(repr(self.header[j] or j + 1) for j in columns[:12])
        return shown + (f" and {len(columns) - 12:,} more" if len(columns) > 12 else "")

    def find(self, wanted: str) -> int:
        """The column with this name, in any letter case, or at this position, counted from 1."""
        everything = self._everything
        folded = [_fold(name) for name in self.header]
        matches = [j for j in everything if self.header[j] == wanted]
        matches = matches or [j for j in everything if folded[j] == _fold(wanted)]
        if len(matches) > 1:
            places = " or ".join(str(j + 1) for j in matches)
            raise ValueError(f"several columns are named {wanted!r}; give a position: {places}")
        if matches:
            return matches[0]
        if wanted.isdecimal() and int(wanted) - 1 in everything:
            return int(wanted) - 1
        close = difflib.get_close_matches(_fold(wanted), folded, n=1)
        hint = f" (did you mean {self.header[folded.index(close[0])]!r}?)" if close else ""
        raise ValueError(f"no column {wanted!r}{hint}; the columns are {self.describe(everything)}")

    def top(self, column: int) -> list[str]:
        """The first cells of a column, from which its kind is judged."""
        return [str(cell) for cell in self.cells[:SAMPLE_ROWS, column].tolist()]

    def label_columns(self) -> list[int]:
        """The columns of text, and a first column that the header leaves unnamed."""
        if self.cells.dtype.kind == "f":
            return []
        index = any(self.header) and not self.header[0]
        return [j for j in self._everything if (index and j == 0) or not is_numeric(self.top(j))]

    def labels(self, column: int) -> list[str]:
        """A column as text."""
        texts = [str(cell) for cell in self.cells[:, column].tolist()]
        return [unicodedata.normalize("NFC", text) for text in texts]

    def categories(self, column: int) -> list[str]:
        """A column as text in which no value is missing. NA can be a category's name."""
        labels = self.labels(column)
        if "" in labels:
            raise self.fault(labels.index(""), column, "fill it in or remove the row")
        return labels

    def numbers(self, columns: Sequence[int], *, allow_inf: bool = False) -> Floats:
        """Columns as an (n, d) array. A cell that is not a number is named in a ValueError."""
        if self.cells.dtype.kind == "f":
            values: Floats = self.cells.take(columns, axis=1)
        else:
            values = np.column_stack([self._parsed(j) for j in columns])
        for bad, reason in [
            (np.isnan(values), "a number is needed; correct it or remove the row"),
            (np.isinf(values) & (not allow_inf), "values must be finite"),
        ]:
            self._refuse(bad, columns, reason)
        return values

    def amounts(self, columns: Sequence[int]) -> Floats:
        """Columns of counts or probabilities."""
        values = self.numbers(columns)
        self._refuse(values < 0, columns, "counts and probabilities cannot be negative")
        return values

    def fault(self, row: int, column: int, reason: str) -> ValueError:
        """An error that names a cell as the file's owner sees it."""
        cell = str(self.cells[row, column])
        found = excerpt([cell]) if cell else f"empty in {excerpt(self.cells[row].tolist())}"
        if row == 0 and numerals.is_word(cell):
            reason += f" (if the table starts elsewhere, {HEADER_HINT})"
        place = f"row {self.row_numbers[row]}, column {self.describe([column])}"
        return ValueError(f"{place} is {found}: {reason}")

    def is_total(self, column: int, others: Sequence[int]) -> bool:
        """Whether a column is called a total, or alone has no name, and sums ``others``."""
        name = self.header[column]
        is_unnamed = not name and len(others) > 1 and all(self.header[j] for j in others)
        if not others or not (names_a_total(name) or is_unnamed):
            return False
        return adds_up(self.numbers(others).T, self.numbers([column])[:, 0])

    @property
    def _everything(self) -> range:
        return range(len(self.header))

    @cached_property
    def _mark_near_the_top(self) -> str | None:
        return numerals.decimal_mark(self.cells[:SAMPLE_ROWS].ravel().tolist())

    @cached_property
    def _passes_a_thousand(self) -> bool:
        return any(numerals.passes_a_thousand(self.top(j)) for j in self._everything)

    def _refuse(self, bad: Booleans, columns: Sequence[int], reason: str) -> None:
        if bad.any():
            row, index = divmod(int(np.argmax(bad)), len(columns))
            raise self.fault(row, columns[index], reason)

    def _parsed(self, column: int) -> Floats:
        cells = self.cells[:, column]
        mark = self.decimal or self._decimal_mark(column)
        if mark == "," and self.separator == "none" and self.decimal is None:
            self.note("read the file as one column with decimal commas")
        values = numerals.to_floats(cells, mark)
        unread = np.isnan(values)
        if unread.any() and numerals.is_number(cells[np.argmax(unread)]):
            self._refuse(unread, [column], f"the decimal mark is {mark!r} here; use one throughout")
        return values

    def _decimal_mark(self, column: int) -> str:
        """Judge by the column, then by the rest of the table, then by the separator."""
        cells = self.cells[:, column]
        if mark := numerals.decimal_mark(cells[:SAMPLE_ROWS].tolist()):
            return mark
        marked = (np.strings.find(cells, ",") >= 0) | (np.strings.find(cells, ".") >= 0)
        if mark := numerals.decimal_mark(cells[marked].tolist()):
            return mark
        doubtful = next(filter(numerals.reads_two_ways, cells[marked].tolist()), None)
        if doubtful is None:
            return "."
        mark = self._mark_near_the_top
        if mark and mark != self.separator:  # Between commas, a quoted "1,5" may be a list.
            return mark
        if "." in doubtful and self.separator != ";" and mark is None:
            return "."
        grouper = "," if "," in doubtful else "."
        is_usual = (grouper == ".") == (self.separator == ";")
        if is_usual and self._passes_a_thousand:
            self.note(f"read 1{grouper}234 and the like as thousands, as they stand among hundreds")
            return "." if grouper == "," else ","
        if "," in doubtful and self.separator == ";" and marked.all():
            self.note(f"read the comma in {doubtful} as a decimal comma, as usual with semicolons")
            return ","
        reason = "is that a decimal or a whole number with thousands? Pass --decimal point or comma"
        raise self.fault(int(np.argmax(cells == doubtful)), column, reason)


def _note_gaps(row_numbers: Integers, note: Note) -> None:
    """In a single column, an empty row may be a missing value."""
    gaps = np.diff(row_numbers) - 1
    if count := int(gaps.sum()):
        first = row_numbers[np.argmax(gaps > 0)] + 1
        note(f"skipped {count} empty row{'s' * (count > 1)} in the column, starting at row {first}")


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _refuse_statistics(table: Table) -> None:
    """A row of means under the data would pass for one more observation."""
    for row in range(len(table))[-_SUMMARY_ROWS:]:
        label = table.cells[row, 0]
        is_unique = _STATISTIC.fullmatch(label) and (table.cells[:, 0] == label).sum() == 1
        if is_unique and row >= _SUMMARY_ROWS:
            raise ValueError(
                f"row {table.row_numbers[row]} is called {label!r}, so it may summarise the rows "
                "above it; remove it, or rename it if it is data"
            )


def _without_totals(table: Table) -> Table:
    """Drop a last row that adds up, if it is called a total or is the only one with no label."""
    last = table.cells[-1].tolist()
    is_unlabelled = not last[0] and table.cells[:-1, 0].all() and 0 in table.label_columns()
    label = next(filter(names_a_total, last), "" if is_unlabelled else None)
    columns = [j for j, cell in enumerate(last) if numerals.is_number(cell)]
    if label is None or not columns or len(table) < 3:
        return table
    values = table.numbers(columns)
    row = table.row_numbers[-1]
    if adds_up(values[:-1], values[-1]):
        table.note(f"left out row {row}, {excerpt(last)}, which is the sum of the rows above it")
        return replace(table, cells=table.cells[:-1], row_numbers=table.row_numbers[:-1])
    if label.casefold() in ("all", ""):
        return table
    raise ValueError(
        f"row {row} is called {label!r} but is not the sum of the rows above it; "
        "remove it, or rename it if it is data"
    )
