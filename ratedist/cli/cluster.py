"""``ratedist cluster``."""

from typing import Any

import click

import ratedist as rd
from ratedist.cli.inputs import Input, Points, column_options, input_options
from ratedist.cli.options import COUNT, DIVERGENCES, distortion_named, given, restart_options
from ratedist.cli.outputs import Output, output_options
from ratedist.cli.printing import tell


@click.command(short_help="Bregman k-means on the rows of a table.")
@column_options
@click.option(
    "-k", "--n-clusters", type=COUNT, required=True, metavar="K", help="The number of clusters."
)
@click.option(
    "-d",
    "--divergence",
    "--distortion",
    default="squared",
    show_default=True,
    metavar="NAME",
    help=f"{DIVERGENCES}. Under kl, rows of counts are read as proportions.",
)
@restart_options
@output_options("each row's cluster", can_save=False)
@input_options()
def cluster(
    data: Input,
    output: Output,
    columns: tuple[str, ...],
    weights: str | None,
    divergence: str,
    **options: Any,
) -> None:
    """Find K centres that minimise the total divergence from each row to its nearest centre.

    FILE is CSV, TSV, xlsx, npy or a sparse npz; - reads standard input.

    \b
    Examples:
      ratedist cluster geyser.csv -k 2 --out clusters.csv --plot clusters.png
      ratedist cluster words.csv -k 4 --divergence kl --json
    """
    output.check(data.file)
    measure = rd.divergence(distortion_named(divergence))
    table = data.read(several_columns=weights is not None or len(columns) > 1)
    points = Points.choose(table, columns, weights)
    source, counts = points.source(), points.weights()
    with points.locating():
        model = rd.BregmanKMeans(divergence=measure, **given(options))
        model.fit(source.rows, sample_weight=counts)
    zeros = (source.rows == 0).sum(axis=0)
    for name, count, floor in zip(points.names, zeros, model.zero_floor_, strict=True):
        if count and floor:
            tell("note", f"{measure.name} is infinite at 0, so in {name!r} 0 is read as {floor:g}")
    centres = {"cluster": range(model.n_clusters), "size": model.cluster_weights_}
    fitted = ("cluster_centers_", "cluster_weights_", "labels_", "inertia_", "n_iter_")
    output.deliver(
        {"source": points.summary(source), "divergence": measure.name, "inertia": model.inertia_},
        centres | points.named("centre", model.cluster_centers_),
        {name: getattr(model, name) for name in fitted},
        lambda: rd.plot.clusters(model, source.rows, counts, names=points.names),
        rows=points.identities() | {"cluster": model.labels_} if output.out else None,
    )
