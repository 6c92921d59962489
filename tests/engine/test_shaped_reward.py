"""The shaped reward: its formula, its slope, and that choosing it changes nothing else."""

import copy
import math
from dataclasses import replace
from typing import Annotated, NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from laboratories import NOISE, PLATEAU, Given

from chemlab_gym import Bell, ChemLabError, Family, FamilyError, Lab, Linear, Log, Reading, get_family
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.scoring import log_error, rms
from chemlab_gym.testing.conformance import measured


def closeness(widths):
    """As the manual gives it."""
    return math.log(1 + 100 / math.hypot(1, widths)) / math.log(101)


def graded(family, change, **options):
    """The grade of the right answer after `change`, with no readings."""
    lab = Lab(family, 5, reward="shaped", **options)
    right = lab.submit().solution
    lab.reset()
    return lab.submit(**right | change(right))


def shaped_of(batch, answers):
    return batch.grades_for(answers)[:, 1 + batch.family.info_names.index("shaped")]


@settings(max_examples=40)
@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-3, 3), st.sampled_from([0.1, 1, 20]))
def test_it_follows_the_formula(energy, rate, half_life, tolerance):
    def change(right):
        k = right["predicted_rate_constant_s_inv"] * math.exp(rate)
        return {
            "activation_energy_kj_mol": right["activation_energy_kj_mol"] * math.exp(energy),
            "predicted_rate_constant_s_inv": k,
            "predicted_half_life_s": math.log(2) / k * math.exp(half_life),
        }

    grade = graded("arrhenius", change, tolerance=tolerance)
    widths = [abs(error) / tolerance for error in (energy / 0.03, rate / 0.3, half_life / 0.1)]
    assert list(grade.errors.values()) == pytest.approx(widths, abs=1e-9)
    accuracy = (closeness(widths[0]) + closeness(widths[1])) / 2
    assert grade.reward == grade.shaped == pytest.approx(0.01 + 0.99 * accuracy * (0.72 + 0.13 * closeness(widths[2])))
    assert grade.score == pytest.approx(grade.accuracy * (0.72 + 0.13 * grade.consistency))


def test_design_credit_is_paid_by_its_logarithm_and_the_cube_of_the_accuracy():
    lab = Lab("kinetics", reward="shaped", hidden={"rate_constant_per_min": 0.1})
    lab.measure(time_min=10)
    k, time = 0.1 * math.exp(0.8), 50
    prediction = lab.given["baseline"] + lab.given["amplitude"] * math.exp(-k * time)
    grade = lab.submit(
        rate_constant_per_min=k,
        half_life_min=math.log(2) / k,
        next_measurement_min=time,
        predicted_absorbance=prediction,
    )
    credit, accuracy = (5 * math.exp(-4)) ** 4, closeness(10)
    expected = 0.8 * accuracy + 0.2 * accuracy**3 / (1 - math.log(credit))
    assert grade.reward == pytest.approx(0.01 + 0.99 * expected)


def test_nothing_is_paid_without_accuracy_but_a_valid_answer_beats_an_invalid_one():
    lab = Lab("uvvis", 0, reward="shaped")
    lab.measure_all([{"wavelength_nm": 480}, {"wavelength_nm": 560}])
    empty = {"concentration_a_uM": 0, "concentration_b_uM": 0, "predicted_absorbance": 0}
    grade = lab.submit(**copy.deepcopy(lab).submit().solution | empty)
    assert (grade.score, grade.consistency, grade.shaped) == pytest.approx((0.15, 1, 0.01))
    lab.reset()
    invalid = lab.submit()
    assert (invalid.reward, invalid.score, invalid.shaped) == (0, 0, 0)
    assert invalid.errors == dict.fromkeys(grade.errors, math.inf)


class Line(NamedTuple):
    slope: Annotated[float, Log(0.1, 10, "slope")]
    offset: Annotated[float, Log(0.1, 10, "offset")]


class Point(NamedTuple):
    x: Annotated[float, Linear(0, 1, "x")]


LINE = Family(
    name="line",
    task="Find the line.",
    Given=Given,
    Hidden=Line,
    Setting=Point,
    reading=Reading("y", Linear(0, 20, "y"), lambda line, given, at: line.slope * at.x + line.offset, "a line"),
    noise=NOISE,
    accuracy=Bell(1, lambda a, h, g: rms(log_error(a.slope, h.slope), log_error(a.offset, h.offset)) / 0.05, ""),
)


