"""From the bytes of a text file to rows of cells."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator

from ratedist.io.numerals import is_number

SAMPLE_ROWS = 200

_SNIFFED_ROWS, _SNIFFED_CHARACTERS = 20, 1000
_ONE_COLUMN = "\x1f"  # A separator that text does not hold.
# A table has too few words to tell one single-byte code page from another.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DOS_END = "\x1a"
_COMMENT = re.compile(r"#+\s|sep=.$|\s*$")
_INNER_COMMA = re.compile(r"(?<=\d),(?=\d)")  # One beside a quotation mark is a separator.


def text_rows(
    content: bytes, encoding: str | None, separator: str | None, several_columns: bool
) -> tuple[Iterator[list[str]], str]:
    """The rows, and the separator: a character, or "none" for a single column."""
    import charset_normalizer

    encodings = [encoding] if encoding else _ENCODINGS
    match = charset_normalizer.from_bytes(
        content, cp_isolation=encodings, threshold=math.inf
    ).best()
    if match is None or "\0" in str(match):
        raise ValueError(
            "the file holds NUL bytes, or is not text in the expected encoding; "
            "save it as CSV, xlsx or npy, or name the right one with --encoding"
        )
    lines = io.TextIOWrapper(io.BytesIO(str(match).rstrip(_DOS_END).encode()), encoding="utf-8")
    top = _without_comments(list(itertools.islice(lines, SAMPLE_ROWS)))
    separator = separator or _separator(top, several_columns)
    return _rows(itertools.chain(top, lines), separator), separator


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    delimiter = _ONE_COLUMN if separator == "none" else separator
    # Unless strict, an open quotation mark would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error:
        raise ValueError(
            f"a cell that ends by line {reader.line_num} has a stray quotation mark, or is far "
            "too long; correct it, or pass --separator"
        ) from None


def _without_comments(lines: list[str]) -> list[str]:
    """Blank the leading comments, but for column names such as numpy.savetxt writes."""
    comments = list(itertools.takewhile(_COMMENT.match, lines))
    rest = lines[len(comments) :]
    blanks = ["\n"] * len(comments)
    above_numbers = comments and rest and re.match(r"\s*[-+−]?[.,]?\d", rest[0])
    if above_numbers and re.match(r"#+ [^\W\d]", comments[-1]):
        blanks[-1] = comments[-1].lstrip("# ")
    return blanks + rest


def _separator(top: list[str], several_columns: bool) -> str:
    import clevercsv

    lines = [line.strip(" \n")[:_SNIFFED_CHARACTERS] for line in top if line.strip()]
    # Only the data are evidence: a title's punctuation is not.
    data = [line for line in lines if re.search(r"\d", line)]
    middle = len(data) // 2
    body = ([*filter(is_number, data[:middle]), *data[middle:]] or lines)[-_SNIFFED_ROWS:]
    sample = "\n".join(map(_with_decimal_points, body))
    candidates = [character for character in ",;\t|" + " " * bool(data) if character in sample]
    if not candidates:
        return "none"
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=candidates)
    if dialect is None:
        raise ValueError("cannot tell what separates the columns; name it with --separator")
    separator = str(dialect.delimiter)
    doubtful = not several_columns and all(map(is_number, body))
    if not separator or (doubtful and _has_one_name(lines, separator, body)):
        return "none"
    return separator


def _with_decimal_points(line: str) -> str:
    """Hide the commas of a line such as 1,5;2,5, which belong to its numbers."""
    cells = re.split(r'([;\t|"])' if re.search(r"[^-\d, ]|, ", line) else "( )", line)
    if len(cells) == 1:
        return line
    return "".join(_INNER_COMMA.sub(".", c) if is_number(c.strip()) else c for c in cells)


def _has_one_name(lines: list[str], separator: str, body: list[str]) -> bool:
    """Lines such as 1,5 are one number or two, and only the header can say which."""
    header = ["", *itertools.takewhile(lambda line: not is_number(line), lines)][-1]
    if not header or ", " in header:  # As in "mass, kg".
        example = next(line for line in body if separator in line)
        raise ValueError(
            f"is {example!r} one number or separate columns? "
            f"Pass --separator none or --separator {separator!r}"
        )
    return separator not in header
