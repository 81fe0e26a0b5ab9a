"""``ratedist bottleneck``."""

from typing import TYPE_CHECKING, Any

import click

import ratedist as rd
from ratedist.cli.inputs import Input, input_options, labels_option
from ratedist.cli.options import COUNT, at_most_one, given, sweep_options
from ratedist.cli.outputs import Output, exit_code, output_options
from ratedist.cli.printing import tally

if TYPE_CHECKING:
    from ratedist import JointTable

_POINT_FIELDS = (
    *("beta", "complexity", "relevance", "objective"),
    *("gap", "status", "n_clusters", "unit"),
)

pairs_option = click.option(
    "--pairs",
    nargs=2,
    metavar="X Y",
    help="The file holds one observation a row; count these two columns.",
)


@click.command(short_help="The information bottleneck of a table of counts.")
@labels_option
@pairs_option
@click.option("-w", "--weights", metavar="NAME", help="With --pairs, a column of counts.")
@click.option("--beta", type=float, help="Solve only at this slope.")
@click.option("--complexity", type=float, help="Solve only at this I(X;T).")
@click.option("--relevance", type=float, help="Solve only at this I(T;Y).")
@click.option("-k", "--n-clusters", type=COUNT, metavar="K", help="Use at most K clusters.")
@click.option("--alpha", type=float, help="The weight of H(T|X); 0 is deterministic. [default: 1]")
@sweep_options
@output_options("the curve, or one point's encoder,", can_save=True)
@input_options()
def bottleneck(
    data: Input,
    output: Output,
    labels: str | None,
    pairs: tuple[str, str] | None,
    weights: str | None,
    **options: Any,
) -> int:
    """Compress X while keeping what it says about Y: minimise I(X;T) - beta I(T;Y).

    FILE holds counts or probabilities, with a row for each value of X and a column for each value
    of Y; labels are optional. It is CSV, TSV, xlsx or npy; - reads standard input. Without a
    target the whole curve is traced.

    \b
    Examples:
      ratedist bottleneck counts.csv --beta 10 --json
      ratedist bottleneck counts.csv --out curve.csv --plot plane.pdf
      ratedist bottleneck survey.csv --pairs region answer --complexity 1
    """
    target = {name: options[name] for name in ("beta", "complexity", "relevance")}
    for name in ("betas", "n_points"):
        at_most_one(**target, **{name: options[name]})
    output.check(data.file)
    joint, summary = read_joint(data, labels, pairs, weights)
    if given(target):
        point = rd.bottleneck(joint, **given(options))
        fields = {"table": summary} | {name: getattr(point, name) for name in _POINT_FIELDS}
        output.show(fields, point.columns(), point.to_dict())
        output.write(point.columns, point.plot, point.save)
        return exit_code([point.status])
    curve = rd.bottleneck_curve(joint, **given(options))
    fields = {"table": summary, "unit": curve.unit, "points": tally(curve.statuses)}
    output.show(fields, curve.columns(), curve.to_dict())
    output.write(curve.columns, curve.plot, curve.save)
    return exit_code(curve.statuses)


def read_joint(
    data: Input, labels: str | None, pairs: tuple[str, str] | None, weights: str | None
) -> tuple["JointTable", str]:
    """The joint distribution in a file, and a line that says what was read."""
    from ratedist.io.columns import cross_table, joint_table

    at_most_one(labels=labels, pairs=pairs)
    if weights is not None and pairs is None:
        raise click.UsageError("--weights goes with --pairs")
    table = data.read(several_columns=True)
    joint = joint_table(table, labels) if pairs is None else cross_table(table, *pairs, weights)
    n_x, n_y = joint.shape
    names = ", ".join(map(str, joint.column_labels[:12])) + ", ..." * (n_y > 12)
    return joint, f"{n_x:,} values of X, {n_y:,} of Y ({names})"
