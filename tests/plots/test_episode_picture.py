import io
import math
from contextlib import suppress
from itertools import combinations, cycle, islice
from typing import Annotated, NamedTuple

import matplotlib
import numpy as np
import pytest
from laboratories import FLAME, OVEN, PLATEAU
from PIL import Image

from chemlab_gym import (
    Bell,
    ChemLabError,
    Choice,
    Family,
    Lab,
    Linear,
    Noise,
    NoiseLevel,
    Reading,
    Subset,
    families,
    get_family,
    plots,
)
from chemlab_gym.bayes import Posterior
from chemlab_gym.gyms.rendering import render
from chemlab_gym.lab import slot_of
from chemlab_gym.plots import style
from chemlab_gym.plots.episode import scenes_of
from chemlab_gym.plots.scales import Ruler, typeset


@pytest.fixture(params=[*families().values(), OVEN, FLAME, PLATEAU], ids=lambda family: family.name)
def family(request):
    return request.param


def measured(lab, most=8):
    """Each operation in turn, at settings that are the same in every episode."""
    random, apparatus = np.random.default_rng(0), lab.family.apparatus
    for operation in islice(cycle(apparatus.operations.values()), most):
        setting = {name: q.to_value(float(q.low)) for name, q in operation.settings.items()}
        for name in operation.settings.ranges:
            low, high = lab.limits[name]
            middle = Ruler.of(operation.settings[name]).value(random.uniform(0.2, 0.8))
            setting[name] = float(np.clip(middle, low, high))
        with suppress(ChemLabError):  # the budget or the bench forbids it
            lab.measure(**apparatus.naming(operation.name, setting))
    assert lab.readings
    return lab


def scene(lab, posterior=None):
    return scenes_of(lab, lab.grade, posterior)[0]


def twins(family):
    """Two episodes that differ in what is hidden, and in nothing that their agent has seen."""
    first = measured(Lab(family, 1), 4)
    second = measured(Lab(family, 2, given={name: first.given[name] for name in family.given}), 4)
    slot_of(second).rows[:] = slot_of(first).rows
    return first, second


def words(figure):
    return [text.get_text() for text in figure.findobj(matplotlib.text.Text)]


def test_nothing_hidden_shows_before_submission(family):
    first, second = twins(family)
    assert np.array_equal(plots.frame(first), plots.frame(second))
    assert render(first, "ansi") == render(second, "ansi")
    assert first.submit().truth != second.submit().truth
    assert not np.array_equal(plots.frame(first), plots.frame(second))


@pytest.mark.parametrize("posterior", [False, True])
def test_nothing_hidden_shows_in_a_figure_whose_noise_depends_on_it(posterior):
    first, second = twins(get_family("arrhenius"))
    assert plots.png(first, posterior=posterior) == plots.png(second, posterior=posterior)


def test_error_bars_follow_the_noise_rule_at_the_reading():
    lab = Lab("arrhenius", 3, noise=0.01)
    rates = [lab.measure(temperature_K=kelvin)["rate_constant_s_inv"] for kelvin in (320, 400, 500)]
    _, y, low, high = scene(lab).points.T
    decades_outside = np.maximum(np.abs(np.log10(rates) + 2) - 1, 0)
    assert decades_outside.max() > 0.5
    assert y == pytest.approx(rates)
    assert np.log(high / y) == pytest.approx(lab.given["noise_sd"] * (1 + 10 * decades_outside))
    assert np.log(y / low) == pytest.approx(np.log(high / y))


def test_the_curves_are_those_of_the_truth_and_of_the_answer():
    lab = Lab("kinetics", 0, given={"baseline": 0.2, "amplitude": 0.8}, hidden={"rate_constant_per_min": 0.02})
    lab.measure(time_min=30)
    lab.submit(rate_constant_per_min=0.05, half_life_min=1, next_measurement_min=7, predicted_absorbance=0)
    drawn = scene(lab)
    assert drawn.curves[0].truth == pytest.approx(0.2 + 0.8 * np.exp(-0.02 * drawn.curves[0].grid))
    assert drawn.curves[0].answer == pytest.approx(0.2 + 0.8 * np.exp(-0.05 * drawn.curves[0].grid))
    assert drawn.follow_ups == pytest.approx({"answer": 7, "best": 50})


