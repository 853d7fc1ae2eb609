"""`entropy-lab example`."""

from pathlib import Path
from typing import BinaryIO

import click

from entropy_core.cli.outputs import reserve_output
from entropy_core.potts.options import EXAMPLES


@click.command()
@click.argument("name", type=click.Choice(list(EXAMPLES)), default="chain")
@click.option(
    "-o",
    "--output",
    metavar="DIRECTORY",
    default=".",
    help="Output directory for NAME.params.dat and NAME.target.fasta.",
)
def example(name: str, output: str) -> None:
    """Write a built-in model and its target, and print its exact entropy."""
    from entropy_core.io.guard import OutputFiles
    from entropy_core.io.models.formats import write_model_content
    from entropy_core.potts import examples

    def write_contents(files: dict[Path, BinaryIO]) -> None:
        model_file, target_file = files.values()
        write_model_content(solvable_model.model, model_file, ".dat")
        target_file.write(f">target\n{solvable_model.model.decode(solvable_model.target)}\n".encode())

    paths = Path(output, f"{name}.params.dat"), Path(output, f"{name}.target.fasta")
    guard = reserve_output(OutputFiles("an example", dict.fromkeys(paths, lambda _: False)))
    solvable_model = examples.example(name)
    model_path, target_path = guard.write(write_contents)
    click.echo(f"Wrote {model_path} and {target_path}\nExact entropy: {solvable_model.entropy():.4f} nats")
