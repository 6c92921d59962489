"""Operations, costs, benches, structures and their answers, against closed forms."""

import copy
import dataclasses
import math
import pickle
from typing import Annotated, NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from laboratories import FLAME, METALS, NOISE, OVEN, PLATEAU, Oven, Wait, loaded

from chemlab_gym import (
    Bench,
    ChemLabError,
    Choice,
    EpisodeError,
    FamilyError,
    Lab,
    Linear,
    Log,
    Operation,
    Reading,
    Score,
    Series,
    get_family,
    grade,
)
from chemlab_gym.bayes import Posterior, log_likelihood, predict, sample_prior, simulate
from chemlab_gym.declaration.apparatus import TAKEN_NAMES
from chemlab_gym.diagnosis import diagnose
from chemlab_gym.engine.batch import Batch
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.gyms.vector import LabVectorEnv
from chemlab_gym.options import Options

RATES = {"k_per_h": 2.0, "loss": 0.25}
DECAY = {"shape": "to a plateau", "k_per_s": 0.1, "plateau": 0.1}


def oven(**options):
    return Lab(OVEN, 0, hidden=RATES, **{"noise": 0, **options})


def state(lab):
    return lab.readings, lab.remaining, lab.bench, lab.limits, lab.observation.tolist()


def test_a_bench_remembers():
    lab = oven()
    assert lab.bake(until_h=0.5, power=1) == {"operation": "bake", "until_h": 0.5, "power": 1}
    lab.bake(until_h=1.5, power=0.5)
    a, b = math.exp(-2), (math.exp(-0.5) - math.exp(-2)) / 0.75
    assert lab.assay(mass_g=2)["share"] == pytest.approx({"A": a, "B": b})
    assert (lab.bench, lab.remaining) == ({"clock_h": 1.5, "stock_g": 3}, 14 - 2 - 3)
    assert lab.limits == {"until_h": (1.5, 20), "power": (0.1, 1), "mass_g": (1, 3)}
    lab.reload()
    assert lab.bench == {"clock_h": 0, "stock_g": 5}


@pytest.mark.parametrize(
    ("before", "refused", "error", "cause"),
    [
        ([], [{"operation": "assay", "mass_g": 1}], EpisodeError, "needs: the oven has been on"),
        ([2], [{"operation": "bake", "until_h": 1, "power": 1}], ChemLabError, "never below the bench's clock_h"),
        ([1] * 11, [{"operation": "assay", "mass_g": 2.5}], EpisodeError, "costs 3.75, and only 3 of the budget"),
        ([1] * 14, [{"operation": "reload"}], EpisodeError, "is spent"),
        ([1], [{"operation": "assay", "mass_g": 3}] * 2, ChemLabError, "never above the bench's stock_g"),
        ([], [{"operation": "grill"}], ChemLabError, "choose from bake, assay, reload"),
        ([], [{"until_h": 1, "power": 1}], ChemLabError, "choose from bake, assay, reload"),
        ([], [{"operation": "reload", "power": 1}], ChemLabError, "unknown field 'power'"),
    ],
)
def test_a_refusal_changes_nothing(before, refused, error, cause):
    lab = oven(noise=1)
    for hours in before:
        lab.bake(until_h=hours, power=1)
    was = state(lab)
    with pytest.raises(error, match=cause):
        lab.measure_all(refused)
    assert state(lab) == was


def test_an_empty_range_names_its_cause():
    lab = oven()
    lab.measure_all([{"operation": "bake", "until_h": 1, "power": 1}] + [{"operation": "assay", "mass_g": 2.5}] * 2)
    with pytest.raises(EpisodeError, match=r"no room for mass_g now.*stock_g"):
        lab.assay(mass_g=1)


