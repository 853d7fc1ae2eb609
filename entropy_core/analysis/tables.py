"""The columns of each analysis's tables. This module imports no numerical library."""


def _add_error_columns(*names: str) -> tuple[str, ...]:
    return tuple(column for name in names for column in (name, f"{name}_error"))


COLUMNS = {
    "temperature": ("temperature", *_add_error_columns("entropy", "log_z", "mean_energy", "heat_capacity")),
    "density_of_states": ("energy", "energy_low", "energy_high", *_add_error_columns("log_density", "log_count_below")),
    "sequence_counts": ("name", "energy", *_add_error_columns("log_count_below")),
    "distance": ("distance", *_add_error_columns("log_probability", "entropy_within"), "effective_sequence_count"),
    "sites": (
        "site",
        *_add_error_columns("entropy", "conditional_entropy", "context_entropy"),
        "target_letter",
        "consensus_letter",
    ),
    "pairs": ("site_i", "site_j", *_add_error_columns("mutual_information"), "letter_i", "letter_j"),
    "mutations": ("mutation", "site", "target_letter", "mutant_letter", "log_probability_ratio"),
    "subfamilies": ("subfamily", *_add_error_columns("weight", "entropy"), "row_count", "consensus"),
    "members": ("row", "name", "subfamily", "identity"),
}
TEXT_COLUMNS = (
    *("name", "mutation", "consensus"),
    *("target_letter", "consensus_letter", "mutant_letter", "letter_i", "letter_j"),
)
ADDED_COLUMNS = ("effective_sequence_count", "consensus_letter")
"""The tables of release 0.2.0 lack these."""
TABLES = {
    "temperature": ("temperature", "density_of_states", "sequence_counts"),
    "distance": ("distance",),
    "sites": ("sites",),
    "pairs": ("pairs",),
    "mutations": ("mutations",),
    "subfamilies": ("subfamilies", "members"),
}
"""The tables of each kind of analysis."""
