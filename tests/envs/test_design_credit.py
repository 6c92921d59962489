"""Design credit against determinants of the information, from finite differences of each family's model."""

import math
from dataclasses import replace
from itertools import product

import gymnasium as gym
import numpy as np
import pytest

from chemlab_gym import ChemLabError, Lab, Leverage, get_family, grade
from chemlab_gym.agents.schedules import even_schedule, first_tasks, follow
from chemlab_gym.bayes import predict
from chemlab_gym.bayes.simulator import hidden_at
from chemlab_gym.envs import arrhenius_real
from chemlab_gym.testing.conformance import measured

NUISANCE = {
    "enzyme": (),
    "rate-law": (),
    "kinetics-real": ("baseline_shift", "amplitude_share"),
    "arrhenius-real": ("degradation_rate_s_inv",),
    "uvvis-real": ("blue_baseline", "red_baseline"),
}
REALISTIC = ("uvvis-real", "kinetics-real", "arrhenius-real", "buffer-real")
MENDED = (*REALISTIC, "titration", "enzyme", "rate-law")


def gains(family, position, given, taken, settings):
    """In the prior's own coordinates, each of which is uniform from -1 to 1, and so has the variance 1 / 3."""
    everything, steps = np.concatenate([taken, settings])[:, None], 1e-6 * np.eye(len(position))
    hidden = hidden_at(family, position, given)
    up, down = (predict(family, hidden_at(family, position + s, given), given, everything)[0] for s in (steps, -steps))
    x = (up - down) / 2e-6 / predict(family, hidden, given, everything)[1]
    if family.name == "arrhenius-real":
        x /= 1 + np.exp(300 / 0.008314462618 * (1 / hidden[2] - 1 / everything[:, 0]))

    def rise(columns):
        old, new = x[: len(taken), columns], x[len(taken) :, columns]
        information = old.T @ old + 3 * np.eye(old.shape[1])
        return np.linalg.det(information + new[:, :, None] * new[:, None]) / np.linalg.det(information)

    return rise(slice(None)) / rise(np.isin(list(family.draws), NUISANCE[family.name])) - 1


def check_the_credit(family, seed):
    given = Lab(family, seed).given
    numbers = np.array([given[name] for name in family.given])
    position = np.random.default_rng(seed).uniform(-1, 1, len(family.draws))
    taken = even_schedule(family, family.budget)
    if seed % 2:  # so close together that the prior still counts
        taken = taken[0] + 0.02 * (taken - taken[0]) * [
            quantity.axis != "choice" for quantity in family.settings.values()
        ]
    readings = [family.settings.to_values(row) for row in taken.tolist()]
    truth = family.hidden.to_values(hidden_at(family, position, numbers).tolist())
    task = {"hidden": truth, "given": given, "readings": readings}
    solution = grade(family, {}, **task).solution
    fields = list(family.answer_limits)
    axes = [np.geomspace(*limits, 1500 if len(fields) == 1 else 150) for limits in family.answer_limits.values()]
    follow_ups = np.array([[solution[field] for field in fields], *product(*axes)])
    settings = np.pad(follow_ups, [(0, 0), (0, len(family.settings) - len(fields))])
    if truth.get("rate_law") == "zero-order":
        conversion = truth["rate_constant"] * settings[:, 1] / settings[:, 0]
        follow_ups, settings = follow_ups[conversion < 0.9001], settings[conversion < 0.9001]
    gain = gains(family, position, numbers, taken, settings)
    assert gain[0] > 0.9 * gain.max()
    for row in np.argsort(gain)[np.searchsorted(np.sort(gain), [0.5 * gain[0], 0.9 * gain[0]])]:
        credit = grade(family, solution | dict(zip(fields, follow_ups[row], strict=True)), **task).design
        assert credit == pytest.approx(min(gain[row] / gain[0], 1) ** family.design.power, rel=0.02)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", NUISANCE)
def test_the_credit_is_the_stated_gain_and_the_solution_is_close_to_the_best(name, seed):
    check_the_credit(get_family(name), seed)


