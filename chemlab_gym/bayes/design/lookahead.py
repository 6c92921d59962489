"""The next operation where there is a choice of instruments, a cost, or a bench to prepare.

It plans for the reward. A plan is tried on a few sets of hidden values, and a judge (`pairs` or `regret`) gives the
share of the expected loss that its readings would leave. Without a bench, a plan is one operation, and is worth the
logarithm of that share for each unit that it costs. On a bench, where heating shows nothing until a sample is drawn and
a batch cannot be undone, a plan spends all that is left. It is followed to its next reading, and then improved.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.design import pairs, regret
from chemlab_gym.bayes.design.plans import lay_out, splice, vary, write_setting
from chemlab_gym.bayes.design.rollout import Rollout, replay_benches, roll_out, rollout_for
from chemlab_gym.bayes.design.suggestions import suggest
from chemlab_gym.bayes.inference.particles import Cloud, key_of
from chemlab_gym.bayes.kernels import Model, width_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.bench import SLACK
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import bits_of, copy_rows
from chemlab_gym.engine.ledger import Evidence, Floats

_TRIALS, _BENCH_TRIALS, _SCHEDULE_TRIALS = 128, 260, 800
_SUGGESTED = 0.3  # of the changes to a setting
_FROM_NOTHING = 3  # times the trials, for a whole plan that has no earlier one to start from
_LONGEST_PLAN = 24  # operations on a bench
_SCHEDULE_BREADTH = 4  # times the hidden values, since a schedule must suit every task
_HASTE = 0.4  # a plan's next reading steers all the others, which the judges do not see
_THRIFT = 1e-3  # what a unit of the budget is worth in a whole plan, so that it drops what does nothing


class Lookahead(NamedTuple):
    judge: Any
    rollout: Rollout
    plans: Floats  # (n, operations, settings): what each slot means to do
    lengths: Any  # (n,)
    histories: Any  # (n, 2): hashes of what had been done then, and of that with the plan's first operation
    trial: Floats
    settings: Floats  # those of the trial
    bench: Floats  # (1, bench): as it stands
    least_cost: float
    trials: int
    whole: bool  # whether a plan is all that will be done
    haste: float  # the weight of what its first reading alone gains
    seed: int  # before the first reading


def planner_for(family: Family, size: int, effort: float) -> tuple[Any, Lookahead]:
    """A kernel's function, and its scratch space."""
    more, whole = max(effort, 0.25) ** (1 / 3), bool(family.apparatus.state)
    trials = round(more * (_BENCH_TRIALS if whole else _TRIALS))
    return _planner(family, size, more, _LONGEST_PLAN if whole else 1, trials, whole, _HASTE * whole, 0)


def scheduler_for(family: Family, size: int, turns: int, seed: int) -> tuple[Any, Lookahead]:
    """For plans of the whole episode."""
    return _planner(family, size, _SCHEDULE_BREADTH, turns, _SCHEDULE_TRIALS, True, 0.0, seed)


def _planner(family: Family, size: int, breadth: float, depth: int, *search: Any) -> tuple[Any, Lookahead]:
    judge: Any
    if regret.applies_to(family):
        method, judge = by_merit if family.recipe else by_accuracy, regret.judge_for(family, breadth)
    else:
        method, judge = by_pairs, pairs.judge_for(family, breadth)
    plan = (depth, len(family.settings))
    return method, Lookahead(
        judge,
        rollout_for(family, judge.hidden.shape[1], depth),
        np.zeros((size, *plan)),
        np.zeros(size, np.int64),
        np.zeros((size, 2), np.uint64),
        np.empty(plan),
        np.empty(plan),
        np.empty((1, len(family.apparatus.state))),
        float(family.apparatus.least_cost),
        *search,
    )


def by_pairs(model: Model, *arguments: Any) -> None:
    _next_settings(model, pairs.prepare, pairs.loss_left, *arguments)


def by_merit(model: Model, *arguments: Any) -> None:
    _next_settings(model, regret.prepare_for_merit, regret.loss_left, *arguments)


def by_accuracy(model: Model, *arguments: Any) -> None:
    _next_settings(model, regret.prepare_for_accuracy, regret.loss_left, *arguments)


