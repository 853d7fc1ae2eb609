"""`entropy-lab example`."""

from pathlib import Path

import click

from entropy_core.errors import InputError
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
    from entropy_core.io.atomic import open_atomically, require_writable_directory
    from entropy_core.io.models.formats import write_model
    from entropy_core.potts import examples

    model_path, target_path = Path(output, f"{name}.params.dat"), Path(output, f"{name}.target.fasta")
    for path in (model_path, target_path):
        if path.exists():
            raise InputError(f"{path} already exists. Choose another directory with -o.")
    require_writable_directory(output)
    solvable_model = examples.example(name)
    write_model(solvable_model.model, model_path)
    with open_atomically(target_path) as file:
        file.write(f">target\n{solvable_model.model.decode(solvable_model.target)}\n".encode())
    click.echo(f"Wrote {model_path} and {target_path}\nExact entropy: {solvable_model.entropy():.4f} nats")