@pytest.mark.slow
def test_the_engine_heeds_the_prior_where_it_differentiates_the_model_itself():
    family = replace(get_family("enzyme"), design=Leverage(0.15, 2, "the leverage"))
    for seed in range(8):
        check_the_credit(family, seed)


@pytest.mark.parametrize("name", MENDED)
def test_the_design_credit_is_in_proportion_to_the_accuracy(name):
    batch = measured(get_family(name), "eval", 200)
    answers = batch.right_answers()
    free = [
        column for column, (field, q) in enumerate(batch.family.answers.items()) if q.axis == "log" and not q.follows
    ]
    answers[:, free[0]] *= 1.03
    if name == "buffer-real":
        answers[:, 2] -= answers[:, :3].sum(axis=1) - batch.right_answers()[:, :3].sum(axis=1)
    _, accuracy, design, *_ = batch.grades_for(answers).T
    assert accuracy.mean() < 0.99
    assert design == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("name", "settings", "follow_up"),
    [("kinetics-real", (0.1, 0.2, 0.3), 3000), ("arrhenius-real", (300, 300.01, 300.02), 510)],
)
def test_useless_readings_do_not_open_the_design_credit(name, settings, follow_up):
    batch = first_tasks(get_family(name), "eval", 500)
    follow(batch, np.array(settings, float)[:, None])
    answers = np.roll(batch.right_answers(), 1, axis=0)
    answers[:, [bool(field.follows) for field in batch.family.answers.values()]] = follow_up
    assert batch.grades_for(answers)[:, 2].mean() < 0.01


@pytest.mark.parametrize("hottest", [310, 340, 400, 510])
def test_the_best_follow_up_never_lies_where_the_catalyst_is_dead(hottest):
    """It may lie a few kelvin past the bend, to find where that is."""
    batch = first_tasks(get_family("arrhenius-real"), "eval", 500)
    follow(batch, np.linspace(300, hottest, 10)[:, None])
    for hidden, answer in zip(batch.hidden, batch.right_answers(), strict=True):
        assert arrhenius_real.share_lost(arrhenius_real.Hidden(*hidden), arrhenius_real.Setting(answer[-1])) < 0.9


def test_a_wavelength_on_the_bands_earns_credit_after_readings_at_both_peaks():
    for seed in range(40):
        lab = Lab("uvvis-real", seed, hidden={"concentration_a_uM": 5, "concentration_b_uM": 15})
        first, second = lab.given["peak_a_nm"], lab.given["peak_a_nm"] + lab.given["peak_shift_nm"]
        for wavelength, cuvette in 2 * list(product((first, second), ("sample", "diluted"))):
            lab.measure(wavelength_nm=wavelength, cuvette=cuvette)
        result = lab.submit()
        task = {"hidden": result.truth, "given": lab.given, "readings": lab.readings}
        answers = [result.solution | {"confirm_wavelength_nm": nm} for nm in np.linspace(first - 30, second + 20, 12)]
        assert max(grade("uvvis-real", answer, **task).design for answer in answers) > 0.2


@pytest.mark.parametrize("name", NUISANCE)
def test_without_noise_the_right_answer_still_earns_it_all(name):
    lab = Lab(name, 0, noise=0)
    lab.measure_all([lab.family.settings.to_values(row) for row in even_schedule(lab.family, lab.budget).tolist()])
    result = lab.submit()
    assert math.isclose(
        grade(name, result.solution, hidden=result.truth, given=lab.given, readings=lab.readings).reward, 1
    )


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("name", MENDED)
def test_a_retired_id_names_its_successor(name):
    current = get_family(name).id
    retired = current.replace("-v1", "-v0")
    for make in (gym.make, gym.make_vec):
        with pytest.raises(gym.error.DeprecatedEnv, match=current):
            make(retired)
    with pytest.raises(ChemLabError, match=f"is retired.*use {current}"):
        Lab(f"chemlab_gym:{retired}")


@pytest.mark.parametrize("name", REALISTIC)
def test_a_realistic_form_has_the_fields_and_weights_of_its_core_family(name):
    real, core = get_family(name), get_family(name.removesuffix("-real"))
    assert (list(real.answers), real.weights) == (list(core.answers), core.weights)
