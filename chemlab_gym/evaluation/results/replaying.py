"""Merges results files, and checks every episode against today's grader."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.slot import Slot
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.completeness import Plans
from chemlab_gym.evaluation.results.editions import family_of, is_retired
from chemlab_gym.evaluation.results.old_pins import was_drawn_otherwise
from chemlab_gym.evaluation.results.reader import at_line, scan
from chemlab_gym.evaluation.results.recording import empty_batch, fresh_batch, grade_in, recorded_parts, restore
from chemlab_gym.evaluation.results.records import FilePath, Record, checksum_of, heading_of
from chemlab_gym.evaluation.results.settings import Settings, salt_hash
from chemlab_gym.evaluation.results.store import appending
from chemlab_gym.evaluation.results.tally import THRESHOLD, ConflictError, Row, Seen, Tallies, episode_name
from chemlab_gym.registry import named_tasks
from chemlab_gym.text.schedule import single_turn_budget

MISMATCHES_KEPT = 20
_CHUNK = 256
_SLACK = 1e-9  # processors differ in the last bits of exp and log
_RETIRED_SLACK = 1e-7  # the id that took its place may solve the same equations another way
_OF_A_LABORATORY = {*PARTS, "parts", "expected", "reference", "achievable", "readings", "readings_used", "spent"}


@dataclass
class Replay:
    """What `replay` found: the summary `rows`, how many episodes it checked, and those that did not match."""

    rows: list[Row] = field(default_factory=list)
    regraded: int = 0
    retired: Counter[str] = field(default_factory=Counter)  # by id, the episodes whose grader is gone
    redrawn: int = 0  # the episodes whose task and readings were drawn again from the seed
    duplicates: int = 0
    mismatch_count: int = 0
    mismatches: list[str] = field(default_factory=list)  # the first few

    def note(self, mismatch: str) -> None:
        self.mismatch_count += 1
        if len(self.mismatches) < MISMATCHES_KEPT:
            self.mismatches.append(mismatch)


def replay(
    *paths: FilePath,
    salt: str = "",
    threshold: float = THRESHOLD,
    out: FilePath | None = None,
    partial: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Replay:
    """Merge results files and grade each episode again. `out` gets the merged records, and `progress` the bytes read.

    Where the salt is known, each task and its readings are checked against the seed as well. Missing episodes
    are a mismatch, unless the results are said to be `partial`.
    """
    result, tallies, seen, plans, references = Replay(), Tallies(threshold), Seen(), Plans(), Seen()
    with ExitStack() as stack:
        kept = Seen()
        save = (
            None
            if out is None
            else stack.enter_context(appending(out, kept.is_new, private=any(map(_is_private, paths))))
        )
        records = _merged(paths, seen, result, partial, progress)
        while chunk := list(islice(records, _CHUNK)):
            salted = chunk[0]["settings"]["salt_hash"]
            if salt and salt_hash(salt) != salted:
                raise ChemLabError("these results were not made with that salt")
            known = salt if salt or salted is None else None
            for mismatch in mismatches_in(chunk, known, references):
                result.note(mismatch)
            for record in chunk:
                tallies.add(record)
                plans.add(record)
                if "truth" in record and is_retired(record):
                    result.retired[record["id"]] += 1
                else:
                    result.regraded += "truth" in record
                result.redrawn += "truth" in record and known is not None and _follows_from_seed(record)
            if save:
                try:
                    save(list(filter(kept.is_new, chunk)))
                except ChemLabError as error:
                    raise ChemLabError(f"these results do not belong in {out}: {error}") from None
    if not tallies:
        raise ChemLabError(f"there is no episode in {', '.join(map(str, paths))}")
    for shortfall in () if partial else plans.shortfalls(seen, tallies):
        result.note(shortfall)
    result.rows = tallies.rows()
    return result


def _is_private(path: FilePath) -> bool:
    return not Path(path).stat().st_mode & 0o044


def _merged(
    paths: Sequence[FilePath], seen: Seen, result: Replay, partial: bool, progress: Callable[[int], None] | None
) -> Iterator[Record]:
    before = 0
    for path in paths:
        with open(path, "rb") as file:
            for number, record in scan(file, path):
                try:
                    is_new = seen.is_new(record)
                except ConflictError as conflict:
                    result.note(str(conflict))
                    continue
                except ChemLabError as error:
                    raise at_line(path, number, error) from None
                result.duplicates += not is_new and "failure" not in record
                if progress and number % _CHUNK == 0 and file.seekable():
                    progress(before + file.tell())
                if is_new:
                    yield record
            if file.read(1) and not partial:
                result.note(f"the last line of {path} is cut short")
        before += Path(path).stat().st_size


def mismatches_in(records: Iterable[Record], salt: str | None, references: Seen | None = None) -> Iterator[str]:
    """One line for each episode that does not bear checking. The records are of one file."""
    alike = defaultdict(list)
    for record in records:
        if "truth" in record and "failure" not in record:
            kind = heading_of(record), record.get("id"), record["budget"], record["tolerance"], "task" in record
            alike[kind].append(record)
        elif fault := fault_in(record):
            yield f"{episode_name(record)}: {fault}"
    for group in alike.values():
        batch = empty_batch(group[0], len(group))
        problems = _regrade(batch, group)
        if salt is not None and _follows_from_seed(group[0]):
            problems = _redraw(batch, group, salt) | problems
        for slot, record in enumerate(group):
            problem = problems.get(slot) or _wrong_terms(record, batch, slot) or fault_in(record)
            if problem := problem or _other_reference(record, references):
                yield f"{episode_name(record)}: {problem}"


def _follows_from_seed(record: Record) -> bool:
    return "task" not in record and not was_drawn_otherwise(record, family_of(record))


def fault_in(record: Record) -> str | None:
    """What is wrong with a line on the face of it."""
    listed = "tasks_hash" in record["settings"] or record["family"] in named_tasks
    if ("task" in record) != listed:
        return f"a line names its task if, and only if, it is of a task file or of {' or '.join(named_tasks)}"
    if "failure" in record:
        if not {"reward", "truth", *_OF_A_LABORATORY}.isdisjoint(record):
            return "it is marked as a failure, but has a score"
    elif "truth" not in record and not (listed and _OF_A_LABORATORY.isdisjoint(record)):
        return "it has no truth, so it cannot be graded"
    elif "truth" in record and record.get("readings_used") != len(record["readings"]):
        return f"its readings_used is not the number of its readings, {len(record['readings'])}"
    for name in ("reward", "expected", "achievable", "reference", "blind"):
        if not -_SLACK <= (record.get(name) or 0) <= 1 + _SLACK:
            return f"its {name} is {record[name]:.10g}, outside 0 to 1"
    if ("checksum" in record or record["settings"]["version"] != "0.1.0") and (
        record.get("checksum") != checksum_of(record)
    ):
        return "it has been edited: its checksum does not fit"
    return None


def _wrong_terms(record: Record, batch: Batch, slot: int) -> str | None:
    family = batch.family
    if record.get("id", family.id) != family.id and not is_retired(record):
        return f"its id is {record['id']}, and that of {family.name} is {family.id}"
    if family.apparatus.has_costs:
        spent = batch.budget - Slot(batch, slot).left
        most = batch.budget if "model_hash" in record["agent_settings"] else spent  # a Box action may waste its cost
        if not spent - 1e-6 <= (record.get("spent") or 0) <= most + 1e-6:
            return f"its spent is not the cost of its operations, {spent:.6g}"
    single_turn = record["agent_settings"].get("mode") == "single-turn"
    budget = record["settings"]["budget"] or (single_turn_budget(batch.family) if single_turn else batch.family.budget)
    return None if "task" in record or record["budget"] == budget else f"its budget is not the settings' {budget}"


def _other_reference(record: Record, references: Seen | None) -> str | None:
    """With no checksum to vouch for it, a task's `reference` must at least be the same on each of its lines."""
    if references is None or "checksum" in record or record.get("reference") is None:
        return None
    try:
        for name in ("reward", "reference") if record["agent"] == "reference" else ("reference",):
            references.is_new(record | {"agent": "reference", "agent_settings": {}, "reward": record[name]})
    except ConflictError:
        return "its reference is not that of the task's other lines"
    return None


