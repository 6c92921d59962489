"""A + B gives a product amid side reactions, in a flask that remembers. The answer is a recipe."""

from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.family import Family, Prior
from chemlab_gym.declaration.instruments import Bench, Condition, Cost, Gaussian, Operation, Reading
from chemlab_gym.declaration.parts import Recipe
from chemlab_gym.declaration.quantities import Linear, Log, LogNormal, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.reactions import NamedNetwork
from chemlab_gym.reactions.heating import ZERO_C, arrhenius, with_temperature

STEPS = NamedNetwork(
    {
        "product": "A + B -> P",
        "isomer": "A + B -> isomer",
        "bis": "P + B -> bis",
        "isomer_bis": "isomer + B -> bis",
        "tar": "2 B -> tar",
        "fragments": "P -> fragments",
    },
    species=["A", "B", "P", "isomer", "bis", "fragments", "tar"],
    follow_traces=False,
)
RTOL = 1e-3  # the solver then errs by far less than the HPLC

REFERENCE_C = 90.0
TYPICAL_M, TYPICAL_MIN = 0.25, 20.0
VOLUME_ML, SAMPLE_ML, MOST_EQUIVALENTS = 10.0, 2.0, 6.0
B_PRICE, HOUR_PRICE = 0.15, 0.1  # of an equivalent of B and of an hour in the plant, where A costs 1
WIDTH = 0.005

Hidden, from_pairs, rates = with_temperature(STEPS, REFERENCE_C, "min")  # a k and an Ea for each step


class Given(NamedTuple):
    a_M: Annotated[float, Log(0.1, 0.5, "concentration of A in every batch", "mol/L")]
    area_sd: Annotated[float, NoiseLevel(0.02, "standard deviation of a share by HPLC")]


class Draws(NamedTuple):
    """Each side reaction is set against the wanted one where that has a useful rate, so that it matters there."""

    working_C: Annotated[
        float,
        Linear(5, 170, f"T0, at which k_product is {1 / (TYPICAL_M * TYPICAL_MIN):g} L/(mol min)", "C"),
    ]
    ea_product: Annotated[float, Linear(55, 85, "activation energy of A + B -> P", "kJ/mol")]
    isomer_ratio: Annotated[float, LogNormal(0.1, 1.1, "k_isomer / k_product at T0")]
    isomer_gap: Annotated[float, Linear(-25, 35, "ea_isomer - ea_product", "kJ/mol")]
    bis_ratio: Annotated[float, LogNormal(0.08, 1.2, "k_bis / k_product at T0; the isomer reacts on as P does")]
    bis_gap: Annotated[float, Linear(-15, 35, "ea_bis - ea_product", "kJ/mol")]
    tar_ratio: Annotated[float, LogNormal(0.8, 1.0, "k_tar / k_product at T0")]
    tar_gap: Annotated[float, Linear(10, 60, "ea_tar - ea_product", "kJ/mol")]
    fragments_ratio: Annotated[float, LogNormal(0.03, 1.2, f"k_fragments * {TYPICAL_MIN:g} min at T0")]
    fragments_gap: Annotated[float, Linear(10, 60, "ea_fragments - ea_product", "kJ/mol")]


class Flask(NamedTuple):
    volume_mL: Annotated[float, Linear(0, VOLUME_ML, "what is in the flask", "mL")]
    batch_min: Annotated[float, Linear(0, 600, "how long this batch has been heated", "min")]
    room_equivalents: Annotated[float, Linear(0, MOST_EQUIVALENTS, "B that this batch can still take")]
    a: float = 0.0  # each as a share of the A charged
    b: float = 0.0
    p: float = 0.0
    isomer: float = 0.0
    bis: float = 0.0
    fragments: float = 0.0


def equivalents(label: str, at_most: str | None = None) -> Linear:
    return Linear(0.1, 5, f"{label}, in moles for each mole of A charged", at_most=at_most)


class Charge(NamedTuple):
    b_equivalents: Annotated[float, equivalents("B to start with")]


class Heat(NamedTuple):
    temperature_C: Annotated[float, Linear(-30, 200, "temperature, which is reached at once", "C")]
    time_min: Annotated[float, Log(0.5, 600, "time to hold it", "min")]


class Dose(NamedTuple):
    more_equivalents: Annotated[float, equivalents("more B", at_most="room_equivalents")]


class Answer(NamedTuple):
    temperature_C: Annotated[float, Linear(-30, 200, "temperature of the batch", "C")]
    time_min: Annotated[float, Log(0.5, 600, "length of the batch", "min")]
    b_equivalents: Annotated[float, equivalents("all the B")]
    first_share: Annotated[float, Linear(0.1, 1, "share of that B which is charged at the start")]
    dose_at: Annotated[float, Linear(0.05, 0.95, "share of the time after which the rest is dosed")]


def reaction(draws: Draws, k_at_work: float, gap: float) -> tuple[float, float]:
    """Its k and its Ea."""
    return arrhenius(k_at_work, draws.ea_product + gap, draws.working_C, REFERENCE_C), draws.ea_product + gap


