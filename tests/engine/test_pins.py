"""Pinned values: what is still drawn stays fair, and what has no right answer is refused."""

from dataclasses import replace
from typing import Annotated, NamedTuple

import gymnasium as gym
import numpy as np
import pytest

from chemlab_gym import Bell, ChemLabError, Lab, Linear, Log, Prior, get_family
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.engine import pins
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.tasks import WAIVED
from chemlab_gym.envs import kinetics_real, mechanism
from chemlab_gym.evaluation import evaluate, replay
from chemlab_gym.options import Options
from chemlab_gym.testing import check_family
from chemlab_gym.testing.pins import pin_faults
from chemlab_gym.text import FamilyTasks

CIRCLE = {"A -> B": 1, "B -> A": 0.5}
CATALYST = {
    "catalyst": "monomer",
    "activation": "none",
    "deactivation": "none",
    "product_inhibition": "no",
    "km_M": 0.3,
}


def drawn(family, count, **options):
    """Each task's given and hidden values, by name."""
    batch = Batch(get_family(family), count, Options(**options))
    batch.begin(0, np.arange(count))
    rows = zip(batch.evidence().given.tolist(), batch.hidden.tolist(), strict=True)
    return [batch.family.given.to_values(given) | batch.family.hidden.to_values(hidden) for given, hidden in rows]


def test_each_hidden_quantity_can_be_pinned(any_level):
    assert list(pin_faults(any_level, 30)) == []


@pytest.mark.parametrize("split", ["train", "eval", "challenge"])
def test_a_pinned_pace_leaves_the_networks_as_they_were(split):
    usual = drawn("network", 300, level=1, split=split)
    pinned = drawn("network", 300, level=1, split=split, hidden={"pace_per_h": 1})
    assert pinned == [task | {"pace_per_h": 1} for task in usual]


def test_the_condition_judges_the_pinned_value_and_not_the_one_that_it_replaces():
    record = get_family("mechanism").hidden
    tasks = drawn("mechanism", 100, hidden={"turnover_per_h": 1})
    catalysts = [record.record(*record.to_numbers({n: t[n] for n in record if n in t}, {})) for t in tasks]
    *_, loadings = zip(*(mechanism.solve(catalyst, None, None) for catalyst in catalysts), strict=True)
    assert all(loading < 1.01 * mechanism.MOST_MM for loading in loadings)


@pytest.mark.parametrize("pin", [{"activation_energy_kj_mol": 140}, {"pre_exponential_s_inv": 1e6}])
def test_the_other_arrhenius_constant_keeps_the_rate_within_the_instruments_window(pin):
    for task in drawn("arrhenius", 200, hidden=pin):
        halfway_K = task["activation_energy_kj_mol"] / 8.314462618e-3 / np.log(task["pre_exponential_s_inv"] / 0.01)
        assert 320 < halfway_K < 455
        assert task.items() >= pin.items()


def test_what_is_given_is_drawn_again_only_where_it_does_not_suit_the_pin():
    usual, suited, outside = (
        np.array([task["target_pH"] for task in drawn("buffer", 300, hidden=hidden)])
        for hidden in (None, {"pKa": 8.3}, {"pKa": 4.76})
    )
    assert suited.min() > 7.25
    assert np.mean(suited[usual > 7.35] == usual[usual > 7.35]) > 0.95
    assert np.array_equal(outside, usual)


@pytest.mark.parametrize("split", ["train", "eval"])
@pytest.mark.parametrize("others", [{}, {"pace_per_h": 2}])
def test_a_teachers_own_network_needs_neither_the_condition_nor_the_split(split, others):
    for steps in (CIRCLE, drawn("network", 1, level=1)[0]["steps"]):
        lab = Lab("network", 0, level=1, split=split, hidden={"steps": steps, **others})
        solution = lab.submit().solution
        lab.reset()
        assert lab.submit(**solution).reward == pytest.approx(1)


