"""Writing files whole or not at all, and keeping text as text."""

import csv
import errno
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces ``path`` if the block succeeds."""
    given = Path(path).expanduser()
    if given.is_dir():
        raise IsADirectoryError(errno.EISDIR, "expected a file name, not a folder", str(path))
    if given.exists() and not given.is_file():  # a pipe or device must not be replaced
        yield given
        return
    target = given.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "no such folder", str(given.parent))
    with tempfile.TemporaryDirectory(prefix=".ratedist-", dir=target.parent) as folder:
        scratch = Path(folder) / given.name
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def csv_text(header: Sequence[object], rows: Iterable[Iterable[object]]) -> str:
    """A table as CSV, with numbers in full and labels that no spreadsheet reads as formulas."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def write_csv(path: PathLike, header: Sequence[object], rows: Iterable[Iterable[object]]) -> None:
    """Write `csv_text` to ``path``, in UTF-8."""
    with atomic_write(path) as scratch:
        scratch.write_text(csv_text(header, rows), encoding="utf-8")


def _inert(cell: object) -> object:
    if not (isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)):
        return cell
    try:
        float(cell)
    except ValueError:
        return f"'{cell}"
    return cell
