"""The JSON files of releases 0.1.0 and 0.2.0, which name no class and hold their amounts only as text."""

import math
import re
from typing import Any

from entropy_core.errors import InputError
from entropy_core.formatting import Message, escape_braces

_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]\d+)?"
_AMOUNT_IN_NATS = re.compile(rf"({_NUMBER})(?: ± ({_NUMBER}))? nats\b")
_ESTIMATE_KEYS = ("reduced_energy", "reduced_energy_error", "log_z", "log_z_error", "error_parts")


def migrate_document(document: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of the result, as the current release would have stored them."""
    if document.get("result_type") == "entropy_lab_fit":
        data = document | {"result_class": "FitResult", "model_name": "fit"}
        data["alignment"] = {"dtype": "|u1", "shape": [0, document["sites"]], "values": []}
        return _migrate_common_fields(data)
    if "entropy_lab_version" in document or "reduced_energy" in document:
        return _migrate_entropy(document.get("data", document))
    if "reliable" in document:
        raise InputError("These estimates of release 0.2.0 do not include their sample. Estimate them again.")
    raise KeyError("entropy_lab_version")


def parse_amounts(text: str) -> str:
    """Return `text` as a `Message` in which each "1.5 nats" or "1.5 ± 0.2 nats" is data."""
    values: dict[str, Any] = {}

    def replace_amount(match: re.Match[str]) -> str:
        amount = tuple(float(number) for number in match.groups() if number)
        sign, decimal_count = "+" * match[1].startswith("+"), len(match[1].partition(".")[2])
        for number_format in (f"{sign}.3g", f"{sign}.{decimal_count}f"):
            if Message(f"{{amount:{number_format} nats}}", amount=amount) == match[0]:
                values[name := f"amount{len(values)}"] = amount
                return f"{{{name}:{number_format} nats}}"
        return match[0]

    template = _AMOUNT_IN_NATS.sub(replace_amount, escape_braces(text))
    return Message(template, **values) if values else text


def _migrate_entropy(data: dict[str, Any]) -> dict[str, Any]:
    # These fields have defaults, but a file without them is damaged, not old.
    data = data | {key: data[key] for key in _ESTIMATE_KEYS}
    data["result_class"] = "FamilyEntropyResult" if "validation_cross_entropy" in data else "EntropyResult"
    data["error_parts"] = {name: math.inf if part is None else part for name, part in data["error_parts"].items()}
    if attempt := data.get("replaced_attempt"):
        data["replaced_attempt"] = _migrate_entropy(attempt)
    if warning := data.get("small_alignment_warning"):
        data["small_alignment_warning"] = parse_amounts(warning)
    return _migrate_common_fields(data)


def _migrate_common_fields(data: dict[str, Any]) -> dict[str, Any]:
    provenance = {"settings": data["settings"], "version": None}
    return data | {"notes": [*map(parse_amounts, data["notes"])], "provenance": provenance}
