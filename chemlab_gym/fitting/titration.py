"""The fit of a titration: which readings are wild, and what to report."""

from collections.abc import Collection
from itertools import compress

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.acids import WILD, Flask, model_of
from chemlab_gym.fitting.estimation import check_enough, curve_fitter, held_values
from chemlab_gym.fitting.model import Derived, Floats, Kind, Model, Option, Problem, Readings, Values, rounded
from chemlab_gym.fitting.preparing import ORIGIN, position
from chemlab_gym.fitting.protons import Trial, as_strong, simplest, with_late_start
from chemlab_gym.fitting.solver import Points, misses

_BURETTE_SHARE = 0.001  # its typical error, as a share of the volume that was added in all


def pose_titration(
    readings: Readings,
    fix: Values,
    free: Collection[str],
    protons: int | None = None,
    charge: int = 0,
    origin: object = None,
) -> Problem:
    if origin is not None and "origin" in fix:
        raise ChemLabError("the origin is given twice; keep --origin or --fix origin")
    start = fix.get("origin", 0.0) if origin is None else position("--origin", origin, readings)
    readings.refuse(readings.x < start, readings.x, readings.x_name, f"a volume cannot be below {start:g}")
    readings.refuse(abs(readings.y - 7) > 8, readings.y, readings.y_name, "that is not a pH")
    if protons not in (None, 1, 2, 3):
        raise ChemLabError(f"the number of protons must be 1, 2 or 3, not {shown(protons)}")
    if charge not in range(-3, 4):
        raise ChemLabError(f"the charge must be a whole number from -3 to 3, not {shown(charge)}")
    points = Points.of(readings)
    half, total = len(points.x) // 2, float(np.quantile(points.x[points.x > start], 0.9)) - start
    flask = Flask(1, bool(np.median(points.y[half:]) > np.median(points.y[:half])), int(charge), _BURETTE_SHARE * total)
    named = [int(name[-1]) for name in (*fix, *free) if name in ("pka_2", "pka_3")]
    counts = [int(protons)] if protons else list(range(max(named, default=1), 4))

    few, trials = points.thinned(150), list[list[Trial]]()
    for own in (flask._replace(protons=count) for count in counts):
        models = [model_of(own, few, start, total, step + 1) for step in range(own.protons)]
        held = held_values(models[0], fix, free)
        unknowns = [name for name in models[0].parameters if name not in held]
        if not trials:
            check_enough(readings, unknowns)
        if not trials or len(np.unique(few.x)) >= len(unknowns) + 4:
            trials.append([Trial.of(own, model, few, held) for model in models])
    if origin is None and "origin" not in {*fix, *free}:  # first too, since an offset can pass for another proton
        trial = with_late_start(simplest([[with_late_start(own) for own in trials[0]], *trials[1:]]))
    else:
        trial = simplest(trials)
    readings, warnings = _without_wild(readings, trial)
    if "origin" not in trial.model.held:
        warnings.append("the burette seems not to have begun at 0, so that reading is fitted; give it with --origin")
    return _problem(as_strong(trial), readings, fix, protons is None, warnings)


def _without_wild(readings: Readings, trial: Trial) -> tuple[Readings, list[str]]:
    """A wild reading is far from the curve where its neighbours are not."""
    order = np.argsort(readings.x, kind="stable")
    off: Floats = np.empty(len(order))
    off[order] = ranked = abs(misses(trial.model, Points.of(readings), trial.solution.values))
    padded, beside = np.pad(ranked, 1, "reflect"), np.empty(len(order))
    beside[order] = np.maximum(padded[:-2], padded[2:])
    wild = (off > max(2 * WILD, 8 * float(np.median(off)))) & (off > 3 * beside)
    wild &= wild.sum() <= 1 + len(off) // 10 and trial.solution.freedom > 3
    # In a file that is otherwise in order, one volume may be out of it.
    x, steps = readings.x, np.sign(np.median(np.diff(readings.x))) * np.diff(readings.x)
    strays = set()
    if len(back := np.flatnonzero(steps < 0)) <= 2:
        for i in back[(back > 0) & (back < len(steps) - 1)].tolist():
            mended = [j for j in (i, i + 1) if steps[j - 1] + steps[j] >= 0]
            strays |= {max(mended, key=lambda j: off[j])} if mended else set()
    warnings = []
    for i in sorted({*np.flatnonzero(wild).tolist(), *strays})[:10]:
        faults = compress(["is out of order", "lies far from the curve, so it is left out"], [i in strays, wild[i]])
        warnings.append(f"{readings.place(i)} ({x[i]:g}, pH {readings.y[i]:g}) {' and '.join(faults)}; check it")
    skipped = sorted({*readings.skipped_lines, *readings.lines[wild].tolist()})
    return readings.only(~wild, "as wild")._replace(skipped_lines=tuple(skipped)), warnings


