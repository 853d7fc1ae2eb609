"""The library works in nats; displays may ask for bits."""

import math
import re

PER_NAT = {"nats": 1.0, "bits": 1 / math.log(2)}
_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]\d+)?"
_AMOUNT_IN_NATS = re.compile(rf"({_NUMBER})(?: ± ({_NUMBER}))? nats\b")


def format_estimate(value: float, error: float, unit: str = "nats") -> str:
    """Format nats as `value ± error unit`, with two significant digits of error."""
    value, error = value * PER_NAT[unit], error * PER_NAT[unit]
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 6) if 0 < error < math.inf else 3
    return f"{value:z.{decimals}f} ± {error:.{decimals}f} {unit}"


def format_count(entropy: float) -> str:
    """Format the effective number of states, exp(entropy), which can exceed float64."""
    if entropy < math.log(1e5):
        return f"{math.exp(entropy):,.{1 if entropy < 4 else 0}f}"
    exponent, rest = divmod(entropy / math.log(10), 1)
    mantissa, carry = f"{10**rest:.1e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry)}"


def convert_text_unit(text: str, unit: str) -> str:
    """Convert each "1.5 nats" or "1.5 ± 0.2 nats" in a check or a note, which results store as text."""

    def convert_number(number: str) -> str:
        value, decimals = float(number) * PER_NAT[unit], len(number.partition(".")[2])
        return f"{value:.3g}" if "e" in number else f"{value:.{max(decimals, 2)}f}"

    def convert_amount(match: re.Match[str]) -> str:
        return f"{' ± '.join(convert_number(number) for number in match.groups() if number)} {unit}"

    return text if unit == "nats" else _AMOUNT_IN_NATS.sub(convert_amount, text)