def _next_settings(
    model: Model, prepare: Any, loss_left: Any, evidence: Evidence, cloud: Cloud, work: Lookahead, settings: Any
) -> None:
    """NaN where the budget and the bench allow no reading."""
    for i in range(len(cloud.seen)):
        settings[i, 0] = math.nan
        if evidence.left[i] + SLACK < work.least_cost:
            continue
        given, readings = evidence.given[i], evidence.readings[i, : cloud.seen[i]]
        plan, history = work.plans[i], _hashed(np.uint64(work.seed), evidence.given[i])
        for row in range(len(readings)):
            history = _hashed(history, readings[row, : len(model.settings)])
        is_current = work.whole and history == work.histories[i, 0]
        if not is_current:
            work.lengths[i] = work.lengths[i] - 1 if history == work.histories[i, 1] else 0
            for turn in range(work.lengths[i]):
                copy_rows(plan[turn + 1], plan[turn])
            is_current = work.lengths[i] > 0 and not width_of(model, readings[len(readings) - 1])
        if not is_current:
            prepare(model, given, readings, cloud, i, 1 / evidence.tolerance[i], work.judge, work.rollout)
        replay_benches(model, given, readings, work.judge.hidden, work.bench)  # all show the same
        if not is_current:
            key = derive(key_of(model, readings) if len(readings) else np.uint64(work.seed), -2)
            work.lengths[i] = _search(
                model, loss_left, given, readings, evidence.left[i], plan, work.lengths[i], key, work
            )
        if work.lengths[i]:
            write_setting(model, work.bench[0], plan[0], settings[i])
        work.histories[i, 0], work.histories[i, 1] = history, _hashed(history, settings[i])


def _hashed(key: Key, numbers: Any) -> Key:
    for number in range(len(numbers)):
        key = derive(key, bits_of(numbers[number]))
    return key


def _search(
    model: Model,
    loss_left: Any,
    given: Any,
    readings: Any,
    left: float,
    best: Any,
    length: int,
    key: Key,
    work: Lookahead,
) -> int:
    """The plan so far, random ones, then ever smaller changes to the best. Gives its length, or 0 if none reads."""
    trials, trial = work.trials * (_FROM_NOTHING if work.whole and not length else 1), work.trial
    random_share = 0.03 if work.whole else 0.4
    most, tried, inherited, length = -math.inf, 0, length, 0
    for number in range(8 * trials):
        progress, luck = (tried / trials - random_share) / (1 - random_share), derive(key, number)
        if progress >= 1:
            break
        if progress < 0:
            vary(model, best, 0 if number else inherited, 0.0, luck, trial)
        elif work.whole and uniform(luck) < 0.5:
            splice(model, best, length, luck, trial)
        elif length and uniform(derive(luck, -9)) < _SUGGESTED:
            vary(model, best, length, 0.0, luck, trial)
            turn = int(uniform(derive(luck, -10)) ** 2 * length)
            suggest(model, work.judge.hidden, readings, best[turn], derive(luck, -11), trial[turn])
        else:
            vary(model, best, length, 0.5 * (1 - progress) + 0.05, luck, trial)
        used, spent = lay_out(model, work.judge.hidden, given, work.bench[0], left, trial, work.settings)
        if used:
            gain, tried = _gain(model, loss_left, given, work.settings[:used], work), tried + 1
            is_last = left - spent + SLACK < work.least_cost  # so what it does not spend is wasted
            worth = gain - _THRIFT * spent if work.whole else gain / (left if is_last else spent)
            if worth > most:
                most, length = worth, used
                copy_rows(trial, best)
    return length


def _gain(model: Model, loss_left: Any, given: Any, settings: Any, work: Lookahead) -> float:
    last, benches, predictions = work.rollout
    count, first = roll_out(model, given, settings, work.judge.hidden, last, benches, predictions), 0
    gain = -math.log(loss_left(work.judge, predictions[:count]))
    if work.haste:
        for turn in range(len(settings)):
            first = first or width_of(model, settings[turn])
        gain -= work.haste * math.log(loss_left(work.judge, predictions[:first]))
    return gain
