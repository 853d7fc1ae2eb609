"""The names of the energies and samplers. It imports nothing, so that the command line starts quickly."""

ENERGIES = ("structure", "exposure", "go", "hp")
STRUCTURE, EXPOSURE, GO, HP = range(len(ENERGIES))
REFERENCE_ENERGIES = ENERGIES[:HP]
"""The energies that are 0 at the reference fold, and need no sequence."""
SAMPLERS = ("exact", "chains")
