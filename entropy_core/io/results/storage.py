"""One writer and one reader for every kind of result."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from entropy_core.errors import InputError, create_parameter_error
from entropy_core.io.files import open_text
from entropy_core.io.guard import OutputGuard
from entropy_core.io.results.encoding import CLASS_KEY, apply_overrides, find_result_class
from entropy_core.io.results.layout import FORMAT_VERSION, find_layout, format_document
from entropy_core.io.results.migration import migrate_document
from entropy_core.result import Result


def write_result(result: Result, output_directory: str | Path, label: str | None = None) -> list[Path]:
    """Write any result as a JSON file, with its tables or its model. No file is replaced until all are written.

    Parameters
    ----------
    result : Result
        If the files hold a result with more confirmed values, the new names gain "not_converged".
    output_directory : path
        Created if it does not exist.
    label : str, optional
        The name of the files. The default depends on the result: an entropy gives entropy.json, .csv and .log.

    Returns
    -------
    list of Path
        The first is the JSON file, for `read_result`.

    Raises
    ------
    InputError
        If one of the files exists and is not an earlier, unedited result of Entropy Lab or adabmDCA.
    """
    if not isinstance(result, Result):
        hint = " Write its `result`." if isinstance(getattr(result, "result", None), Result) else ""
        raise create_parameter_error("result", f"must be a result of Entropy Lab, not {type(result).__name__}.{hint}")
    with OutputGuard(find_layout(type(result)).describe_files(result, output_directory, label)) as guard:
        return sorted(save_result(result, guard), key=lambda path: path.suffix != ".json")


def save_result(result: Result, guard: OutputGuard) -> list[Path]:
    """Write a result through a guard of its layout's files, and return the paths."""
    return guard.write(partial(find_layout(type(result)).write_files, result), result.completeness)


def format_result(result: Result) -> str:
    """Return the JSON text of a result, for a download or for standard output."""
    return format_document(find_layout(type(result)).create_document(result)).removesuffix("\n")


def read_result(path: str | Path) -> Any:
    """Read a result of any kind and any release.

    Parameters
    ----------
    path : path
        The .json file that `write_result` or a command wrote. A fit also needs its model and chains beside it.

    Returns
    -------
    Result
        Of the class that was written, such as `EntropyResult`, `FitResult` or `AnalysisResult`.
    """
    with open_text(path) as text:
        try:
            data = _extract_fields(json.load(text))
            result = find_layout(find_result_class(data[CLASS_KEY])).restore_result(data, Path(path))
            result.summary()  # fails here, with the file's name, if the values do not fit together
            return result
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"This is not a complete .json result of Entropy Lab: it has no {error}.") from None
        except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RecursionError) as error:
            raise InputError(f"This is not a complete .json result of Entropy Lab: {error!s:.200}.") from None


def _extract_fields(document: dict[str, Any]) -> dict[str, Any]:
    document = document.get("integration", document)  # of `entropy-lab lattice --json`
    if (version := document.get("entropy_lab_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"This result has format version {version!r:.20}, but only {FORMAT_VERSION} can be read.")
    if CLASS_KEY not in document:
        return migrate_document(document)
    data = document.get("data", document)  # a fit has its keys at the top level
    apply_overrides(data, document["overrides"])
    return data
