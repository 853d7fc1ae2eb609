"""The controls that specify a polymer."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from entropy_core.errors import InputError, create_parameter_error
from entropy_core.lattice.polymer import MAX_CHIRAL_LENGTHS, Polymer, get_energy_index
from entropy_dashboard.tasks.polymers import PolymerSpec, cache_ensemble
from entropy_dashboard.widgets.controls import create_dropdown, create_number_input, create_text_input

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
    """Calls `on_change` once for each edit, even if that edit sets other controls."""

    def __init__(self) -> None:
        boxes = [*reversed(MAX_CHIRAL_LENGTHS), *_WIDE_BOXES]
        box_labels: dict[Any, str] = {sides: _format_box(sides) for sides in boxes}
        self.length = create_number_input("length", DEFAULT_POLYMER.length, int)
        self.box = create_dropdown("box", {**box_labels, "none": "none"})
        self.chiral = create_dropdown("chiral", {True: "chiral", False: "free"})
        self.energy = create_dropdown("energy", _ENERGY_LABELS)
        self.sequence = create_text_input("sequence", "none", "el-wide")
        self.reference = create_text_input("reference", "the most compact fold", "el-wide")
        names = ("length", "box", "chiral", "energy", "sequence", "reference")
        self.controls: dict[str, Any] = {name: getattr(self, name) for name in names}
        self.on_change: Callable[[], object] = lambda: None
        self._is_updating = False
        for control in self.controls.values():
            control.observe(self._on_control_changed, "value")

    def get_state(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Set the controls from `get_state`, without calling `on_change`."""
        with self._update_together():
            if state["box"] not in [value for _, value in self.box.options]:
                self.box.options = [*self.box.options, (_format_box(state["box"]), state["box"])]
            for name, control in self.controls.items():
                control.value = state[name]

    def set_polymer(self, source: Any, energy: str = "structure") -> None:
        """Set the controls from a `Polymer`, or from an `Ensemble`, which is cached to avoid a second enumeration."""
        if not is_polymer(source):
            raise InputError(f"This panel needs a Polymer or an Ensemble, not {type(source).__name__}.")
        get_energy_index(energy)
        if hasattr(source, "count"):  # an `Ensemble`, tested without importing numba
            cache_ensemble(source)
        polymer = getattr(source, "polymer", source)
        texts = {"reference": polymer.reference or "", "sequence": polymer.sequence or ""}
        self.restore_state(vars(polymer) | texts | {"box": polymer.box or "none", "energy": energy})

    def get_spec(self) -> PolymerSpec:
        box = None if self.box.value == "none" else self.box.value
        reference, sequence = (control.value.strip() or None for control in (self.reference, self.sequence))
        polymer = Polymer(self.length.read_number(), box, self.chiral.value, reference, sequence)
        if self.energy.value not in polymer.energies:
            raise create_parameter_error("sequence", "must hold H or P for each monomer, since the energy is HP.")
        return PolymerSpec(polymer, self.energy.value)

    @contextmanager
    def _update_together(self) -> Iterator[None]:
        self._is_updating = True
        try:
            yield
        finally:
            self._is_updating = False

    def _on_control_changed(self, change: Any) -> None:
        if self._is_updating:
            return
        if change.owner is self.sequence:
            with self._update_together():
                if letters := "".join(self.sequence.value.split()):
                    self.length.value, self.energy.value = len(letters), "hp"
                elif self.energy.value == "hp":
                    self.energy.value = "structure"
        self.on_change()
