"""The settings of a fit. This module imports no numerical library, so that `--help` can show the defaults at once."""

from dataclasses import dataclass

from entropy_core.errors import create_parameter_error, require_integer, require_positive

FRESH_CHAIN_COUNT = 10_240
"""As in adabmDCA, so that Pearson correlations compare."""
TRAINING_SAMPLER = "metropolized_gibbs"


@dataclass(frozen=True)
class FitSettings:
    """The stopping rule, weights, filters, time limit and seed of a fit; `fit_model` documents each."""

    target: float | None = None
    reweighting: bool = True
    time_limit: float = 1800.0
    seed: int = 0
    clustering_seqid: float | None = None
    keep_gap_columns: bool = False
    keep_fragments: bool = False

    def __post_init__(self) -> None:
        if self.target is not None:
            require_positive("target", self.target)
            if self.target >= 1:
                raise create_parameter_error(
                    "target", f"is a Pearson correlation, and must be below 1, not {self.target}."
                )
            object.__setattr__(self, "target", float(self.target))
        if self.clustering_seqid is not None:
            require_positive("clustering_seqid", self.clustering_seqid, 1)
            object.__setattr__(self, "clustering_seqid", float(self.clustering_seqid) if self.reweighting else None)
        require_positive("time_limit", self.time_limit)
        require_integer("seed", self.seed, 0, 2**64 - 1)
        conversions = dict.fromkeys(("reweighting", "keep_gap_columns", "keep_fragments"), bool)
        for name, convert in {**conversions, "time_limit": float, "seed": int}.items():  # NumPy scalars, for JSON
            object.__setattr__(self, name, convert(getattr(self, name)))
