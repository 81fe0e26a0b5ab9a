"""Where results go. Every destination is checked before the work starts."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ratedist.cli.options import Decorator, bundle
from ratedist.cli.printing import print_fields, print_table, tell
from ratedist.support.files import atomic_write, csv_text, write_csv

_DOUBTFUL = 3
_DOTS_PER_INCH = 200


@dataclass(frozen=True)
class Output:
    """The values of --json, --out, --plot and --save."""

    as_json: bool
    out: Path | None
    plot: Path | None
    save: Path | None = None

    def check(self, source: str | None) -> None:
        """Refuse destinations that cannot be written, or that would overwrite ``source``."""
        files = [self.plot, self.save, None if self._is_piped else self.out]
        check_destinations([path for path in files if path], source)
        if self._is_piped and self.as_json:
            raise click.UsageError("--out - and --json cannot be used together")

    def show(
        self, fields: Mapping[str, object], table: Mapping[str, Any], result: Mapping[str, Any]
    ) -> None:
        """Print ``fields`` and ``table`` for a person, or ``result`` as JSON."""
        from ratedist.coding.report import as_json

        if self.as_json:
            click.echo(json.dumps(as_json(dict(result)), allow_nan=False))
        elif not self._is_piped:
            print_fields(fields)
            print_table(table)

    def write(
        self,
        columns: Callable[[], Mapping[str, Any]],
        draw: Callable[[], Any],
        save: Callable[[Path], None] | None = None,
    ) -> None:
        """Write the files that were asked for."""
        if self.out:
            table = columns()
            rows = zip(*table.values(), strict=True)
            if self._is_piped:
                click.echo(csv_text(list(table), rows), nl=False)
            else:
                write_csv(self.out, list(table), rows)
                tell("wrote", self.out)
        if self.save and save:
            save(self.save)
            tell("wrote", self.save)
        if self.plot:
            save_figure(draw, self.plot)
            tell("wrote", self.plot)

    @property
    def _is_piped(self) -> bool:
        return str(self.out) == "-"


def exit_code(outcomes: Iterable[object]) -> int:
    """0, unless one of these statuses and verdicts says that a result cannot be relied on."""
    return _DOUBTFUL if {"stopped", "disagree"} & set(outcomes) else 0


def save_figure(draw: Callable[[], Any], path: Path) -> None:
    """Write the figure of the Axes or Figure that ``draw`` returns, without opening a window."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figure = draw().figure
    with atomic_write(path) as scratch:
        figure.savefig(scratch, dpi=_DOTS_PER_INCH)
    plt.close(figure)


def check_destinations(paths: Sequence[Path], source: str | None) -> None:
    """Refuse a path that cannot be written, that is given twice, or that leads to ``source``."""
    targets = [path.resolve() for path in paths]
    for path, target in zip(paths, targets, strict=True):
        if source is not None and path.is_file() and _is_input(path, source):
            raise ValueError(f"{path} is the input file; choose another name for the output")
        if targets.count(target) > 1:
            raise ValueError(f"{path} is named for two outputs; give each its own file")
        if path.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder")
        if not target.parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {target.parent}")
        needed = [path] if path.exists() else []
        if path.is_file() or not path.exists():
            needed.append(target.parent)
        if not all(os.access(place, os.W_OK) for place in needed):
            raise ValueError(f"cannot write {path}: permission denied")


def _is_input(path: Path, source: str) -> bool:
    """Compare the files themselves, so that links and redirection are seen through."""
    try:
        return os.path.samestat(
            path.stat(), os.stat(sys.stdin.fileno() if source == "-" else source)
        )
    except OSError:  # Standard input may be no file at all.
        return False


def destination(*suffixes: str) -> Callable[[str], Path]:
    """The type of an option that names a file, with one of these endings if any are given."""

    def convert(text: str) -> Path:
        path = Path(text).expanduser()
        if suffixes and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"{text!r} must end in {' or '.join(filter(None, suffixes))}")
        return path

    return convert


def output_options(table: str, *, can_save: bool) -> Decorator:
    """--json, --out (which writes ``table``), --plot and --save, as the parameter ``output``."""
    save = click.option(
        "--save", type=destination(), metavar="FILE", help="Keep the result for ratedist.load."
    )
    return bundle(
        "output",
        Output,
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
        click.option(
            "-o",
            "--out",
            type=destination(".csv", ".txt", ""),
            metavar="FILE",
            help=f"Write {table} as CSV; - prints it.",
        ),
        click.option(
            "--plot",
            type=destination(".png", ".svg", ".pdf"),
            metavar="FILE",
            help="Write a figure: PNG, SVG or PDF.",
        ),
        *([save] if can_save else []),
    )