@settings(max_examples=60)
@given(st.integers(1, 50), st.data())
def test_limits_survive_rounding(charge, data):
    """Doses in tenths that fill the flask exactly, the last of them the least that is allowed."""
    first = data.draw(st.integers(max(1, 9 - charge), min(50, 59 - charge)))
    doses = [tenths / 10 for tenths in (first, 59 - charge - first, 1) if tenths]
    for by_box in (False, True):
        env = LabEnv("process")
        env.reset(seed=0)
        env.lab.charge(b_equivalents=charge / 10)
        for dose in doses[:-1]:
            env.lab.dose(more_equivalents=dose)
        action = {"dose": {"more_equivalents": doses[-1]}}
        env.step(env.to_box(action) if by_box else action)
        assert env.lab.readings[-1]["more_equivalents"] == pytest.approx(0.1)
        assert 0 <= env.lab.bench["room_equivalents"] < 1e-12
        with pytest.raises(EpisodeError, match="no room for more_equivalents"):
            env.lab.dose(more_equivalents=0.1)


def test_the_least_dose_fits_what_rounding_has_left():
    lab = Lab("process", 0)
    lab.charge(b_equivalents=5), lab.dose(more_equivalents=0.9)
    assert lab.bench["room_equivalents"] < 0.1
    assert lab.dose(more_equivalents=0.1)["more_equivalents"] == pytest.approx(0.1)


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.floats(-1.5, 1.5, width=32), min_size=6, max_size=6), min_size=15, max_size=15),
    st.integers(0, 99),
)
def test_any_box_actions_end_an_episode_that_lab_repeats(actions, seed):
    env, envs = LabEnv(OVEN), LabVectorEnv(OVEN, 3)
    env.reset(seed=seed)
    envs.reset(seed=[seed] * 3)
    for action in np.array(actions, np.float32):
        observation, reward, terminated, _, info = env.step(action)
        observations, rewards, *_ = envs.step(np.tile(action, (3, 1)))
        assert observation in env.observation_space
        assert (observations[2].tolist(), rewards[2]) == (observation.tolist(), reward)
        if terminated:
            break
    assert terminated
    assert info["harvest"] == info["accuracy"] == reward
    lab = Lab(OVEN, seed)
    lab.measure_all(list(map(OVEN.apparatus.without_result, env.lab.readings)))
    assert (lab.readings, lab.bench) == (env.lab.readings, env.lab.bench)
    assert lab.submit(**env.lab.grade.answer).reward == reward


def test_a_box_action_that_the_bench_refuses_wastes_its_cost_until_that_cannot_be_paid():
    env = LabEnv(OVEN)
    fresh, assay = env.reset(seed=0)[0], [-1, 0, 0, 0, 0, 0]  # 2 g of the cold oven, for 3
    for left in (11, 8, 5, 2):
        observation, reward, terminated, *_ = env.step(assay)
        assert (env.lab.remaining, reward, terminated) == (left, 0, False)
        assert observation.tolist() == pytest.approx([left / 14, *fresh[1:]])
    assert env.step(assay)[2]
    assert env.lab.readings == []
    assert env.lab.grade.answer == {"time_h": pytest.approx(math.sqrt(0.05 * 40))}


def test_named_actions_and_copies():
    env = LabEnv(OVEN)
    env.reset(seed=0)
    env.step({"bake": {"until_h": 1, "power": 1}})
    twin = copy.deepcopy(env)
    assert twin.step({"assay": {"mass_g": 1}})[0].tolist() == env.step({"assay": {"mass_g": 1}})[0].tolist()
    with pytest.raises(ChemLabError, match="'bake' or 'assay' or 'reload' or 'submit'"):
        env.step({"measure": {}})


def test_each_number_has_noise_of_its_own():
    labs = [oven(noise=1, replicate=replicate) for replicate in range(400)]
    shares = [
        lab.measure_all([{"operation": "bake", "until_h": 1, "power": 1}, {"operation": "assay", "mass_g": 2}])[1]
        for lab in labs
    ]
    numbers = np.array([list(reading["share"].values()) for reading in shares])
    assert numbers.std(axis=0) == pytest.approx([0.01, 0.01], rel=0.12)
    assert abs(np.corrcoef(numbers.T)[0, 1]) < 0.15


