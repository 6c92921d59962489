"""A + B gives a product amid unknown side reactions, in a flask that remembers. The answer is a recipe."""

import math
from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.instruments import Bench, Cost, Gaussian, Operation, Reading
from chemlab_gym.declaration.parts import Recipe
from chemlab_gym.declaration.quantities import Linear, Log, NoiseLevel
from chemlab_gym.envs.process import (
    IS_CHARGED,
    MOST_EQUIVALENTS,
    SAMPLE_ML,
    VOLUME_ML,
    Charge,
    Dose,
    dosed,
    equivalents,
    sampled,
)
from chemlab_gym.reactions.side_reactions import A_M, MODEL, STEPS, Hidden, rates, wanted_rate

RTOL = 1e-3  # the solver then errs by far less than the HPLC
HOUR_PRICE, CLEANING_H, COOLING_W_L = 0.1, 1.0, 20.0  # A costs 1
WIDTH = 0.02


class Given(NamedTuple):
    b_price: Annotated[float, Log(0.12, 0.4, "price of B, where as many moles of A cost 1")]
    heat_kj_mol: Annotated[float, Linear(80, 250, "heat that making P gives off", "kJ/mol")]
    area_sd: Annotated[float, NoiseLevel(0.02, "standard deviation of a share by HPLC")]
    assay_sd: Annotated[float, NoiseLevel(0.02, "standard deviation of an assay of B")]


class Flask(NamedTuple):
    volume_mL: Annotated[float, Linear(0, VOLUME_ML, "what is in the flask", "mL")]
    batch_min: Annotated[float, Linear(0, 600, "how long this batch has been heated", "min")]
    room_equivalents: Annotated[float, Linear(0, MOST_EQUIVALENTS, "B that this batch can still take")]
    a: float = 0.0  # each as a share of the A charged
    b: float = 0.0
    p: float = 0.0
    isomer: float = 0.0
    heavies: float = 0.0


class Heat(NamedTuple):
    temperature_C: Annotated[float, Linear(-30, 200, "temperature, which is reached at once", "C")]
    time_min: Annotated[float, Log(2, 600, "time to hold it", "min")]


class Answer(NamedTuple):
    temperature_C: Annotated[float, Linear(-30, 200, "temperature of the batch", "C")]
    time_min: Annotated[float, Log(2, 1200, "length of the batch", "min")]
    b_equivalents: Annotated[float, equivalents("all the B")]
    first_share: Annotated[float, Linear(0, 1, "share of that B which is charged at the start")]
    feed_share: Annotated[
        float, Linear(0.05, 1, "share of the time, from the start, over which the rest is fed evenly")
    ]


EMPTY = Flask(volume_mL=0.0, batch_min=0.0, room_equivalents=MOST_EQUIVALENTS)


def charged(hidden: Any, given: Given, flask: Flask, charge: Charge) -> Flask:
    b = charge.b_equivalents
    return EMPTY._replace(volume_mL=VOLUME_ML, room_equivalents=MOST_EQUIVALENTS - b, a=1.0, b=b)


def heated(hidden: Any, given: Given, flask: Flask, heat: Heat) -> Flask:
    old = STEPS.Amounts(A=flask.a, B=flask.b, P=flask.p, isomer=flask.isomer, heavies=flask.heavies)
    new = STEPS.advance(rates(hidden, heat.temperature_C), old, heat.time_min, RTOL)
    flask = flask._replace(a=new.A, b=new.B, p=new.P, isomer=new.isomer, heavies=new.heavies)
    return flask._replace(batch_min=flask.batch_min + heat.time_min)


def carried_out(recipe: Answer, hidden: Any, given: Given) -> tuple[Any, float]:
    """The amounts at the end, and the most heat that was given off, in W/L."""
    k, feed_min = rates(hidden, recipe.temperature_C), recipe.feed_share * recipe.time_min
    start = STEPS.Amounts(A=1.0, B=recipe.first_share * recipe.b_equivalents, pump=1.0)
    feeding = k._replace(feed=(1 - recipe.first_share) * recipe.b_equivalents / feed_min)
    course, fastest = (
        STEPS.simulate(feeding, start, (0.2 * feed_min, 0.5 * feed_min, feed_min), RTOL),
        wanted_rate(k, start),
    )
    for moment in range(len(course)):
        fastest = max(fastest, wanted_rate(k, STEPS.Amounts(*course[moment])))
    end = STEPS.advance(k, course[2], recipe.time_min - feed_min, RTOL)
    return end, fastest * A_M * given.heat_kj_mol * 1e3 / 60


