"""Descriptions of files that are given as a model but are not one. No message quotes the file's bytes."""

import codecs
import re

from entropy_core.errors import InputError
from entropy_core.formatting import Message

_GIVE_AS_ALIGNMENT = "Give it as {@alignment=}, or fit a model to it"
_PASS_ARRAYS = "Load it with its own library, and pass the arrays to {@PottsModel.from_arrays}"
_DESCRIPTIONS = {
    rb">": ("a FASTA alignment", _GIVE_AS_ALIGNMENT),
    rb"#A3M|#\d+(,\d+)*\t[\d,]+\s+>": ("an A3M alignment", _GIVE_AS_ALIGNMENT),
    rb"# STOCKHOLM": ("a Stockholm alignment", _GIVE_AS_ALIGNMENT),
    rb"CLUSTAL|MUSCLE": ("a Clustal alignment", _GIVE_AS_ALIGNMENT),
    rb"([A-Z.-]{4,}\r?\n){2}": ("an alignment with one sequence per line", _GIVE_AS_ALIGNMENT),
    rb"HMMER|INFERNAL": ("a profile HMM or covariance model", "Fit a Potts model to its alignment"),
    rb"version https://git-lfs": ("a Git LFS pointer", "Run git lfs pull"),
    rb"<": ("a web page", "Download the raw file"),
    rb"\xff\xfe|\xfe\xff": ("UTF-16 text", "Save it as UTF-8"),
    rb"BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|\x1f\x8b": (
        "a compressed file",
        "Decompress it; only one layer of gzip is read",
    ),
    rb"(?s).{257}ustar": ("a tar archive", "Extract it"),
    rb"\x93NUMPY": ("a NumPy array", _PASS_ARRAYS),
    rb"\x80[\x02-\x05]": ("a Python pickle", _PASS_ARRAYS),
    rb"MATLAB": ("a MATLAB file", _PASS_ARRAYS),
    rb"HDF5-based Julia": ("a Julia JLD2 file", _PASS_ARRAYS),
    rb"[{\[]": ("JSON", "If it holds parameters, pass them to {@PottsModel.from_arrays}"),
    rb"\d+ [A-Za-z-] \d+ [A-Za-z-] |i,j,|i,A_i,": (
        "a table of contact scores",
        "Give the .model file, which plmc writes with -o",
    ),
}
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_KNOWN_FORMATS = (
    "Models of adabmDCA, plmc, EVcouplings, bmDCA, CCMpred, ACE and DCATools are read, and write_model's .npz"
)


def reject_other_file(header: bytes) -> None:
    """Raise `InputError` if `header` starts a known type of file that is not a model, or an unknown binary file."""
    start = header.removeprefix(codecs.BOM_UTF8).lstrip()
    for pattern, (description, remedy) in _DESCRIPTIONS.items():
        if re.match(pattern, start):
            raise InputError(Message(f"This looks like {description}, not a model's parameters. {remedy}."))
    if _CONTROL_BYTES.search(header[:256]):
        raise InputError(f"This is a binary file of an unknown format. {_KNOWN_FORMATS}.")


def create_unknown_text_error() -> InputError:
    return InputError(
        "This text starts with neither a line 'J i j a b value' or 'h i a value', nor a row of numbers. Comments must "
        f"start with #. {_KNOWN_FORMATS}."
    )