def test_the_best_recipe_is_that_of_the_closed_form():
    best = math.log(4) / (2 * 0.75)
    result = oven().submit(time_h=best)
    assert result.reward == 1
    assert result.solution["time_h"] == pytest.approx(best, rel=0.02)
    shortfall = 1 - (math.exp(-0.25) - math.exp(-1)) / (math.exp(-best / 2) - math.exp(-2 * best))
    assert oven(tolerance=5).submit(time_h=0.5).reward == pytest.approx(
        math.exp(-0.5 * (shortfall / 0.1) ** 2), rel=0.01
    )
    assert "time_h = 41.0 is outside its limits" in oven().submit(time_h=41).error


def test_probabilities_are_scored_and_a_family_names_its_parts():
    answer = {"shape": {"to zero": 0.6, "To A Plateau": 0.4}, "k_per_s": 0.1}
    result = grade(PLATEAU, answer, hidden=DECAY, given={})
    shape = 0.4 / math.hypot(0.6, 0.4)
    assert (result.parts["shape"], result.parts["rate"]) == pytest.approx((shape, 1))
    assert result.reward == result.accuracy == pytest.approx(0.2 * shape + 0.8)
    assert grade(PLATEAU, answer | {"shape": "to a plateau"}, hidden=DECAY, given={}).reward == pytest.approx(1)
    assert (
        grade(PLATEAU, answer | {"shape": {"to zero": 0.33, "to a plateau": 0.66}}, hidden=DECAY, given={}).error
        is None
    )


@given(st.floats(0.01, 0.99), st.floats(0, 1))
def test_honest_probabilities_earn_the_most(belief, stated):
    def expected(p):
        answer = {"shape": {"to zero": 1 - p, "to a plateau": p}, "k_per_s": 0.1}
        truths = (belief, DECAY), (1 - belief, {"shape": "to zero", "k_per_s": 0.1})
        return sum(share * grade(PLATEAU, answer, hidden=truth, given={}).reward for share, truth in truths)

    assert expected(belief) >= expected(stated) - 1e-12


@pytest.mark.parametrize(
    ("family", "answer", "cause"),
    [
        (PLATEAU, {"shape": {"to zero": -0.1, "to a plateau": 1.1}}, "shape[to zero] must be non-negative"),
        (PLATEAU, {"shape": {"to zero": 0.5, "to a plateau": 0.6}}, "of shape must add up to 1, not 1.1"),
        (PLATEAU, {"shape": {}}, "of shape must add up to 1, not 0"),
        (PLATEAU, {"shape": {"up": 1}}, "each key of shape must be one of"),
        (PLATEAU, {"shape": {"to zero": 0.5, "TO ZERO": 0.5}}, "shape[to zero] is given twice"),
        (PLATEAU, {"shape": [0.5, 0.5]}, "shape must map"),
        (PLATEAU, {"shape": {"to zero": math.nan}}, "shape[to zero] must be a finite number"),
        (FLAME, {"metals": []}, "metals must have 1 to 3 entries, not 0"),
        (FLAME, {"metals": dict.fromkeys(METALS, 1)}, "metals must have 1 to 3 entries, not 6"),
        (FLAME, {"metals": {"Fe": 1}}, "metals cannot hold 'Fe'"),
        (FLAME, {"metals": {"K": 0}}, "the amount of K must be positive"),
        (FLAME, {"metals": [{"metal": "K", "amount": 1}] * 2}, "metals lists K twice"),
        (FLAME, {"metals": ["K"]}, "metals must be a list of"),
    ],
)
def test_an_invalid_group_names_its_field(family, answer, cause):
    result = Lab(family, 0).submit(**{"k_per_s": 1} if family is PLATEAU else {}, **answer)
    assert result.reward == 0
    assert cause in result.error


