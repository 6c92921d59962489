"""Numbers as a person would write them."""

import math
from typing import Any

from chemlab_gym.declaration.fields import Fields, Limits, Values
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.scoring import clip

_ANSWER_FIGURES, _SETTING_FIGURES, _PROBABILITY_DECIMALS = 4, 3, 3
_STEPS = 1000  # a linear setting's range has at least this many
_MOST_FIGURES = 5  # as many as a reading is shown with


def to_figures(number: float, figures: int) -> float:
    return float(f"{number:.{figures}g}")


def rounded_setting(fields: Fields, setting: Values, limits: Limits, figures: int | None) -> Values:
    """On a linear scale, such as a burette's, what counts is the decimal place and not the figures."""

    def rounded(name: str, number: float) -> float:
        span = fields[name].high - fields[name].low
        if figures or fields[name].axis != "linear" or not span:
            return to_figures(number, figures or _SETTING_FIGURES)
        return round(number, -math.floor(math.log10(span / _STEPS)))

    return setting | {
        name: _plain(clip(rounded(name, setting[name]), *limits[name])) for name in setting.keys() & limits
    }


def rounded_answer(fields: Fields, answer: Values, limits: Limits, figures: int | None) -> Values:
    def rounded(name: str, value: Any) -> Any:
        if isinstance(fields.declared[name], Probabilities):
            return {option: _plain(round(share, _PROBABILITY_DECIMALS)) for option, share in value.items()}
        short = _all_to_figures(value, figures or _ANSWER_FIGURES)
        return _plain(clip(short, *limits[name])) if name in limits else short

    return {name: rounded(name, value) for name, value in answer.items()}


def _all_to_figures(value: Any, figures: int) -> Any:
    if isinstance(value, dict):
        return {key: _all_to_figures(member, figures) for key, member in value.items()}
    if isinstance(value, list):
        return [_all_to_figures(member, figures) for member in value]
    return value if isinstance(value, str) else _plain(to_figures(value, figures))


def _plain(number: float) -> float:
    """So that JSON has 30, and not 30.0."""
    return int(number) if float(number).is_integer() and abs(number) < 1e15 else number


def about(number: float, figures: int = 3) -> str:
    return f"{to_figures(number, figures) + 0.0:g}".replace("e+", "e")  # adding 0 takes the sign from -0


def within(*numbers: float) -> list[str]:
    """Numbers that stand for one uncertain quantity, each with only the digits that their spread leaves meaningful."""
    low, high = min(numbers), max(numbers)
    if low == high or 0 < 3 * low < high:
        return [about(number, 2 if low < high else 3) for number in numbers]
    decimals = -math.floor(math.log10((high - low) / 4))
    return [about(round(number, decimals), _MOST_FIGURES) for number in numbers]


def percent(probability: float) -> str:
    """To the nearest 5, as the posterior is only a sample."""
    return f"{5 * round(20 * probability)}%"
