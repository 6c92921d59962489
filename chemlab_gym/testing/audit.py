"""What a family pays to agents that know nothing, and to one that learns all it can."""

from collections.abc import Iterator
from dataclasses import dataclass

from chemlab_gym.agents.baselines import follow_the_planner
from chemlab_gym.agents.gaming import best_scripts
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.declaration.family import Family
from chemlab_gym.testing.calibration import Mistakes, calibration, calibration_faults

_MAX_GAIN = 0.05
_SCRIPT_TASKS = 300  # scripts are cheap, and on fewer tasks one lucky hit would pass for a gain
_MAX_FREE_PART = 0.8  # the base rates of a question with two options score 0.71


@dataclass(frozen=True)
class Audit:
    """Mean rewards on eval tasks, and how well the posterior knows what it knows after the reference's readings.

    Attributes:
        tasks: How many were played.
        blind: The Bayesian answer from what is given.
        constant: The best answer that was found for all tasks alike.
        constant_with_readings: The same, after the best schedule of readings that was found for it.
        script: The best of all that ignore their readings, with any answer that follows from what is given.
        reference: The reference agent.
        shaped_blind: The most shaped reward that was found for an answer with no reading.
        shaped_script: The same, for a script that takes readings and ignores them.
        shaped_reference: The shaped reward of the reference agent.
        parts: For each named part, the most that such a script scores on it, and what the reference agent does.
        coverage: How often each hidden quantity's 90% interval covered the truth.
        mistakes: For each hidden choice or subset, those that the posterior expected and those that it made.
    """

    tasks: int
    blind: float
    constant: float
    constant_with_readings: float
    script: float
    reference: float
    shaped_blind: float
    shaped_script: float
    shaped_reference: float
    parts: dict[str, tuple[float, float]]
    coverage: dict[str, float]
    mistakes: dict[str, Mistakes]


def audit_of(family: Family, tasks: int) -> Audit:
    scripts, batch = best_scripts(family, max(tasks, _SCRIPT_TASKS)), first_tasks(family, "eval", tasks)
    shaped_scripts = best_scripts(family, max(tasks, _SCRIPT_TASKS), "shaped")
    belief = follow_the_planner(batch)
    batch.submit(belief.answers()[0])
    reference = dict(zip(("reward", *family.info_names), batch.grades.mean(axis=0).tolist(), strict=True))
    coverage, mistakes = calibration(belief, batch.hidden)
    return Audit(
        tasks=tasks,
        blind=scripts.blind,
        constant=scripts.constant,
        constant_with_readings=scripts.constant_with_readings,
        script=scripts.best["reward"],
        reference=reference["reward"],
        shaped_blind=shaped_scripts.unmeasured,
        shaped_script=shaped_scripts.best["reward"],
        shaped_reference=reference["shaped"],
        parts={name: (scripts.best[name], reference[name]) for name in family.parts},
        coverage=coverage,
        mistakes=mistakes,
    )


def reward_faults(
    family: Family, audit: Audit, max_blind: float, min_reference: float, max_gain: float | None
) -> Iterator[str]:
    for what, reward in {
        "an answer from what is given alone": audit.blind,
        "one constant answer": audit.constant,
    }.items():
        if reward >= max_blind:
            yield f"{what} earns {reward:.3f}, and must stay under {max_blind:g}; widen the prior or narrow the widths"
    if max_gain is None:
        max_gain = _MAX_GAIN + (family.weights[1] if family.free_design else 0.0)
    if audit.script > audit.blind + max_gain:
        yield (
            f"a script that ignores its readings earns {audit.script:.3f}, which is over {max_gain:g} more than "
            f"blind's {audit.blind:.3f}"
        )
    for name, (script, reference) in audit.parts.items():
        if script > _MAX_FREE_PART or reference < script + _MAX_GAIN:
            yield f"the part {name} does not pay for knowledge: {script:.2f} without readings, {reference:.2f} with"
    if audit.reference < min_reference:
        yield f"the reference agent earns only {audit.reference:.3f}; lower the noise or widen the widths"
    yield from _shaped_faults(audit)
    yield from calibration_faults(audit.coverage, audit.mistakes, audit.tasks)


def _shaped_faults(audit: Audit) -> Iterator[str]:
    blind = f"the best answer with no reading earns {audit.shaped_blind:.3f}"
    if audit.shaped_script > audit.shaped_blind + _MAX_GAIN:
        yield (
            f"a script that ignores its readings earns a shaped reward of {audit.shaped_script:.3f}, and {blind}; "
            f"it may gain only {_MAX_GAIN:g}, so lower the design's weight or narrow the widths"
        )
    if audit.shaped_reference < audit.shaped_blind + _MAX_GAIN:
        yield f"the reference agent earns a shaped reward of only {audit.shaped_reference:.3f}, and {blind}"
