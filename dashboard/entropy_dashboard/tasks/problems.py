"""The inputs of an integration run: a solved model, a user's model, or a polymer. Only `prepare_run` imports numba."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

import entropy_core as core
from entropy_core.errors import attribute_errors
from entropy_core.formatting import join_text
from entropy_core.inference.exact_path import ExactPath
from entropy_core.potts.options import EXAMPLES
from entropy_core.progress import Phase, Progress, Working
from entropy_core.sampling.progress import Snapshot
from entropy_dashboard.tasks.chain_frames import FrameFactory, create_polymer_frame_factory, create_sequence_frame
from entropy_dashboard.tasks.polymers import PolymerSpec, load_ensemble
from entropy_dashboard.tasks.snippets import CodeSnippet, format_call, format_command, format_script, to_cli_options

if TYPE_CHECKING:
    from entropy_core.potts.exact import SolvedPotts


class ExactSolution(NamedTuple):
    compute_entropy: Callable[[float], float]
    compute_path: Callable[[np.ndarray, float], ExactPath]


class PreparedProblem(NamedTuple):
    start_run: Callable[..., Iterator[Snapshot]]
    """Takes `method`, `temperature`, `device` and the fields of `Settings` as keywords."""
    description: str
    key: Hashable
    """Equal for problems with the same model and target, whatever their files are named."""
    create_frame_factory: Callable[[float], FrameFactory]
    """Takes the temperature."""
    solution: ExactSolution | None = None
    site_count: int = 0
    inputs: dict[str, Any] | None = None
    """The `model`, `target` and known sequences of a Potts model, as keywords of the library's functions."""
    has_unconverged_fit: bool = False


def _prepare_potts_problem(
    inputs: dict[str, Any], target: np.ndarray | None, notes: Iterable[str] = (), solution: ExactSolution | None = None
) -> PreparedProblem:
    model = inputs["model"]
    return PreparedProblem(
        start_run=partial(core.entropy_run, **inputs),
        description=join_text(
            " ", [f"The model has {model.length:,} sites with the letters {model.alphabet}.", *notes]
        ),
        key=(model.fingerprint, None if target is None else tuple(target.tolist())),
        create_frame_factory=lambda _: partial(create_sequence_frame, target),
        solution=solution,
        site_count=model.length,
        inputs=inputs,
        has_unconverged_fit=model.metadata.is_fit_converged is False,
    )


def _format_keywords(**values: Any) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items() if value not in (None, "", "auto")]


@cache
def _load_example(name: str) -> "SolvedPotts":
    return core.example(name)


@lru_cache(maxsize=4)
def _compute_exact_entropy(solved: "SolvedPotts", temperature: float) -> float:
    return solved.entropy(temperature)


@dataclass(frozen=True)
class SolvedProblem:
    """A model with an exact solution. `source` is the name of a built-in example, or a `SolvedPotts`."""

    source: Any

    @property
    def title(self) -> str:
        return EXAMPLES.get(self.source) or self.source.model.name

    @property
    def solved(self) -> "SolvedPotts":
        return _load_example(self.source) if self.source in EXAMPLES else self.source

    def prepare_run(self) -> Working[PreparedProblem]:
        yield Progress(Phase.BUILDING_MODEL)
        solved = self.solved
        solution = ExactSolution(partial(_compute_exact_entropy, solved), solved.exact_path)
        inputs = {"model": solved.model, "target": solved.target}
        return _prepare_potts_problem(inputs, np.asarray(solved.target), solution=solution)

    def format_source(self, temperature: float, device: str) -> tuple[str, list[str]]:
        """Return the setup code and the leading arguments of a call of `tune`."""
        setup_code = f"solved = ec.example({self.source!r})" if self.source in EXAMPLES else ""
        return setup_code, ["solved", *_format_keywords(temperature=temperature, device=device)]

    def build_snippet(self, options: dict[str, Any]) -> CodeSnippet:
        call_code = f"result = {format_call('ec.entropy', 'solved.model', 'solved.target', **options)}"
        if (name := self.source) not in EXAMPLES:
            return CodeSnippet(format_script(call_code))
        files = {"-p": f"{name}.params.dat", "-t": f"{name}.target.fasta", "-o": "results"}
        shell = [
            format_command("example", name, options={}),
            format_command("entropy", options=files | to_cli_options(options)),
        ]
        return CodeSnippet(format_script(f"solved = ec.example({name!r})", call_code), "\n".join(shell))


@lru_cache(maxsize=1)
def _read_model(path: Path, alphabet: str | None, _file_version: tuple[int, ...]) -> "core.PottsModel":
    """Read a model. `_file_version` is part of the cache key, so that a modified file is read again."""
    return core.read_model(path, alphabet)


