"""The command line's names for the library's parameters."""

from collections.abc import Iterator

import click

from entropy_core.errors import InputError
from entropy_core.formatting import Message, render_text

_OPTIONS_BY_KEYWORD = {
    "model": "--path_params",
    "target": "--path_targetseq",
    "alignment": "--data",
    "chains": "--path_chains",
    "n": "--nsamples",
    "state": "--state-column",
    "energy": "--energy-column",
    "count": "--count-column",
    "ignore": "--ignore-column",
    "include": "--include-column",
    "reweighting=False": "--no_reweighting",
    "independent=True": "--independent",
    "layout='rows'": "--row-states",
    "layout='multiplicities'": "--multiplicities",
    "read_angles": "--angles",
}
"""Used for a keyword that is not the name of one of the command's parameters."""
_COMMANDS_BY_FUNCTION = {
    "fit_model": "entropy-lab entropy -d ALIGNMENT",
    "estimate_family_bound": "entropy-lab entropy --bound_only",
}


def render_for_command(text: str, command: click.Command | None = None) -> str:
    """Return `text` with the options of `command`, by default the running one, in place of Python's keywords."""
    options = list(_iterate_options(command or click.get_current_context().command))
    flags = {flag for option in options for flag in option.opts}
    names = {keyword: flag for keyword, flag in _OPTIONS_BY_KEYWORD.items() if flag in flags}
    names |= {str(option.name): max(option.opts, key=len) for option in options}
    return render_text(text, name_parameter=(_COMMANDS_BY_FUNCTION | names).get)


def describe_error(error: InputError, command: click.Command) -> str:
    """Return the message of `error`, followed by the option at fault if it is plain text that names no file."""
    if isinstance(error.message, Message) or error.path or not error.parameter:
        return render_for_command(error.message, command)
    option = render_for_command(Message(f"{{@{error.parameter}}}"), command)
    return error.message if option == error.parameter else f"{error.message} See {option}."


def _iterate_options(command: click.Command) -> Iterator[click.Option]:
    yield from (parameter for parameter in command.params if isinstance(parameter, click.Option))
    for subcommand in getattr(command, "commands", {}).values():
        yield from _iterate_options(subcommand)
