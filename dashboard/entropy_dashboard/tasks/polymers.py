"""Polymer enumeration and integration, cached across panels, and the task of the polymer panel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from entropy_core.lattice.energies import compute_hp_energy
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.walks import Fold
from entropy_core.progress import Phase, Progress, Working
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_command, format_script

if TYPE_CHECKING:
    from entropy_core.lattice.ensemble import Ensemble
    from entropy_core.lattice.monte_carlo import PolymerEstimate

_MAX_CACHED_ENSEMBLES = 3
_DISPLAYED_SAMPLE_COUNT = 3
_ensemble_cache: dict[Polymer, "Ensemble"] = {}
_MAX_CACHED_ESTIMATES = 16
_estimate_cache: dict[tuple["PolymerSpec", float], "PolymerEstimate"] = {}


def cache_ensemble(ensemble: "Ensemble") -> None:
    _ensemble_cache[ensemble.polymer] = ensemble
    for polymer in list(_ensemble_cache)[:-_MAX_CACHED_ENSEMBLES]:
        _ensemble_cache.pop(polymer, None)


def load_ensemble(polymer: Polymer) -> Working["Ensemble"]:
    """Return the cached ensemble of `polymer`, enumerating it first if necessary."""
    if cached := _ensemble_cache.get(polymer):
        return cached
    polymer.require_enumerable("Choose a shorter Length or a smaller Box, or estimate it in the Polymers view.")
    yield Progress(Phase.ENUMERATING)
    from entropy_core.lattice.ensemble import enumeration

    for step in enumeration(polymer):
        if not step.result:
            yield step.convert(Progress, stage=Phase.ENUMERATING)
    assert step.result
    cache_ensemble(step.result)
    return step.result


def load_estimate(spec: "PolymerSpec", temperature: float) -> Working["PolymerEstimate"]:
    """Return the cached Monte Carlo estimate with the default settings, running it first if necessary."""
    if cached := _estimate_cache.get((spec, temperature)):
        return cached
    yield Progress()
    from entropy_core.lattice.monte_carlo import estimation

    for step in estimation(spec.polymer, spec.energy, temperature):
        if not step.result:
            yield step.convert(Progress)
    assert step.result
    _estimate_cache[spec, temperature] = step.result
    for key in list(_estimate_cache)[:-_MAX_CACHED_ESTIMATES]:
        _estimate_cache.pop(key, None)
    return step.result


@dataclass(frozen=True)
class PolymerSpec:
    """A polymer and the name of its energy function."""

    polymer: Polymer
    energy: str

    def __str__(self) -> str:
        reference = f", reference {self.polymer.reference}" if self.polymer.reference else ""
        if self.polymer.sequence and self.energy != "hp" and not reference:
            reference = f", reference fold of {self.polymer.sequence}"
        return f"{str(self.polymer).capitalize()}, {self.polymer.describe_energy(self.energy)}{reference}"

    def format_python(self) -> str:
        return f"ensemble = ec.enumerate_polymer({self._format_polymer()})"

    def format_python_estimate(self, temperature: float) -> str:
        return f"estimate = ec.estimate_polymer({self._format_polymer()}, {self.energy!r}, {temperature!r})"

    def _format_polymer(self) -> str:
        polymer = self.polymer
        keywords = {"chiral": polymer.chiral, "reference": polymer.reference, "sequence": polymer.sequence}
        return format_call("ec.Polymer", str(polymer.length), f"box={polymer.box}", **keywords)

    def format_shell(self, options: dict[str, Any]) -> str:
        polymer = self.polymer
        box = "x".join(map(str, polymer.box)) if polymer.box else "none"
        geometry_options = {
            "--length": polymer.length,
            "--box": box,
            "--free": not polymer.chiral,
            "--reference": polymer.reference,
            "--sequence": polymer.sequence,
        }
        return format_command("lattice", options={**geometry_options, "--energy": self.energy, **options})


class PolymerView(NamedTuple):
    solution: "Ensemble | PolymerEstimate"
    spec: PolymerSpec
    temperature: float
    seed: int
    samples: list[tuple[Fold, int]]
    snippet: CodeSnippet

    @property
    def is_reference_searched(self) -> bool:
        return getattr(self.solution, "reference_source", "") == "search"

    @property
    def reference_energy(self) -> int:
        return compute_hp_energy(self.spec.polymer, self.solution.reference) if self.spec.energy == "hp" else 0


def run_polymer_task(spec: PolymerSpec, temperature: float, seed: int) -> Working[None]:
    solution: Ensemble | PolymerEstimate
    count, arguments = _DISPLAYED_SAMPLE_COUNT, (repr(spec.energy), repr(temperature))
    if spec.polymer.is_enumerable:
        solution = ensemble = yield from load_ensemble(spec.polymer)
        draws = ensemble.sample(count, spec.energy, temperature, seed)
        python_lines = [
            spec.format_python(),
            f"samples = {format_call('ensemble.sample', str(count), *arguments, seed=seed)}",
            f"result = {format_call('ensemble.thermodynamics', *arguments)}",
        ]
    else:
        solution = estimate = yield from load_estimate(spec, temperature)
        draws, python_lines = None, [spec.format_python_estimate(temperature), "result = estimate.result"]
        if estimate.result.converged:
            python_lines.append(f"samples = {format_call('estimate.sample', str(count), seed=seed)}")
            for step in estimate.iterate_sampling(count, seed):
                yield step.convert(Progress)
                draws = step.result
    pairs = zip(draws.moves, draws.energies, strict=True) if draws else ()
    samples = [(spec.polymer.fold(str(moves)), int(energy)) for moves, energy in pairs]
    shell = spec.format_shell({"--temperature": temperature, "--integrate": not spec.polymer.is_enumerable})
    snippet = CodeSnippet(format_script(*python_lines), shell)
    yield Progress(Phase.DONE, result=PolymerView(solution, spec, temperature, seed, samples, snippet))
