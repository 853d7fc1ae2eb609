"""`entropy-lab example`."""

from pathlib import Path
from typing import BinaryIO

import click

from entropy_core.cli.outputs import reserve_output
from entropy_core.potts.options import EXAMPLES

_FAMILY = "family"


@click.command()
@click.argument("name", type=click.Choice([*EXAMPLES, _FAMILY]), default="chain")
@click.option(
    "-o",
    "--output",
    metavar="DIRECTORY",
    default=".",
    help="Output directory for NAME.params.dat and NAME.target.fasta, or for family.fasta.",
)
def example(name: str, output: str) -> None:
    """Write a built-in model and its target, or the alignment of a generated family, and print the exact entropy."""
    from entropy_core.families.generated import generate_family
    from entropy_core.io.alignments.writing import format_fasta
    from entropy_core.io.guard import OutputFiles
    from entropy_core.io.models.formats import write_model_content
    from entropy_core.potts import examples

    def write_contents(files: dict[Path, BinaryIO]) -> None:
        *model_files, sequence_file = files.values()
        for model_file in model_files:
            write_model_content(solved.model, model_file, ".dat")
        sequence_file.write(format_fasta(headers, rows, solved.model.alphabet))

    suffixes = ["fasta"] if name == _FAMILY else ["params.dat", "target.fasta"]
    matchers = dict.fromkeys((Path(output, f"{name}.{suffix}") for suffix in suffixes), lambda _: False)
    guard = reserve_output(OutputFiles("an example", matchers))
    if name == _FAMILY:
        alignment, solved = generate_family()
        headers, rows = alignment.names, alignment.states
    else:
        solved = examples.example(name)
        headers, rows = ("target",), solved.target[None]
    paths = guard.write(write_contents)
    click.echo(f"Wrote {' and '.join(map(str, paths))}\nExact entropy: {solved.entropy():.4f} nats")
