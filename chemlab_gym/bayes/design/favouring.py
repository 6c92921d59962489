"""Weights that draw a planner's attention to the particles which behave as the truth does.

Likeness is the likelihood of what the truth would read, with no noise, along a rollout of some protocol. That needs no
distance between hidden values, so it serves structures and benches too.
"""

import math
from typing import Any

import numpy as np

from chemlab_gym.bayes.inference.particles import Cloud, Work, weigh_particles
from chemlab_gym.bayes.inference.smc import highest_supported, reweigh
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import MEAN, fill_hidden, write_curve
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import load
from chemlab_gym.engine.jit.sums import dot
from chemlab_gym.engine.ledger import Evidence, Floats

_MOST_STEPS = 80


def without_noise(family: Family, evidence: Evidence, truths: Floats) -> Evidence:
    """The same histories, with the results that these hidden values (n, hidden) predict."""
    rollout = evidence._replace(readings=evidence.readings.copy())
    curve = np.empty((4, evidence.readings.shape[1] * family.apparatus.width))
    kernel(family, _write_means)(rollout, truths, curve)
    return rollout


def _write_means(chem: Chemistry, rollout: Evidence, truths: Any, curve: Any) -> None:
    for i in range(len(truths)):
        readings, count = rollout.readings[i, : rollout.taken[i]], 0
        write_curve(chem, load(chem.Hidden, truths, i), load(chem.Given, rollout.given, i), readings, curve)
        for row in range(len(readings)):
            for channel in range(chem.channels(load(chem.Setting, readings, row))):
                readings[row, len(chem.settings) + channel] = curve[MEAN, count]
                count += 1


def favour(model: Model, rollout: Evidence, cloud: Cloud, work: Work, share: float, favoured: Any) -> None:
    """Weigh by as high a power of the likeness, up to 1, as leaves `share` of the effective sample."""
    likeness = work.rows[0]
    for i in range(len(favoured)):
        given, weights = rollout.given[i], cloud.weights[i]
        fill_hidden(model, cloud.positions[i], given, work.hidden)
        weigh_particles(model, work, given, rollout.readings[i, : rollout.taken[i]], 0, likeness)
        top, total = highest_supported(likeness, weights), 1.0
        for step in range(_MOST_STEPS):
            total, effective = reweigh(weights, likeness, top, math.exp(-0.5 * step), favoured[i])
            if effective * dot(weights, weights) >= share:
                break
        for p in range(len(weights)):
            favoured[i, p] /= total
