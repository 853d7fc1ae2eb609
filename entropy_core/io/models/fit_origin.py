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
    return record_fit_origin(model, is_converged, columns, column_count)


def record_fit_origin(
    model: PottsModel, is_converged: bool | None, columns: tuple[int, ...], column_count: int
) -> PottsModel:
    """Return `model` with its origin as metadata, and as the notes that every report on it repeats."""
    notes = list(model.metadata.notes)
    if is_converged is not None:
        status = "which converged" if is_converged else "which did NOT converge, so it may not describe the family"
        notes.append(
            f"The model is that of one fit, {status}. Errors leave out how much a result would differ for another "
            "fit, which can be far more at low temperatures and with fixed sites."
        )
    if columns:
        notes.append(
            f"Its {len(columns)} sites are numbered as the columns of its alignment, which has {column_count}."
        )
    metadata = replace(
        model.metadata, columns=columns, column_count=column_count, is_fit_converged=is_converged, notes=tuple(notes)
    )
    return replace(model, metadata=metadata)
