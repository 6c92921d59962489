"""The one grader: the reward of a valid answer, and the answer that earns all of it."""

from typing import Any

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.design import any_follow_up
from chemlab_gym.scoring import bell


def bells(chem: Chemistry, answer: Any, hidden: Any, given: Any, right: Any, tolerance: float) -> Any:
    """All of a grade that does not depend on the readings: the design's bell, the consistency, and the scores."""
    sharpness = 1 / tolerance
    design = bell(chem.design_error(answer, hidden, given) * sharpness)
    consistency = bell(chem.consistency_error(answer, hidden, given) * sharpness)
    return (design, consistency) + chem.scores(answer, hidden, given, right, sharpness)  # noqa: RUF005


def accuracy_of(chem: Chemistry, scores: Any) -> float:
    accuracy = 0.0
    for part in range(len(chem.shares)):
        accuracy += chem.shares[part] * scores[part]
    return 1.0 if accuracy > 1 else accuracy


def graded(chem: Chemistry, accuracy: float, design: float, consistency: float) -> tuple[float, float, float, float]:
    """The reward, followed by its parts."""
    design = design if chem.free_design else design * accuracy
    reward = chem.weights[0] * accuracy + chem.weights[1] * design + chem.weights[2] * consistency * accuracy
    if not reward >= 0:
        raise FloatingPointError("the family's scoring gave NaN for a valid answer")
    return 1.0 if reward > 1 else reward, accuracy, design, consistency


def right_answer(chem: Chemistry, hidden: Any, given: Any) -> Any:
    """Right in all that the accuracy judges, whatever the readings."""
    return chem.right_answer(chem, hidden, given, any_follow_up(chem, hidden, given, ()))


def solution(chem: Chemistry, hidden: Any, given: Any, readings: Any) -> Any:
    return chem.right_answer(chem, hidden, given, chem.best_follow_up(chem, hidden, given, readings))
