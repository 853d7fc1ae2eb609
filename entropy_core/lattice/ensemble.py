"""All the conformations of a polymer: exact counts, thermodynamics and samples."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from entropy_core.errors import InputError, require_choice
from entropy_core.inference.exact_path import ExactPath, compute_exact_path
from entropy_core.lattice.conformation_index import ConformationIndex, search_reference
from entropy_core.lattice.conformations import Conformations, require_sample_size, resolve_seed
from entropy_core.lattice.energies import compute_hp_energy
from entropy_core.lattice.options import HP, SAMPLERS, STRUCTURE
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.prefix_tree import PrefixTree
from entropy_core.lattice.systems import ExactDrawSystem, RegrowthSystem
from entropy_core.lattice.thermodynamics import (
    Thermodynamics,
    compute_inverse_temperature,
    compute_level_weights,
    compute_thermodynamics,
)
from entropy_core.lattice.walks import Fold
from entropy_core.progress import Phase, Progress
from entropy_core.sampling.protocols import TiltedSystem
from entropy_core.streams import run_to_end

_SEARCH_WORK_FRACTION = 0.3  # approximate cost of the reference search, relative to the whole enumeration


@dataclass(frozen=True, eq=False)
class Ensemble:
    """All conformations of a polymer, as `enumerate_polymer` returns them.

    Attributes
    ----------
    polymer : Polymer
    count : int
        The number of conformations. Rotations of a shape count once, and mirror images separately.
    reference : Fold
        The conformation at which the structure, exposure and Gō energies are 0.
    """

    polymer: Polymer
    count: int
    reference: Fold
    _index: ConformationIndex = field(repr=False)

    @property
    def count_up_to_mirror(self) -> int | None:
        """The count up to reflection, or None for chiral walks, which are not closed under reflection."""
        return None if self.polymer.chiral else (self.count + self._index.planar_count) // 2

    def get_min_energy(self, energy: str) -> int:
        """Return the lowest value of `energy`, at which its densities start. It is 0 except for "hp"."""
        return self._index.min_hp_energy if self.polymer.get_energy_index(energy) == HP else 0

    def joint_density(self, energy: str, target: str | None = None) -> np.ndarray:
        """Count the conformations by energy E and identity I, the number of moves equal to the target's.

        Parameters
        ----------
        energy : {"structure", "exposure", "go", "hp"}
            The energy function.
        target : str, optional
            The word with which the identity I is counted; by default the reference. Another target takes one more
            pass over all walks.

        Returns
        -------
        numpy.ndarray
            The read-only counts g[E − min E, I]; see `get_min_energy`.
        """
        return self._index.get_joint_density(self.polymer.get_energy_index(energy), self.resolve_target(target))

    def density_of_states(self, energy: str) -> np.ndarray:
        """Count the conformations at each energy.

        Parameters
        ----------
        energy : {"structure", "exposure", "go", "hp"}
            The energy function.

        Returns
        -------
        numpy.ndarray
            The counts g[E − min E]; see `get_min_energy`.
        """
        return self.joint_density(energy).sum(axis=1)

    def thermodynamics(self, energy: str, temperature: float) -> Thermodynamics:
        """Compute the exact thermodynamic quantities at one temperature.

        Parameters
        ----------
        energy : {"structure", "exposure", "go", "hp"}
            The energy function.
        temperature : float
            Above 0; may be infinite.

        Returns
        -------
        Thermodynamics
            `log_z`, `mean_energy`, `entropy` in nats, and `heat_capacity`.
        """
        return compute_thermodynamics(self.density_of_states(energy), temperature, self.get_min_energy(energy))

    def exact_path(self, energy: str, temperature: float, thetas: ArrayLike, target: str | None = None) -> ExactPath:
        """Compute the θ path exactly, under the weights exp(−E/T + θ I).

        Parameters
        ----------
        energy : {"structure", "exposure", "go", "hp"}
            The energy function.
        temperature : float
            Above 0; may be infinite.
        thetas : array_like
            Finite values of θ.
        target : str, optional
            The word with which the identity I is counted; by default the reference. Another target takes one more
            pass over all walks.

        Returns
        -------
        ExactPath
            `mean_identity` ⟨I⟩ and `free_energy` −ln Z at each θ.
        """
        if not np.isfinite(thetas).all():
            raise InputError("Every θ must be a finite number.")
        beta, joint = compute_inverse_temperature(temperature), self.joint_density(energy, target)
        with np.errstate(divide="ignore"):
            log_weights = np.log(joint) - beta * (self.get_min_energy(energy) + np.arange(len(joint)))[:, None]
        return compute_exact_path(np.logaddexp.reduce(log_weights, axis=0), thetas)

    def sample(self, n: int, energy: str, temperature: float, seed: int | None = None) -> Conformations:
        """Draw exact, independent samples: an energy by its Boltzmann weight, then a conformation uniformly.

        Parameters
        ----------
        n : int
            The number of samples, at most 10 million.
        energy : {"structure", "exposure", "go", "hp"}
            The energy function.
        temperature : float
            Above 0; may be infinite.
        seed : int, optional
            By default a random seed, which the result records.

        Returns
        -------
        Conformations
            `energies`, `labels`, `moves` and `coordinates`.
        """
        require_sample_size(n)
        seed = resolve_seed(seed)
        rng, density = np.random.default_rng(seed), self.density_of_states(energy)
        weights = compute_level_weights(density, temperature)
        levels = rng.choice(len(density), n, p=weights / weights.sum())
        labels = (density.cumsum() - density)[levels] + rng.integers(density[levels])
        find_codes = partial(self._index.find_codes, self.polymer.get_energy_index(energy))
        energies = levels + self.get_min_energy(energy)
        return Conformations(self.polymer, energy, temperature, seed, labels, energies, find_codes)

    def system(
        self, energy: str, temperature: float, sampler: str = "exact", target: str | None = None
    ) -> TiltedSystem:
        """Build the system that `theta_path` integrates.

        Parameters
        ----------
        energy : {"structure", "exposure", "go", "hp"}
            The energy function.
        temperature : float
            Above 0; may be infinite.
        sampler : {"exact", "chains"}
            Independent draws from g(E, I), or configurational-bias Markov chains.
        target : str, optional
            The word with which the identity I is counted; by default the reference. Another target takes one more
            pass over all walks.

        Returns
        -------
        TiltedSystem
        """
        require_choice("sampler", sampler, SAMPLERS)
        if not self.polymer.word_length:
            raise InputError(f"There is nothing to integrate: {self.polymer} have no moves.")
        if sampler == "exact":
            return ExactDrawSystem(self.joint_density(energy, target), temperature, self.get_min_energy(energy))

        def draw_exact_codes(sample_count: int, temperature: float, seed: int) -> np.ndarray:
            return self.sample(sample_count, energy, temperature, seed).codes

        return RegrowthSystem(
            self.polymer,
            self.reference,
            self.resolve_target(target),
            self.polymer.get_energy_index(energy),
            temperature,
            draw_exact_codes,
        )

    def resolve_target(self, target: str | None) -> Fold:
        """Return the fold with the word `target`, or the reference if `target` is None."""
        return self.reference if target is None else self.polymer.fold(target)


class EnumerationProgress(Progress[Ensemble]):
    """The `Progress` that `enumeration` yields."""


def enumeration(polymer: Polymer) -> Iterator[EnumerationProgress]:
    """Enumerate a polymer on all cores, yielding progress. Stop iterating to cancel.

    Parameters
    ----------
    polymer : Polymer
        The walks to enumerate.

    Yields
    ------
    EnumerationProgress
        Snapshots with the completed `fraction`. The last has the `Ensemble` as its `result`.
    """
    if not isinstance(polymer, Polymer):
        raise InputError(f"An enumeration needs a Polymer, such as Polymer(16, box=4), not {polymer!r}.")
    polymer.require_enumerable()
    start_time = time.perf_counter()

    def create_snapshot(phase: Phase, fraction: float, result: Ensemble | None = None) -> EnumerationProgress:
        elapsed = time.perf_counter() - start_time
        seconds_left = elapsed * (1 - fraction) / fraction if fraction else 0.0
        return EnumerationProgress(phase, {}, None, elapsed, seconds_left, fraction, result)

    yield create_snapshot(Phase.STARTING, 0.0)
    tree = PrefixTree(polymer)
    best_fold, search_fraction = None, 0.0
    if polymer.reference is None or polymer.sequence:  # the best fold also gives the lowest HP energy
        for fraction, best_fold in search_reference(tree):  # noqa: B007
            search_fraction = fraction * _SEARCH_WORK_FRACTION
            yield create_snapshot(Phase.REFERENCE_FOLD, search_fraction)
    reference = best_fold if polymer.reference is None else polymer.fold(polymer.reference)
    assert reference is not None, "Polymer admits only lengths that fit"
    index = ConformationIndex(tree, reference, compute_hp_energy(polymer, best_fold or reference))
    for fraction in index.count_walks(reference):
        yield create_snapshot(Phase.COUNTING, search_fraction + (1 - search_fraction) * fraction)
    count = int(index.get_joint_density(STRUCTURE, reference).sum())
    yield create_snapshot(Phase.DONE, 1.0, Ensemble(polymer, count, reference, index))


def enumerate_polymer(polymer: Polymer) -> Ensemble:
    """Enumerate a polymer: find its reference fold and the density of states of each energy.

    Parameters
    ----------
    polymer : Polymer
        The walks to enumerate.

    Returns
    -------
    Ensemble
        Exact counts, thermodynamics and samples at any temperature.

    Raises
    ------
    InputError
        Unless `polymer.is_enumerable`.
    """
    result = run_to_end(enumeration(polymer)).result
    assert result is not None
    return result
