"""Compiles each of a family's functions as the engine will call it, but without the engine, which takes longer."""

from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.source import roles
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import load


def compile_functions(family: Family) -> None:
    optional = {"design.sensitivity": _sensitivity, "design.candidate": _candidate}
    for probe in (_every_family, *(probe for role, probe in optional.items() if role in roles(family))):
        kernel(family, probe).unchecked(np.zeros(1))  # compiled, but never run


def _every_family(chem: Chemistry, numbers: Any) -> Any:
    given, setting, answer = load(chem.Given, numbers), load(chem.Setting, numbers), load(chem.Answer, numbers)
    hidden = load(chem.Hidden, chem.to_hidden(load(chem.Draws, numbers), given))
    bench = chem.act(hidden, given, chem.start(hidden, given), setting)
    mean = chem.means(hidden, given, bench, setting)[0]
    sd = chem.noise_sd(hidden, given, setting, mean)
    reading = chem.sample(setting, mean, sd, 0.0, 0.5)
    return (
        chem.log_density(setting, reading, mean, sd),
        chem.notes(given, setting, reading),
        chem.cost(given, setting),
        chem.allows(given, bench, setting),
        chem.admits(hidden, given),
        chem.right_answer(chem, hidden, given, setting)[0],
        chem.scores(answer, hidden, given, answer, 1.0)[0],
        chem.verdict(answer, hidden, given, answer, 1.0)[1][0],
    )


def _sensitivity(chem: Chemistry, numbers: Any) -> Any:
    hidden, given, setting = load(chem.Hidden, numbers), load(chem.Given, numbers), load(chem.Setting, numbers)
    return chem.declared_sensitivity(hidden, given, setting)[0]


def _candidate(chem: Chemistry, numbers: Any) -> Any:
    return load(chem.Setting, chem.candidate(load(chem.Hidden, numbers), load(chem.Given, numbers), len(numbers)))[0]
