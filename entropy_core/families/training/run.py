"""A whole fit: weight the rows, bound the entropy, train, and verify the model on fresh chains."""

import time
from collections.abc import Generator
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from entropy_core.families.bound import iterate_bound
from entropy_core.families.filtering import FilteredAlignment
from entropy_core.families.preparation import iterate_preparation
from entropy_core.families.settings import FitSettings
from entropy_core.families.training.data import TrainingData, prepare_data
from entropy_core.families.training.epochs import Trainer
from entropy_core.families.training.optimizer import ADAPTIVE_STEP, PLAIN_STEP
from entropy_core.families.training.outcome import FitOutcome, create_fit_result
from entropy_core.families.training.rebalancing import rebalance_subfamilies, remove_gross_imbalance
from entropy_core.families.training.results import FitSnapshot, TrainingState
from entropy_core.families.training.stopping import (
    HeldOutRule,
    PearsonRule,
    compute_entropy_offset,
)
from entropy_core.families.training.verification import Verification, verify_model
from entropy_core.potts.model import PottsModel
from entropy_core.progress import Phase, Progress, Working, map_progress
from entropy_core.provenance import Provenance

Value = TypeVar("Value")
Fitting: TypeAlias = Generator[FitSnapshot, None, Value]

_TRAINING_TIME_FRACTION = 0.6
_MIN_VERIFICATION_TIME_FRACTION = 0.1
_MAX_VERIFICATION_COUNT = 6
_MAX_ADAPTIVE_NOISE_RATIO = 0.5
_MAX_REACHABLE_NOISE_RATIO = 1.5
"""Beyond this the noise of the fresh chains keeps even a perfect model below the target, so nothing is retried."""
_PEARSON_MARGIN = 0.1
"""Training aims this fraction of the way from the required correlation to 1, so that verification rarely fails."""
_MIN_IMPROVEMENT_PER_SITE = 3e-4
_LONG_TRAINING_WORK = 4e9
"""Steps × couplings: 230 steps for a protein of 200 sites."""
_DISPLAYED_CORRELATION_COUNT = 1000
_TYPICAL_STEP_COUNT = 100


def run_fit(
    alignment: FilteredAlignment,
    name: str,
    settings: FitSettings,
    provenance: Provenance,
    device: str,
    state: TrainingState | None = None,
) -> Fitting[None]:
    """Yield the snapshots of a fit that resumes from `state`. The last has the result."""
    progress = _FitReporter(state)

    def iterate_snapshots() -> Fitting[None]:
        family = yield from progress.forward_progress(iterate_preparation(alignment, settings), Phase.WEIGHTING)
        rule: HeldOutRule | PearsonRule
        min_improvement, bound = max(_MIN_IMPROVEMENT_PER_SITE * alignment.states.shape[1], 0.01), None
        if settings.target:
            rule = PearsonRule(_add_margin(settings.target), min_improvement)
        else:
            bound = yield from progress.forward_progress(iterate_bound(family, settings, provenance), Phase.BOUNDING)
            long_step_count = _LONG_TRAINING_WORK / (bound.sites * len(family.alphabet)) ** 2
            rule = HeldOutRule(compute_entropy_offset(bound), min_improvement, bound.cross_entropy, long_step_count)
            yield progress.update_snapshot(bound=bound)
        rng = np.random.default_rng(settings.seed)
        data = prepare_data(family.rows, family.alphabet, settings.target is None, rng)
        is_near_noise = settings.target and data.compute_chain_noise_ratio(settings.target) > _MAX_ADAPTIVE_NOISE_RATIO
        trainer = Trainer(data, PLAIN_STEP if is_near_noise else ADAPTIVE_STEP, name, device, rng)
        # A checkpoint describes all the rows, so a fit to a subset neither resumes nor saves one.
        fit = _Fit(data, trainer, settings, device, progress, is_checkpointed=not family.required_seconds)
        outcome = yield from fit.iterate_snapshots(None if family.required_seconds else state, rule)
        seconds = progress.resumed_seconds + progress.elapsed
        result = create_fit_result(outcome, alignment, family, data, bound, settings)
        result = replace(result, seconds=seconds, provenance=provenance)
        yield progress.update_snapshot(
            phase=Phase.DONE, details={}, seconds_left=0.0, bound=result.bound, result=result
        )

    for snapshot in iterate_snapshots():
        yield snapshot
        progress.resume_clock()


