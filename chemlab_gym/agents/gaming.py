"""The search for scripts: agents that earn reward without looking at the result of any reading.

A script is a schedule and an answer. It is bred on train tasks, and judged on eval tasks. Only `Leverage` looks at
the settings of the readings, so without it no schedule can matter, and none is tried.
"""

from typing import NamedTuple

import numpy as np

from chemlab_gym.agents.baselines import bayesian_answers
from chemlab_gym.agents.schedules import first_tasks, follow
from chemlab_gym.bayes import Belief
from chemlab_gym.bayes.answers.expectation import expected_rewards
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.parts import Leverage
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import answers_for, positions_of, values_at
from chemlab_gym.engine.ledger import Floats

_SEARCH_TASKS = 500
_ANSWERS, _ANSWER_ROUNDS = 24, 8
_SCRIPTS, _SCRIPT_ROUNDS = 160, 16
_GUESSES = 8  # at the hidden values of each task


class Scripts(NamedTuple):
    """Mean rewards on eval tasks."""

    blind: float
    constant: float
    constant_with_readings: float
    unmeasured: float  # the most that any answer earned with no reading
    best: dict[str, float]  # the most that any script scored, in the reward and in each of its parts


class Script(NamedTuple):
    """In Box positions. The readings lie about a centre, so that a cluster can move as one."""

    centre: Floats  # (settings,)
    offsets: Floats  # (readings, settings)
    answer: Floats  # (fields,)


def best_scripts(family: Family, tasks: int = 2000, reward: str = "score") -> Scripts:
    search = first_tasks(family, "train", min(tasks, _SEARCH_TASKS), reward=reward)
    judge = first_tasks(family, "eval", tasks, reward=reward)
    random, blind_answers = np.random.default_rng(0), bayesian_answers(judge)
    blind = judge.grades_for(blind_answers).mean(axis=0)
    judge.right_answers()
    winners = _bred(search, _answers(search), _ANSWER_ROUNDS, random)
    constants = [_scores(judge, script) for script in winners]
    scheduled, unmeasured, tailored = constants, [blind, *constants], []
    if reward == "shaped":  # blind's answer is the best for the score alone
        unmeasured.append(_tailored_scores(judge, winners[0], blind_answers))
    if isinstance(family.design, Leverage):
        starts = [_any_script(search, random) for _ in range(_SCRIPTS)]
        winners = _bred(search, starts, _SCRIPT_ROUNDS, random)
        scheduled = [_scores(judge, script) for script in winners]
        tailored = [_tailored_scores(judge, script, blind_answers) for script in (*winners, *starts[:4])]
    best = np.max([*unmeasured, *scheduled, *tailored], axis=0).tolist()
    return Scripts(
        blind=float(blind[0]),
        constant=float(constants[0][0]),
        constant_with_readings=float(scheduled[0][0]),
        unmeasured=max(float(scores[0]) for scores in unmeasured),
        best=dict(zip(("reward", *family.part_names), best, strict=False)),
    )


def _answers(batch: Batch) -> list[Script]:
    """The middle of the Box, and right answers to single tasks, where the narrow bells are not flat."""
    settings = len(batch.family.settings)
    right = positions_of(batch.family, "answers", batch.right_answers()[: _ANSWERS - 1]).clip(-1, 1)
    return [Script(np.zeros(settings), np.empty((0, settings)), answer) for answer in (0 * right[0], *right)]


def _any_script(batch: Batch, random: np.random.Generator) -> Script:
    """The fewest readings or the most, clustered or spread, often at a limit; and one task's right answer to them."""
    family = batch.family
    count = random.choice([min(family.readings_needed, batch.turns), batch.turns])
    spread = random.choice([1e-4, 1e-2, 0.1, 0.4, 1.0])
    centre = random.uniform(-1.5, 1.5, len(family.settings)).clip(spread - 1, 1 - spread)
    script = Script(centre, random.uniform(-spread, spread, (count, len(centre))), np.empty(0))
    _read(batch, script)
    return script._replace(answer=positions_of(family, "answers", random.choice(batch.right_answers()))[0].clip(-1, 1))


def _bred(batch: Batch, scripts: list[Script], rounds: int, random: np.random.Generator) -> list[Script]:
    """The best for the reward, and then for each part that it weighs. Each of those aims keeps its own parents."""
    family, brood = batch.family, len(scripts)
    aims = [0, *(1 + column for column, name in enumerate(family.part_names) if name in family.parts)]
    if family.design is not None:
        aims.append(1 + family.part_names.index("design"))
    scores = np.array([_scores(batch, script) for script in scripts])
    for step in np.geomspace(0.3, 0.01, rounds):
        parents = np.argsort(-scores[:, aims], axis=0, kind="stable")[: brood // 8].ravel()
        children = [_varied(scripts[parent], step, random) for parent in random.choice(parents, brood)]
        scripts, scores = scripts + children, np.concatenate([scores, [_scores(batch, child) for child in children]])
    return [scripts[winner] for winner in scores[:, aims].argmax(axis=0)]


def _varied(script: Script, step: float, random: np.random.Generator) -> Script:
    def nudged(positions: Floats, reach: float) -> Floats:
        return positions + reach * random.standard_normal(positions.shape) * (random.random(positions.shape) < 0.5)

    offsets = nudged(script.offsets, 2 * step * np.abs(script.offsets).max(initial=0))
    return Script(nudged(script.centre, step).clip(-1, 1), offsets, nudged(script.answer, step).clip(-1, 1))


def _read(batch: Batch, script: Script) -> None:
    if len(script.offsets):
        batch.begin(0, np.arange(batch.size))
        settings = values_at(batch.family, "settings", np.clip(script.centre + script.offsets, -1, 1))
        follow(batch, batch.family.apparatus.in_order(settings))


def _scores(batch: Batch, script: Script) -> Floats:
    _read(batch, script)
    answers = np.tile(values_at(batch.family, "answers", script.answer), (batch.size, 1))
    scores: Floats = batch.grades_for(answers).mean(axis=0)
    return scores


def _tailored_scores(batch: Batch, script: Script, blind_answers: Floats) -> Floats:
    """After a script's readings, each task gets the answer that its prior expects most of, from what is given.

    The candidates are the script's own, blind's, and the right answers for some guesses at what is hidden.
    """
    family = batch.family
    batch.begin(0, np.arange(batch.size))
    prior = Belief(family, batch.size, 128).update(batch.evidence())
    guesses = prior.samples()[:, :_GUESSES].swapaxes(0, 1)
    _read(batch, script)
    evidence = batch.evidence()
    rows = evidence.readings[:, : len(script.offsets)]
    own = np.tile(values_at(family, "answers", script.answer), (batch.size, 1))
    answers = np.array([own, blind_answers, *(answers_for(family, guess, evidence.given, rows) for guess in guesses)])
    unmoved = prior.cloud._replace(seen=evidence.taken)  # it knows where the readings were taken, and no more
    keys, reward = np.arange(batch.size), batch.options.reward
    hopes = [expected_rewards(family, evidence, unmoved, candidate, keys, reward) for candidate in answers]
    choices = np.argmax(hopes, axis=0)
    scores: Floats = batch.grades_for(answers[choices, np.arange(batch.size)]).mean(axis=0)
    return scores
