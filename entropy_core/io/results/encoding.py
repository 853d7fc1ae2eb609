"""Dataclasses as strict JSON and back, by their type annotations.

JSON has no infinity, and a note must stay a plain string for other programs. Such a value is written in its plain
form, and its exact form goes to a list of overrides, each with its path in the document.
"""

import base64
import math
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cache
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np

from entropy_core.checks import Check, CheckKind
from entropy_core.formatting import Message
from entropy_core.io.json_values import to_json_value
from entropy_core.io.results.migration import parse_amounts
from entropy_core.result import Result

CLASS_KEY = "result_class"
JsonPath: TypeAlias = tuple[str | int, ...]
_MAX_LISTED_FLOAT_COUNT, _MAX_LISTED_SIZE = 100_000, 64
"""A larger float vector, or a larger array of another kind, is compressed."""
_MAX_INTEGER_BITS = 64  # Python refuses to parse very long decimal integers, and K can have thousands of digits
_CHECK_TEXTS = ("name", "passed", "finding", "remedy")


class Encoder:
    """Converts values to JSON values, and collects their `overrides`."""

    def __init__(self) -> None:
        self.overrides: list[dict[str, Any]] = []

    def encode_value(self, value: Any, path: JsonPath = (), is_untyped: bool = False) -> Any:
        """`is_untyped` holds within a mapping, where no annotation tells NaN from None."""
        if isinstance(value, np.generic):
            value = value.item()
        if _needs_override(value, is_untyped):
            self.overrides.append({"path": list(path), "value": _tag_value(value)})
            return str(value) if isinstance(value, Message) else None
        if isinstance(value, Enum):
            return value.name.lower()
        if isinstance(value, np.ndarray):
            return self._encode_array(value, path)
        if _is_table(type(value)):
            columns = {
                name: self.encode_value(column.to_numpy(object, na_value=math.nan).tolist(), (*path, "columns", name))
                for name, column in value.items()
            }
            return {"columns": columns, "dtypes": [[name, str(dtype)] for name, dtype in value.dtypes.items()]}
        if is_dataclass(value) or hasattr(value, "_fields"):
            return self._encode_record(value, path)
        if isinstance(value, Mapping):
            return {key: self.encode_value(item, (*path, key), True) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.encode_value(item, (*path, index), is_untyped) for index, item in enumerate(value)]
        return to_json_value(value)

    def _encode_record(self, record: Any, path: JsonPath) -> dict[str, Any]:
        names, data = list(_get_field_types(type(record))), {}  # type: ignore[arg-type]
        if isinstance(record, Result):
            keys = "converged", "verdict", *record.derived_keys
            data = {CLASS_KEY: type(record).__name__} | {key: to_json_value(getattr(record, key)) for key in keys}
        elif isinstance(record, Check) and record.kind is CheckKind.TEXT_ONLY:
            names = list(_CHECK_TEXTS)
        elif isinstance(record, Check):
            data = {name: to_json_value(getattr(record, name)) for name in _CHECK_TEXTS}
        return data | {name: self.encode_value(getattr(record, name), (*path, name)) for name in names}

    def _encode_array(self, array: np.ndarray, path: JsonPath) -> Any:
        if array.ndim == 1 and array.dtype == float and array.size <= _MAX_LISTED_FLOAT_COUNT:
            return self.encode_value(array.tolist(), path) if np.isinf(array).any() else to_json_value(array)
        header = {"dtype": array.dtype.str, "shape": list(array.shape)}
        if array.size <= _MAX_LISTED_SIZE:
            return header | {"values": self.encode_value(array.ravel().tolist(), (*path, "values"))}
        return header | {"zlib_base64": base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()}


def apply_overrides(data: Any, overrides: Iterable[Mapping[str, Any]]) -> None:
    """Put the exact values back into `data`."""
    for override in overrides:
        *parents, key = override["path"]
        container = data
        for parent in parents:
            container = container[parent]
        container[key] = _untag_value(override["value"])


