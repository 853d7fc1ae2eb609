"""The origin of a fitted model, as one line of JSON. In a text file it is a comment, which adabmDCA 2.0 skips."""

import json
from dataclasses import replace

from entropy_core.errors import InputError
from entropy_core.potts.model import ModelMetadata, PottsModel

COMMENT_PREFIX = b"# Fitted by Entropy Lab: "


def format_fit_origin(metadata: ModelMetadata) -> str:
    """Return "" for a model that Entropy Lab did not fit."""
    if metadata.is_fit_converged is None and not metadata.columns:
        return ""
    columns = {"column_count": metadata.column_count, "columns": metadata.columns} if metadata.columns else {}
    return json.dumps({"converged": metadata.is_fit_converged, **columns})


def attach_fit_origin(model: PottsModel, text: str | bytes) -> PottsModel:
    """Return `model` with the metadata in `text`, which `format_fit_origin` wrote."""
    if not text:
        return model
    try:
        origin = json.loads(text)
        columns, column_count = tuple(map(int, origin.get("columns", ()))), int(origin.get("column_count", 0))
        is_converged = origin["converged"] if origin["converged"] is None else bool(origin["converged"])
        if columns and not (len(columns) == model.length and 1 <= min(columns) <= max(columns) <= column_count):
            raise ValueError("columns")
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        raise InputError(
            f"The record of the fit is damaged, or does not describe the model's {model.length} sites. "
            "In a text file, delete the comment on the first line."
        ) from None
    metadata = replace(model.metadata, columns=columns, column_count=column_count, is_fit_converged=is_converged)
    return replace(model, metadata=metadata)