def _regrade(batch: Batch, records: list[Record]) -> dict[int, str]:
    """Of a retired id, the episodes are only restored."""
    family, problems, retired = batch.family, {}, is_retired(records[0])
    for slot, record in enumerate(records):
        try:
            restore(batch, slot, record)
            if record["answer"] is not None and not retired:
                Slot(batch, slot).submit(family.answers.to_numbers(record["answer"], family.answer_limits))
        except ChemLabError as error:
            problems[slot] = str(error)
    if retired:
        return problems
    names = ("reward", *family.part_names)
    grades = batch.grades[:, : len(names)]
    recorded = np.array([grade_in(record, family) for record in records], float)
    checked = np.isin(names, recorded_parts(family))
    for slot, part in np.argwhere(~(abs(grades - recorded) <= _SLACK) & checked).tolist():
        problem = (
            f"its {names[part]} is recorded as {recorded[slot, part]:.10g}, but grades as {grades[slot, part]:.10g}"
        )
        problems.setdefault(slot, problem)
    return problems


def _redraw(restored: Batch, records: list[Record], salt: str) -> dict[int, str]:
    settings = Settings.restored(records[0]["settings"], salt)
    settings = replace(settings, options=replace(settings.options, budget=restored.budget))
    batch = fresh_batch(restored.family, settings, [(record["index"], record["repeat"]) for record in records])
    for slot in range(batch.size):
        Slot(batch, slot).measure(Slot(restored, slot).rows[:, : len(batch.family.settings)].copy())
    old, new = restored.evidence(), batch.evidence()
    fields, hidden = batch.family.hidden, batch.hidden
    if not fields.is_plain:  # a record lists a subset in the order of its candidates, and not as it was drawn
        hidden = np.array([fields.to_numbers(fields.to_values(row), {}) for row in hidden.tolist()])
    problems: dict[int, str] = {}
    slack = _RETIRED_SLACK if is_retired(records[0]) else _SLACK
    for name, recorded, drawn in (
        ("readings are", old.readings, new.readings),
        ("tolerance is", old.tolerance, new.tolerance),
        ("truth is", restored.hidden, hidden),
        ("given values are", old.given, new.given),
    ):
        same = np.isclose(recorded, drawn, rtol=slack, atol=1e-12).reshape(len(records), -1).all(axis=1)
        problems |= dict.fromkeys(np.flatnonzero(~same).tolist(), f"its {name} not what the seed and settings give")
    return problems
