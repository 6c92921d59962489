"""Design credit against determinants of the information, from finite differences of each family's model."""

from itertools import product

import numpy as np
import pytest

from chemlab_gym import Lab, get_family, grade
from chemlab_gym.agents.schedules import even_schedule
from chemlab_gym.bayes import predict

NUISANCE = {
    "enzyme": (),
    "rate-law": (),
    "kinetics-real": ("baseline", "amplitude"),
    "arrhenius-real": ("degradation_K",),
    "uvvis-real": ("blue_baseline", "red_baseline"),
}
REALISTIC = ("uvvis-real", "kinetics-real", "arrhenius-real", "buffer-real")


def gains(family, truth, given, taken, settings):
    hidden = np.array(family.hidden.to_numbers(truth, {}))
    free = [name for name, quantity in family.hidden.items() if quantity.axis != "choice"]
    steps = 1e-6 * hidden * np.eye(len(hidden))[-len(free) :]
    everything = np.concatenate([taken, settings])[:, None]
    up, down = (predict(family, hidden + sign * steps, given, everything)[0] for sign in (1, -1))
    x = (up - down) / 2e-6 / predict(family, hidden, given, everything)[1]

    def rise(columns):
        old, new = x[: len(taken), columns], x[len(taken) :, columns]
        return np.linalg.det(old.T @ old + new[:, :, None] * new[:, None]) / np.linalg.det(old.T @ old)

    return rise(x.any(axis=0)) / rise(np.isin(free, NUISANCE[family.name])) - 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", NUISANCE)
def test_the_credit_is_the_stated_gain_and_the_solution_is_close_to_the_best(name, seed):
    family = get_family(name)
    lab = Lab(family, seed)
    taken = even_schedule(family, family.budget)
    readings = [family.settings.to_values(row) for row in taken.tolist()]
    task = {"hidden": lab.submit().truth, "given": lab.given, "readings": readings}
    solution = grade(family, {}, **task).solution
    fields = list(family.answer_limits)
    axes = [np.geomspace(*limits, 1500 if len(fields) == 1 else 150) for limits in family.answer_limits.values()]
    follow_ups = np.array([[solution[field] for field in fields], *product(*axes)])
    settings = np.pad(follow_ups, [(0, 0), (0, len(family.settings) - len(fields))])
    if task["hidden"].get("rate_law") == "zero-order":
        conversion = task["hidden"]["rate_constant"] * settings[:, 1] / settings[:, 0]
        follow_ups, settings = follow_ups[conversion < 0.9001], settings[conversion < 0.9001]
    gain = gains(family, task["hidden"], lab.given, taken, settings)
    assert gain[0] > 0.9 * gain.max()
    for row in np.argsort(gain)[np.searchsorted(np.sort(gain), [0.5 * gain[0], 0.9 * gain[0]])]:
        credit = grade(family, solution | dict(zip(fields, follow_ups[row], strict=True)), **task).design
        assert credit == pytest.approx(min(gain[row] / gain[0], 1) ** family.design.power, rel=0.02)


@pytest.mark.parametrize("name", REALISTIC)
def test_a_realistic_form_has_the_fields_and_weights_of_its_core_family(name):
    real, core = get_family(name), get_family(name.removesuffix("-real"))
    assert (list(real.answers), real.weights) == (list(core.answers), core.weights)