class _FitReporter:
    """The latest snapshot, and a clock that stops while the consumer has control."""

    def __init__(self, state: TrainingState | None) -> None:
        self.snapshot = FitSnapshot(state=state, history=state.history if state else ())
        self.resumed_seconds = state.history[-1].seconds if state else 0.0
        self._start_time = time.perf_counter()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start_time

    def update_snapshot(self, **changes: Any) -> FitSnapshot:
        self.snapshot = replace(self.snapshot, elapsed=self.elapsed, **changes)
        return self.snapshot

    def resume_clock(self) -> None:
        self._start_time = time.perf_counter() - self.snapshot.elapsed

    def forward_progress(self, computation: Working[Value], phase: Phase) -> Fitting[Value]:
        """Report an inner computation as one `phase` of the fit."""

        def convert_progress(progress: Progress[Any]) -> FitSnapshot:
            fraction = progress.completed_fraction
            seconds_left = self.elapsed / fraction if fraction else progress.seconds_left
            return self.update_snapshot(phase=phase, details={}, seconds_left=seconds_left)

        return map_progress(computation, convert_progress)


class _Fit:
    def __init__(
        self,
        data: TrainingData,
        trainer: Trainer,
        settings: FitSettings,
        device: str,
        progress: _FitReporter,
        is_checkpointed: bool,
    ) -> None:
        self._data, self._trainer, self._settings = data, trainer, settings
        self._device, self._progress, self._is_checkpointed = device, progress, is_checkpointed
        self._displayed_indices = _select_displayed_indices(data.moments.correlations)

    def iterate_snapshots(self, state: TrainingState | None, rule: HeldOutRule | PearsonRule) -> Fitting[FitOutcome]:
        target = self._settings.target
        state = yield from self._train_model(state or self._trainer.create_initial_state(), rule)
        # The rest follows from this state and the seed, so a resumed fit repeats it.
        self._is_checkpointed = False
        has_finished = rule.should_stop(state.history)
        is_smooth = isinstance(rule, HeldOutRule) and rule.accepts_smooth_model(state.history)
        best = latest = yield from self._verify_model(state.best_model, 0, None)
        best_step_count = step_count = state.best_step_count
        latest_start_time = (1 - _MIN_VERIFICATION_TIME_FRACTION) * self._settings.time_limit
        for attempt in range(1, _MAX_VERIFICATION_COUNT):
            is_out_of_time = not has_finished or self._progress.elapsed > latest_start_time
            if latest.has_passed or is_out_of_time or not latest.annealing.draws:
                break
            if target and self._data.compute_chain_noise_ratio(target) > _MAX_REACHABLE_NOISE_RATIO:
                break
            model = latest.model
            if not (latest.frequency_check.passed and latest.correlation_check.passed):
                model, _ = rebalance_subfamilies(model, latest.annealing.draws, self._data)
            if model is latest.model and not latest.correlation_check.passed:
                if not target:  # further training would overfit
                    break
                rule = PearsonRule(_add_margin(max(record.pearson for record in state.history)), rule.min_improvement)
                state = yield from self._train_model(state._replace(model=model), rule)
                if state.best_step_count <= step_count:
                    break
                model, step_count = state.best_model, state.best_step_count
            latest = yield from self._verify_model(model, attempt, None if model is state.best_model else latest)
            if _rank_verification(latest) > _rank_verification(best):
                best, best_step_count = latest, step_count
        yield self._progress.update_snapshot(correlations=self._get_displayed_correlations(best.moments.correlations))
        return FitOutcome(best, best_step_count, state.history, has_finished, is_smooth)

    def _train_model(self, state: TrainingState, rule: HeldOutRule | PearsonRule) -> Fitting[TrainingState]:
        """Return when `rule` holds, or with the last complete epoch when the time for training has passed."""
        progress = self._progress
        while not rule.should_stop(state.history):
            done_count = state.history[-1].step_count
            step_count = rule.choose_epoch_length(state.history)
            rng, start_time = np.random.default_rng([self._settings.seed, 1, done_count]), progress.elapsed
            for index, trained in enumerate(self._trainer.iterate_epoch(state, step_count, rng), 1):  # noqa: B007
                if progress.elapsed > _TRAINING_TIME_FRACTION * self._settings.time_limit:
                    return state
                step = done_count + min(index, step_count)
                # Verification takes about as long as a typical training.
                remaining_count = max(done_count + step_count, _TYPICAL_STEP_COUNT) + _TYPICAL_STEP_COUNT - step
                seconds_left = (progress.elapsed - start_time) / index * remaining_count
                yield progress.update_snapshot(phase=Phase.TRAINING, details={"step": step}, seconds_left=seconds_left)
            assert trained is not None
            seconds = progress.resumed_seconds + progress.elapsed
            record, moments = self._trainer.evaluate_state(*trained, done_count + step_count, seconds)
            learning_rate = rule.compute_learning_rate((*state.history, record))
            state = trained[0]._replace(history=(*state.history, record._replace(learning_rate=learning_rate)))
            state = _blend_best_model(state, rule.compute_latest_weight(state.history))
            yield progress.update_snapshot(
                history=state.history,
                correlations=self._get_displayed_correlations(moments.correlations),
                state=state if self._is_checkpointed else progress.snapshot.state,
            )
        return state

    def _verify_model(self, model: PottsModel, attempt: int, previous: Verification | None) -> Fitting[Verification]:
        """`previous` is None for a newly trained model."""
        seed, survey_seed = np.random.default_rng([self._settings.seed, 2, attempt]).integers(2**63, size=2).tolist()
        if not previous:
            seconds = self._get_seconds_left() / 2
            balancing = remove_gross_imbalance(model, self._data, seconds, survey_seed, self._device)
            model = yield from self._progress.forward_progress(balancing, Phase.BALANCING)
        seconds = self._get_seconds_left()
        verification = verify_model(model, self._data, self._settings.target, seconds, seed, self._device, previous)
        return (yield from self._progress.forward_progress(verification, Phase.VERIFYING))

    def _get_seconds_left(self) -> float:
        time_limit = self._settings.time_limit
        return max(time_limit - self._progress.elapsed, _MIN_VERIFICATION_TIME_FRACTION * time_limit)

    def _get_displayed_correlations(self, correlations: np.ndarray) -> np.ndarray:
        return np.array(
            [matrix.ravel()[self._displayed_indices] for matrix in (self._data.moments.correlations, correlations)]
        )


