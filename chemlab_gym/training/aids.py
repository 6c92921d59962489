"""Training aids over a batch. The wrappers and the SB3 adapter are shells on this."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete, Space
from numpy.typing import NDArray

from chemlab_gym.bayes import Belief
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.actions import Standing, settings_at
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import positions_of
from chemlab_gym.engine.ledger import HOLD, OBSERVATION_LIMIT, SAME_STEP, Evidence, Floats, Outcome
from chemlab_gym.engine.steps import SUBMIT_ABOVE
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.training.action_grid import action_grid, operations_on

Observations = NDArray[np.float32]


@dataclass(frozen=True)
class Aids:
    """Changes to the observation, action or reward that help a policy learn. None uses the hidden values."""

    estimate: bool = False  # the observation ends with the estimator's answer so far, and its uncertainty
    design_only: bool = False  # an action is [stop flag, settings...], and the estimator answers
    discrete: bool = False  # design only, with an action for each setting of a grid, and the last one to stop
    reading_cost: float = 0.0  # taken from the reward for each reading, or each unit of the budget that is spent
    information_gain: float = 0.0  # added to the reward for each nat that a reading gains
    whole_budget: bool = False  # no action submits or stops by choice, so an episode runs until it cannot pay

    def __post_init__(self) -> None:
        for name in ("reading_cost", "information_gain"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and math.isfinite(value) and not value < 0):
                raise ChemLabError(f"{name} must be a finite number of at least 0, not {shown(value)}")

    @classmethod
    def parse(cls, aids: Mapping[str, Any]) -> Self:
        refuse_unknown("training aid", aids, AID_NAMES)
        return cls(**aids)

    @property
    def answers_for_the_agent(self) -> bool:
        return self.design_only or self.discrete

    @property
    def needs_estimator(self) -> bool:
        return bool(self.estimate or self.answers_for_the_agent or self.information_gain)


AID_NAMES = tuple(aid.name for aid in fields(Aids))


def estimate_size(family: Family) -> int:
    return len(family.answers) + len(family.draws)


class AidedBatch:
    """Turns an aided action into the batch's own, and adds to its observations and rewards.

    The estimator is the Bayesian engine, so it uses only what the agent sees. It is quick, for training. If `thorough`,
    the answer that it hands in is the built-in agents' own, so that only the experiments tell a policy from them.
    """

    def __init__(self, batch: Batch, aids: Aids, thorough: bool = False) -> None:
        self.batch, self.aids, self._thorough = batch, aids, thorough
        family, size = batch.family, batch.size
        follows = aids.estimate or aids.information_gain or (aids.answers_for_the_agent and not thorough)
        self._belief = Belief.quick(family, size) if follows else None
        self.grid = action_grid(family) if aids.discrete else np.empty((0, len(family.settings)))
        self._choices = len(self.grid) if aids.whole_budget else len(self.grid) + 1
        self._extra = np.zeros((size, estimate_size(family) if aids.estimate else 0), np.float32)
        self._left, self._information = np.full(size, float(batch.budget)), np.zeros(size)

    def action_space(self) -> Space[Any]:
        if self.aids.discrete:
            return Discrete(self._choices)
        highest = np.ones(1 + self.grid.shape[1] if self.aids.design_only else self.batch.action_size, np.float32)
        if self.aids.whole_budget:  # a saved policy clips to its space, so it submits in no other env either
            highest[0] = 0
        return Box(-np.ones_like(highest), highest, dtype=np.float32)

    def action_masks(self) -> NDArray[np.bool_]:
        """For each slot, the `Discrete` actions that the bench allows and the budget pays for, and any one that stops.

        Where there is none, every action ends the episode or wastes what is left, and all are marked.
        """
        if not self.aids.discrete:
            raise ChemLabError("only the actions of the discrete aid have masks")
        batch, points = self.batch, len(self.grid)
        if not batch.started:
            raise batch.not_running(int(batch.over.argmax()))
        masks = np.ones((batch.size, self._choices), bool)
        if batch.family.apparatus.may_refuse:
            standing = Standing._make(part.repeat(points, 0) for part in Standing.of(batch))
            costs = settings_at(batch.family, standing, np.tile(self.grid, (batch.size, 1)).astype(np.float32))[1]
            masks[:, :points] = np.isfinite(costs).reshape(-1, points)
        masks[(batch.evidence().taken == batch.turns) | (batch.over != 0), :points] = False
        masks[~masks.any(1)] = True
        return masks

    def observation_space(self) -> Space[Any]:
        size = self.batch.observation_size + self._extra.shape[1]
        return Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (size,), np.float32)

    def full_actions(self, actions: Any) -> Any:
        """The batch's Box actions (n, action size) for one aided action per slot."""
        batch, width = self.batch, 1 + self.grid.shape[1]
        if self.aids.whole_budget and not self.aids.discrete:
            shape = batch.size, width if self.aids.design_only else batch.action_size
            actions = batch.flat_actions(actions, shape).reshape(shape).copy()
            actions[np.isfinite(actions[:, 0]), 0] = -1
        if not self.aids.answers_for_the_agent:
            return actions
        full = np.zeros((batch.size, batch.action_size), np.float32)
        if self.aids.discrete:
            full[:, :width] = operations_on(self.grid, self._chosen(actions))
        else:
            full[:, :width] = batch.flat_actions(actions, (batch.size, width)).reshape(-1, width)
        if batch.started and (ending := self._submitting(full)).any():
            answers = self._belief_of(ending).answers()[0]
            full[ending, width:] = _box(positions_of(batch.family, "answers", answers), 1)
        return full

    def _belief_of(self, slots: NDArray[np.bool_]) -> Belief:
        if self._belief and not self._thorough:
            return self._belief.of_slots(slots)
        evidence = Evidence._make(array[slots] for array in self.batch.evidence())
        return Belief(self.batch.family, int(slots.sum())).update(evidence)

    def _submitting(self, actions: Observations) -> NDArray[np.bool_]:
        if not self.batch.family.apparatus.may_refuse:
            return np.asarray((actions[:, 0] > SUBMIT_ABOVE) | (self._left == 0))
        # An operation that is too dear hands in the answer too, and only the engine knows which are.
        return copy.deepcopy(self.batch).step(actions, HOLD)[0].terminated

    def _chosen(self, actions: Any) -> NDArray[np.intp]:
        chosen = np.asarray(actions)
        if chosen.shape != (self.batch.size,) or chosen.dtype.kind not in "iu":
            raise ChemLabError(f"a discrete action is one whole number for each environment, not {shown(actions)}")
        if (outside := np.flatnonzero((chosen < 0) | (chosen >= self._choices))).size:
            raise ChemLabError(f"slot {outside[0]}: action {chosen[outside[0]]} is not from 0 to {self._choices - 1}")
        return chosen

    def catch_up(self) -> Floats:
        """Call after each reset and step. Gives what the aids add to each slot's reward."""
        evidence = self.batch.evidence()
        taken, spent, self._left = evidence.taken, np.maximum(self._left - evidence.left, 0), evidence.left
        bonus: Floats = -float(self.aids.reading_cost) * spent
        if self._belief is None:
            return bonus
        self._belief.forget(np.flatnonzero((taken == 0) | (taken < self._belief.cloud.seen)))
        self._belief.update(evidence)
        if self.aids.information_gain:
            before, self._information = self._information, self._belief.information()
            bonus += np.where(spent > 0, self.aids.information_gain * (self._information - before), 0)
        if self.aids.estimate:
            answers = positions_of(self.batch.family, "answers", self._belief.answers(tries=0)[0])
            uncertainty = 1 + np.log(self._belief.spread() + 1e-6) / 3
            self._extra = _box(np.hstack([answers, uncertainty]), OBSERVATION_LIMIT)
        return bonus

    def extend(self, observations: Observations) -> Observations:
        """With the estimate as it stood at the last `catch_up`."""
        return np.hstack([observations, self._extra]) if self.aids.estimate else observations

    def after_reset(self, observations: Observations) -> Observations:
        self.catch_up()
        return self.extend(observations)

    def step(self, actions: Any, mode: int) -> tuple[Outcome, int]:
        """As `Batch.step`."""
        (observations, final, grades, terminated), ended = self.batch.step(self.full_actions(actions), mode)
        if ended and mode == SAME_STEP:
            final = self.extend(final)  # a submission leaves the estimate as it was
        grades[0] += self.catch_up()
        return Outcome(self.extend(observations), final, grades, terminated), ended


def _box(values: Floats, limit: float) -> Observations:
    """A constant that an answer's structure lacks has no position."""
    return np.clip(np.nan_to_num(values), -limit, limit).astype(np.float32)
