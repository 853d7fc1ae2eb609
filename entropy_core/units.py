"""The library works in nats; displays may ask for bits."""

import math

PER_NAT = {"nats": 1.0, "bits": 1 / math.log(2)}


def format_estimate(value: float, error: float, unit: str = "nats") -> str:
    """Format nats as `value ± error unit`, with two significant digits of error."""
    value, error = value * PER_NAT[unit], error * PER_NAT[unit]
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 6) if 0 < error < math.inf else 3
    return f"{value:z.{decimals}f} ± {error:.{decimals}f} {unit}"


def format_count(entropy: float) -> str:
    """Format the effective number of states, exp(entropy), which can exceed float64."""
    if not entropy < math.inf:
        return str(entropy)
    if entropy < math.log(1e5):
        return f"{math.exp(entropy):,.{1 if entropy < 4 else 0}f}"
    exponent, rest = divmod(entropy / math.log(10), 1)
    mantissa, carry = f"{10**rest:.1e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry)}"
