import math

import numpy as np
import pytest
from laboratories import FLAME, PLATEAU

from chemlab_gym import Lab, get_family
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.declaration.wording import brief
from chemlab_gym.engine.conversions import values_at


def kinetics_grade():
    """One width out in k, and with the half-life of the true k."""
    lab = Lab("kinetics", 0, hidden={"rate_constant_per_min": 0.02})
    lab.measure(time_min=50)
    return lab.submit(
        rate_constant_per_min=0.02 * math.exp(0.08),
        half_life_min=34.66,
        next_measurement_min=25,
        predicted_absorbance=0.7,
    )


def test_the_points_add_up_to_the_reward():
    grade = kinetics_grade()
    assert 0 < grade.consistency < 1
    assert grade.points["accuracy"] == pytest.approx((0.55 * math.exp(-0.5), 0.55))
    assert sum(earned for earned, _ in grade.points.values()) == pytest.approx(grade.reward)


def test_the_table_says_where_the_points_went():
    rows = {line.split()[0]: line.split()[1:] for line in repr(kinetics_grade()).splitlines() if line[:1].strip()}
    assert rows["part"] == ["score", "points", "out", "of", "lost"]
    assert rows["accuracy"] == ["0.607", "0.334", "0.550", "0.216"]
    assert rows["rate_constant_per_min"] == ["0.02167", "0.02", "1/min"]
    assert rows["accuracy:"] == ["1.0", "widths", "off"]


def test_a_recipe_is_set_beside_the_best_by_what_comes_of_it():
    lab = Lab("process", 0, tolerance=2)
    best = lab.submit().solution
    lab.reset()
    recipe = best | {"temperature_C": best["temperature_C"] - 20}
    grade = lab.submit(**recipe)
    own, most = grade.outcomes["merit"]
    assert f"merit {1 - own / most:.1%} under the best" in grade.shortfalls["recipe"]
    cost = 1 + 0.15 * recipe["b_equivalents"] + 0.1 * recipe["time_min"] / 60
    assert grade.outcomes["yield of P, %"][0] == pytest.approx(100 * own * cost, abs=0.06)
    assert [rows[0][0] for rows in grade.value_tables()] == ["field", "outcome", "hidden"]


def test_a_network_with_no_steps_is_shown_to_predict_that_nothing_moves():
    outcomes = Lab("network", 0).submit(steps=[]).outcomes
    first_run = [values for label, values in outcomes.items() if "run 1" in label]
    assert [own for own, _ in first_run] == [2, 2, 2, 0, 0, 0]
    assert max(abs(own - right) for own, right in first_run) > 0.1


def test_a_part_that_is_multiplied_by_the_accuracy_says_so():
    lab = Lab("kinetics-real", 0)
    for time_min in (1, 3, 10, 30, 100, 300):
        lab.measure(time_min=time_min)
    right = lab.submit().solution
    lab.reset()
    for time_min in (1, 3, 10, 30, 100, 300):
        lab.measure(time_min=time_min)
    grade = lab.submit(**right | {"rate_constant_per_min": 1.1 * right["rate_constant_per_min"]})
    assert 0 < grade.design == pytest.approx(grade.accuracy)
    assert {row[0]: row[1] for row in grade.points_table()}["design"] == "accuracy x 1.000"
    assert grade.shortfalls["design"] == "on target"


def test_hidden_values_that_were_not_asked_for_are_listed():
    grade = Lab("buffer", 0, hidden={"pKa": 7.125}).submit()
    assert grade.answer_table()[-1] == ("pKa", "", "7.125")


def test_an_invalid_answer_is_explained_and_stays_text():
    lab = Lab("kinetics", 0)
    lab.forfeit("<script>x</script>\x1b[2J")
    assert repr(lab.grade).startswith("Invalid answer: <script>x</script>\\x1b[2J")
    assert "&lt;script&gt;" in lab.grade._repr_html_()
    assert "<script>" not in lab.grade._repr_html_()


@pytest.mark.parametrize(("value", "text"), [(0.123456, "0.1235"), (36650.0, "36650"), (1.2e9, "1.2e+09"), ("a", "a")])
def test_values_are_brief(value, text):
    assert brief(value) == text


@pytest.mark.parametrize(("inhibition", "right_ki"), [("none", "any"), ("competitive", "5")])
def test_a_constant_that_the_true_model_lacks_has_no_right_value(inhibition, right_ki):
    grade = Lab("enzyme", 0, hidden={"inhibition": inhibition, "ki_uM": 5, "km_mM": 2}).submit()
    rights = {name: right for name, _, right in grade.answer_table()}
    assert (rights["ki_uM"], rights["km_mM"], rights["inhibition"]) == (right_ki, "2", inhibition)


def test_probabilities_have_a_line_for_each_option_that_matters():
    lab = Lab(PLATEAU, 0, hidden={"shape": "to zero", "k_per_s": 0.1})
    assert lab.submit(shape={"to zero": 0.25, "to a plateau": 0.75}, k_per_s=0.2).answer_table()[1:] == [
        ("shape", "", ""),
        ("  to zero", "25%", "true"),
        ("  to a plateau", "75%", ""),
        ("k_per_s", "0.2", "0.1"),
    ]


def test_a_list_has_a_line_for_each_member_of_any_answer():
    grade = Lab(FLAME, 0, hidden={"metals": {"Na": 0.5, "K": 0.9}}).submit(metals={"K": 0.8, "Ba": 0.4})
    assert grade.answer_table(None)[2:] == [
        ("  Na", "-", "-", "0.5"),
        ("  K", "0.8", "-", "0.9"),
        ("  Ba", "0.4", "-", "-"),
    ]


def test_a_grade_fits_a_terminal(family):
    lab = Lab(family, 0)
    solution = lab.submit().solution
    lab.reset()
    assert max(map(len, repr(lab.submit(**solution)).splitlines())) <= 80


def test_the_grade_of_any_answer_gives_each_parts_rule(family):
    batch = first_tasks(get_family(family), "train", 3)
    actions = np.random.default_rng(0).uniform(-1, 1, (3, len(batch.family.answers)))
    batch.submit(values_at(batch.family, "answers", actions))
    for slot in range(3):
        grade = Lab.in_slot(batch, slot).grade
        text = " ".join(repr(grade).split())
        assert "nan" not in text.split()
        assert all(f"{part}:" in text and declared.rule[:12] in text for part, declared in batch.family.scored.items())