@dataclass(frozen=True, eq=False)
class UserProblem:
    """A user's model and related inputs, as paths or as the objects that `entropy_run` accepts."""

    model: Any
    target: Any = None
    alignment: Any = None
    chains: Any = None
    alphabet: str | None = None
    pasted_target: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    """The name of each file in a code snippet, by role."""
    name: str = ""
    """Replaces the model's own name."""
    target_label: str = "From Python"
    """Says where `target` came from, if it was given as an object."""

    @property
    def title(self) -> str:
        return self.name or self.labels.get("model") or str(getattr(self.model, "name", self.model))

    def prepare_run(self) -> Working[PreparedProblem]:
        yield Progress(Phase.READING)
        from entropy_core.inputs.loading import load_inputs
        from entropy_core.io.alignments.reading import parse_target

        model = self.model
        if isinstance(model, Path):
            file_status = model.stat()
            model = _read_model(
                model, self.alphabet, (file_status.st_mtime_ns, file_status.st_size, file_status.st_ino)
            )
        with attribute_errors("pasted_target"):
            target = parse_target(self.pasted_target, model) if self.pasted_target else self.target
        inputs = load_inputs(model, target, self.alignment, self.chains)
        notes = [*inputs.notes]
        notes += [f"There are {len(rows):,} {name} sequences." for name, rows in inputs.initial_states.items()]
        if not inputs.target:
            notes.append("It has no target, so only annealing applies.")
        keywords = {"model": inputs.model, "target": inputs.target, **inputs.sequence_arguments}
        return _prepare_potts_problem(keywords, inputs.target.states if inputs.target else None, notes)

    def format_source(self, temperature: float, device: str) -> tuple[str, list[str]]:
        options = _format_keywords(temperature=temperature, device=device)
        if not (names := self.labels):
            return "", ["model", *self._format_object_arguments(), *options]
        sources = {role: names.get(role) for role in ("alignment", "chains")}
        target = self.pasted_target or names.get("target")
        setup_code = f"model = {format_call('ec.read_model', repr(names['model']), alphabet=self.alphabet)}"
        return setup_code, ["model", *_format_keywords(target=target, **sources), *options]

    def _format_object_arguments(self) -> list[str]:
        """Name a variable for each input that was given as an object."""
        values = {"target": self.pasted_target or self.target, "alignment": self.alignment, "chains": self.chains}
        return [
            f"{role}={getattr(value, 'name', value)!r}" if isinstance(value, str | Path) else f"{role}={role}"
            for role, value in values.items()
            if value is not None
        ]

    def build_snippet(self, options: dict[str, Any]) -> CodeSnippet:
        if not (names := self.labels):
            arguments = self._format_object_arguments()
            return CodeSnippet(format_script(f"result = {format_call('ec.entropy', 'model', *arguments, **options)}"))
        target, options = self.pasted_target or names.get("target"), {"alphabet": self.alphabet, **options}
        alignment_names = {"alignment": names.get("alignment"), "chains": names.get("chains")}
        files = {
            "-p": names["model"],
            "-t": target,
            "-d": names.get("alignment"),
            "-c": names.get("chains"),
            "-o": "results",
        }
        python = format_call("ec.entropy", repr(names["model"]), target=target, **alignment_names, **options)
        return CodeSnippet(
            format_script(f"result = {python}"), format_command("entropy", options=files | to_cli_options(options))
        )


@dataclass(frozen=True)
class PolymerProblem:
    spec: PolymerSpec
    sampler: str

    @property
    def title(self) -> str:
        return str(self.spec)

    def prepare_run(self) -> Working[PreparedProblem]:
        from entropy_core.lattice.integration import integrate_polymer  # loads numba

        ensemble, energy = (yield from load_ensemble(self.spec.polymer)), self.spec.energy

        def start_run(method: str, temperature: float, device: str, **settings: Any) -> Iterator[Snapshot]:
            return integrate_polymer(ensemble, energy, temperature, core.Settings(**settings), self.sampler)

        solution = ExactSolution(
            lambda temperature: ensemble.thermodynamics(energy, temperature).entropy,
            lambda thetas, temperature: ensemble.exact_path(energy, temperature, thetas),
        )
        description = f"The polymer has {ensemble.count:,} folds, and the target is the reference fold."
        create_frame_factory = partial(create_polymer_frame_factory, ensemble, energy, sampler=self.sampler)
        site_count = self.spec.polymer.word_length
        return PreparedProblem(start_run, description, self.spec, create_frame_factory, solution, site_count)

    def format_source(self, temperature: float, device: str) -> tuple[str, list[str]]:
        arguments = f"{self.spec.energy!r}, {temperature!r}"
        system_code = f"ensemble.system({arguments}, {self.sampler!r})"
        return self.spec.format_python(), [system_code, f"exact_entropy=ensemble.thermodynamics({arguments}).entropy"]

    def build_snippet(self, options: dict[str, Any]) -> CodeSnippet:
        settings = {name: value for name, value in options.items() if name not in ("method", "temperature", "device")}
        settings_code = format_call("ec.Settings", **settings)
        temperature = options.get("temperature", 1.0)
        python = format_script(
            self.spec.format_python(),
            f"system = ensemble.system({self.spec.energy!r}, {temperature!r}, {self.sampler!r})",
            f"for snapshot in ec.theta_path(system, {settings_code}):\n    result = snapshot.result",
        )
        run_options = {"--temperature": temperature, "--integrate": True, "--sampler": self.sampler, "-o": "results"}
        return CodeSnippet(python, self.spec.format_shell(run_options | to_cli_options(settings)))


Problem: TypeAlias = SolvedProblem | UserProblem | PolymerProblem
