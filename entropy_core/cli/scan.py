"""`entropy-lab scan`."""

import sys
from collections import Counter
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from entropy_core.cli.entropy import entropy
from entropy_core.cli.exit_codes import BAD_INPUT, NOT_CONVERGED
from entropy_core.cli.outputs import reserve_output
from entropy_core.sampling.settings import Settings
from entropy_core.units import PER_NAT, format_estimate

if TYPE_CHECKING:
    import pandas as pd

    from entropy_core.scans.jobs import JobOutcome
    from entropy_core.scans.running import Scan

_SCANNED_OPTIONS = ("temperature", "method", "sampler", *(field.name for field in fields(Settings)))
_MAX_RANGE_COUNT = 10_000
_HTML_PREFIX = '<!doctype html>\n<meta charset="utf-8">\n<title>Entropy Lab scan</title>\n'


class ValueList(click.ParamType):
    """A comma-separated list of `item_type` values, each of which may be a range FIRST:LAST:COUNT."""

    name = "values"

    def __init__(self, item_type: click.ParamType) -> None:
        self._item_type = item_type

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        values = []
        for token in str(value).split(","):
            if ":" not in token or isinstance(self._item_type, click.Choice):
                values.append(self._item_type.convert(token.strip(), param, ctx))
            else:
                values += self._expand_range(token, param, ctx)
        return values

    def _expand_range(self, token: str, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        *bounds, count = token.split(":")
        if len(bounds) != 2 or not count.isdecimal() or not 2 <= int(count) <= _MAX_RANGE_COUNT:
            self.fail(f"A range is FIRST:LAST:COUNT, with 2 to {_MAX_RANGE_COUNT:,} values, not {token!r}.")
        first, last = (self._item_type.convert(bound, param, ctx) for bound in bounds)
        step_count = int(count) - 1
        if isinstance(first, float):  # rounded, so that 0.1:0.5:5 and a literal 0.3 share a cache key
            return [float(f"{first + (last - first) * step / step_count:.12g}") for step in range(step_count + 1)]
        return [first + (last - first) * step // step_count for step in range(step_count + 1)]


def _create_options() -> list[click.Parameter]:
    """Return the input options of `entropy-lab entropy` unchanged, and its scanned options as lists."""
    entropy_options = {option.name: option for option in entropy.params if isinstance(option, click.Option)}
    options: list[click.Parameter] = [
        entropy_options[name] for name in ("path_targetseq", "data", "path_chains", "alphabet", "device")
    ]
    for option in (entropy_options[name] for name in _SCANNED_OPTIONS):
        help_text = (
            f"Any of {', '.join(option.type.choices)}." if isinstance(option.type, click.Choice) else option.help
        )
        default = [] if option.default is None else [str(option.default)]
        options.append(
            click.Option(option.opts, type=ValueList(option.type), multiple=True, default=default, help=help_text)
        )
    return options


@click.command(params=_create_options())
@click.argument("models", nargs=-1)
@click.option("-p", "--path_params", metavar="FILE", multiple=True, help="A model file, in addition to MODELS.")
@click.option(
    "-o", "--output", metavar="DIRECTORY", default="DCA_model", help="Output directory for LABEL.csv, .html and .jobs."
)
@click.option("-l", "--label", default="scan")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at tcp://HOST:PORT.")
@click.option(
    "--against",
    type=click.Choice(("model", *_SCANNED_OPTIONS)),
    metavar="NAME",
    help="The plot's x axis: model or a setting.",
)
@click.option(
    "--unit", type=click.Choice(list(PER_NAT)), default="nats", help="Unit of the report and plot. The CSV is in nats."
)
def scan(
    models: tuple[str, ...],
    path_params: tuple[str, ...],
    path_targetseq: str | None,
    data: str | None,
    path_chains: str | None,
    against: str | None,
    unit: str,
    **options: Any,
) -> None:
    """Entropy across temperatures, model files and settings, as one table and one plot.

    VALUES is one value, a list such as 0.5,1,2, or FIRST:LAST:COUNT such as 0.5:2:7. Every combination is run on
    every model. Run the same command again to resume: finished jobs are skipped.
    """
    from entropy_core.io.guard import OutputFiles
    from entropy_core.io.output_layouts import create_page_matcher
    from entropy_core.scans.running import Scan
    from entropy_core.scans.table import compute_converged_fraction

    options |= {name: [value for values in options[name] for value in values] or None for name in _SCANNED_OPTIONS}
    planned_scan = Scan(path_params + models, path_targetseq, alignment=data, chains=path_chains, **options)
    plot_path = Path(options["output"], f"{options['label']}.html")
    plot_guard = reserve_output(OutputFiles("the plot of a scan", {plot_path: create_page_matcher(_HTML_PREFIX)}))
    outcomes = _run_with_progress_bar(planned_scan)
    table = planned_scan.finish(outcomes)
    page = _render_page(table, "requested_method" if against == "method" else against, unit)
    (plot_path,) = plot_guard.write(page.encode(), compute_converged_fraction(table))
    click.echo(_format_report(table, unit))

    status_counts = Counter(table["status"])
    status_summary = ", ".join(f"{count:,} {status}" for status, count in status_counts.items())
    cached_count = sum(outcome.is_cached for outcome in outcomes)
    click.echo(
        f"Jobs: {status_summary}." + (f" Skipped {cached_count:,} that had finished before." if cached_count else "")
    )
    click.echo(f"Wrote {planned_scan.table_file}, {plot_path}")
    if status_counts["converged"] < len(table):
        raise SystemExit(BAD_INPUT if status_counts["bad input"] else NOT_CONVERGED)


def _run_with_progress_bar(planned_scan: "Scan") -> list["JobOutcome"]:
    from tqdm import tqdm

    refresh_interval = 0.1 if sys.stderr.isatty() else 10
    try:
        with closing(planned_scan.run()) as outcomes:
            return list(
                tqdm(
                    outcomes, total=len(planned_scan), unit="job", leave=False, mininterval=refresh_interval, miniters=1
                )
            )
    except KeyboardInterrupt:
        directory = planned_scan.jobs_directory
        click.echo(f"\nFinished jobs are saved in {directory}. Run the same command to resume.", err=True)
        raise


def _format_report(table: "pd.DataFrame", unit: str) -> str:
    from entropy_core.io.tables.writing import escape_control_characters
    from entropy_core.scans.table import find_varied_columns

    axes = sorted(find_varied_columns(table), key=list(table.columns).index) or ["model"]
    lines = [[*axes, "method", "entropy"]]
    for row in table.to_dict("records"):
        converged = row["status"] == "converged"
        entropy_text = format_estimate(row["entropy"], row["error"], unit) if converged else f"none. {row['verdict']}"
        lines.append(
            [
                escape_control_characters(str(cell))
                for cell in (*(row[name] for name in axes), row["method"], entropy_text)
            ]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _render_page(table: "pd.DataFrame", against: str | None, unit: str) -> str:
    """Return an HTML page that embeds plotly.js, so that it opens offline."""
    from entropy_core.plotting.scans import scan_figure

    config = {"displaylogo": False, "showSendToCloud": False}
    body = scan_figure(table, against, unit).to_html(
        config, include_plotlyjs=True, full_html=False, default_height="96vh"
    )
    return _HTML_PREFIX + body
