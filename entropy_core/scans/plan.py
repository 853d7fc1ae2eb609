"""Expansion of a scan's arguments into jobs, with all the validation that needs no file access."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

from entropy_core.api import validate_settings
from entropy_core.errors import InputError
from entropy_core.inputs.loading import ModelSource
from entropy_core.potts.model import PottsModel
from entropy_core.potts.options import DEFAULT_SAMPLER, require_sampling
from entropy_core.sampling.settings import Settings

ModelSources: TypeAlias = ModelSource | Iterable[ModelSource] | Mapping[Any, ModelSource]
JobOptions: TypeAlias = dict[str, Any]
"""The temperature, method, sampler and every field of `Settings`, for one run."""

MAX_JOBS = 100_000
_NUMBER_PATTERN = re.compile(r"([0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?)")


def assign_model_names(models: ModelSources) -> dict[str, ModelSource]:
    """Return the models by unique name. Files are named by their paths, and sorted in natural order."""
    if isinstance(models, Mapping):
        named_models = [(str(name), model) for name, model in models.items()]
    else:
        sources = _to_list(models)
        if all(isinstance(model, str | os.PathLike) for model in sources):
            sources = sorted(dict.fromkeys(map(Path, sources)), key=compute_natural_sort_key)
        named_models = [(model.name if isinstance(model, PottsModel) else str(model), model) for model in sources]
    if not named_models:
        raise InputError("There are no models to scan.")
    for _, model in named_models:
        if not isinstance(model, PottsModel | str | os.PathLike):
            raise InputError(f"A model must be a PottsModel or a path, not {type(model).__name__}.")
    if max(Counter(name for name, _ in named_models).values()) > 1:
        named_models = [(f"{number}: {name}", model) for number, (name, model) in enumerate(named_models, 1)]
    return dict(named_models)


def compute_natural_sort_key(path: Path) -> list[list[str | float]]:
    """Return a key that sorts epoch_9 before epoch_10, and 0.25 before 0.5."""
    return [
        [float(token) if index % 2 else token for index, token in enumerate(_NUMBER_PATTERN.split(part))]
        for part in path.parts
    ]


def expand_settings_grid(settings: Mapping[str, Any], has_target: bool, model_count: int) -> list[JobOptions]:
    """Return the distinct combinations of `settings`, each of which is a scalar or an iterable."""
    axes = {name: _to_list(values) for name, values in settings.items() if values is not None}
    if empty_names := [name for name, values in axes.items() if not values]:
        raise InputError(f"There are no values of {empty_names[0]} to scan.")
    if (job_count := model_count * math.prod(map(len, axes.values()))) > MAX_JOBS:
        raise InputError(f"A scan can have at most {MAX_JOBS:,} jobs, not {job_count:,}.")
    grid = (
        create_job_options(has_target, **dict(zip(axes, values, strict=True))) for values in product(*axes.values())
    )
    return list({tuple(options.values()): options for options in grid}.values())


def create_job_options(
    has_target: bool,
    /,
    temperature: float = 1.0,
    method: str = "auto",
    sampler: str = DEFAULT_SAMPLER,
    **overrides: Any,
) -> JobOptions:
    """Validate the options of one job, and fill in the defaults."""
    require_sampling(temperature, sampler)
    settings = asdict(validate_settings(method, has_target, **overrides))
    # Normalise the type, so that tolerance=1 and tolerance=1.0 have the same cache key.
    settings |= {
        field.name: float(settings[field.name]) for field in fields(Settings) if field.metadata["type"] is float
    }
    return {"temperature": float(temperature), "method": str(method), "sampler": str(sampler), **settings}


def _to_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