def test_one_error_over_all_hidden_values_is_taken_apart():
    grade = graded(LINE, lambda right: {"slope": right["slope"] * math.e, "offset": right["offset"] / math.exp(0.1)})
    assert grade.errors == pytest.approx({"slope": 20, "offset": 2})
    assert grade.shaped == pytest.approx(0.01 + 0.99 * (closeness(20) + closeness(2)) / 2)


def test_another_answer_with_full_marks_earns_all_of_it_too():
    def either_way(answer, hidden, given):
        straight = rms(log_error(answer.slope, hidden.slope), log_error(answer.offset, hidden.offset))
        return min(straight, rms(log_error(answer.slope, hidden.offset), log_error(answer.offset, hidden.slope))) / 0.05

    family = replace(LINE, accuracy=Bell(1, either_way, ""))
    grade = graded(family, lambda right: {"slope": right["offset"], "offset": right["slope"]})
    assert (grade.score, grade.shaped) == (1, 1)


@pytest.mark.parametrize(
    ("name", "spoilt", "field"),
    [
        ("uvvis", {"concentration_a_uM": 0}, "concentration_b_uM"),
        ("uvvis-real", {"concentration_b_uM": 1e6}, "concentration_a_uM"),
        ("arrhenius", {"activation_energy_kj_mol": -1}, "predicted_rate_constant_s_inv"),
        ("titration", {"pKa": 100}, "concentration_M"),
        ("enzyme", {"inhibition": "none", "km_mM": 1e9}, "vmax_uM_per_min"),
        ("rate-law", {"rate_law": "zero-order"}, "rate_constant"),
    ],
)
def test_one_bad_number_hides_no_progress_in_another(name, spoilt, field):
    pins = {"enzyme": {"inhibition": "competitive"}, "rate-law": {"rate_law": "reversible"}}.get(name)
    far, near = (graded(name, lambda right, x=x: spoilt | {field: right[field] * x}, hidden=pins) for x in (8, 1.1))
    assert near.score < 1e-9
    assert near.shaped > far.shaped + 0.05


def test_each_feature_is_paid_by_a_proper_rule_whatever_the_others_are():
    belief, options = np.array([0.5, 0.3, 0.2]), ("monomer", "off-cycle dimer", "two-catalyst step")

    def expected(stated):
        change = {"catalyst": dict(zip(options, stated, strict=True)), "product_inhibition": "yes"}
        pins = [{"catalyst": [option], "product_inhibition": ["no"]} for option in options]
        grades = [graded("mechanism", lambda right: change, hidden=pin) for pin in pins]
        assert all(grade.parts["mechanism"] == 0 for grade in grades)
        return belief @ [grade.shaped for grade in grades]

    honest = expected(belief)
    assert honest == pytest.approx(0.01 + 0.99 * (0.4 + 0.6 * (2 + np.linalg.norm(belief)) / 4))
    assert all(expected(other) < honest for other in np.random.default_rng(0).dirichlet((1, 1, 1), 5))


def test_a_recipe_and_a_list_have_a_slope_far_from_the_best():
    def colder(degrees):
        return lambda right: {"temperature_C": right["temperature_C"] - degrees}

    def faster(factor):
        return lambda right: {"steps": [step | {"k": step["k"] * factor} for step in right["steps"]]}

    hot = {"hidden": {"working_C": (140, 150)}}
    for grades in (
        [graded("process", colder(degrees), **hot) for degrees in (30, 60, 90, 120)],
        [graded("network", faster(factor)) for factor in (10, 30, 100, 1000)],
        [graded("network", faster(factor)) for factor in (0.1, 0.03, 0.01, 0.001)],
    ):
        assert max(grade.score for grade in grades) < 0.02
        assert np.diff([grade.shaped for grade in grades]).max() < -1e-3


