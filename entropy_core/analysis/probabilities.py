"""Normalised log-probabilities of query sequences: ln P = −E/T − ln Z."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from entropy_core.api import entropy, entropy_run
from entropy_core.errors import InputError, attribute_errors, create_parameter_error
from entropy_core.inputs.constraints import constrain_model
from entropy_core.inputs.loading import ModelSource, load_inputs
from entropy_core.inputs.numbering import SiteNumbering
from entropy_core.inputs.variants import read_variants
from entropy_core.io.alignments.queries import QuerySequences, SequenceSource, concatenate_queries
from entropy_core.io.alignments.reading import load_target
from entropy_core.io.files import format_excerpt
from entropy_core.io.results.storage import read_result
from entropy_core.potts.letter_order import infer_letter_order
from entropy_core.potts.letters import recode_states
from entropy_core.potts.model import ALPHABETS, PottsModel
from entropy_core.sampling.results import EntropyResult
from entropy_core.sampling.settings import Settings
from entropy_core.signatures import expand_keywords

COLUMNS = ("name", "log_probability", "error", "unit", "energy", "temperature", "note")
_NORMALIZATION_Z_THRESHOLD = 6
_ENERGY_TOLERANCE = 1e-6


@expand_keywords(entropy_run, Settings)
def log_probabilities(
    model: ModelSource,
    sequences: SequenceSource,
    result: EntropyResult | str | Path | None = None,
    *,
    alphabet: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Compute the normalised log-probability of each sequence under a Potts model.

    Parameters
    ----------
    model : PottsModel, str or Path
    sequences : str, Path, Alignment, numpy.ndarray, iterable of str, or mapping of names to str
        A sequence file, sequences as text, or an (n, L) array of state indices. With `target`, also its mutations,
        such as "K15A:R17A", and its full-length variants.
    result : EntropyResult, str or Path, optional
        A converged result for `model`, or its JSON file. It supplies ln Z, the temperature and any constraints.
        By default `entropy` is run, with `sequences` as its alignment unless one is given.
    alphabet : str, optional
        The alphabet of the model file, as in `read_model`. The default is that of `result`.
    **options
        The keywords of `entropy`. Together with `result` only `target` is allowed, and `alignment` to decide a
        letter order.

    Returns
    -------
    pandas.DataFrame
        One row for each sequence, in input order, with the columns `name`, `log_probability`, `error`, `unit`,
        `energy`, `temperature` and `note`. Values are in nats, and `error` is the standard error of ln Z.
        `log_probability` is NaN for an unknown letter and −inf for a forbidden state, as `note` explains.

    Raises
    ------
    InputError
        If half of the sequences have the wrong length, the values depend on a letter order that nothing decides, the
        result is unconverged or belongs to another model, or the probabilities sum to significantly more than 1.
    """
    if result is None:
        model = load_inputs(model, alphabet=alphabet).model
    elif run_options := [name for name in options if name not in ("alignment", "target")]:
        raise InputError(f"The result fixes ln Z and the temperature, so omit {', '.join(run_options)}.")
    else:
        model, result = load_model_and_result(model, result, alphabet)
    model, queries, options = load_queries(model, [sequences], options)
    return build_probability_table(model, queries, result or entropy(model, **add_default_alignment(options, queries)))


def load_queries(
    model: PottsModel, sources: Iterable[SequenceSource], options: dict[str, Any]
) -> tuple[PottsModel, QuerySequences, dict[str, Any]]:
    """Read `sources` as variants of the target in `options`. Return the model, the sequences and the options."""
    target = options.get("target")
    with attribute_errors("target"):
        target = load_target(target, model) if isinstance(target, str | Path) else load_inputs(model, target).target
    numbering = SiteNumbering(model, target and target.recode(model.alphabet))
    queries = concatenate_queries([read_variants(source, numbering) for source in sources])
    return _resolve_letter_order(model, queries, options | {"target": target})


def _resolve_letter_order(
    model: PottsModel, queries: QuerySequences, options: dict[str, Any]
) -> tuple[PottsModel, QuerySequences, dict[str, Any]]:
    """Let the sequences in `options`, or else `queries`, decide the letter order of a model that stores none.

    Return the three arguments in that order of letters. Raise `InputError` if it is undecided and changes an energy.
    """
    if not model.metadata.candidate_alphabets:
        return model, queries, options
    inputs = load_inputs(model, *(options.get(name) for name in ("target", "alignment", "chains")))
    model, options = inputs.model, options | {"target": inputs.target} | inputs.sequence_arguments
    if not queries.alphabet or not len(queries.states):
        return model, queries, options

    def encode_queries(alphabet: str) -> np.ndarray:
        return recode_states(queries.states, queries.alphabet, alphabet)

    model = infer_letter_order(model, encode_queries(model.alphabet))
    if model.metadata.is_order_assumed:
        energies = [model.energies(encode_queries(alphabet)) for alphabet in model.metadata.candidate_alphabets]
        if np.ptp(energies, axis=0).max() > _ENERGY_TOLERANCE:
            model.require_letter_order()
    return model, queries._replace(states=encode_queries(model.alphabet), alphabet=model.alphabet), options


