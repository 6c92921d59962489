"""Laboratories with several instruments, series, peaks, a bench, or structures to find."""

import math
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from laboratories import FLAME, OVEN, PLATEAU

from chemlab_gym import ChemLabError, Lab, plots
from chemlab_gym.bayes import Posterior
from chemlab_gym.gyms.rendering import logbook, render
from chemlab_gym.lab import slot_of
from chemlab_gym.plots.episode import scenes_of

RUN = {"substrate_M": 0.3, "catalyst_mM": 3, "product_M": 0, "duration_h": 2}


def lines_of(figure):
    """The panel's text, line by line."""
    rows = {}
    for text in figure.axes[-1].texts:
        rows.setdefault(text.get_position()[1], []).append(text.get_text())
    return {name: rest for name, *rest in rows.values()}


def words(figure):
    return [text.get_text() for text in figure.findobj(matplotlib.text.Text)]


def baked():
    lab = Lab(OVEN, 0, hidden={"k_per_h": 1.0, "loss": 0.5})
    lab.bake(until_h=2, power=0.5)
    lab.assay(mass_g=2)
    lab.reload()
    lab.bake(until_h=3, power=1)
    lab.assay(mass_g=1)
    return lab


def test_a_bench_shows_its_peaks_and_its_visible_state_by_operation():
    lab = baked()
    peaks, clock, stock = scenes_of(lab, None)
    assert peaks.points[:, 0].tolist() == [1, 1, 4, 4]
    assert peaks.points[:, 3] - peaks.points[:, 1] == pytest.approx([0.01, 0.01, 0.02, 0.02])
    assert clock.points[:, 1].tolist() == [2, 2, 0, 3, 3]
    assert stock.points[:, 1].tolist() == [5, 3, 5, 5, 4]
    truth = scenes_of(lab, lab.submit(time_h=1))[0].curves[0].truth[::3]
    shares = [share for t in (1, 3) for share in (math.exp(-t), 2 * (math.exp(-t / 2) - math.exp(-t)))]
    assert truth == pytest.approx(shares)


def test_a_recipe_stands_beside_the_best():
    lab = baked()
    lab.submit(time_h=1)
    answer, best = lines_of(lab.plot())["time_h"]
    assert (float(answer), float(best)) == pytest.approx((1, 2 * math.log(2)), rel=0.01)


def test_operations_are_put_in_words():
    lab = baked()
    assert logbook(OVEN, lab.readings, results=False)[1:4] == [
        ("1", "bake", "until_h 2, power 0.5"),
        ("2", "assay", "mass_g 2"),
        ("3", "reload", ""),
    ]
    text, share = render(lab, "ansi"), lab.readings[1]["share"]
    assert f"2. assay mass_g 2: share of A {share['A']:.4g}, B {share['B']:.4g}\n3. reload\n" in text
    assert "bench: clock_h 3, stock_g 4" in text


def test_a_series_is_drawn_as_the_whole_curve():
    lab = Lab(FLAME, 0, hidden={"metals": {"Na": 0.5}})
    lab.measure_all([{"centre_nm": 700}, {"centre_nm": 590}])
    (curve,) = scenes_of(lab, lab.submit(metals={"Ba": 0.4}))[0].curves
    assert len(curve.grid) > 30
    assert curve.truth == pytest.approx(0.5 * np.exp(-(((curve.grid - 589) / 25) ** 2)))
    assert curve.answer == pytest.approx(0.4 * np.exp(-(((curve.grid - 554) / 25) ** 2)))


def test_a_series_that_its_setting_does_more_than_stretch_is_only_joined():
    def window(hidden, given, slit):
        return hidden.metals[1], 0.0, slit.centre_nm / 800

    lab = Lab(replace(FLAME, reading=FLAME.reading._replace(model=window)), 0, hidden={"metals": {"Na": 0.5}})
    lab.measure(centre_nm=600)
    assert scenes_of(lab, lab.submit())[0].curves[0].truth == pytest.approx([0.5, 0, 0.75])


def test_a_list_shows_the_belief_in_its_members_and_the_answer_beside_the_truth():
    lab = Lab(FLAME, 0, hidden={"metals": {"Na": 0.5, "K": 0.9}})
    lab.measure(centre_nm=766)
    before = lines_of(lab.plot(posterior=True))
    assert before["K"] == ["100%"]
    assert 10 < float(before["Ca"][0].rstrip("%")) < 50  # unseen, so near its base rate
    lab.submit(metals={"K": 0.8, "Ba": 0.4})
    after = lines_of(lab.plot())
    assert [after[metal][1:] for metal in ("K", "Na", "Ba")] == [["0.8", "0.9"], ["-", "0.5"], ["0.4", "-"]]


def test_the_belief_shows_on_request_and_after_the_end_and_the_truth_only_then():
    lab = Lab(PLATEAU, 0, hidden={"shape": "to zero"})
    lab.measure(time_s=5)
    chance = f"{Posterior.of(lab).probabilities('shape')['to zero']:.0%}"
    assert "to zero" not in words(lab.plot())
    assert lines_of(lab.plot(posterior=True))["to zero"] == [chance]
    lab.submit(shape={"to zero": 0.3, "to a plateau": 0.7}, k_per_s=0.1)
    assert lines_of(lab.plot())["to zero"] == [chance, "30%", "\N{CHECK MARK}"]
    assert lines_of(lab.plot(posterior=False))["to zero"] == ["30%", "\N{CHECK MARK}"]


def test_a_belief_gives_nothing_hidden_away():
    first, second = baked(), Lab(OVEN, 1)
    second.measure_all(list(map(OVEN.apparatus.without_result, first.readings)))
    slot_of(second).rows[:] = slot_of(first).rows
    assert plots.png(first, posterior=True) == plots.png(second, posterior=True)


def test_a_mechanism_shows_its_time_courses_and_what_the_nmr_saw():
    lab = Lab("mechanism", 0, noise=0)
    course, seen = lab.hplc(**RUN), lab.nmr(**RUN)
    courses, catalyst = scenes_of(lab, lab.submit())
    assert pytest.approx(np.array([course["time_h"], course["conversion"]])) == courses.points[:, :2].T
    (curve,) = courses.curves
    assert np.interp(course["time_h"], curve.grid, curve.truth) == pytest.approx(course["conversion"], abs=0.005)
    assert dict(zip([look.name for look in catalyst.looks], catalyst.points[:, 1], strict=True)) == seen["share"]
    with pytest.raises(ChemLabError, match="one number with one instrument"):
        lab.plot(x="duration_h")