def _problem(trial: Trial, readings: Readings, fix: Values, guessed: bool, warnings: list[str]) -> Problem:
    (flask, model, solution, _), values = trial, trial.solution.values
    model, start, end = model._replace(starts=[values]), values["origin"], values["end_point_1"]
    sample, last = "acid" if flask.is_acid else "base", float(readings.x.max()) - start
    steps = [step for step in range(2, flask.protons + 1) if step * end <= last or not guessed]
    derived = {f"end_point_{step}": Derived(f"end point {step}", "end_point_1", step) for step in steps}
    notes = ["The number of protons is read from the curve; if you know it, add --protons."] if guessed else []
    if strong := model.held.keys() & set(flask.pkas):
        subject = f"It behaves as a strong {sample}" if flask.protons == 1 else "Its first step looks complete"
        notes.append(f"{subject}, so these readings give no {min(strong)}.")
    if weak := [name for name in flask.pkas if name not in strong]:
        halfway = flask.curve(start + end * (np.arange(flask.protons) + 0.5), values)
        notes.append(f"The pH half-way through each step is {', '.join(f'{ph:.2f}' for ph in halfway)}.")
    if {flask.titrant, "sample_volume"} <= fix.keys():
        derived[f"{sample}_M"] = Derived(
            f"the {sample}, mol/L", "end_point_1", fix[flask.titrant] / fix["sample_volume"]
        )
    else:
        advice = f"--fix {flask.titrant}=... --fix sample_volume=..."
        notes.append(f"For the {sample}'s concentration and better pKa values, add {advice}")
    if start:
        notes.append(f"End points are volumes added since the burette read {start:.4g}.")
    elif (first := readings.x.min()) > 0:
        notes.append(
            f"The first volume is {first:g}. If the burette did not begin at 0, give its reading with --origin."
        )
    if guessed and trial.merges:
        warnings.append("the steps merge, so check the number of protons, on which the concentration depends")
    if end > last:
        warnings.append("the readings stop before the end point, which is only extrapolated; titrate further")

    def freeing(name: str, equation: str, remedy: str) -> Model:
        held = {own: value for own, value in model.held.items() if own != name}
        return model._replace(equation=equation, held=held, remedy=remedy)

    rivals = [freeing("ph_offset", "a meter that is off", "add --free ph_offset, which comes to {ph_offset:.2f}")]
    if flask.titrant not in fix:  # its strength and an offset could trade places
        rivals = []
    if readings.x.min() > start:
        remedy = "if it began at {origin:.3g}, the first end point is {end_point_1:.4g}: give its reading with --origin"
        rivals.append(freeing("origin", "a burette that did not begin at 0", remedy))
    volumes = np.unique(readings.x)
    after = np.clip(np.searchsorted(volumes, start + end), 1, len(volumes) - 1)
    return Problem(
        model,
        readings.noting(*notes),
        ("end_point_1", *weak),
        round(start, 2) + rounded(np.linspace(0, 1.2 * last, 200), 3),
        "look for a slow electrode, carbonate in the base or a second acid, or try another --protons",
        rivals,
        derived,
        warnings=tuple(warnings),
        # A slow electrode makes the jump come a reading late, and leaves little else to see.
        least_shifts={"end_point_1": float(volumes[after] - volumes[after - 1]) / flask.protons},
        undetermined=("end_point_1",) if end > 1.2 * last and "end_point_1" in solution.free else (),
        details={"protons": flask.protons, "sample": sample, "strong": bool(strong), "origin": start},
    )


TITRATION = Kind(
    "the volume of titrant",
    "pH",
    "x v vol volume ml naoh koh hcl base acid titrant burette",
    "y ph",
    curve_fitter(pose_titration),
    (
        Option("protons", "that the sample gives or takes, 1 to 3 (default: read from the curve)", "N", int),
        Option("charge", "of the sample as dissolved, such as -2 for carbonate (default: 0)", "Z", int),
        ORIGIN,
    ),
    sweeps=True,
    weighs=False,
)