def add_default_alignment(options: dict[str, Any], queries: QuerySequences) -> dict[str, Any]:
    """Use `queries` as the alignment if `options` has none, so that ln Z includes their subfamilies."""
    if options.get("alignment") is not None or not len(queries.states):
        return options
    return options | {"alignment": queries.states}


def load_model_and_result(
    source: ModelSource, result: EntropyResult | str | Path, alphabet: str | None = None
) -> tuple[PottsModel, EntropyResult]:
    """Load both, and verify that `result` normalises the model. `alphabet` defaults to that of `result`."""
    if isinstance(result, str | os.PathLike):
        result = read_result(result)
    if not isinstance(result, EntropyResult):
        raise create_parameter_error(
            "result", f"must be an EntropyResult or its .json file, not {type(result).__name__}."
        )
    model, stored_alphabet = None, result.inputs.get("alphabet")
    # Results of 0.1.0 do not record whether their order was assumed. An assumed one was a standard alphabet.
    letter_order = result.inputs.get("letter_order", "assumed" if stored_alphabet in ALPHABETS.values() else "known")
    if alphabet in (None, "auto"):
        for trial_alphabet in [None] * (letter_order == "assumed") + [stored_alphabet]:
            with suppress(InputError):  # a mismatched model is reported by the check below
                model = load_inputs(source, alphabet=trial_alphabet).model
            if model and sorted(model.alphabet) == sorted(stored_alphabet or ""):
                break
    model = model or load_inputs(source, alphabet=alphabet).model
    _match_model(result, model)
    return model, result


def build_probability_table(model: PottsModel, queries: QuerySequences, result: EntropyResult) -> pd.DataFrame:
    """Return the table that `log_probabilities` documents."""
    model = _match_model(result, model)
    valid_rows = np.delete(np.arange(len(queries.names)), list(queries.skip_reasons))
    energies = np.full(len(queries.names), np.nan)
    if len(valid_rows):
        energies[valid_rows] = model.energies(queries.states)
    log_p = -energies / result.temperature - result.log_z
    notes = np.full(len(log_p), "", object)
    notes[list(queries.skip_reasons)] = list(queries.skip_reasons.values())

    for row, note in _find_forbidden_rows(model, queries.states).items():
        log_p[valid_rows[row]], notes[valid_rows[row]] = -np.inf, note
    _require_normalized(log_p[valid_rows], result.log_z_error)

    errors = np.where(np.isnan(log_p), np.nan, result.log_z_error)
    columns = (queries.names, log_p, errors, "nats", energies, result.temperature, notes)
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def _find_forbidden_rows(model: PottsModel, states: np.ndarray) -> dict[int, str]:
    """Return a description of the first forbidden state in each row of `states` that has one, by row index."""
    sites = np.flatnonzero(model.forbidden.any(axis=1))
    is_forbidden = model.forbidden[sites, states[:, sites]]
    notes = {}
    for row in np.flatnonzero(is_forbidden.any(axis=1)).tolist():
        site = sites[is_forbidden[row].argmax()]
        notes[row] = f"the model forbids {model.alphabet[states[row, site]]!r} at position {site + 1}"
    return notes


def _require_normalized(log_p: np.ndarray, log_z_error: float) -> None:
    """Distinct values of `log_p` belong to distinct sequences, so their probabilities must sum to at most 1."""
    log_total = np.logaddexp.reduce(np.unique(log_p))
    if log_total > _NORMALIZATION_Z_THRESHOLD * log_z_error + 0.01:
        raise InputError(
            f"The probabilities of these sequences would sum to exp({log_total:.3g}), which is more than 1, so the run "
            "did not sample their subfamily and underestimates ln Z. Rerun it with these sequences as the alignment."
        )


def _match_model(result: EntropyResult, model: PottsModel) -> PottsModel:
    """Return the model that `result` normalises, which is `model` under the constraints of its run."""
    if "fingerprint" not in result.inputs:
        raise InputError("This result has no model fingerprint. Use a result that `entropy` returned.")
    if result.inputs["fingerprint"] != model.fingerprint and "allowed_letters" in result.inputs:
        with suppress(InputError):  # constraints that do not apply show that it is another model
            model = constrain_model(model, allowed=result.inputs["allowed_letters"].split())
    if result.inputs["fingerprint"] != model.fingerprint:
        raise InputError(
            f"This result belongs to another model: the parameters of {format_excerpt(str(result.inputs.get('model')))}"
            f", for which it was computed, differ from those of {format_excerpt(model.name)}."
        )
    if not result.converged:
        raise InputError(f"This result has no ln Z to normalise with. {result.verdict}")
    if not np.isfinite([result.log_z, result.log_z_error, result.temperature]).all() or result.temperature <= 0:
        raise InputError(
            "This result is corrupt: log_z, log_z_error and temperature must be finite, and temperature > 0."
        )
    return model
