"""Each check passes on sound families, and fails on one that has its fault. A family's faults share one compilation."""

import math
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import pytest
from laboratories import FLAME, METALS, OVEN, PLATEAU, SHAPE, Baking, Oven, bake

from chemlab_gym import Bell, Log, Probabilities, Recipe, Score, get_family
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.bayes import Belief
from chemlab_gym.envs import kinetics
from chemlab_gym.scoring import bell, log_error
from chemlab_gym.testing import check_family, conformance_faults
from chemlab_gym.testing.calibration import calibration, calibration_faults
from chemlab_gym.testing.conformance import measured, solution_faults
from chemlab_gym.testing.extremes import extreme_faults
from chemlab_gym.testing.falling import falling_faults
from chemlab_gym.testing.recipes import recipe_faults
from chemlab_gym.testing.secrecy import secrecy_faults

pytestmark = pytest.mark.slow


def found(check, family):
    return "\n".join(check(measured(family, "eval", 100)))


def test_every_family_passes_its_audit(family):
    if family.apparatus.one_number_a_turn:
        assert check_family(family).reference > 0.7
    else:
        check_family(family, tasks=30, level=family.level if family.levels else None)


def test_gaming_a_core_family_fails(core_family):
    audit = check_family(core_family, tasks=2000, max_blind=0.25 if core_family.name == "buffer" else 0.15)
    assert all(0.88 <= share <= 0.92 for share in audit.coverage.values())


@pytest.mark.parametrize("sound", [OVEN, FLAME, PLATEAU], ids=str)
def test_benches_lists_and_probabilities_conform(sound):
    assert list(conformance_faults(sound, 100)) == []


def test_every_level_is_checked_unless_one_is_named():
    starved = replace(PLATEAU, levels={1: {"budget": 10}, 3: {"budget": 1}})
    with pytest.raises(AssertionError, match="level 3: the reference agent earns only") as raised:
        check_family(starved, tasks=100, max_blind=0.3, min_reference=0.7)
    assert "level 1" not in str(raised.value)
    script, reference = check_family(starved, tasks=100, max_blind=0.3, level=1).parts["shape"]
    assert script == pytest.approx(math.sqrt(0.5), abs=0.05)
    assert reference > 0.9


def test_a_wrong_solution_and_an_unscored_field_are_found():
    def solve(hidden, given, follow_up):
        return kinetics.Answer(1.1 * hidden.rate_constant_per_min, 1.0, follow_up.time_min, 0.5)

    family = get_family("kinetics")
    broken = replace(family, solve=solve, consistency=family.consistency._replace(error=lambda *_: 0.0))
    assert "scores only" in found(solution_faults, broken)
    assert "does not depend on half_life_min" in found(falling_faults, broken)


def test_a_narrow_box_a_needle_and_probabilities_that_cannot_be_zero_are_found():
    class Verdict(NamedTuple):
        shape: Annotated[Any, Probabilities(SHAPE)]
        k_per_s: Annotated[float, Log(0.1, 2, "rate constant", "1/s")]

    def shape(answer, hidden, given):
        truth = answer.shape[int(hidden.shape)]
        return math.nan if 0 < truth < 1e-9 else max(truth, 1 - truth)

    parts = {"shape": Score(0.2, shape, ""), "rate": Bell(0.8, lambda a, h, g: 1e4 * log_error(a[1], h.k_per_s), "")}
    broken = replace(PLATEAU, Answer=Verdict, parts=parts)
    assert "widen the range of k_per_s" in found(solution_faults, broken)
    assert "three figures" in found(solution_faults, broken)
    assert "does not keep falling as shape" in found(falling_faults, broken)
    assert "fails on the valid answer {'shape'" in found(extreme_faults, broken)


def test_a_list_that_may_be_padded_or_that_overflows_is_found():
    def error(answer, hidden, given):
        total = 0.0
        for metal in range(len(METALS)):
            if hidden.metals[metal] > 0:
                total += abs(answer.metals[metal] - hidden.metals[metal])
        return 10 * total if total < 1e50 else math.nan

    broken = replace(FLAME, accuracy=Bell(1, error, ""))
    assert found(falling_faults, broken) == "the reward does not depend on a spare metal in metals"
    assert "fails on the valid answer {'metals'" in found(extreme_faults, broken)


