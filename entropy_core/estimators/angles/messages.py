"""Templates of the notes and problems of an `AngleEntropy`."""

FRAMES_THINNED = "The frames are correlated in time, so one in {stride:,} is used."
ASSUMPTIONS = (
    "The entropy is differential, with angles in radians. It assumes that the run visited every populated basin, and "
    "that it was unbiased."
)

# These leave no answer.
TOO_FEW_FRAMES = (
    "There are too few independent frames: about {frame_count:,} among {total_count:,}, and an estimate needs at least "
    "{minimum:,}. Run the simulation longer."
)
FRAMES_NOT_STATIONARY = (
    "There are too few independent frames: blocks of the run differ by {inflation:.0f} times the expected variance, so "
    "it is not equilibrated or has a slow mode."
)
FRAMES_REPEATED = (
    "{fraction:.0%} of the frames are exact copies of earlier ones, as when runs overlap or frames were resampled. "
    "Give each frame once."
)
ANGLES_TOO_COARSE = "The angle {name!r} is rounded to {degrees:.2g}°, which is too coarse for the width of its basins."

# These leave an upper bound.
BASIN_STATES_UNDERSAMPLED = (
    "There are too few independent frames for the joint basin states: {frame_count:,} frames visit {distinct_count:,} "
    "of them, so their dependence cannot be measured. Run the simulation longer, or use fewer angles."
)
DEPENDENCE_UNRESOLVED = (
    "The angles depend on each other in larger groups, or on finer scales, than these frames resolve. At least "
    "{information:.2f nats} of nonlinear dependence was subtracted. Run the simulation longer, or use fewer angles."
)
TOO_MANY_ANGLES = (
    "Dependence among {angle_count} angles cannot be excluded, because the search for it covers at most {limit}."
)
TOO_MANY_BROAD_ANGLES = (
    "Dependence among the {angle_count} angles that rotate almost freely cannot be excluded, because the search for "
    "it covers at most {limit}."
)