def test_an_arrhenius_answer_is_the_line_through_its_prediction():
    lab = Lab("arrhenius", 0, given={"target_temperature_K": 280})
    lab.submit(
        activation_energy_kj_mol=90, predicted_rate_constant_s_inv=1e-7, predicted_half_life_s=1, next_temperature_K=400
    )
    drawn = scene(lab)
    line = 1e-7 * np.exp(-90 / 8.314462618e-3 * (1 / drawn.curves[0].grid - 1 / 280))
    assert drawn.curves[0].answer == pytest.approx(line, rel=1e-3)


def test_a_recipe_is_drawn_as_the_acid_that_it_would_suit():
    lab = Lab("buffer", 0, given={"acid_stock_M": 0.5, "base_stock_M": 0.5, "target_pH": 7})
    lab.measure(acid_stock_mL=1, base_stock_mL=1)
    lab.submit(acid_stock_mL=10, base_stock_mL=20, water_mL=100, predicted_pH=7)
    drawn = scene(lab)
    assert drawn.curves[0].answer == pytest.approx(7 - math.log10(2) - np.log10(drawn.curves[0].grid), abs=1e-3)


def test_a_right_answer_lies_on_the_truth(family):
    lab = measured(Lab(family, 5))
    solution = lab.submit().solution
    lab.reset()
    measured(lab).submit(**solution)
    states_the_sample = not family.parts  # with probabilities, a recipe or a nuisance, an answer has no curve
    for curves in scene(lab).curves:
        expected = pytest.approx(curves.truth, rel=1e-3, abs=1e-6, nan_ok=True) if states_the_sample else None
        assert curves.answer == expected


@pytest.mark.parametrize("number", [0.0, 1e-300, 1e300, -1e300])
def test_an_absurd_answer_is_drawn(family, number):
    lab = measured(Lab(family, 0))
    answer = lab.submit().solution
    lab.reset()
    for name, field in family.answers.declared.items():
        if isinstance(field, Subset) and number > 0:
            answer[name] = [member | {field.keys[1]: number} for member in answer[name]]
        if name not in family.answers or name in family.answer_limits:
            continue
        allowed = number > 0 or field.domain == "any" or (number == 0 and field.domain == "non-negative")
        if allowed and not isinstance(field, Choice):
            answer[name] = number
    assert measured(lab).submit(**answer).error is None
    assert plots.frame(lab).shape == (480 if family.apparatus.only_reading else 800, 960, 3)


def test_the_band_holds_the_truth_nine_times_in_ten():
    inside = []
    for index in range(200):
        lab = Lab("kinetics", 0, index=index)
        lab.measure_all([{"time_min": 10}, {"time_min": 200}])
        posterior = Posterior.of(lab)
        lab.submit()
        curves = scene(lab, posterior).curves[0]
        inside.append(curves.band[0, 100] <= curves.truth[100] <= curves.band[1, 100])
    assert np.mean(inside) == pytest.approx(0.9, abs=3 * math.sqrt(0.9 * 0.1 / 200))


def test_the_band_is_only_drawn_on_request():
    lab = measured(Lab("kinetics", 0))
    assert "90% posterior band" not in words(plots.plot(lab))
    assert "90% posterior band" in words(plots.plot(lab, posterior=True))


def test_an_arrhenius_plot_is_straight_in_laboratory_units():
    lab = Lab("arrhenius", 0)
    lab.submit()
    axes = style.new_figure().add_subplot()
    assert plots.plot(lab, axes=axes) is axes.figure
    x, y = axes.transData.transform(axes.lines[0].get_xydata()).T
    assert np.corrcoef(x, y)[0, 1] == pytest.approx(-1)
    assert axes.get_xlabel() == "1000 / temperature (K⁻¹)"
    axes.figure.canvas.draw()
    labels = axes.get_xticklabels(which="both")
    pixels = {label.get_text(): label.get_window_extent().intervalx.mean() for label in labels}
    assert pixels["3"] == pytest.approx(axes.transData.transform((1000 / 3, 1))[0], abs=1)
    assert pixels["500 K"] == pytest.approx(pixels["2"], abs=1)
    assert pixels["400 K"] == pytest.approx((pixels["2.4"] + pixels["2.6"]) / 2, abs=1)


