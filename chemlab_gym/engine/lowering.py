"""Brings a family's declaration into the form that compiled code reads."""

import math
from collections import namedtuple
from typing import Any

from chemlab_gym.declaration.family import Family, Leverage
from chemlab_gym.engine import design
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.snapshot import Snapshot
from chemlab_gym.engine.scales import scale_of


def chemistry_of(family: Family, snapshot: Snapshot) -> Chemistry:
    follows = [field.follows for field in family.answers.values()]
    noted = tuple(range(family.entry_size - len(family.settings) - 1))
    members: dict[str, object] = {
        "reading": scale_of(family.reading.quantity),
        "follow_ups": tuple(follows.index(name) if name in follows else -1 for name in family.settings),
        "weights": tuple(float(weight) for weight in family.weights),
        "Noted": namedtuple("Noted", [f"note_{number}" for number in noted]),
        "noted": noted,
        "to_hidden": family.prior.to_hidden if family.prior else _as_drawn,
        "model": family.reading.model,
        "noise_sd": family.noise.sd,
        "sample": family.noise.sample,
        "log_likelihood": family.noise.log_likelihood,
        "notes": family.notes or _no_notes,
        "solve": family.solve,
        "accuracy_error": family.accuracy.error,
        "consistency_error": family.consistency.error if family.consistency else _no_credit,
        **_design_members(family),
    }
    records = {
        "Given": "given",
        "Hidden": "hidden",
        "Draws": "draws",
        "Setting": "settings",
        "Answer": "answers",
    }
    for record, name in records.items():
        fields = getattr(family, name)
        members[record] = fields.record
        members[name] = tuple(scale_of(quantity) for quantity in fields.values())
    frozen = {name: snapshot.take(member) for name, member in members.items()}
    # The name goes into the symbols of compiled code, which must differ between versions of a family.
    chemistry = Chemistry(f"{family.name}_{snapshot.fingerprint}")
    vars(chemistry).update(frozen)
    return chemistry


def _design_members(family: Family) -> dict[str, object]:
    """Numba compiles both arms of an `if`, so the choice between methods is made here."""
    part = family.design
    if not isinstance(part, Leverage):
        return {
            "leverage_credit": design.no_leverage,
            "design_error": part.error if part else _no_credit,
            "best_follow_up": design.any_follow_up,
        }
    proposed = sum(field.follows is not None for field in family.answers.values())
    grid_points = {1: 33, 2: 9}.get(proposed, 5)
    return {
        "design_error": _full_credit,
        "leverage_credit": design.leverage_credit,
        "best_follow_up": design.most_leverage,
        "power": part.power,
        "nuisance": part.nuisance,
        "readings_needed": family.readings_needed,
        "sensitivity": design.declared_sensitivity if part.sensitivity else design.numerical_sensitivity,
        "declared_sensitivity": part.sensitivity,
        "gain": design.gain_beside_nuisance if part.nuisance else design.plain_gain,
        "search": design.search_candidates if part.candidate else design.search_limits,
        "candidate": part.candidate,
        "candidates": part.candidates if part.candidate else grid_points**proposed,
        "grid_points": grid_points,
    }


def _as_drawn(draws: Any, given: Any) -> Any:
    return draws


def _no_notes(given: Any, setting: Any, reading: float) -> tuple[()]:
    return ()


def _no_credit(answer: Any, hidden: Any, given: Any) -> float:
    return math.inf


def _full_credit(answer: Any, hidden: Any, given: Any) -> float:
    return 0.0
