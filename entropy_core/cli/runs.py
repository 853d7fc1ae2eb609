"""Common parts of the commands that integrate: their options, the progress bar and the report."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import click

from entropy_core.cli.exit_codes import NOT_CONVERGED
from entropy_core.cli.wording import render_for_command
from entropy_core.progress import Progress
from entropy_core.sampling.settings import Settings

if TYPE_CHECKING:
    from entropy_core.io.guard import OutputGuard
    from entropy_core.result import Result
    from entropy_core.sampling.results import EntropyResult

ResultT = TypeVar("ResultT", covariant=True)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, in place of the report.")


def add_settings_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add one option for each field of `Settings`, under the field's name."""
    for field in reversed(fields(Settings)):
        help_text = field.metadata["help"] + ("  [default: as the tolerance needs]" if field.default is None else "")
        option = click.option(f"--{field.name}", type=field.metadata["type"], default=field.default, help=help_text)
        command = option(command)
    return command


def run_with_progress_bar(snapshots: Iterator[Progress[ResultT]]) -> ResultT:
    """Run to the end, with a progress bar on standard error."""
    from tqdm import tqdm

    bar_format, refresh_interval = "{percentage:3.0f}%|{bar:20}| {desc}", 0.1 if sys.stderr.isatty() else 10
    with tqdm(
        total=1, bar_format=bar_format, leave=False, mininterval=refresh_interval, miniters=0, desc="Starting"
    ) as bar:
        for snapshot in snapshots:
            bar.set_description_str(f"{snapshot.description}, about {snapshot.seconds_left:.0f} s left", refresh=False)
            bar.n = snapshot.fraction
            bar.update(0)
    assert snapshot.result is not None
    return snapshot.result


def report_result(result: "Result", report: str, guard: "OutputGuard | None", paths_to_stderr: bool = False) -> None:
    """Save the result and then print `report`, so that a failure of either still leaves the other."""
    from entropy_core.io.results.storage import save_result

    try:
        paths = save_result(result, guard) if guard else []
    finally:
        click.echo(render_for_command(report))
    if paths:
        click.echo(f"Wrote {', '.join(map(str, paths))}", err=paths_to_stderr)


def exit_unless_converged(result: "EntropyResult") -> None:
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)