def test_a_list_means_the_same_in_any_order_and_a_spectrum_has_its_axis():
    lab = Lab(FLAME, 0, hidden={"metals": {"K": 0.5, "Li": 0.8}}, noise=0)
    reading = lab.measure(centre_nm=671)
    assert reading["wavelength_nm"] == pytest.approx([644.16, 671, 697.84])
    assert reading["intensity"][1] == pytest.approx(0.8, abs=1e-6)
    result = lab.submit(metals=[{"metal": "K", "amount": 0.5}, {"metal": "Li", "amount": 0.7}])
    assert result.reward == pytest.approx(math.exp(-0.5))
    assert result.truth == {"metals": [{"metal": "Li", "amount": 0.8}, {"metal": "K", "amount": 0.5}]}


def structures(split):
    batch = Batch(FLAME, 3000, Options(split=split))
    batch.begin(0, np.arange(3000))
    return {frozenset(m["metal"] for m in FLAME.hidden.to_values(row)["metals"]) for row in batch.hidden.tolist()}


def test_splits_share_no_structure_and_have_only_admitted_ones():
    train, held_out = structures("train"), structures("eval")
    assert held_out == structures("challenge")
    assert held_out
    assert not train & held_out
    assert len(train | held_out) == 6 + 15 + 20 - 5  # but for those with both Li and Na
    prior = sample_prior(FLAME, [0.02], 3000, seed=0)
    assert {
        frozenset(m["metal"] for m in FLAME.hidden.to_values(row)["metals"]) for row in prior.tolist()
    } == train | held_out


def test_a_constant_that_the_structure_lacks_is_zero_and_unlisted():
    lab = Lab(PLATEAU, 0, hidden={"shape": "to zero", "k_per_s": 1}, noise=0)
    assert lab.measure(time_s=300)["signal"] == pytest.approx(0)
    assert lab.submit().truth == {"shape": "to zero", "k_per_s": 1}
    for seed in range(8):  # whichever shape was drawn
        assert Lab(PLATEAU, seed, hidden={"shape": "to a plateau"}).submit().truth["plateau"] >= 0.02


def test_levels():
    labs = [Lab(PLATEAU, 0, level=level) for level in (1, 2, 3)]
    assert [lab.budget for lab in labs] == [10, 6, 3]
    assert Lab(PLATEAU, 0).family is labs[1].family is labs[0].family.at_level(2)
    assert len({lab.submit().truth["k_per_s"] for lab in labs}) == 3
    hard = get_family("mechanism").at_level(3)
    assert pickle.loads(pickle.dumps(hard)) is hard
    for family, level, cause in (
        (PLATEAU, 4, "level must be a whole number from 1 to 3"),
        ("buffer", 2, "has no levels"),
    ):
        with pytest.raises(ChemLabError, match=cause):
            Lab(family, level=level)


def test_the_array_interface_replays_a_history():
    lab = oven()
    lab.measure_all([{"operation": "bake", "until_h": 1, "power": 1}, {"operation": "assay", "mass_g": 2}])
    mean, sd = predict(OVEN, RATES, [0.02], lab.readings)
    assert np.isnan(mean[0]).all()
    assert (mean[1].tolist(), sd[1].tolist()) == (list(lab.readings[1]["share"].values()), [0.01, 0.01])
    many = simulate(OVEN, np.tile([2, 0.25], (2000, 1)), [0.02], lab.readings, seed=0)
    densities = log_likelihood(OVEN, RATES, [0.02], lab.readings, many).sum(axis=(1, 2))
    assert densities.mean() == pytest.approx(-math.log(2 * math.pi * math.e * 1e-4), abs=0.1)


def test_the_planner_prepares_the_bench_and_finds_the_recipe():
    rewards = []
    for seed in range(10):
        lab = Lab(OVEN, seed)
        while step := Posterior.of(lab).next_reading():
            lab.measure(**step)
        assert lab.readings[0]["operation"] == "bake"
        rewards.append(lab.submit(**Posterior.of(lab).answer()).reward)
    assert np.mean(rewards) > 0.9