def filling(heat_W_L: float) -> float:
    """The share of the vessel that the plant fills, so that its cooling keeps up."""
    return 1 / math.sqrt(1 + (heat_W_L / COOLING_W_L) ** 2)


def cost(recipe: Answer, given: Given, heat_W_L: float) -> float:
    return (
        1 + given.b_price * recipe.b_equivalents + HOUR_PRICE * (recipe.time_min / 60 + CLEANING_H) / filling(heat_W_L)
    )


def merit(recipe: Answer, hidden: Any, given: Given) -> Any:
    end, heat_W_L = carried_out(recipe, hidden, given)
    return end.P / cost(recipe, given, heat_W_L)


def outcome(recipe: Answer, hidden: Any, given: Given) -> dict[str, float]:
    end, heat_W_L = carried_out(recipe, hidden, given)
    shares = {"yield of P": end.P, "A left": end.A, "isomer": end.isomer, "heavies": end.heavies}
    shares |= {"fragments": end.fragments, "vessel filled": filling(heat_W_L)}
    percentages = {f"{name}, %": round(100 * share, 1) for name, share in shares.items()}
    return percentages | {"cost, A = 1": cost(recipe, given, heat_W_L)}


PER_A = "moles for each mole of A charged"
PEAKS = Reading(
    "share",
    Linear(0, 1, PER_A),
    lambda hidden, given, flask, setting: (flask.a, flask.p, flask.isomer, flask.heavies),
    MODEL,
    ("A", "P", "isomer", "heavies"),
)
ASSAY = Reading(
    "b_left", Linear(0, 5, f"B, in {PER_A}"), lambda hidden, given, flask, setting: flask.b, "the B in the flask"
)
MERIT = (
    f"the yield of P / (1 + b_price * b_equivalents + {HOUR_PRICE} * (hours + {CLEANING_H:g}) / filling): the product "
    f"for its cost. The plant's cooling removes {COOLING_W_L:g} W for each litre of its vessel, so the filling is only "
    f"1 / sqrt(1 + (heat / {COOLING_W_L:g})^2) of that. The heat is the most W/L that making P gives off, at the start "
    "and after 20%, 50% and all of the feed"
)

PROCESS = Family(
    name="process",
    id="ChemLab/Process-v1",
    title="A process to optimise",
    task=f"A, at {A_M} mol/L, and B give the product P with much heat, and side reactions compete. Study them in a "
    "flask, which keeps whatever you do to it until you charge a new batch, and which reacts only while you heat it. "
    "Then hand in a recipe for the plant: it charges A and some of B, holds one temperature, and feeds the rest of B.",
    Given=Given,
    Hidden=Hidden,
    Answer=Answer,
    outcome=outcome,
    bench=Bench(Flask, lambda hidden, given: EMPTY, visible=("volume_mL", "batch_min", "room_equivalents")),
    budget=40,
    levels={1: {"budget": 70}, 3: {"budget": 26}},
    operations=(
        Operation("charge", Charge, f"Start afresh, with {VOLUME_ML:g} mL of A and B.", cost=6, effect=charged),
        Operation("dose", Dose, "Add B, which takes up no volume.", cost=1, effect=dosed, needs=IS_CHARGED),
        Operation(
            "heat",
            Heat,
            "Hold the flask at a temperature. It is small, and so is cooled with ease.",
            cost=Cost(lambda given, heat: 1 + heat.time_min / 60, 1, "1 + time_min / 60"),
            effect=heated,
            needs=IS_CHARGED,
        ),
        Operation(
            "sample",
            about=f"Draw {SAMPLE_ML:g} mL for HPLC, which does not see B.",
            cost=3,
            effect=sampled,
            needs=IS_CHARGED,
            reading=PEAKS,
            noise=Gaussian("area_sd"),
        ),
        Operation(
            "assay", about="Titrate a drop for B.", cost=3, needs=IS_CHARGED, reading=ASSAY, noise=Gaussian("assay_sd")
        ),
    ),
    parts={"recipe": Recipe(1, merit, WIDTH, MERIT, long_tail=True)},
)
