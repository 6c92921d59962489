"""Finished episodes as records, and records as episodes again."""

import math
from collections.abc import Sequence

import numpy as np

from chemlab_gym.agents import bayesian_answers
from chemlab_gym.bayes.support import within_prior
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.slot import Slot
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.information import information_bounds
from chemlab_gym.evaluation.records import Record
from chemlab_gym.evaluation.settings import Settings
from chemlab_gym.lab import Lab
from chemlab_gym.options import Options, stream_keys
from chemlab_gym.registry import get_family

GRADE = ("reward", *PARTS)
Attempt = tuple[int, int]  # a task's index, and the repeat


def fresh_batch(family: Family, settings: Settings, attempts: Sequence[Attempt]) -> Batch:
    batch = Batch(family, len(attempts), settings.options)
    indices, repeats = zip(*attempts, strict=True)
    batch.begin(settings.seed, indices, repeats)
    return batch


def scores_of(batch: Batch, is_bayesian: bool) -> list[Record]:
    """The grades, and what the Bayesian answer would have scored from the same readings."""
    grades = batch.grades
    achievable = grades if is_bayesian else batch.grades_for(bayesian_answers(batch))
    columns = grades.tolist(), baselines(batch, achievable), batch.evidence().taken.tolist()
    return [
        dict(zip(GRADE, grade, strict=True), achievable=best, readings_used=taken)
        for grade, best, taken in zip(*columns, strict=True)
    ]


def baselines(batch: Batch, grades: Floats) -> list[float | None]:
    """The rewards of Bayesian answers, or None where a pinned truth lies outside the prior that they rest on."""
    rewards = grades[:, 0].tolist()
    if not batch.options.hidden:
        return list(rewards)
    sound = within_prior(batch.family, batch.hidden, batch.evidence().given)
    return [reward if is_sound else None for reward, is_sound in zip(rewards, sound, strict=True)]


def information_of(batch: Batch, slot: int, settings: Settings, attempt: Attempt) -> Record:
    assert settings.contrastive is not None
    played = Slot(batch, slot)
    # Every agent meets the same draws on a task, from a stream that no task and no agent uses.
    stream = stream_keys(batch.family.name, f"contrastive {settings.options.split}", "", settings.seed)
    random = np.random.default_rng([*stream, *attempt])
    hidden, given = np.array(played.hidden), np.array(played.given)
    spce, snmc = information_bounds(batch.family, hidden, given, played.rows, settings.contrastive, random)
    return {"spce": spce, "snmc": snmc}


def details_of(batch: Batch) -> list[Record]:
    """All that it takes to grade each episode again, or to draw it."""
    family, seen = batch.family, batch.evidence()
    columns = seen.tolerance, seen.given, batch.hidden, seen.taken, batch.answers, seen.readings
    return [
        {
            "budget": batch.budget,
            "tolerance": tolerance,
            "given": family.given.to_values(given),
            "truth": family.hidden.to_values(hidden),
            "readings": list(map(family.apparatus.to_reading, rows[:taken])),
            "answer": None if math.isnan(answer[0]) else family.answers.to_values(answer),
            "error": None,
        }
        for tolerance, given, hidden, taken, answer, rows in zip(*(c.tolist() for c in columns), strict=True)
    ]


def empty_batch(record: Record, size: int) -> Batch:
    """A batch that can hold episodes like this one."""
    return Batch(get_family(record["family"]), size, Options(budget=record["budget"], tolerance=record["tolerance"]))


def restore(batch: Batch, slot: int, record: Record) -> None:
    """Put a recorded episode into a slot, as it stood before its answer."""
    family, readings = batch.family, record["readings"]
    if len(readings) > batch.budget:
        raise ChemLabError(f"there are {len(readings)} readings, and the budget is {batch.budget}")
    given, hidden = family.given.to_numbers(record["given"], {}), family.hidden.to_numbers(record["truth"], {})
    Slot(batch, slot).restore(given, hidden, list(map(family.apparatus.to_row, readings)))


def lab_of(record: Record) -> Lab:
    """The finished episode of a record, graded afresh. It needs no salt."""
    if "truth" not in record:
        raise ChemLabError("this record holds no episode of a measurement family")
    batch = empty_batch(record, 1)
    restore(batch, 0, record)
    lab = Lab.in_slot(batch, 0)
    if record["answer"] is None:
        lab.forfeit(record["error"] or "no answer")
    else:
        lab.hand_in(record["answer"])
    return lab