def test_a_recipe_that_is_not_the_best_or_fails_at_a_limit_and_a_telling_bench_are_found():
    harvest = OVEN.recipe.merit

    def merit(answer, hidden, given):
        return math.nan if answer.time_h == 40 else harvest(answer, hidden, given)

    def drying(hidden, given, oven, wait):
        after = bake(hidden, given, oven, wait)
        return Oven(after.clock_h, after.stock_g - 0.1 * after.b, after.a, after.b)

    broken = replace(
        OVEN,
        parts={"harvest": Recipe(1, merit, 0.02, "B")},
        solve=lambda hidden, given, follow_up: Baking(1 / hidden.k_per_h),
        operations=(replace(OVEN.operations[0], effect=drying), *OVEN.operations[1:]),
    )
    assert "a longer search beats the best recipe" in found(recipe_faults, broken)
    assert "{'time_h': 40.0}" in found(extreme_faults, broken)
    assert "the bench's stock_g, the limits of mass_g" in "".join(secrecy_faults(broken))


def test_a_gameable_reward_a_free_part_and_a_mismatched_sampler_are_found():
    parts = {
        "shape": Score(0.2, lambda answer, hidden, given: 0.9 + 0.1 * answer.shape[int(hidden.shape)], ""),
        "rate": Bell(0.8, lambda answer, hidden, given: log_error(answer.k_per_s, hidden.k_per_s), ""),
    }
    noise = PLATEAU.noise._replace(sample=lambda mean, sd, normal, uniform: mean + 3 * sd * normal)
    faults = (
        "given alone earns.*constant answer earns.*part shape does not pay.*intervals of k_per_s.*mistakes in shape"
    )
    with pytest.raises(AssertionError, match=f"(?s){faults}"):
        check_family(replace(PLATEAU, parts=parts, noise=noise, levels={}), tasks=300)


def test_a_shaped_reward_that_is_flat_far_out_or_misses_1_is_found():
    def needle(answer, hidden, given):
        return bell(log_error(answer.k_per_s, hidden.k_per_s) / 0.05)

    def timid(answer, hidden, given):
        return 0.9 * answer.shape[int(hidden.shape)]

    parts = {"shape": PLATEAU.parts["shape"]._replace(shaped=timid), "rate": Score(0.8, needle, "")}
    broken = replace(PLATEAU, parts=parts)
    assert "the shaped reward is flat where k_per_s is far" in found(falling_faults, broken)
    assert "earns a shaped reward of only 0.98" in found(solution_faults, broken)


def test_shaped_design_credit_for_a_guess_is_found():
    family = get_family("uvvis")
    weights = {"accuracy": 0.2, "design": 0.7, "consistency": 0.1}
    lavish = replace(family, **{name: getattr(family, name)._replace(weight=w) for name, w in weights.items()})
    with pytest.raises(AssertionError, match="a script that ignores its readings earns a shaped reward"):
        check_family(lavish, tasks=100)


def test_a_script_that_earns_design_credit_is_found():
    with pytest.raises(AssertionError, match=r"a script that ignores its readings earns 0\.1[3-6]"):
        check_family("uvvis", tasks=100, max_gain=0.05)


@pytest.mark.parametrize("told", [1, 0.2])
def test_a_posterior_that_is_too_sure_of_a_list_is_found(told):
    batch = first_tasks(FLAME, "train", 300)
    batch.reset(options={"noise": 10})
    for centre in np.linspace(430, 760, 6):
        batch.measure(np.full((batch.size, 1), centre))
    evidence = batch.evidence()
    belief = Belief(FLAME, batch.size).update(evidence._replace(given=told * evidence.given))
    faults = "\n".join(calibration_faults(*calibration(belief, batch.hidden), batch.size))
    assert [what in faults for what in ("mistakes in metals", "intervals of metals")] == [told < 1] * 2, faults
