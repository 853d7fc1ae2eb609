"""The output files of the running command, checked against its inputs and locked until it ends."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from entropy_core.io.guard import OutputFiles, OutputGuard

_OUTPUT_PARAMETERS = ("output", "samples")


def reserve_output(files: "OutputFiles", checkpoint: Path | None = None) -> "OutputGuard":
    """Return the guard that writes `files`. Call this before the work starts."""
    from entropy_core.inputs.loading import list_input_files
    from entropy_core.io.guard import OutputGuard, require_distinct_files

    context = click.get_current_context()
    inputs = list_input_files(_iterate_input_values(context))
    require_distinct_files([checkpoint] if checkpoint else [], inputs)
    return context.with_resource(OutputGuard(files, inputs))


def _iterate_input_values(context: click.Context) -> Iterator[object]:
    """Yield the value of each argument and option that names an input file."""
    for parameter in context.command.params:
        is_file = parameter.metavar == "FILE" or parameter.name == "models"
        if is_file and parameter.name not in _OUTPUT_PARAMETERS:
            value = context.params.get(str(parameter.name))
            yield from value if isinstance(value, tuple) else [value]
