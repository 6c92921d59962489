"""The reference agent's play of one episode, as a model would write it."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

from chemlab_gym.bayes import Belief
from chemlab_gym.declaration.apparatus import OPERATION, SUBMIT
from chemlab_gym.declaration.fields import Values
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import EpisodeError
from chemlab_gym.integrations.teaching.rounding import rounded_answer, rounded_setting
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.text.lab_episode import LabEpisode


class View(NamedTuple):
    """What the agent believes."""

    samples: Floats  # (particles, hidden)
    weights: Floats
    answer: Values  # its best so far
    accuracy: float  # which it expects of that

    @classmethod
    def of(cls, belief: Belief) -> "View | None":
        """None if nothing within the prior explains the readings."""
        if belief.unexplained[0]:
            return None
        answers, accuracies = belief.answers()
        answer = belief.family.answers.to_values(answers[0].tolist())
        return cls(belief.samples()[0], belief.cloud.weights[0].copy(), answer, float(accuracies[0]))


class Move(NamedTuple):
    """An action, and all that the agent had seen and believed before it."""

    name: str
    arguments: Values
    readings: list[Values]
    left: float  # of the budget
    view: View | None


def reference_moves(episode: LabEpisode, figures: int | None, with_views: bool) -> Iterator[Move]:
    """It plays a copy of the episode's lab, and ends with its answer."""
    lab = copy.deepcopy(episode.lab)
    family, belief = lab.family, Belief.of(slot_of(lab).batch)  # kept, since each reading only adds to it
    if episode.stated.keys() == family.hidden.declared.keys():  # the prompt left nothing to infer
        told = Lab(family, 0, hidden=episode.stated, given=lab.given, budget=lab.budget)
        told.measure_all(list(map(family.apparatus.without_result, lab.readings)))
        answer = rounded_answer(family.answers, told.submit().solution, family.answer_limits, figures)
        yield Move(SUBMIT, answer, lab.readings, lab.remaining, None)
        return
    for turns_left in reversed(range(episode.max_turns)):
        belief.update(slot_of(lab).batch.evidence())
        seen = lab.readings, lab.remaining, View.of(belief) if with_views else None
        if not (turns_left and (setting := _perform_the_best(lab, belief, figures))):
            answer = family.answers.to_values(belief.answers()[0][0].tolist())
            yield Move(SUBMIT, rounded_answer(family.answers, answer, family.answer_limits, figures), *seen)
            return
        yield Move(setting.pop(OPERATION, next(iter(family.apparatus.operations))), setting, *seen)


def _perform_the_best(lab: Lab, belief: Belief, figures: int | None) -> Values | None:
    """Gives its setting, or None if no operation is left."""
    if not lab.remaining or math.isnan((row := belief.next_settings()[0].tolist())[0]):
        return None
    best = lab.family.apparatus.setting_in(row)
    for setting in (rounded_setting(lab.family.settings, best, lab.limits, figures), best):
        try:
            lab.measure(**setting)
        except EpisodeError:  # rounding up may cost more than is left
            continue
        return setting
    return None
