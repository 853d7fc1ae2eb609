"""`entropy-lab`. Commands import the library inside their bodies, so that --help starts quickly."""

from typing import Any

import click

from entropy_core.cli.analyze import analyze
from entropy_core.cli.encoding import enable_transliteration
from entropy_core.cli.entropy import entropy
from entropy_core.cli.estimate import estimate
from entropy_core.cli.example import example
from entropy_core.cli.exit_codes import BAD_INPUT, INTERRUPTED
from entropy_core.cli.fit import fit
from entropy_core.cli.lattice import lattice
from entropy_core.cli.logp import logp
from entropy_core.cli.sample import sample
from entropy_core.cli.scan import scan
from entropy_core.cli.wording import describe_error
from entropy_core.errors import InputError
from entropy_core.provenance import __version__


def _normalize_token(token: str) -> str:
    """Make --time_limit and --time-limit the same option."""
    return token.replace("-", "_")


class _ErrorReportingGroup(click.Group):
    """Converts expected exceptions into a one-line message and an exit status."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        enable_transliteration()
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            command = self.commands.get(ctx.invoked_subcommand or "", self)
            click.echo(f"Error: {describe_error(error, command)}", err=True)
        except BrokenPipeError:
            raise  # click handles this without a message
        except OSError as error:
            click.echo(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}", err=True)
        except MemoryError as error:
            click.echo(f"Error: Out of memory. {error}", err=True)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            raise SystemExit(INTERRUPTED) from None
        raise SystemExit(BAD_INPUT)


@click.group(
    cls=_ErrorReportingGroup,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "token_normalize_func": _normalize_token,
    },
)
@click.version_option(__version__)
def main() -> None:
    """Entropy of Potts models, lattice polymers and samples, with error bars.

    Exit status: 0 done, 2 bad input, 3 did not converge.
    """


main.add_command(entropy)
main.add_command(analyze)
main.add_command(example)
main.add_command(estimate)
main.add_command(lattice)
main.add_command(scan)
main.add_command(logp)
main.add_command(fit)
main.add_command(sample)
