"""Time ratedist beside its peers, and write the manual's page of benchmarks."""

import dataclasses
import importlib
import json
import pkgutil
from pathlib import Path
from types import ModuleType

import click

from experiments.benchmarks import report
from experiments.benchmarks.harness import VARIANTS, Row

HERE = Path(__file__).parent


def topics() -> dict[str, ModuleType]:
    """The modules beside this one that list workloads."""
    names = [found.name for found in pkgutil.iter_modules([str(HERE)]) if found.name != "__main__"]
    modules = {name: importlib.import_module(f"{__package__}.{name}") for name in names}
    return {name: module for name, module in modules.items() if hasattr(module, "WORKLOADS")}


def measure(module: ModuleType) -> list[Row]:
    """Run one topic, printing each row as it comes."""
    rows = []
    for variant in VARIANTS:
        for workload in module.WORKLOADS:
            for row in workload(variant):
                click.echo(report.table_line(row))
                rows.append(row)
    return rows


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(topics())))
@click.option(
    "--docs",
    type=click.Path(file_okay=False, path_type=Path),
    default=HERE.parents[1] / "docs",
    help="The folder to write to; by default the manual's.",
)
def main(names: tuple[str, ...], docs: Path) -> None:
    """Run the named topics, or all. The others keep their last results on the page.

    Exits with 1 if one of our answers was wrong; a missed speed target is only reported.
    """
    (docs / "images").mkdir(parents=True, exist_ok=True)
    store, modules = docs / "benchmarks.json", topics()
    saved = json.loads(store.read_text(encoding="utf-8")) if store.exists() else {}
    correct = True
    for name in names or modules:
        if rows := measure(modules[name]):
            saved[name] = {"machine": report.machine(), "rows": list(map(dataclasses.asdict, rows))}
        correct &= all(row.correct for row in rows)
        store.write_text(json.dumps(saved, indent=1) + "\n", encoding="utf-8")
        sections = {
            topic: (
                str(modules[topic].__doc__).partition("\n\n")[0],
                run["machine"],
                [Row(**row) for row in run["rows"]],
            )
            for topic, run in saved.items()
            if topic in modules
        }
        report.write_page(docs, sections)
    raise SystemExit(0 if correct else 1)


if __name__ == "__main__":
    main()
