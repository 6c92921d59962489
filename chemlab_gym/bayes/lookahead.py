"""The next operation where there is a choice of instruments, a cost, or a bench to prepare.

It plans for the reward. Two rivals matter as much as acting on one would lose if the other were true, and a plan is
worth the logarithm of the share of that loss which its readings would remove, for each unit that it costs. A plan is a
few operations, since heating a flask shows nothing until a sample is drawn. The first of the best plan is performed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.cloud import Cloud, key_of, noise_of
from chemlab_gym.bayes.rivals import Rivals, accuracy_against, pick_rivals, rivals_for
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.bench import ALLOWED, SLACK, positions_on, refusal, replayed, setting_at
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive, normal, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows, load, store
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.engine.scales import CHOICE
from chemlab_gym.scoring import clip

_RIVALS, _TRIALS, _DEPTH = 24, 96, 6
_SCHEDULE_RIVALS, _SCHEDULE_TRIALS = 96, 1000
_RANDOM_SHARE = 0.4  # of the trials
_LEAST_LOSS = 0.02  # rivals that agree on the answer are still worth telling apart, if nothing else is


class Lookahead(NamedTuple):
    """Scratch space."""

    rivals: Rivals
    losses: Floats  # (rivals, rivals), below the diagonal
    distances: Floats  # (rivals, rivals): between what they predict for a plan, squared and in units of the noise
    benches: Floats  # (2, rivals, bench): as they stand, and along a plan
    predictions: Floats  # (2, width, rivals): means and variances
    plans: Floats  # (2, depth, settings): the best and a trial, as the Box's positions
    trials: int
    whole: bool  # whether the plan is all that will be done, so that its cost no longer matters
    seed: int  # before the first reading


def lookahead_for(family: Family, effort: float) -> Lookahead:
    depth, more = _DEPTH if family.apparatus.state else 1, max(effort, 0.25) ** (1 / 3)
    return _scratch(family, round(_RIVALS * more), depth, round(_TRIALS * more * math.sqrt(depth)))


def schedule_for(family: Family, turns: int, seed: int) -> Lookahead:
    """For a plan of the whole episode, which leaves `plans[0]` as a schedule."""
    return _scratch(family, _SCHEDULE_RIVALS, turns, _SCHEDULE_TRIALS)._replace(whole=True, seed=seed)


def _scratch(family: Family, count: int, depth: int, trials: int) -> Lookahead:
    return Lookahead(
        rivals_for(family, count),
        np.empty((count, count)),
        np.empty((count, count)),
        np.empty((2, count, len(family.apparatus.state))),
        np.empty((2, family.apparatus.width, count)),
        np.empty((2, depth, len(family.settings))),
        trials,
        False,
        0,
    )


def next_settings(chem: Chemistry, evidence: Evidence, cloud: Cloud, work: Lookahead, settings: Any) -> None:
    """NaN where the budget and the bench allow no reading."""
    for i in range(len(cloud.seen)):
        settings[i, 0] = math.nan
        if evidence.left[i] + SLACK < chem.least_cost:
            continue
        given, readings = load(chem.Given, evidence.given[i]), evidence.readings[i, : cloud.seen[i]]
        pick_rivals(chem, given, cloud, i, work.rivals)
        _weigh_pairs(chem, given, 1 / evidence.tolerance[i], work)
        for r in range(len(work.losses)):
            store(work.benches, replayed(chem, load(chem.Hidden, work.rivals.hidden, r), given, readings), 0, r)
        key = derive(key_of(chem, readings) if len(readings) else np.uint64(work.seed), -2)
        if _search(chem, given, evidence.left[i], key, work):
            store(settings, _setting(chem, work.benches[0], work.plans[0, 0]), i)


def _weigh_pairs(chem: Chemistry, given: Any, sharpness: float, work: Lookahead) -> None:
    rivals, total = work.rivals, 0.0
    for r in range(len(work.losses)):
        for other in range(r):
            loss = 0.0
            if rivals.picks[r] != rivals.picks[other]:
                acted, true = (r, other) if (r + other) % 2 else (other, r)
                answer = load(chem.Answer, rivals.right, acted)
                loss = 1 + _LEAST_LOSS - accuracy_against(chem, answer, given, rivals, true, sharpness)
            work.losses[r, other] = loss + 1e-9
            total += work.losses[r, other]
    for r in range(len(work.losses)):
        for other in range(r):
            work.losses[r, other] /= total


def _search(chem: Chemistry, given: Any, left: float, key: Key, work: Lookahead) -> bool:
    """Random plans, then ever smaller changes to the best. Gives whether any plan reads anything."""
    best, trial, most, length = work.plans[0], work.plans[1], -1.0, 0
    for number in range(8 * work.trials):
        progress = (number / work.trials - _RANDOM_SHARE) / (1 - _RANDOM_SHARE)
        if progress >= 1 and length:
            break
        _vary(chem, best, length if progress >= 0 else 0, 0.5 * (1 - progress) + 0.05, derive(key, number), trial)
        worth, used = _worth(chem, given, left, trial, derive(key, -number - 1), work)
        if worth > most:
            most, length = worth, used
            copy_rows(trial, best)
    return length > 0


def _vary(chem: Chemistry, plan: Any, kept: int, step: float, key: Key, trial: Any) -> None:
    """Change a few of the settings in the first `kept` operations, and draw the others afresh."""
    for turn in range(len(plan)):
        for field in range(plan.shape[1]):
            luck = derive(key, turn * plan.shape[1] + field)
            is_choice, changes = chem.settings[field].axis == CHOICE, uniform(derive(luck, 2)) * kept
            if turn >= kept or (is_choice and changes < 0.25):
                # The ends of a range often tell most.
                trial[turn, field] = clip((2 * uniform(luck) - 1) * (1.0 if is_choice else 1.25), -1.0, 1.0)
            elif not is_choice and changes < 0.7:
                trial[turn, field] = clip(plan[turn, field] + step * normal(luck), -1.0, 1.0)
            else:
                trial[turn, field] = plan[turn, field]


def _setting(chem: Chemistry, benches: Any, positions: Any) -> Any:
    bench = load(chem.Bench, benches, 0)  # all rivals agree on what is visible
    return setting_at(chem, bench, positions_on(chem, bench, load(chem.Setting, positions)))


def _worth(chem: Chemistry, given: Any, left: float, plan: Any, key: Key, work: Lookahead) -> tuple[float, int]:
    """Of the best beginning of a plan, and its length. An operation that would be refused is drawn again."""
    benches, spent, most, length = work.benches[1], 0.0, -1.0, 0
    copy_rows(work.benches[0], benches)
    for r in range(len(work.distances)):
        for other in range(r):
            work.distances[r, other] = 0.0
    for turn in range(len(plan)):
        for attempt in range(1, 5):
            setting = _setting(chem, benches, plan[turn])
            if refusal(chem, given, load(chem.Bench, benches, 0), setting, left - spent) == ALLOWED:
                break
            _vary(chem, plan[turn : turn + 1], 0, 0.0, derive(key, 8 * turn + attempt), plan[turn : turn + 1])
        else:
            break
        spent += chem.cost(given, setting)
        _predict(chem, given, setting, work)
        if chem.channels(setting):
            wasted = left - spent if left - spent + SLACK < chem.least_cost else 0.0
            worth = -math.log(_loss_left(chem.channels(setting), work)) / (1.0 if work.whole else spent + wasted)
            if worth > most:
                most, length = worth, turn + 1
    return most, length


def _predict(chem: Chemistry, given: Any, setting: Any, work: Lookahead) -> None:
    for r in range(len(work.distances)):
        hidden = load(chem.Hidden, work.rivals.hidden, r)
        bench = chem.act(hidden, given, load(chem.Bench, work.benches, 1, r), setting)
        store(work.benches, bench, 1, r)
        means = chem.means(hidden, given, bench, setting)
        for channel in range(chem.channels(setting)):
            work.predictions[0, channel, r] = means[channel]
            work.predictions[1, channel, r] = noise_of(chem, hidden, given, setting, means[channel]) ** 2


def _loss_left(channels: int, work: Lookahead) -> float:
    """Add a reading to the distances, and give the share of the loss that they leave.

    Two Gaussians overlap by exp(-distance / 4). Here the tail is heavy, as each rival stands for many around it.
    """
    share = 0.0
    for r in range(len(work.distances)):
        for channel in range(channels):
            means, variances = work.predictions[0, channel], work.predictions[1, channel]
            for other in range(r):
                work.distances[r, other] += (means[r] - means[other]) ** 2 / (variances[r] + variances[other])
        for other in range(r):
            share += work.losses[r, other] / (1 + work.distances[r, other] / 8) ** 2
    return share
