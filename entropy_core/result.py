"""What every result offers, whatever computed it."""

from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from entropy_core.checks import Check, describe_failures
from entropy_core.errors import require_choice
from entropy_core.formatting import convert_unit, join_text
from entropy_core.provenance import Provenance
from entropy_core.references import REFERENCES
from entropy_core.units import PER_NAT

NOT_STORED = {"is_stored": False}
"""The `metadata` of a dataclass field that `write_result` omits. It needs a default, or a layout that restores it."""


class Estimate(NamedTuple):
    """A value and its standard error, in nats: two floats, or two arrays for a curve. NaN where unconfirmed."""

    value: Any
    error: Any


class MethodText(NamedTuple):
    """How a result was computed. `text` has a {} for each of the `citations`, which are keys of `REFERENCES`."""

    text: str
    citations: tuple[str, ...] = ()


class Result:
    """The base of all results: `converged`, `checks`, `estimate`, `summary`, `provenance` and `describe_methods`.

    A subclass is a frozen dataclass. Once `entropy_core` exports it, `write_result` and `read_result` store its fields
    by their type annotations.
    """

    derived_keys: ClassVar[tuple[str, ...]] = ()
    """Properties that are also written to the JSON file, for other programs. They are not read back."""
    layout: ClassVar[str] = "entropy_core.io.results.layout:ResultLayout"
    """The class that names and writes the files. It is imported on first use."""

    if TYPE_CHECKING:  # a subclass defines each as a field or as a property

        @property
        def checks(self) -> tuple[Check, ...]: ...
        @property
        def notes(self) -> tuple[str, ...]: ...
        @property
        def provenance(self) -> Provenance: ...

    @property
    def estimate(self) -> Estimate:
        """The main quantity with its error."""
        raise NotImplementedError

    @property
    def converged(self) -> bool:
        """Whether the result can be relied on."""
        return all(check.passed for check in self.checks)

    @property
    def completeness(self) -> float:
        """The fraction of the values that are confirmed. A saved result is not replaced by a less complete one."""
        return float(self.converged)

    @property
    def verdict(self) -> str:
        """What the checks found, and what to change if one failed."""
        if self.converged:
            return f"Converged: all {len(self.checks)} checks passed."
        return join_text(" ", ["Not converged.", *describe_failures(self.checks)])

    def summary(self, unit: str = "nats") -> str:
        """Return the report, in "nats" or "bits"."""
        require_choice("unit", unit, PER_NAT)
        return convert_unit(join_text("\n", self._list_report_lines(unit)), unit)

    def describe_methods(self) -> str:
        """Return a paragraph for the methods section of a paper, followed by its references."""
        method, provenance = self._describe_method(), self.provenance
        sentences = [method.text.format(*(f"({citation})" for citation in method.citations))]
        sentences.append(f"The calculation used Entropy Lab {provenance.version or '0.2.0 or earlier'}.")
        if settings := [f"{name} = {value}" for name, value in provenance.settings.items() if value is not None]:
            sentences.append(f"Its settings were {', '.join(settings)}.")
        sentences += [
            f"It used {name} as its {role} (checksum {checksum})." for role, name, checksum in provenance.inputs
        ]
        if not self.converged:
            sentences.append("The result did not pass its checks.")
        references = [f"{citation}. {REFERENCES[citation]}." for citation in sorted(set(method.citations))]
        return "\n".join([" ".join(sentences), *(["", "References", *references] if references else [])])

    def _list_report_lines(self, unit: str) -> list[str]:
        """Return the lines of `summary`. Those that are a `Message` are converted to `unit` there."""
        return [self.verdict, *self.notes]

    def _describe_method(self) -> MethodText:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        headline, *lines = map(escape, self.summary().split("\n"))
        return f"<p><b>{headline}</b><br>{'<br>'.join(lines)}</p>"