def to_hidden(draws: Draws, given: Given) -> Any:
    k = 1 / (TYPICAL_M * TYPICAL_MIN)
    by_step = STEPS.Rates(
        product=reaction(draws, k, 0.0),
        isomer=reaction(draws, k * draws.isomer_ratio, draws.isomer_gap),
        bis=reaction(draws, k * draws.bis_ratio, draws.bis_gap),
        isomer_bis=reaction(draws, k * draws.bis_ratio, draws.bis_gap),
        tar=reaction(draws, k * draws.tar_ratio, draws.tar_gap),
        fragments=reaction(draws, draws.fragments_ratio / TYPICAL_MIN, draws.fragments_gap),
    )
    return from_pairs(by_step)


EMPTY = Flask(volume_mL=0.0, batch_min=0.0, room_equivalents=MOST_EQUIVALENTS)


def charged(hidden: Any, given: Given, flask: Flask, charge: Charge) -> Flask:
    b = charge.b_equivalents
    return EMPTY._replace(volume_mL=VOLUME_ML, room_equivalents=MOST_EQUIVALENTS - b, a=1.0, b=b)


def heated(hidden: Any, given: Given, flask: Flask, heat: Heat) -> Flask:
    old = STEPS.Amounts(A=flask.a, B=flask.b, P=flask.p, isomer=flask.isomer, bis=flask.bis, fragments=flask.fragments)
    new = STEPS.advance(rates(hidden, heat.temperature_C, given.a_M), old, heat.time_min, RTOL)
    flask = flask._replace(a=new.A, b=new.B, p=new.P, isomer=new.isomer, bis=new.bis, fragments=new.fragments)
    return flask._replace(batch_min=flask.batch_min + heat.time_min)


def dosed(hidden: Any, given: Given, flask: Flask, dose: Dose) -> Flask:
    more = dose.more_equivalents
    return flask._replace(room_equivalents=flask.room_equivalents - more, b=flask.b + more)


def sampled(hidden: Any, given: Given, flask: Flask, setting: Any) -> Flask:
    return flask._replace(volume_mL=flask.volume_mL - SAMPLE_ML)


def peaks(hidden: Any, given: Given, flask: Flask, setting: Any) -> tuple[float, ...]:
    return flask.a, flask.p, flask.isomer, flask.bis


def carried_out(recipe: Answer, hidden: Any, given: Given) -> Flask:
    temperature, time, b = recipe.temperature_C, recipe.time_min, recipe.b_equivalents
    first_share, dose_at = recipe.first_share, recipe.dose_at
    flask = charged(hidden, given, EMPTY, Charge(first_share * b))
    flask = heated(hidden, given, flask, Heat(temperature, dose_at * time))
    flask = dosed(hidden, given, flask, Dose((1 - first_share) * b))
    return heated(hidden, given, flask, Heat(temperature, (1 - dose_at) * time))


def cost(recipe: Answer) -> float:
    return 1 + B_PRICE * recipe.b_equivalents + HOUR_PRICE * recipe.time_min / 60


def merit(recipe: Answer, hidden: Any, given: Given) -> float:
    return carried_out(recipe, hidden, given).p / cost(recipe)


def outcome(recipe: Answer, hidden: Any, given: Given) -> dict[str, float]:
    end = carried_out(recipe, hidden, given)
    shares = {"yield of P": end.p, "A left": end.a, "isomer": end.isomer, "bis": end.bis, "fragments": end.fragments}
    return {f"{name}, %": round(100 * share, 1) for name, share in shares.items()} | {"cost, A = 1": cost(recipe)}


IS_CHARGED = Condition(lambda given, flask, setting: flask.volume_mL > 0, "something in the flask")

PROCESS = Family(
    name="process",
    id="ChemLab/Process-v0",
    title="A process to optimise",
    task="A and B give the product P, and side reactions compete. Study them in a flask, which keeps whatever you do "
    "to it until you charge a new batch, and which reacts only while you heat it. Then hand in a recipe for the plant: "
    "it charges A and B, holds one temperature, and doses more B once.",
    Given=Given,
    Hidden=Hidden,
    prior=Prior(Draws, to_hidden),
    Answer=Answer,
    outcome=outcome,
    bench=Bench(Flask, lambda hidden, given: EMPTY, visible=("volume_mL", "batch_min", "room_equivalents")),
    budget=40,
    levels={1: {"budget": 58}, 3: {"budget": 28}},
    operations=(
        Operation("charge", Charge, f"Start afresh, with {VOLUME_ML:g} mL of A and B.", cost=6, effect=charged),
        Operation("dose", Dose, "Add B, which takes up no volume.", cost=1, effect=dosed, needs=IS_CHARGED),
        Operation(
            "heat",
            Heat,
            "Hold the flask at a temperature.",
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
            reading=Reading(
                "share",
                Linear(0, 1, "moles for each mole of A charged"),
                peaks,
                f"mass action in {', '.join(STEPS.steps)}, each with k(T) = k * exp(ea / R * (1 / "
                f"{REFERENCE_C + ZERO_C:g} K - 1 / T)); 2 B -> tar uses B at 2 * k_tar * [B]^2",
                ("A", "P", "isomer", "bis"),
            ),
            noise=Gaussian("area_sd"),
        ),
    ),
    parts={
        "recipe": Recipe(
            1,
            merit,
            WIDTH,
            f"the yield of P / (1 + {B_PRICE} * b_equivalents + {HOUR_PRICE} * hours): the product for its cost",
        )
    },
)


class ProcessEnv(LabEnv):
    family = PROCESS
