"""Templates for an estimate's `problems`, `notes` and `reason`. Use `Message` for those with nats or parameters."""

from entropy_core.formatting import Message

# The sample
CORRELATED_SAMPLES = (
    "The samples are not independent: repeats are serially correlated, as in an unthinned Markov chain, so only one "
    "in {stride:,} was used. If they are independent but sorted, use {@independent=True}."
)
SEQUENCE_FAMILY = Message(
    "This looks like an alignment of a real family, which is far too small for estimators that count repeats: its "
    "sequences are too diverse to repeat by chance, and any duplicates reflect how it was collected. To fit a Potts "
    "model and compute its entropy, use {@fit_model}."
)
TOO_FEW_COINCIDENCES = (
    "The sample is too small: {coincidence_count} of its {sample_count:,} samples repeat an earlier one, and an "
    "estimate needs at least {minimum} such coincidences."
)
K_CONTRADICTED = (
    "The counts contradict {@k} = {k:,}: {coincidence_count:,} samples repeat an earlier one, and with so few states "
    "about {expected:,.0f} or more would. There are more states, or duplicates were removed."
)

# Estimators from counts
LARGE_K_LIMIT = "K is unknown, so the large-K limit is used."
MOSTLY_SINGLETONS = Message(
    "Most observed states are singletons. If the distribution has a long tail, the entropy is higher; "
    "if it is uniform, the entropy is up to {bias:.1f nats} lower.",
    bias=0.6,
)
LONG_TAIL = "Biased low: the counts show a longer tail of rare states than NSB's prior allows."
POSITIVE_DRIFT = "Biased low: from half the data to all of it, the estimate increases by more than its standard error."
NEGATIVE_DRIFT = "Biased high: from half the data to all of it, the estimate decreases by more than its standard error."
MISSING_MASS = "Biased low: unobserved states have about {percentage:.3g}% of the probability."
PLUG_IN_BIAS = "Biased low by more than its standard error; Miller–Madow corrects for this."
MA_LOWER_BOUND = "A lower bound, exact only for a uniform distribution."
NOT_UNIFORM = "Biased low: the distribution is not uniform."

# Grouping
SINGLE_GROUP = "All the energies are equal, so there is one group."
_UNRESOLVED_GROUPS = (
    "{unresolved_count} of {group_count} groups, with {percentage:.3g}% of the samples, have no coincidence"
)
UNRESOLVED_GROUPS_NOTE = (
    _UNRESOLVED_GROUPS + ". Their entropy is bounded only by ln K, and the standard error includes that uncertainty."
)
UNRESOLVED_GROUPS_PROBLEM = (
    "Grouping does not apply: " + _UNRESOLVED_GROUPS + ", and their weight or error is too large. "
    "Draw more samples, or give an upper bound on K."
)

# The selection of M
DRIFT_UNDETERMINED = "The sample is too small to measure the drift."
NO_GROUPS_NEEDED = "At M = 1 the bias is within the standard error, so NSB needs no groups."
POSITIVE_BIAS = "Grouping does not apply: the bias is positive already at M = 1, and grouping increases it."
EQUAL_ENERGIES = "Grouping does not apply: NSB is biased low, but all the energies are equal."
SEARCH_STOPPED = "Stopped at M = {group_count}. {problem}"
GROUP_WITHOUT_COINCIDENCE = "Grouping does not apply: at M = {group_count} a group has no coincidence."
DRIFT_CHANGED_SIGN = (
    "At M = {group_count} the estimate no longer increases with the sample size, so the last two are averaged."
)
SEARCH_CONVERGED = (
    "At M = {group_count} the estimate no longer increases with the sample size or with M by more than its standard "
    "error, so the last two are averaged."
)
SEARCH_NOT_CONVERGED = "Grouping does not apply: the estimate still increases at M = {group_count}."

# Known energies
TEMPERATURE_FIT = "suggest T = {temperature:.3g} ± {error:.2g}"
TEMPERATURE_UNDETERMINED = "do not determine the temperature"
TEMPERATURE_FITTED = (
    "Assumes that the samples follow exp(−E/T). The repeat counts give T = {temperature:.3g} ± {error:.2g}, and the "
    "error includes that uncertainty."
)
TEMPERATURE_NOT_FITTED = "The repeat counts do not determine a positive temperature."
BOLTZMANN_AGREEMENT = "The repeat counts agree with the Boltzmann weights at T = {temperature:g}; they {fit}."
BOLTZMANN_DISAGREEMENT = "The repeat counts disagree with the Boltzmann weights at T = {temperature:g}; they {fit}."
OVERDISPERSED_COUNTS = "The repeat counts disagree with the Boltzmann weights: they are overdispersed."
IMPROBABLE_ENERGY = (
    "The energies disagree with the Boltzmann weights at T = {temperature:g}: a state with "
    "E = {energy:g} would not have been drawn, even if all K states had that energy."
)

# The recommendation
NOT_CONFIRMED = "Not confirmed: the data allow a bias beyond its standard error."
INCONSISTENT_WITH_BEST = "More than three standard errors from the best estimate ({name})."
OUTSIDE_INTERVAL = "The energies disagree with the counts: the estimate is outside the interval that the counts allow."
TEMPERATURE_ASSUMED = (
    "Assumption: T = {temperature:g} is exact. The repeat counts alone confirm it only to within "
    "{sensitivity:.2g nats} of entropy, which the error excludes."
)
TEMPERATURE_WEAKLY_CONFIRMED = (
    "T = {temperature:g} is an assumption that the repeat counts confirm only weakly, and the error includes that. "
    "If T is exact, the error is {error:.2g nats}."
)
TEMPERATURE_UNCONFIRMED = (
    "T = {temperature:g} is an assumption that the repeat counts can hardly confirm. If it is exact, the entropy is "
    "{entropy:nats}."
)
TEMPERATURE_IMPRECISE = "The repeat counts determine the temperature too poorly to give the entropy."
ERROR_COVERS_INTERVAL = "The error is widened to cover the interval that the counts allow."
K_ASSUMED = "Assumption: K is unknown, and is taken to be at most {k}."
K_IMPLIED = "K = {k} follows from the length and the alphabet of the sequences."
K_WOULD_BOUND = (
    "Without K, the number of possible states, there is no upper end. K = {k} would put it at {upper:.2f nats}, and "
    "each further factor of 10 adds about {increment:.2g nats}."
)
SAMPLES_TO_HALVE = "Halving the width of the interval takes about {sample_count} samples, or more for a long tail."
SAMPLES_WITHOUT_K = "Without K, a point estimate takes about {sample_count} samples at best, and more for a long tail."
