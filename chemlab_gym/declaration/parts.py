"""The parts that a family's reward can have. Each has a weight, and scores from 0 to 1."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

PARTS = ("accuracy", "design", "consistency")  # every grade has these; a family's own parts make up its accuracy


class Score(NamedTuple):
    """A part that a function scores directly, such as `scoring.spherical` of the answer's probabilities.

    Where that is flat far from the right answer, or is a product, `shaped` takes its place in the shaped reward.
    """

    weight: float
    score: Callable[..., float]  # (answer, hidden, given) -> from 0 to 1
    rule: str
    shaped: Callable[..., float] | None = None  # like `score`


class Recipe(NamedTuple):
    """A part for an answer that is carried out, and set against the best that the engine finds within its ranges.

    Those ranges are then limits. The error is the share of the best merit that the answer falls short by, in widths.
    That share is the *regret*.
    """

    weight: float
    merit: Callable[..., float]  # (answer, hidden, given) -> what the answer achieves; the best is positive
    width: float
    rule: str  # the merit in words
    long_tail: bool = False  # it scores 1 / (1 + error^2), in which a fair recipe still shows, in place of a bell


class Bell(NamedTuple):
    """A part of the reward that scores exp(-(error / tolerance)^2 / 2).

    `error` is a function of (answer, hidden, given) that gives the error in widths, or a dict of such functions by
    name. The score is then of their root mean square, and the shaped reward pays for each by itself.
    """

    weight: float
    error: Callable[..., float] | Mapping[str, Callable[..., float]]
    rule: str  # that error in words, with its widths
    of_solution: bool = False  # `error` takes the right answer in place of `hidden`, for a `solve` that is slow
    overall: Callable[..., float] | None = None  # like one `error`: the score's, in place of the rms of a dict's


class Leverage(NamedTuple):
    """Design credit for the answer's follow-up: (its gain / the best gain within the limits) ** power.

    The gain of a reading is x' M^-1 x, the fraction by which it raises det M. Here x is its sensitivity to the
    hidden quantities over its noise, and M sums x x' over the readings taken. Without `sensitivity` the engine
    differentiates the model, and without `candidate` it searches the limits.

    M also holds what the prior says, as the identity, if x is in standard deviations of the noise for each standard
    deviation of the prior. The engine's own x is; say that a declared one is with `scaled`.

    The last `nuisance` entries of x are of quantities that must be fitted but are not wanted, such as a baseline.
    The gain is then the fraction by which a reading raises det M / det N, where N is their block of M.
    """

    weight: float
    power: int
    rule: str  # the gain in words
    sensitivity: Callable[..., tuple[float, ...]] | None = None  # (hidden, given, setting) -> x
    candidate: Callable[..., Any] | None = None  # (hidden, given, number) -> a setting; one of them is the best
    candidates: int = 1
    nuisance: int = 0
    scaled: bool = False


Part = Bell | Score | Recipe
