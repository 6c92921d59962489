"""The one grader: the reward of a valid answer, and the answer that earns all of it."""

from typing import Any

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.intrinsics import load
from chemlab_gym.scoring import bell


def bells(chem: Chemistry, answer: Any, hidden: Any, given: Any, tolerance: float) -> tuple[float, float, float]:
    """The accuracy, the design's bell and the consistency: all of a grade that does not depend on the readings."""
    sharpness = 1 / tolerance
    return (
        bell(chem.accuracy_error(answer, hidden, given) * sharpness),
        bell(chem.design_error(answer, hidden, given) * sharpness),
        bell(chem.consistency_error(answer, hidden, given) * sharpness),
    )


def graded(chem: Chemistry, accuracy: float, design: float, consistency: float) -> tuple[float, float, float, float]:
    """The reward, followed by its parts."""
    reward = chem.weights[0] * accuracy + chem.weights[1] * design + chem.weights[2] * consistency * accuracy
    if not reward >= 0:
        raise FloatingPointError("the family's scoring gave NaN for a valid answer")
    return 1.0 if reward > 1 else reward, accuracy, design, consistency


def solution(chem: Chemistry, hidden: Any, given: Any, readings: Any) -> Any:
    return load(chem.Answer, chem.solve(hidden, given, chem.best_follow_up(chem, hidden, given, readings)))
