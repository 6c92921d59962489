"""Scripted play that suits any family, for the tests of the text and tool interfaces."""

import copy
import json
import random
from contextlib import suppress

import pytest
from laboratories import FLAME, OVEN, PLATEAU

from chemlab_gym import ChemLabError, Choice, families

EVERY = {**families(), **{family.name: family for family in (OVEN, FLAME, PLATEAU)}}
every_family = pytest.mark.parametrize("family", EVERY.values(), ids=EVERY)


def script(lab, length=4):
    """Play some operations that the lab allows, in turn. Gives them as calls, and an answer that is nearly right."""
    draw, operations, calls = random.Random(0), list(lab.family.apparatus.operations.values()), []
    for operation in operations * 10 * length:
        setting = {name: a_value(draw, quantity, lab.limits.get(name)) for name, quantity in operation.settings.items()}
        with suppress(ChemLabError):
            if len(calls) < max(length, len(operations)):
                getattr(lab, operation.name)(**setting)
                calls.append((operation.name, setting))
    answer = copy.deepcopy(lab).submit().solution
    name = next((name for name, value in answer.items() if isinstance(value, float)), None)
    if name and answer[name] * 0.99 >= lab.family.answer_limits.get(name, (0,))[0]:
        answer[name] *= 0.99
    return calls, answer


def a_value(draw, quantity, limits):
    if isinstance(quantity, Choice):
        return draw.choice(quantity.options)
    return limits[0] + draw.uniform(0.05, 0.4) * (limits[1] - limits[0])


def as_shown(reading, family):
    """What a reading must equal in text: its settings exactly, and its results to five figures."""
    settings = family.apparatus.without_result(reading)
    return {name: value if name in settings else pytest.approx(value, rel=1e-4) for name, value in reading.items()}


def said(name, arguments):
    return json.dumps({name: arguments})
