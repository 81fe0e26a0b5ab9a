"""From a file to a grid of cells: delimited text, a workbook or a NumPy array."""

import gzip
import io
import itertools
import sys
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from ratedist.io.delimited import SAMPLE_ROWS, text_rows
from ratedist.io.numerals import Texts, is_number, reads_two_ways
from ratedist.support.arrays import Floats, Integers
from ratedist.support.progress import track

MAX_BYTES = 2**30
MAX_CELLS = 50_000_000
_BLOCK_CELLS = 2**18
_TEXT = np.dtypes.StringDType()


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. Each None is worked out from its content."""

    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    encoding: str | None = None
    several_columns: bool = False


@dataclass(frozen=True)
class Grid:
    """The rows that are not empty, stripped and padded to one width."""

    cells: Texts
    row_numbers: Integers
    lengths: Integers
    separator: str | None = None

    def __getitem__(self, rows: slice) -> "Grid":
        return Grid(self.cells[rows], self.row_numbers[rows], self.lengths[rows], self.separator)


def read_grid(path: str, hints: Hints) -> Grid | Floats:
    """Read ``path``, or standard input for "-". The content decides the format, not the name."""
    if path == "-":
        content = _within_limit(sys.stdin.buffer)
    else:
        with open(path, "rb") as file:
            content = _within_limit(file)
    if content.startswith(b"\x1f\x8b"):
        with _decoding("gzip file"):
            content = _within_limit(gzip.GzipFile(fileobj=io.BytesIO(content)))
    if content.startswith(b"\x93NUMPY"):
        with _decoding("NumPy file"):
            return _real_matrix(np.load(io.BytesIO(content), allow_pickle=False))
    if content.startswith(b"PK\x03\x04"):
        return _read_archive(content, hints.sheet)
    rows, separator = text_rows(content, hints.encoding, hints.separator, hints.several_columns)
    # Counting is far quicker than parsing. Spaces may only be padding, so they do not count.
    breaks = content.count(separator.encode()) if separator not in ("none", " ") else 0
    _check_size(breaks + max(map(content.count, b"\r\n")), MAX_CELLS, "cells")
    return _to_grid(rows, separator)


class _Refusal(ValueError):
    """A file that is sound, but that cannot be used."""


@contextmanager
def _decoding(kind: str) -> Iterator[None]:
    """Decoders raise many types of exception for a damaged file; callers need only one."""
    try:
        yield
    except _Refusal:
        raise
    except Exception as error:
        raise ValueError(f"not a readable {kind} ({error}); save it again, or as CSV") from None


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise _Refusal(f"over the limit of {limit:,} {unit}; use fewer rows, or the Python API")


def _within_limit(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    content = io.BytesIO()
    while block := stream.read(2**24):
        content.write(block)
        _check_size(content.tell(), MAX_BYTES, "bytes")
    return content.getvalue()


def _real_matrix(array: Any) -> Floats:
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or array.size == 0:
        raise _Refusal(
            f"holds {array.dtype} values in shape {array.shape}; "
            "save real numbers in shape (n,) or (n, d)"
        )
    _check_size(array.size, MAX_CELLS, "cells")
    return np.asarray(array, dtype=float).reshape(len(array), -1)


def _read_archive(content: bytes, sheet: str | None) -> Grid | Floats:
    with _decoding("xlsx workbook"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    _check_size(sum(member.file_size for member in archive.infolist()), MAX_BYTES, "bytes")
    if any(name.endswith(".npy") for name in archive.namelist()):
        return _read_sparse(content)
    return _read_workbook(content, sheet)


def _read_sparse(content: bytes) -> Floats:
    import scipy.sparse

    with _decoding("sparse matrix from scipy.sparse.save_npz"):
        matrix = scipy.sparse.load_npz(io.BytesIO(content))
        _check_size(matrix.shape[0] * matrix.shape[1], MAX_CELLS, "cells")
        if hasattr(matrix, "check_format"):
            matrix.check_format()  # toarray() trusts the indices.
        return _real_matrix(matrix.toarray())


def _read_workbook(content: bytes, name: str | None) -> Grid:
    import openpyxl

    # openpyxl warns of styles and extensions, which do not touch the values.
    with _decoding("xlsx workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        return _to_grid(_sheet_rows(_choose_sheet(book.worksheets, name)))


def _choose_sheet(sheets: Sequence[Any], name: str | None) -> Any:
    if name is not None:
        chosen = [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]
    else:
        chosen = [sheet for sheet in sheets if _holds_numbers(sheet)] or list(sheets[:1])
    if len(chosen) != 1:
        problem = "several sheets hold numbers" if name is None else f"no sheet is named {name!r}"
        titles = ", ".join(repr(sheet.title) for sheet in chosen or sheets)
        raise _Refusal(f"{problem}; choose from {titles} with --sheet")
    return chosen[0]


def _holds_numbers(sheet: Any) -> bool:
    top = itertools.islice(_sheet_rows(sheet), SAMPLE_ROWS)
    return any(map(is_number, itertools.chain.from_iterable(top)))


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record too small an extent, which would hide rows.
    for row in sheet.iter_rows(values_only=True):
        yield list(map(_cell_text, row))


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value)
    # A stored 1.234 is certainly a decimal, and as 1.2340 it cannot be taken for thousands.
    return f"{text}0" if isinstance(value, float) and reads_two_ways(text) else text


def _to_grid(rows: Iterable[list[str]], separator: str | None = None) -> Grid:
    # Python strings take several times the memory of an array of them, so pack as we go.
    blocks: list[Texts] = []
    pending: list[str] = []
    counts: list[int] = []
    for row in track(rows, "reading"):
        pending += row
        counts.append(len(row))
        if len(pending) > _BLOCK_CELLS:
            blocks.append(np.array(list(map(str.strip, pending)), dtype=_TEXT))
            pending.clear()
            _check_size(len(blocks) * _BLOCK_CELLS, MAX_CELLS, "cells")
    flat = np.concatenate([*blocks, np.array(list(map(str.strip, pending)), dtype=_TEXT)])
    lengths = np.array(counts, dtype=int)
    used = np.zeros(len(lengths), dtype=bool)
    used[np.repeat(np.arange(len(lengths)), lengths)[flat != ""]] = True
    if not used.any():
        raise ValueError("the file is empty")
    if not used.all():
        flat, lengths = flat[np.repeat(used, lengths)], lengths[used]
    return Grid(_padded(flat, lengths), np.flatnonzero(used) + 1, lengths, separator)


def _padded(flat: Texts, lengths: Integers) -> Texts:
    shape = len(lengths), int(lengths.max())
    _check_size(shape[0] * shape[1], MAX_CELLS, "cells")
    if flat.size == shape[0] * shape[1]:
        return flat.reshape(shape)
    cells = np.zeros(shape, dtype=_TEXT)
    cells[np.arange(shape[1]) < lengths[:, None]] = flat
    return cells