def decode_value(annotation: Any, value: Any) -> Any:
    """Return `value` as the type `annotation`. Raise `KeyError`, `TypeError` or `ValueError` if it is not one."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        options = [option for option in arguments if option is not NoneType]
        if value is None and NoneType in arguments:
            return None
        return decode_value(options[0] if len(options) == 1 else Any, value)
    if origin in (tuple, list):
        _require_type(value, list)
        item_types = arguments[:1] * len(value) if origin is list or arguments[-1] is ... else arguments
        return origin(decode_value(*pair) for pair in zip(item_types, value, strict=True))
    if origin in (dict, Mapping):
        return {arguments[0](key): decode_value(arguments[1], item) for key, item in value.items()}
    if annotation is Any:
        return tuple(decode_value(Any, item) for item in value) if isinstance(value, list) else value
    if annotation is float:
        return math.nan if value is None else _require_type(value, int | float)
    if annotation is int and isinstance(value, float) and value.is_integer():
        return int(value)
    if annotation in (str, int, bool):
        return _require_type(value, annotation)
    if annotation is np.ndarray:
        return _decode_array(value)
    if annotation is Check:
        return _decode_check(value)
    if issubclass(annotation, Enum):
        return annotation[value.upper()]
    if _is_table(annotation):
        dtypes = dict(value["dtypes"])  # a list, since tools such as jq reorder keys
        columns = {name: [math.nan if cell is None else cell for cell in value["columns"][name]] for name in dtypes}
        return annotation(columns).astype(dtypes)
    if issubclass(annotation, Result) and CLASS_KEY in value:
        annotation = find_result_class(value[CLASS_KEY])
    return decode_record(annotation, value)


def find_result_class(name: str) -> type[Result]:
    """Public names never change, so they identify a class wherever its module moves."""
    with suppress(AttributeError, ValueError):
        if isinstance(found := resolve_name(f"entropy_core:{name}"), type) and issubclass(found, Result):
            return found
    raise ValueError(f"this release has no result of the class {name!r:.60}")


def decode_record(record_class: Any, data: Mapping[str, Any], **given: Any) -> Any:
    """Return a dataclass or named tuple. A field that `data` lacks takes its default, so a class can gain fields."""
    if is_dataclass(record_class):
        optional = {
            item.name for item in fields(record_class) if (item.default, item.default_factory) != (MISSING,) * 2
        }
    else:
        optional = set(record_class._field_defaults)
    field_types = _get_field_types(record_class)
    names = (name for name in field_types if name in data or name not in optional)
    return record_class(**{name: decode_value(field_types[name], data[name]) for name in names}, **given)


def _decode_check(data: Mapping[str, Any]) -> Check:
    """Fall back on the stored sentences if this release lacks the kind, or words it with other fields."""
    with suppress(KeyError):
        check = decode_record(Check, data)
        _ = check.name, check.finding, check.remedy  # these raise if a field is missing
        return check
    name, passed, finding, remedy = (data[key] for key in _CHECK_TEXTS)
    return Check.from_text(_require_type(name, str), _require_type(passed, bool), parse_amounts(finding), remedy)


def _decode_array(value: Any) -> np.ndarray:
    if isinstance(value, list):
        return np.array(value, float)
    if "values" in value:
        return np.array(value["values"], value["dtype"]).reshape(value["shape"])
    try:
        content = bytearray(zlib.decompress(base64.b64decode(value["zlib_base64"])))
    except zlib.error as error:
        raise ValueError(f"a compressed array is damaged ({error})") from None
    return np.frombuffer(content, value["dtype"]).reshape(value["shape"])


@cache
def _get_field_types(record_class: Any) -> dict[str, Any]:
    """Return the annotation of each stored field of a dataclass or named tuple."""
    hints = get_type_hints(record_class)
    if not is_dataclass(record_class):
        return {name: hints[name] for name in record_class._fields}
    return {item.name: hints[item.name] for item in fields(record_class) if item.metadata.get("is_stored", item.init)}


def _is_table(value_class: type) -> bool:
    """Recognise a DataFrame without importing pandas, which takes longer than a small run."""
    return value_class.__name__ == "DataFrame"


def _require_type(value: Any, expected_type: Any) -> Any:
    if not isinstance(value, expected_type):
        raise TypeError(f"{value!r:.60} is not of the type {getattr(expected_type, '__name__', expected_type)}")
    return value


def _needs_override(value: Any, is_untyped: bool) -> bool:
    if isinstance(value, float):
        return math.isinf(value) or (is_untyped and math.isnan(value))
    return isinstance(value, Message) or (isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS)


def _tag_value(value: Any) -> Any:
    """Return a JSON value that names its own type."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Message):
        values = {name: _tag_value(item) for name, item in value.values.items()}
        return {"template": value.template, "unit": value.unit, "values": values}
    if _needs_override(value, True):
        return {"float": repr(value)} if isinstance(value, float) else {"integer": hex(value)}
    return [*map(_tag_value, value)] if isinstance(value, list | tuple) else value


def _untag_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return tuple(map(_untag_value, value)) if isinstance(value, list) else value
    if "template" in value:
        values = {name: _untag_value(item) for name, item in value["values"].items()}
        return Message(value["template"], value["unit"], **values)
    return float(value["float"]) if "float" in value else int(value["integer"], 16)
