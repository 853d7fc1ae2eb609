"""The controls that specify a polymer, shared by three panels."""

from typing import Any

from entropy_core.errors import InputError, create_parameter_error
from entropy_core.lattice.polymer import MAX_CHIRAL_LENGTHS, Polymer, get_energy_index
from entropy_dashboard.tasks.polymers import PolymerSpec, cache_ensemble
from entropy_dashboard.widgets.controls import bind_parameters, create_dropdown, create_number_input, create_text_input

DEFAULT_POLYMER = Polymer(32)
"""The polymer of the presets."""
_WIDE_BOXES = [(side,) * 3 for side in (5, 6, 8)]
_ENERGY_LABELS = {"structure": "structure", "exposure": "exposure", "go": "Gō", "hp": "HP"}


def is_polymer(source: Any) -> bool:
    """Return whether `source` is a `Polymer` or an `Ensemble`, without importing numba."""
    return isinstance(getattr(source, "polymer", source), Polymer)


def _format_box(sides: tuple[int, ...]) -> str:
    return " × ".join(map(str, sides))


class PolymerForm:
    def __init__(self) -> None:
        boxes = [*reversed(MAX_CHIRAL_LENGTHS), *_WIDE_BOXES]
        box_labels: dict[Any, str] = {sides: _format_box(sides) for sides in boxes}
        self.length = create_number_input("Length", "Monomers in the chain, at most 100.", DEFAULT_POLYMER.length, int)
        self.box = create_dropdown("Box", "The lattice sites that a fold may span.", {**box_labels, "none": "none"})
        self.chiral = create_dropdown(
            "Chirality", "Chiral walks have 3 moves, free ones 5.", {True: "chiral", False: "free"}
        )
        self.energy = create_dropdown("Energy", "The distance from the reference, or HP.", _ENERGY_LABELS)
        self.reference = create_text_input("Reference", "The fold at E = 0, as moves like TCH.", "most compact")
        self.sequence = create_text_input("Sequence", "H or P for each monomer, for the HP energy.", "none")
        bind_parameters({name: getattr(self, name) for name in ("length", "box", "energy", "reference", "sequence")})
        self.primary_controls = [self.length, self.box, self.chiral, self.energy]
        self.controls = [*self.primary_controls, self.reference, self.sequence]

    def set_polymer(self, source: Any, energy: str = "structure") -> None:
        """Set the controls from a `Polymer`, or from an `Ensemble`, which is cached to avoid a second enumeration."""
        if not is_polymer(source):
            raise InputError(f"This panel needs a Polymer or an Ensemble, not {type(source).__name__}.")
        get_energy_index(energy)
        if hasattr(source, "count"):  # an `Ensemble`, tested without importing numba
            cache_ensemble(source)
        source = getattr(source, "polymer", source)
        if source.box and source.box not in [value for _, value in self.box.options]:
            self.box.options = [*self.box.options, (_format_box(source.box), source.box)]
        values = (
            source.length,
            source.box or "none",
            source.chiral,
            energy,
            source.reference or "",
            source.sequence or "",
        )
        for control, value in zip(self.controls, values, strict=True):
            control.value = value

    def get_spec(self) -> PolymerSpec:
        box = None if self.box.value == "none" else self.box.value
        reference, sequence = (control.value.strip() or None for control in (self.reference, self.sequence))
        polymer = Polymer(self.length.value, box, self.chiral.value, reference, sequence)
        if self.energy.value not in polymer.energies:
            raise create_parameter_error("sequence", "must hold H or P for each monomer, since the energy is HP.")
        return PolymerSpec(polymer, self.energy.value)
