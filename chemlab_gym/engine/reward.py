"""The one grader: the score and the shaped reward of a valid answer, and the answer that earns all of both.

Each takes the *marks* of all parts, from 0 to 1: those of the accuracy, then the design's and the consistency's.
"""

from typing import Any

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.design import any_follow_up
from chemlab_gym.scoring import headway

FOR_ANSWERING = 0.01  # of the shaped reward, so that the worst valid answer still beats an invalid one


def accuracy_of(chem: Chemistry, marks: Any) -> float:
    accuracy = 0.0
    for part in range(len(chem.shares)):
        accuracy += chem.shares[part] * marks[part]
    return 1.0 if accuracy > 1 else accuracy


def graded(chem: Chemistry, marks: Any, leverage: float) -> tuple[float, float, float, float]:
    """The score, followed by its parts."""
    accuracy, design, consistency = accuracy_of(chem, marks), marks[-2] * leverage, marks[-1]
    design = design if chem.free_design else design * accuracy
    return a_number(_weighed(chem, accuracy, design, consistency)), accuracy, design, consistency


def shaped(chem: Chemistry, marks: Any, leverage: float) -> float:
    """A guess has over half of the shaped accuracy, so it takes the cube to keep design credit for those who know."""
    accuracy = accuracy_of(chem, marks)
    design = marks[-2] * headway(leverage) * accuracy**3
    return FOR_ANSWERING + (1 - FOR_ANSWERING) * _weighed(chem, accuracy, design, marks[-1])


def _weighed(chem: Chemistry, accuracy: float, design: float, consistency: float) -> float:
    reward = chem.weights[0] * accuracy + chem.weights[1] * design + chem.weights[2] * consistency * accuracy
    return 1.0 if reward > 1 else reward


def a_number(reward: float) -> float:
    if not reward >= 0:
        raise FloatingPointError("the family's scoring gave NaN for a valid answer")
    return reward


def right_answer(chem: Chemistry, hidden: Any, given: Any) -> Any:
    """Right in all that the accuracy judges, whatever the readings."""
    return chem.right_answer(chem, hidden, given, any_follow_up(chem, hidden, given, ()))


def solution(chem: Chemistry, hidden: Any, given: Any, readings: Any) -> Any:
    return chem.right_answer(chem, hidden, given, chem.best_follow_up(chem, hidden, given, readings))
