"""The episodes that a policy learns from. In them it always answers for itself, which costs no inference."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import HOLD
from chemlab_gym.options import MAX_BUDGET, MAX_FACTOR, Options
from chemlab_gym.training.aids import AidedBatch, Aids
from chemlab_gym.training.extractor import LONGEST
from chemlab_gym.training.grid import action_grid, operations_on
from chemlab_gym.training.network import LabPolicy
from chemlab_gym.training.settings import Settings
from chemlab_gym.training.teacher import Teacher

_NOISES = (0.0, 0.1, 0.3, 0.5, 0.7, 2.0)  # factors for the episodes with another noise
_PER_NAT, _SHARPER = 1.5, 0.7  # the pay for promise, and the share of a width down to which precision is worth most

# Narrow bells give a new policy no reward. So they start wide, and narrow over the first part of the run.
FIRST_TOLERANCE, NARROWING_SHARE = 20.0, 0.7


class Episodes(NamedTuple):
    """The first axis of each array is the episode. The last step that is `running` hands in the answer."""

    states: Tensor  # (n, steps, state)
    entries: Tensor  # (n, steps - 1, entry)
    running: Tensor  # (n, steps)
    acting: Tensor  # (n, steps): where a draw of the policy's bore on the episode
    designs: Tensor  # (n, steps, design): as drawn
    answers: Tensor  # (n, answer): positions; the right ones if supervised, else as drawn
    weights: Tensor  # (n, answer): of each in the lesson
    log_probs: Tensor  # (n, steps)
    advantages: Tensor  # (n, steps)
    returns: Tensor  # (n, steps)


def tolerance_at(progress: float) -> float:
    return float(FIRST_TOLERANCE ** max(0.0, 1 - progress / NARROWING_SHARE))


class Practice:
    """A supervised policy is paid at each step for the rise in what its answer promises, which has little luck in it.

    Any other is paid the env's reward. So is one whose readings cost reward, which it must weigh against them.
    """

    def __init__(self, family: Family, options: Options, aids: Aids, settings: Settings, policy: LabPolicy) -> None:
        self._family, self._options, self._settings, self._policy = family, options, settings, policy
        self._aids = replace(aids, design_only=False, discrete=False)
        self._grid = action_grid(family) if aids.discrete else None
        self._teacher = Teacher(family, options, policy.answer_head.numbers) if settings.supervised else None
        self._pays_promise = settings.supervised and not aids.reading_cost
        self._budget = budget = options.budget or family.budget
        others = range((budget + 1) // 2, min(LONGEST * budget, MAX_BUDGET) + 1)
        self._budgets = [other for other in others if 0 < family.apparatus.turns(other) <= MAX_BUDGET]

    def tasks(self, random: np.random.Generator, progress: float) -> Batch:
        options, settings = self._options, self._settings
        budget = int(random.choice(self._budgets)) if random.random() < settings.variety else self._budget
        tolerance = min(options.tolerance * (1 if self._pays_promise else tolerance_at(progress)), MAX_FACTOR)
        size = settings.episodes(settings.rollout_size, self._family.apparatus.turns(budget))
        batch = Batch(self._family, size, replace(options, budget=budget, tolerance=tolerance))
        varied = np.flatnonzero(random.random(size) < settings.variety)
        for number, factor in enumerate(_NOISES):
            batch.configure({"noise": min(factor * options.noise, MAX_FACTOR)}, varied[number :: len(_NOISES)])
        batch.begin(int.from_bytes(random.bytes(16)), np.arange(size))
        return batch

    @torch.no_grad()
    def play(self, batch: Batch) -> Episodes:
        policy, extractor, aided = self._policy, self._policy.features_extractor, AidedBatch(batch, self._aids)
        observations, sums = aided.after_reset(batch.observations), torch.zeros(())
        steps: list[tuple[Tensor, ...]] = []
        while (running := torch.from_numpy(batch.over == 0)).any():
            state, entries = extractor.split(torch.from_numpy(observations))
            features, sums = extractor.onward(state, entries, len(steps), sums)
            thought = policy.think(features)
            design, answer = thought.design.positions(explore=True), thought.answer.positions(explore=not self._teacher)
            operation = policy.operation(design).numpy()
            operation = operation if self._grid is None else operations_on(self._grid, operation)
            outcome = aided.step(np.hstack([operation, answer.numpy()], dtype=np.float32), HOLD)[0]
            observations, reward = outcome.observations, torch.from_numpy(outcome.grades[0]).float()
            promise = thought.answer.promise(_SHARPER * self._teacher.widths) if self._teacher else answer
            drawn = design, answer, thought.design.log_prob(design), thought.answer.log_prob(answer)
            steps.append((state, running, *drawn, thought.value, reward, promise))
        states, running, designs, answers, log_probs, answer_log_probs, values, rewards, promises = (
            torch.stack(arrays, 1) for arrays in zip(*steps, strict=True)
        )
        ends = torch.arange(batch.size), running.sum(1) - 1
        acting = running & (torch.arange(len(steps)) < batch.turns)
        log_probs, answers = log_probs * acting, self._teacher.lesson(batch) if self._teacher else answers[ends]
        if not self._teacher:
            log_probs[ends] += answer_log_probs[ends]
        if self._pays_promise:
            promised = (promises * ~answers.isnan()[:, None]).sum(2)
            rewards = pad((rewards[:, :-1] + _PER_NAT * promised.diff()) * running[:, 1:], (0, 1))
        weights = (self._teacher.weights if self._teacher else torch.zeros(())).expand_as(answers)
        advantages = self._advantages(rewards * running, values * running)
        return Episodes(
            *(states, entries[:, : max(len(steps) - 1, 1)], running, acting, designs, answers, weights),
            *(log_probs, advantages, advantages + values),
        )

    def _advantages(self, rewards: Tensor, values: Tensor) -> Tensor:
        gamma = self._settings.gamma
        advantages = rewards + gamma * pad(values[:, 1:], (0, 1)) - values
        for step in reversed(range(advantages.shape[1] - 1)):
            advantages[:, step] += gamma * self._settings.gae_lambda * advantages[:, step + 1]
        return advantages