def about_twice_off(family, right, random):
    """Each number, and each constant of a list, times or over 1.8 to 2.2. Choices and probabilities are right."""
    answers = right.copy()
    for name, field in family.answers.declared.items():
        span = family.answers.spans[name]
        if not isinstance(field, Choice | Probabilities):
            columns = slice(span.stop - field.size[1], span.stop) if isinstance(field, Subset) else span
            shape = answers[:, columns].shape
            answers[:, columns] *= random.uniform(1.8, 2.2, shape) ** random.choice((-1, 1), shape)
            answers[:, columns] = answers[:, columns].clip(*family.answer_limits.get(name, (-np.inf, np.inf)))
    return answers


def test_groups_of_eight_are_seldom_flat(any_level):
    batch, random = measured(any_level, "train", 200), np.random.default_rng(0)
    right = batch.right_answers()
    assert shaped_of(batch, right) == pytest.approx(1, abs=1e-9)
    at_random = [values_at(any_level, "answers", random.uniform(-1, 1, right.shape)) for _ in range(8)]
    twice_off = [about_twice_off(any_level, right, random) for _ in range(8)]
    for group in at_random, twice_off:
        flat = np.ptp([shaped_of(batch, answers) for answers in group], axis=0) <= 1e-3
        assert flat.mean() < 0.05


def test_the_option_changes_the_reward_alone_and_alike_in_each_interface(family):
    plain, shaped = (gym.make_vec(family.id, 3, reward=reward) for reward in ("score", "shaped"))
    single = gym.make(family.id, reward="shaped")
    assert np.array_equal(plain.reset(seed=4)[0], shaped.reset(seed=4)[0])
    single.reset(seed=4)
    actions = np.random.default_rng(0).uniform(-0.8, 0.8, (3, *plain.action_space.shape)).astype(np.float32)
    actions[-1, :, 0] = 1
    for action in actions:
        (seen, scores, _, _, info), (same, rewards, ended, _, alike) = plain.step(action), shaped.step(action)
        _, reward, _, _, own = single.step(action[0])
        assert np.array_equal(seen, same)
    assert ended.all()
    assert all(np.array_equal(info[name], alike[name]) for name in info)
    assert (scores.tolist(), rewards.tolist()) == (info["score"].tolist(), info["shaped"].tolist())
    assert (reward, own) == (rewards[0], {name: info[name][0] for name in own})
    grade = single.unwrapped.lab.grade
    assert (grade.reward, grade.score, grade.shaped) == (reward, scores[0], reward)
    assert grade.errors == {name: own[f"{name}_error"] for name in family.error_names}


def test_threads_and_slots_that_go_on_give_zeros_beside_a_grade():
    actions = np.zeros((300, 6), np.float32)
    actions[7, 0] = 1
    for threads in (1, 2):
        envs = gym.make_vec("ChemLab/Kinetics-v0", 300, reward="shaped", threads=threads)
        envs.reset(seed=0)
        _, rewards, *_, info = envs.step(actions)
        for values in rewards, info["shaped"], info["half_life_error"], info["_score"]:
            assert np.flatnonzero(values).tolist() == [7]


def test_a_grade_shows_both_when_they_differ():
    text = repr(graded("kinetics", lambda right: {"rate_constant_per_min": 2 * right["rate_constant_per_min"]}))
    assert "\nscore " in text
    assert "\nshaped reward " in text


def test_an_untrained_policy_goes_on_after_a_refused_operation():
    envs = gym.make_vec("ChemLab/Process-v0", 200)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-1, 0.9, envs.action_space.shape)
    observations, _, ended, *_ = envs.step(actions)
    assert not ended.any()
    assert (observations[:, 0] < 1).all()
    assert 0.6 < np.mean([not envs.lab(slot).readings for slot in range(200)]) < 0.9


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"parts": {"score": PLATEAU.parts["shape"]._replace(weight=1)}}, "cannot be named score"),
        ({"parts": {"rate": Bell(1, {}, "")}}, "must map Python names"),
        ({"parts": {"rate": Bell(1, {"k (1/s)": log_error}, "")}}, "must map Python names"),
        ({"parts": {"a": Bell(0.5, {"b": log_error}, ""), "b": Bell(0.5, log_error, "")}}, "b_error twice"),
    ],
)
def test_errors_need_names_of_their_own(change, cause):
    with pytest.raises(FamilyError, match=cause):
        replace(PLATEAU, **change)


def test_an_unknown_reward_is_refused():
    with pytest.raises(ChemLabError, match=r"reward.*score, shaped"):
        gym.make(get_family("kinetics").id, reward="dense")
