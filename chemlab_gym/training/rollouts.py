"""Rollouts: the episodes that a policy learns from. It always answers for itself, which costs no inference."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import HOLD
from chemlab_gym.options import MAX_BUDGET, MAX_FACTOR, Options
from chemlab_gym.training.action_grid import action_grid, operations_on
from chemlab_gym.training.aids import AidedBatch, Aids
from chemlab_gym.training.best_of_group import Positions, best_answers
from chemlab_gym.training.distributions import Distribution
from chemlab_gym.training.extractor import LONGEST, Sums
from chemlab_gym.training.list_search import ListSearch
from chemlab_gym.training.network import LabPolicy
from chemlab_gym.training.scores import Score
from chemlab_gym.training.settings import Settings
from chemlab_gym.training.teacher import Teacher

_NOISES = (0.0, 0.1, 0.3, 0.5, 0.7, 2.0)  # factors for the episodes with another noise
_TYPICAL, _PER_REWARD, _PER_NAT = 0.7, 10.0, 2.0  # so that the values to be learnt are about 0, give or take 1
_WIDTH = 0.03  # in Box positions: confidence rises little once a number's spread is below this
_SHARPER = 0.7  # the same as a share of a number's true width, which only a teacher knows
_FRESH = 3  # fields of the best answer so far that the next in a group draws afresh, on average
_ATTEMPTS = 4  # at each task, where they can share one group
_SUBMIT = np.ones(1, np.float32)


class Rollout(NamedTuple):
    """The first axis of each array is the episode. The last step that is `running` hands in the answer."""

    states: Tensor  # (n, steps, state)
    entries: Tensor  # (n, operations, entry)
    taken: Tensor  # (n, steps): the entries so far; an operation that the bench refuses adds none
    running: Tensor  # (n, steps)
    acting: Tensor  # (n, steps): where a draw of the policy's bore on the episode
    designs: Tensor  # (n, steps, design): as drawn
    targets: Tensor  # (n, answer): the positions of the answer to imitate; NaN where there is nothing to learn
    weights: Tensor  # (n, answer): of each target in the loss
    log_probs: Tensor  # (n, steps)
    advantages: Tensor  # (n, steps)
    returns: Tensor  # (n, steps)


class _Steps(NamedTuple):
    """Of the policy's own episodes: one step, or all along the second axis."""

    states: Tensor
    taken: Tensor
    running: Tensor
    features: Tensor
    designs: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor


class RolloutCollector:
    """The planner is paid the env's reward, and the answer imitates the best paid of a group of further episodes.

    A share of the planner's pay may be for the rise in that answer's confidence, which comes at every step and is less
    noisy. A supervised policy imitates the right answer.
    """

    def __init__(self, family: Family, options: Options, aids: Aids, settings: Settings, policy: LabPolicy) -> None:
        self._family, self._options, self._settings, self._policy = family, options, settings, policy
        self._aids = replace(aids, design_only=False, discrete=False)
        self._grid = action_grid(family) if aids.discrete else None
        self._teacher = Teacher(family, options, policy.answer_head.numbers) if settings.supervised else None
        self._confidence = 0 if aids.reading_cost else settings.confidence  # it would outweigh a reading's cost
        # Without design credit the readings do not bear on an answer's reward, so a group need not take them.
        self._repeats_operations = bool(family.weights[1])
        self._attempts = 1 if self._repeats_operations or self._teacher else _ATTEMPTS
        self._budget = budget = options.budget or family.budget
        others = range((budget + 1) // 2, min(LONGEST * budget, MAX_BUDGET) + 1)
        self._budgets = [other for other in others if 0 < family.apparatus.turns(other) <= MAX_BUDGET]

    def tasks(self, random: np.random.Generator) -> Batch:
        options, settings = self._options, self._settings
        budget = int(random.choice(self._budgets)) if random.random() < settings.variety else self._budget
        size = settings.episodes(self._family.apparatus, budget) // self._attempts
        batch = Batch(self._family, size, replace(options, budget=budget))
        varied = np.flatnonzero(random.random(size) < settings.variety)
        for number, factor in enumerate(_NOISES):
            batch.configure({"noise": min(factor * options.noise, MAX_FACTOR)}, varied[number :: len(_NOISES)])
        batch.begin(int.from_bytes(random.bytes(16)), np.arange(size))
        return batch

    @torch.no_grad()
    def play(self, tasks: Batch) -> tuple[Rollout, Score, int]:
        """Gives the policy's rollout, its score, and all the steps that were played, the groups' included."""
        batch = tasks.copies(self._attempts)
        steps, entries, operations = self._explore(batch)
        running, count = steps.running, int(steps.running.sum())
        ends = running & ~pad(running[:, 1:], (0, 1))
        if self._teacher:
            targets, weights = self._teacher.targets(batch), self._teacher.weights
        else:
            targets, further = self._best_of_groups(tasks, operations, self._policy.answer(steps.features[ends]))
            weights, count = torch.ones(()), count + further
        rewards = _PER_REWARD * (steps.rewards - _TYPICAL * ends)
        if self._confidence:
            rewards = rewards.lerp(self._rise_in_confidence(steps, targets), self._confidence)
        advantages = self._advantages(rewards * running, steps.values * running)
        rollout = Rollout(
            states=steps.states,
            entries=entries[:, : max(int(steps.taken.max()), 1)],
            taken=steps.taken,
            running=running,
            acting=running & (steps.taken < batch.turns),
            designs=steps.designs,
            targets=targets,
            weights=weights.expand_as(targets),
            log_probs=steps.log_probs,
            advantages=advantages,
            returns=advantages + steps.values,
        )
        return rollout, Score.of(batch), count

    def _explore(self, batch: Batch) -> tuple[_Steps, Tensor, list[Positions]]:
        """With drawn operations and the likeliest answer. Also gives the last entries, and each step's operations."""
        policy, extractor, aided = self._policy, self._policy.features_extractor, AidedBatch(batch, self._aids)
        observations, sums, steps, operations = aided.after_reset(batch.observations), Sums(), [], []
        while (running := torch.from_numpy(batch.over == 0)).any():
            state, entries = extractor.split(torch.from_numpy(observations))
            features, sums = extractor.onward(state, entries, sums)
            design, answer, value = policy.outputs(features)
            drawn = design.positions(explore=True)
            operation = policy.operation(drawn).numpy()
            if self._grid is not None:
                operation = operations_on(self._grid, operation).astype(np.float32)
            operations.append(operation)
            outcome = aided.step(np.hstack([operation, answer.positions().numpy()]), HOLD)[0]
            observations, reward = outcome.observations, torch.from_numpy(outcome.grades[0]).float()
            steps.append(_Steps(state, sums.taken, running, features, drawn, design.log_prob(drawn), value, reward))
        return _Steps._make(torch.stack(arrays, 1) for arrays in zip(*steps, strict=True)), entries, operations

    def _best_of_groups(self, tasks: Batch, operations: list[Positions], answer: Distribution) -> tuple[Tensor, int]:
        """The attempts at a task pool their draws, and all learn from the best."""
        head = self._policy.answer_head
        draws = answer.draws(self._settings.group).view(-1, tasks.size, head.columns)
        fresh = torch.rand(draws.shape)[..., head.owners] < _FRESH / len(set(head.owners))
        operations = operations if self._repeats_operations else [_SUBMIT]
        orders = zip(subsets(self._family.answers), answer.rankings(), strict=True)
        lists = [ListSearch(first, subset, order[: tasks.size]) for (first, subset), order in orders]
        best, steps = best_answers(tasks, operations, draws.numpy(), fresh.numpy(), lists)
        return torch.from_numpy(best).repeat(self._attempts, 1), steps

    def _rise_in_confidence(self, steps: _Steps, targets: Tensor) -> Tensor:
        """What each step adds to the logarithm of the credit that the policy's own answer expects."""
        widths = _SHARPER * self._teacher.widths if self._teacher else torch.full(targets.shape[1:], _WIDTH)
        credits = self._policy.answer(steps.features).log_expected_credit(widths)
        expected = (credits * ~targets.isnan()[:, None]).sum(2)
        return pad(_PER_NAT * expected.diff() * steps.running[:, 1:], (0, 1))

    def _advantages(self, rewards: Tensor, values: Tensor) -> Tensor:
        gamma = self._settings.gamma
        advantages = rewards + gamma * pad(values[:, 1:], (0, 1)) - values
        for step in reversed(range(advantages.shape[1] - 1)):
            advantages[:, step] += gamma * self._settings.gae_lambda * advantages[:, step + 1]
        return advantages
