"""Finished episodes as records, and records as episodes again."""

import math
from collections.abc import Sequence

import numpy as np

from chemlab_gym.bayes import Belief
from chemlab_gym.bayes.inference.method import default_particles
from chemlab_gym.bayes.information import information_bounds
from chemlab_gym.bayes.shifts import shifts_in
from chemlab_gym.bayes.support import within_prior
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.slot import Slot
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.editions import family_of, is_retired
from chemlab_gym.evaluation.results.old_pins import truth_in
from chemlab_gym.evaluation.results.reader import upgraded
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.evaluation.results.settings import MAX_REPEATS, Settings
from chemlab_gym.lab import Lab
from chemlab_gym.options import Options, pinned, stream_keys

Attempt = tuple[int, int]  # a task's index, and the repeat


def fresh_batch(family: Family, settings: Settings, attempts: Sequence[Attempt]) -> Batch:
    batch = Batch(family, len(attempts), settings.options, probed=False)
    indices, repeats = zip(*attempts, strict=True)
    batch.begin(settings.seed, indices, repeats)
    return batch


def recorded_parts(family: Family) -> list[str]:
    """The reward, and each part that has a weight in it."""
    return list(dict.fromkeys(("reward", "accuracy", *family.scored)))


def scores_of(batch: Batch) -> list[Record]:
    """The reward, the parts that the family scores, and what was used up."""
    family, seen = batch.family, batch.evidence()
    names = ("reward", *family.part_names)
    common = [(name, names.index(name)) for name in recorded_parts(family) if name not in family.parts]
    records = []
    columns = batch.grades, seen.taken, seen.left, seen.tolerance
    for grade, taken, left, tolerance in zip(*(column.tolist() for column in columns), strict=True):
        records.append(record := {name: grade[column] for name, column in common})
        if family.parts:
            record["parts"] = dict(zip(family.parts, grade[1 + len(PARTS) : len(names)], strict=True))
        if family.recipe:  # whose error, in widths, comes last; no answer falls short by everything
            record["regret"] = min(grade[-1] * family.recipe.width * tolerance, 1.0)
        record["readings_used"] = taken
        if family.apparatus.has_costs:
            record["spent"] = round(batch.budget - left, 9)
    return records


def grade_in(record: Record, family: Family) -> list[float]:
    """The recorded reward and its parts, as the engine orders them."""
    own = record.get("parts", {})
    return [*(record.get(name) or 0.0 for name in ("reward", *PARTS)), *(own.get(name, 0.0) for name in family.parts)]


def judged(batch: Batch, is_bayesian: bool, settings: Settings) -> list[Record]:
    """By the posterior of each episode's readings: what the best answer would have scored, and what its own expects."""
    if not settings.reference:
        return [{} for _ in range(batch.size)]
    # The particles that an answer was chosen on would flatter it, so a Bayesian one is judged on others.
    particles = default_particles(batch.family, settings.effort) * (5 if is_bayesian else 4) // 4
    belief, grades = Belief.of(batch, particles, settings.effort), batch.grades
    achievable = baselines(batch, grades if is_bayesian else batch.grades_for(belief.answers()[0]))
    keys = batch.begun * np.uint64(MAX_REPEATS) + np.array(batch.configured("replicate"), np.uint64)
    # Where the posterior has failed, the reward itself is the one estimate with the right mean.
    expected = np.where(belief.unexplained, grades[:, 0], belief.expected_rewards(batch.answers, keys)).tolist()
    if len(shifts_in(batch.family, batch.options.hidden)) < len(batch.options.hidden or ()):
        expected = [None] * batch.size  # a truth that was pinned is no draw from the posterior
    return [
        {"expected": mean, "achievable": None if failed and not is_bayesian else best}
        for mean, best, failed in zip(expected, achievable, belief.unexplained, strict=True)
    ]


def baselines(batch: Batch, grades: Floats) -> list[float | None]:
    """The rewards of Bayesian answers, or None where a pinned truth lies outside the prior that they rest on."""
    rewards = grades[:, 0].tolist()
    if not pinned(batch.options.hidden):
        return list(rewards)
    sound = within_prior(batch.family, batch.hidden, batch.evidence().given)
    return [reward if is_sound else None for reward, is_sound in zip(rewards, sound, strict=True)]


def information_of(batch: Batch, settings: Settings, attempts: Sequence[Attempt]) -> list[Record]:
    assert settings.contrastive is not None
    # Every agent meets the same random numbers on a task, from a stream that no task and no agent uses.
    stream = stream_keys(batch.family.stream, f"contrastive {settings.options.split}", "", settings.seed)
    keys = [np.random.SeedSequence([*stream, *attempt]).generate_state(1, np.uint64)[0] for attempt in attempts]
    bounds = information_bounds(batch, settings.contrastive, keys).tolist()
    return [{"spce": lower, "snmc": upper} for lower, upper in bounds]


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
    return Batch(family_of(record), size, Options(budget=record["budget"], tolerance=record["tolerance"]))


def restore(batch: Batch, slot: int, record: Record) -> None:
    """Put a recorded episode into a slot, as it stood before its answer."""
    family, readings = batch.family, record["readings"]
    if len(readings) > batch.turns:
        raise ChemLabError(f"there are {len(readings)} readings, and the budget is {batch.budget}")
    given, hidden = family.given.to_numbers(record["given"], {}), truth_in(record, family)
    episode = Slot(batch, slot)
    episode.restore(given, hidden, list(map(family.apparatus.to_row, readings)))
    if episode.left < -1e-6:
        raise ChemLabError(f"its operations cost {batch.budget - episode.left:.6g}, and the budget is {batch.budget}")


def lab_of(record: Record) -> Lab:
    """The finished episode of a record, graded afresh unless its id is retired. It needs no salt."""
    if "truth" not in record:
        raise ChemLabError("this record holds no episode of a measurement family")
    record = upgraded(record)
    batch = empty_batch(record, 1)
    restore(batch, 0, record)
    lab = Lab.in_slot(batch, 0)
    if record["answer"] is None:
        lab.forfeit(record["error"] or "no answer")
    elif is_retired(record):
        Slot(batch, 0).settle(batch.family.answers.to_numbers(record["answer"], {}), grade_in(record, batch.family))
    else:
        lab.hand_in(record["answer"])
    return lab