def test_close_readings_share_a_label():
    lab = Lab("kinetics", 0, noise=0)
    lab.measure_all([{"time_min": time} for time in (5, 900, 5, 5, 5, 900)])
    assert {number.text for number in scene(lab).numbers()} == {"1, 3\N{EN DASH}5", "2, 6"}


@pytest.mark.parametrize("seed", range(12))
def test_no_label_is_printed_over_another(seed):
    lab, random = Lab("kinetics", seed, budget=16, noise=3), np.random.default_rng(seed)
    lab.measure_all([{"time_min": time} for time in 10 ** random.uniform(-1, 3, 16)])
    figure = plots.plot(lab)
    texts = {number.text for number in scene(lab).numbers()}
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_text() in texts]
    assert len(boxes) == len(texts) > 1
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_readings_beyond_the_declared_range_stay_in_view():
    drawn = scene(measured(Lab("kinetics", 0, noise=200)))
    assert np.abs(drawn.points[:, 1]).max() > 2
    assert np.abs(drawn.y.fraction(drawn.points[:, 1]) - 0.5).max() < 0.5


def test_the_setting_on_the_x_axis_can_be_chosen():
    lab = measured(Lab("buffer", 0))
    assert plots.plot(lab, x="base_stock_mL").axes[0].get_xlabel().startswith("base stock")
    with pytest.raises(ChemLabError, match="unknown setting 'pH'"):
        plots.plot(lab, x="pH")


def test_a_figure_displays_in_a_notebook_and_leaves_matplotlib_alone():
    before = dict(matplotlib.rcParams.copy().items())
    picture = Image.open(io.BytesIO(plots.plot(Lab("uvvis", 0))._repr_png_()))
    assert picture.size == (1056, 528)
    assert dict(matplotlib.rcParams.copy().items()) == before


class Given(NamedTuple):
    noise_sd: Annotated[float, NoiseLevel(0.1, "noise")]


class Hidden(NamedTuple):
    price: Annotated[float, Linear(1, 2, r"price in $\oops$", "$")]


class Setting(NamedTuple):
    pan: Annotated[float, Choice(("left", r"$\right$"), "pan")]


def test_a_family_with_only_a_choice_to_make_and_dollars_in_its_labels():
    family = Family(
        name="pans",
        id="Pans-v0",
        title=r"$\pans$",
        task="Weigh.",
        Given=Given,
        Hidden=Hidden,
        Setting=Setting,
        Answer=Hidden,
        reading=Reading("cost", Linear(0, 4, r"$\cost$"), lambda hidden, given, at: hidden.price * (1 + at.pan), ""),
        noise=Noise(lambda hidden, given, at, mean: given.noise_sd, ""),
        accuracy=Bell(1, lambda answer, hidden, given: answer.price - hidden.price, ""),
    )
    lab = Lab(family, 0, hidden={"price": 1.5})
    lab.measure(pan="left")
    lab.submit(price=1.2)
    assert sorted(set(scene(lab).curves[0].truth)) == [1.5, 3]
    assert plots.png(lab).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("unit", "printed"), [("uM/min", "µM/min"), ("1/min", "min⁻¹"), ("units", "units"), ("L/(mol cm)", "L/(mol cm)")]
)
def test_units_are_typeset(unit, printed):
    assert typeset(unit) == printed


def test_a_log_axis_within_one_decade_still_has_ticks():
    assert len(Ruler("log", 2, 8, "x").ticks()) >= 3


def test_a_learning_curve_names_every_rung_legibly():
    figure = plots.learning_curve([0, 1e6], [0.1, 0.7], [0.01, 0.01], {"fixed": 0.7, "random": 0.69}, "PPO")
    figure.canvas.draw()
    labels = figure.axes[0].texts
    assert sorted(label.get_text().split()[1] for label in labels) == ["fixed", "policy", "random"]
    boxes = [label.get_window_extent() for label in labels]
    assert not any(a.overlaps(b) for a in boxes for b in boxes if a is not b)