def test_no_operation_can_shadow_a_member_of_lab():
    assert {name for name in dir(Lab("kinetics")) if name[0] != "_"} == TAKEN_NAMES | {"measure"}


BAKE, ASSAY, RELOAD = OVEN.operations
changed = dataclasses.replace


def record(**hints):
    return NamedTuple("Record", list(hints.items()))


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: changed(OVEN, bench=None), "must have a Bench"),
        (lambda: changed(OVEN, operations=(BAKE, RELOAD)), "at least one operation needs a reading"),
        (lambda: changed(OVEN, operations=(BAKE, ASSAY, changed(RELOAD, name="reset"))), "cannot be named 'reset'"),
        (lambda: changed(OVEN, bench=Bench(Oven, loaded, ("stock_g",))), "must name a visible field"),
        (lambda: changed(OVEN, bench=Bench(Oven, loaded, ("a",))), "fields that have a quantity"),
        (lambda: changed(OVEN, noise=NOISE), "either Setting, reading and noise, or operations"),
        (lambda: changed(BAKE, cost=0), "a cost must be positive"),
        (lambda: changed(ASSAY, noise=None), "declared together"),
        (lambda: Operation("idle", Wait), "needs a reading or an effect"),
        (
            lambda: changed(ASSAY, reading=ASSAY.reading._replace(channels=Series("t", "h", (1,), "t"))),
            "`times` must name",
        ),
        (
            lambda: changed(
                OVEN, operations=(ASSAY, changed(BAKE, Setting=record(mass_g=Annotated[float, Log(1, 2, "m")])))
            ),
            "mass_g is declared otherwise elsewhere",
        ),
        (lambda: changed(PLATEAU, levels={1: {}}), "levels 1 and 3"),
        (lambda: changed(PLATEAU, parts={"reward": Score(1, min, "")}), "cannot be named reward"),
        (
            lambda: changed(FLAME, Hidden=record(k=Annotated[float, Log(1, 2, "k", when=("kind", "a"))])),
            "`when` must name",
        ),
        (lambda: changed(FLAME, Setting=record(n=Annotated[int, Linear(1, 5, "n")])), "Record.n is declared as int"),
        (
            lambda: changed(FLAME, Hidden=record(n=Annotated[tuple[float, float], Linear(1, 5, "n")])),
            "declared as tuple",
        ),
    ],
)
def test_a_mistaken_declaration_names_its_cause(declare, cause):
    with pytest.raises(FamilyError, match=cause):
        declare()


def leaky(hidden, given, oven, wait):
    return Oven(wait.until_h, oven.stock_g * hidden.loss, oven.a, oven.b)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"operations": (changed(BAKE, effect=leaky), ASSAY)},
            "stock_g is visible, so it must not depend on anything hidden",
        ),
        (
            {"operations": (changed(BAKE, effect=lambda h, g, o, s: o.a), ASSAY)},
            r"bake.effect returns .* must return Oven\(",
        ),
        (
            {
                "operations": (
                    BAKE,
                    changed(ASSAY, reading=Reading("x", Linear(0, 1, "x"), lambda h, g, o, s: (o.a,), "", ("A", "B"))),
                )
            },
            "must return a tuple of 2 numbers",
        ),
        (
            {"operations": (BAKE, changed(ASSAY, needs=ASSAY.needs._replace(holds=lambda g, oven, s: oven.a > 0)))},
            "Visible has no field a",
        ),
        ({"parts": {"harvest": OVEN.recipe._replace(merit=lambda a, h, g: 1.0)}}, "gives every answer full marks"),
    ],
)
def test_a_mistaken_function_names_its_cause(changes, cause):
    with pytest.raises(FamilyError, match=cause):
        diagnose(changed(OVEN, **changes))


def test_choices_that_differ_only_in_their_options_stay_apart():
    first, second = (Annotated[float, Choice(options, "kind")] for options in (("a", "b"), ("c", "d")))
    assert (first.__metadata__[0].options, second.__metadata__[0].options) == (("a", "b"), ("c", "d"))
