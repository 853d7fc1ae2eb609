"""The choices that the command line offers, kept separate from the modules that are slow to import."""

from entropy_core.errors import require_choice, require_positive

SAMPLERS = ("gibbs", "metropolized_gibbs", "metropolis")
"""In the order of the kernel's codes."""
DEFAULT_SAMPLER = "gibbs"
MAX_TEMPERATURE = 1e12
TEMPERATURE_HELP = f"T in exp(−E/T): at most {MAX_TEMPERATURE:g}, and at least 1e-5 of the model's largest term."
DEVICES = ("auto", "cpu", "cuda")
EXAMPLES = {
    "chain": "Protein-sized chain (120 sites, 21 letters)",
    "small": "Small enough to enumerate (8 sites, 4 letters)",
    "independent": "Independent sites (60 sites, 21 letters)",
    "subfamilies": "Two subfamilies (80 sites, 5 letters)",
}


def require_sampling(temperature: float, sampler: str, device: str = "auto") -> None:
    require_positive("temperature", temperature, MAX_TEMPERATURE)
    require_choice("sampler", sampler, SAMPLERS)
    require_choice("device", device, DEVICES)
