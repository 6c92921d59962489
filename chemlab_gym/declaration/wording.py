"""A declaration in words, as prompts, `help()` and the manual give it."""

from functools import lru_cache

from chemlab_gym.declaration.family import Bell, Family, Leverage
from chemlab_gym.declaration.quantities import Choice, Quantity


def exact(value: float | str) -> str:
    """A value as text that reads back to the very same value."""
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def meaning(quantity: Quantity) -> str:
    return f"{quantity.label}, in {quantity.unit}" if quantity.unit else quantity.label


def setting_rule(quantity: Quantity) -> str:
    """What a setting, or an answer's proposal for one, means and may be."""
    if isinstance(quantity, Choice):
        return f"{quantity.label}; one of {', '.join(quantity.options)}"
    forward = "; it only moves forward, so never below its value in the last reading" if quantity.irreversible else ""
    return f"{meaning(quantity)}; from {exact(quantity.low)} to {exact(quantity.high)}{forward}"


def answer_rule(quantity: Quantity) -> str:
    if quantity.follows or isinstance(quantity, Choice):
        return setting_rule(quantity)
    return meaning(quantity) + ("" if quantity.domain == "any" else f"; {quantity.domain}")


@lru_cache(1024)
def scoring_rule(family: Family, tolerance: float) -> str:
    parts = {"accuracy": family.accuracy, "design": family.design, "consistency": family.consistency}
    terms, lines = [], []
    for name, part in parts.items():
        if part is not None and part.weight > 0:
            terms.append(f"{part.weight:g} * {name}" + (" * accuracy" if name == "consistency" else ""))
            lines.append(f"- {name} = {_credit(family, part, tolerance)}")
    if any("rms" in line for line in lines):
        lines.append("rms is the root mean square.")
    return "\n".join([f"score = {' + '.join(terms)}, from 0 to 1", *lines])


def _credit(family: Family, part: Bell | Leverage, tolerance: float) -> str:
    if isinstance(part, Bell):
        error = "z" if tolerance == 1 else f"(z / {exact(tolerance)})"
        return f"exp(-{error}^2 / 2), with z = {part.rule}"
    needed = family.readings_needed
    enough = f"readings at {needed} or more different settings" if needed > 1 else "at least one reading"
    return (
        f"(your gain / the best gain within the limits)^{part.power}, where the gain is {part.rule}. "
        f"It takes {enough}, or it is 0."
    )
