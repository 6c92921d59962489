"""A family's declaration in the form that compiled code reads."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from chemlab_gym.engine.scales import Scale, Scales

Function = Callable[..., Any]


class Chemistry(ModuleType):
    """The first argument of every engine function.

    It is a module because Numba resolves a module's attributes while compiling. The engine is therefore written
    once, yet each family gets a kernel with its own functions inlined and its own constants folded.
    """

    Given: Any
    Hidden: Any
    Draws: Any
    Setting: Any
    Answer: Any
    given: Scales
    hidden: Scales
    draws: Scales
    settings: Scales
    answers: Scales
    reading: Scale
    follow_ups: tuple[int, ...]  # for each setting, the answer field that proposes it, or -1
    weights: tuple[float, ...]
    Noted: Any  # a reading's position, then the family's notes on it
    noted: tuple[int, ...]
    to_hidden: Function
    model: Function
    noise_sd: Function
    sample: Function
    log_likelihood: Function
    notes: Function
    solve: Function
    accuracy_error: Function
    consistency_error: Function
    # Design credit is a bell times a leverage credit, one of which is always 1.
    design_error: Function
    leverage_credit: Function
    best_follow_up: Function
    # Of design credit by leverage:
    power: int
    nuisance: int
    readings_needed: int
    sensitivity: Function
    declared_sensitivity: Function
    gain: Function
    search: Function
    candidate: Function
    candidates: int
    grid_points: int