def _add_margin(pearson: float) -> float:
    return pearson + _PEARSON_MARGIN * (1 - pearson)


def _blend_best_model(state: TrainingState, weight: float) -> TrainingState:
    """Move the kept model the fraction `weight` of the way to the latest."""
    kept, latest = state.best_model, state.model
    if 0 < weight < 1:
        fields = kept.fields + weight * (latest.fields - kept.fields)
        latest = replace(latest, fields=fields, couplings=kept.couplings + weight * (latest.couplings - kept.couplings))
    step_count = round(state.best_step_count + weight * (state.history[-1].step_count - state.best_step_count))
    return state._replace(best_model=latest, best_step_count=step_count) if weight else state


def _rank_verification(verification: Verification) -> tuple[float, ...]:
    return *(check.passed for check in verification.checks), verification.agreement.pearson


def _select_displayed_indices(correlations: np.ndarray) -> np.ndarray:
    """Return flat indices: for evenly spaced letters, the strongest correlation and a random one."""
    size, rng = len(correlations), np.random.default_rng(0)
    rows = np.unique(np.linspace(0, size - 1, _DISPLAYED_CORRELATION_COUNT // 2).astype(int))
    columns = np.abs(correlations[rows]).argmax(axis=1), rng.integers(size, size=len(rows))
    indices = np.concatenate([rows * size + column for column in columns])
    return indices[correlations.ravel()[indices] != 0]
