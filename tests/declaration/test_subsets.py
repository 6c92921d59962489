"""A subset whose members have signed constants, several of them, and odds of their own."""

import dataclasses
import itertools
import json
import math
from collections import Counter

import jsonschema
import numpy as np
import pytest
from laboratories import CATALYST, GASES, TERMS

from chemlab_gym import ChemLabError, Choice, FamilyError, Lab, Linear, Subset
from chemlab_gym.cli.typed import as_typed, typed_value
from chemlab_gym.diagnosis import diagnose
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options
from chemlab_gym.testing import conformance_faults
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.schemas import answer_schema

LAW = [{"gas": "H2", "weight": 0.5, "order": 2.0}, {"gas": "H2O", "weight": -0.25, "order": 0.5}]
NUMBER = Linear(-1, 1, "number")


def test_a_model_sees_each_constant_of_each_member():
    lab = Lab(CATALYST, 0, hidden={"terms": LAW[::-1]}, noise=0)
    assert lab.measure(H2=1.5, CO=1, H2O=0.64, CH4=2)["ln_rate"] == pytest.approx(0.5 * 1.5**2 - 0.25 * 0.8)
    grade = lab.submit(terms=LAW)
    assert (grade.reward, grade.truth, grade.solution) == (1, {"terms": LAW}, {"terms": LAW})
    assert "-0.25 / 0.5" in repr(grade)


@pytest.mark.parametrize("change", [{"weight": 0.25}, {"order": 2.0}, {"gas": "CO"}])
def test_a_wrong_sign_order_or_member_loses(change):
    assert Lab(CATALYST, 0, hidden={"terms": LAW}).submit(terms=[LAW[0], LAW[1] | change]).reward < 0.01


def test_members_are_drawn_by_their_odds_and_constants_from_their_ranges():
    tasks = 20_000
    batch = Batch(CATALYST, tasks, Options())
    batch.begin(0, np.arange(tasks))
    laws = [TERMS.to_value(row) for row in batch.hidden.tolist()]
    chance = dict(zip(GASES, np.array([4, 1, 1, 0.5]) / 6.5, strict=True))
    masses = {
        gases: math.factorial(size) * math.prod(chance[gas] for gas in gases)
        for size in (1, 2)
        for gases in itertools.combinations(GASES, size)
    }
    counts = Counter(tuple(term["gas"] for term in law) for law in laws)
    assert counts.keys() == masses.keys()
    for gases, mass in masses.items():
        expected = tasks * mass / sum(masses.values())
        assert abs(counts[gases] - expected) < 4 * math.sqrt(expected), gases
    weights, orders = np.array([(term["weight"], term["order"]) for law in laws for term in law]).T
    assert np.quantile(weights, [0, 0.5, 1]) == pytest.approx([-1, 0, 1], abs=0.03)
    assert np.quantile(orders, [0, 0.5, 1]) == pytest.approx([0.5, 1.25, 2], abs=0.03)
    assert abs(np.corrcoef(weights, orders)[0, 1]) < 0.03


def test_text_states_the_prior_and_reads_an_answer():
    episode = LabEpisode(Lab(CATALYST, 0, hidden={"terms": LAW}))
    prompt = LabEpisode(Lab(CATALYST, 0)).prompt()
    assert "the odds 4 for H2, 0.5 for CH4, 1 for any other" in prompt
    assert "its weight uniform from -1 to 1 and its order uniform from 0.5 to 2" in prompt
    assert '{"gas": "<text>", "weight": <number>, "order": <number>}' in prompt
    jsonschema.validate({"terms": LAW}, answer_schema(CATALYST))
    reply = json.dumps({"submit": {"terms": [LAW[0] | {"order": "2"}, LAW[1]]}})
    assert episode.reply(reply).error is None
    assert episode.lab.grade.reward == 1


def test_a_player_can_type_what_was_shown():
    assert as_typed(TERMS, LAW) == "H2: 0.5 / 2; H2O: -0.25 / 0.5"
    assert typed_value(CATALYST.answers, "terms", as_typed(TERMS, LAW), {}) == LAW
    with pytest.raises(ChemLabError, match="each needs its weight / order"):
        typed_value(CATALYST.answers, "terms", "H2: 0.5", {})


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ([LAW[0] | {"weight": 0}], "the weight of H2 cannot be 0"),
        ([LAW[0] | {"order": -1}], "the order of H2 must be positive"),
        ([LAW[1], LAW[1]], "lists H2O twice"),
        ([{"gas": "H2", "weight": 1}], 'a list of {"gas": ..., "weight": ..., "order": ...}'),
        ({"H2": 1}, "must be a list of"),
    ],
)
def test_a_wrong_list_is_refused(terms, message):
    assert message in Lab(CATALYST, 0).submit(terms=terms).error


@pytest.mark.parametrize(
    ("constant", "options", "message"),
    [
        ((NUMBER, NUMBER), {}, "keys must be 3 different names"),
        ((NUMBER, NUMBER), {"keys": ("name", "a b", "c")}, "must be Python names"),
        (Choice(("a", "b"), "kind"), {}, "must be a Linear, Log or Reciprocal"),
        (Linear(0, 0, "nothing"), {}, "cannot be 0"),
        (NUMBER, {"odds": {"N2": 2}}, "odds must map candidates to positive numbers; see 'N2'"),
        (NUMBER, {"odds": {"H2": 0}}, "odds must map"),
    ],
)
def test_a_wrong_declaration_is_refused(constant, options, message):
    with pytest.raises(FamilyError, match=message):
        Subset(GASES, constant, "terms", size=(1, 2), **options)


def test_a_solution_must_have_every_constant():
    diagnose(CATALYST)
    with pytest.raises(FamilyError, match=r"terms must be \(weight, order\), each a tuple"):
        diagnose(dataclasses.replace(CATALYST, solve=lambda hidden, given, follow_up: (hidden.terms.weight,)))


@pytest.mark.slow
def test_it_conforms():
    assert list(conformance_faults(CATALYST, 100)) == []