def test_a_teachers_own_catalyst_may_need_more_than_the_family_admits():
    hidden = CATALYST | {"turnover_per_h": 0.1}
    # Michaelis-Menten, with so much catalyst that it binds all the substrate: 1 - exp(-0.1 * 8) is short of 90%.
    with pytest.raises(ChemLabError, match="no answer is right"):
        Lab("mechanism", 0, hidden=hidden)
    assert Lab("mechanism", 0, hidden=hidden | {"turnover_per_h": 0.4}).submit().solution["plant_catalyst_mM"] > 500


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("process", {"hidden": {"k_product": 0}}, "no answer is right"),
        ("mechanism", {"hidden": CATALYST | {"turnover_per_h": 1e9}}, "no answer is right.*plant_catalyst_mM"),
        ("mechanism", {"hidden": {"turnover_per_h": 1e-3}}, "too few tasks.*pin every hidden value"),
        ("network", {"hidden": {"steps": {"A -> B": 1e9, "C -> D": 1}}, "level": 1}, "no answer is right"),
        ("arrhenius", {"hidden": {"activation_energy_kj_mol": 1e5}}, "no answer is right"),
        ("buffer", {"given": {"acid_stock_M": 1e-4, "base_stock_M": 1e-4}}, "no answer is right"),
    ],
)
def test_pins_that_leave_nothing_to_grade_are_refused_by_every_interface(name, options, message, tmp_path):
    family = get_family(name)
    for make in (
        lambda: Lab(name, 0, **options),
        lambda: gym.make(family.id, **options),
        lambda: gym.make_vec(family.id, 2, **options),
        lambda: FamilyTasks(name, **options),
        lambda: evaluate(name, "oracle", 2, out=tmp_path / "results.jsonl", **options),
    ):
        with pytest.raises(ChemLabError, match=message):
            make()


@pytest.mark.slow
def test_replay_accepts_a_pinned_runs_own_file(family, tmp_path):
    name, value = next(iter(Lab(family, 0).submit().truth.items()))
    evaluate(family, "oracle", 12, hidden={name: value}, out=tmp_path / "results.jsonl")
    checked = replay(tmp_path / "results.jsonl")
    assert (checked.mismatches, checked.regraded, checked.redrawn) == ([], 12, 12)


def test_the_audit_finds_a_condition_that_a_pin_switches_off(monkeypatch):
    def waived(family, options, table, ranged):
        table[-1, WAIVED] = 1
        return table

    monkeypatch.setattr(pins, "made_fair", waived)
    [fault] = pin_faults(get_family("network").at_level(1), 30)
    assert fault.startswith("with pace_per_h pinned")
    assert "do not meet the family's condition" in fault


@pytest.mark.slow
def test_the_audit_finds_a_draw_that_has_the_name_of_another_number():
    class Draws(NamedTuple):
        rate_constant_per_min: Annotated[float, Log(0.001, 1, "rate constant")]
        baseline: Annotated[float, Linear(0, 1, "how far up its range the baseline is")]

    def to_hidden(draws, given):
        return kinetics_real.Hidden(draws[0], 0.05 + 0.3 * draws.baseline, 0.5 + 0.5 * draws.baseline)

    with pytest.raises(AssertionError, match=r"with baseline pinned at .* unlike any that the prior draws"):
        check_family(replace(kinetics_real.KINETICS_REAL, prior=Prior(Draws, to_hidden)), tasks=100)


@pytest.mark.slow
def test_the_audit_finds_a_corner_of_the_prior_with_no_right_answer():
    """Few of the family's own tasks lie there, but many of those with the fastest rate."""
    real = kinetics_real.KINETICS_REAL
    fastest = first_tasks(real, "eval", 100).hidden[:, 0].max()

    def error(answer, hidden, given):
        is_corner = hidden.rate_constant_per_min >= fastest and hidden.baseline > 0.25
        return 9.0 if is_corner else np.log(answer.rate_constant_per_min / hidden.rate_constant_per_min)

    [fault] = pin_faults(replace(real, accuracy=Bell(real.weights[0], error, "ln k")), 300)
    assert "with rate_constant_per_min pinned" in fault
    assert "no answer is right" in fault
