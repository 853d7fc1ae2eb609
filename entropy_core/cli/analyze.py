"""`entropy-lab analyze`: a model by temperature, distance, site, pair, mutation and subfamily."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from entropy_core.cli.entropy import entropy
from entropy_core.cli.exit_codes import NOT_CONVERGED
from entropy_core.cli.outputs import reserve_output
from entropy_core.cli.runs import run_with_progress_bar
from entropy_core.cli.scan import ValueList
from entropy_core.cli.wording import render_for_command

if TYPE_CHECKING:
    from entropy_core.analysis.result import AnalysisStream

_SHARED_OPTIONS = (
    "data",
    "path_chains",
    "alphabet",
    "fix",
    "no_gaps",
    "tolerance",
    "time_limit",
    "seed",
    "device",
    "as_json",
)
_TARGET_HELP = "The wild type, full-length or aligned: a file's first sequence, or the letters."


def _create_options(*names: str, shared_names: tuple[str, ...] = _SHARED_OPTIONS) -> list[click.Parameter]:
    return [
        click.Option(["-p", "--path_params"], metavar="FILE", required=True, help="A model file or directory."),
        click.Option(["-o", "--output"], metavar="DIRECTORY", default="DCA_model", help="For the tables and figures."),
        *(option for option in entropy.params if option.name in (*shared_names, *names)),
    ]


@click.group()
def analyze() -> None:
    """A Potts model by temperature, distance, site, pair, mutation or subfamily.

    Values are in nats. One that cannot be confirmed is left blank and named, and the exit status is then 3.
    """


@analyze.command(params=_create_options())
@click.option("-t", "--path_targetseq", metavar="FILE", help="Count the sequences up to this sequence's energy.")
@click.option(
    "-T",
    "--temperature",
    "temperatures",
    type=ValueList(click.FLOAT),
    metavar="VALUES",
    multiple=True,
    default=["0.5:2:31"],
    help="A list such as 0.5,1,2, or FIRST:LAST:COUNT.",
)
@click.option(
    "--energy",
    "energies",
    type=ValueList(click.FLOAT),
    metavar="VALUES",
    multiple=True,
    help="Count the sequences up to each of these energies.",
)
def temperature(temperatures: tuple[list[float], ...], energies: tuple[list[float], ...], **options: Any) -> None:
    """S, ln Z, ⟨E⟩ and heat capacity against T, and the density of states."""
    from entropy_core.analysis.temperature import iterate_temperature_analysis

    values: dict[str, Any] = {"temperatures": list(chain(*temperatures)), "energies": list(chain(*energies))}
    _run_analysis("temperature", iterate_temperature_analysis, **values, **options)


@analyze.command(params=_create_options("temperature"))
@click.option("-t", "--path_targetseq", metavar="FILE", required=True, help=_TARGET_HELP)
def distance(**options: Any) -> None:
    """The probability of d mutations from a target, and the entropy within d."""
    from entropy_core.analysis.distance import iterate_distance_analysis

    _run_analysis("distance", iterate_distance_analysis, **options)


@analyze.command(params=_create_options("temperature"))
@click.option("-t", "--path_targetseq", metavar="FILE", help=_TARGET_HELP)
def sites(**options: Any) -> None:
    """Each site's entropy: alone, given the other sites, and given the target's."""
    from entropy_core.analysis.sites import iterate_site_analysis

    _run_analysis("sites", iterate_site_analysis, **options)


@analyze.command(params=_create_options("temperature"))
@click.option("-t", "--path_targetseq", metavar="FILE", help=_TARGET_HELP)
def pairs(**options: Any) -> None:
    """The mutual information of each pair of sites, ranked."""
    from entropy_core.analysis.pairs import iterate_pair_analysis

    _run_analysis("pairs", iterate_pair_analysis, **options)


@analyze.command(params=_create_options("temperature", shared_names=("data", "alphabet", "as_json")))
@click.option("-t", "--path_targetseq", metavar="FILE", required=True, help=_TARGET_HELP)
def mutations(**options: Any) -> None:
    """ln P of every single substitution, relative to the target."""
    from entropy_core.analysis.mutations import iterate_mutation_analysis

    _run_analysis("mutations", iterate_mutation_analysis, **options)


@analyze.command(params=_create_options("temperature"))
@click.option("-t", "--path_targetseq", metavar="FILE", help=_TARGET_HELP)
def subfamilies(**options: Any) -> None:
    """Each subfamily's weight, entropy and consensus, and its rows of the alignment."""
    from entropy_core.analysis.subfamilies import iterate_subfamily_analysis

    _run_analysis("subfamilies", iterate_subfamily_analysis, **options)


def _run_analysis(
    kind: str,
    start_analysis: Callable[..., "AnalysisStream"],
    path_params: str,
    path_targetseq: str | None,
    data: str | None,
    output: str,
    as_json: bool,
    **options: Any,
) -> None:
    from entropy_core.analysis.files import AnalysisLayout, describe_analysis_files
    from entropy_core.io.output_layouts import create_page_matcher
    from entropy_core.io.results.storage import format_result
    from entropy_core.plotting.analysis import HTML_PREFIX, render_analysis_html

    def write_contents(files: dict[Path, BinaryIO]) -> None:
        AnalysisLayout().write_files(result, files)
        list(files.values())[-1].write(render_analysis_html(result).encode())

    result_files = describe_analysis_files(kind, output)
    matchers = {**result_files.matchers, Path(output, f"{kind}.html"): create_page_matcher(HTML_PREFIX)}
    guard = reserve_output(replace(result_files, matchers=matchers))
    if "path_chains" in options:
        options["chains"] = options.pop("path_chains")
    snapshots = start_analysis(path_params, target=path_targetseq, alignment=data, **options)
    with closing(snapshots):
        result = run_with_progress_bar(snapshots)
    try:
        paths = guard.write(write_contents, result.completeness)
    finally:
        click.echo(
            format_result(result) if as_json else f"{result.format_table()}\n{render_for_command(result.summary())}"
        )
    click.echo(f"Wrote {', '.join(map(str, paths))}", err=as_json)
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)
