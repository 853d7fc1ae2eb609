"""The columns of each analysis's tables. This module imports no numerical library."""


def _add_error_columns(*names: str) -> tuple[str, ...]:
    return tuple(column for name in names for column in (name, f"{name}_error"))


COLUMNS = {
    "temperature": ("temperature", *_add_error_columns("entropy", "log_z", "mean_energy", "heat_capacity")),
    "density_of_states": ("energy", "energy_low", "energy_high", *_add_error_columns("log_density", "log_count_below")),
    "sequence_counts": ("name", "energy", *_add_error_columns("log_count_below")),
    "distance": ("distance", *_add_error_columns("log_probability", "entropy_within")),
    "sites": (
        "site",
        *_add_error_columns("entropy", "conditional_entropy", "context_entropy"),
        "target_letter",
    ),
}
TEXT_COLUMNS = ("name", "target_letter")
TABLES = {
    "temperature": ("temperature", "density_of_states", "sequence_counts"),
    "distance": ("distance",),
    "sites": ("sites",),
}
"""The tables of each kind of analysis."""
