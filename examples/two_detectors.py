"""A -> B -> C, with a cheap detector that sees only C and a dear one that sees each compound.

chemlab eval --load examples/two_detectors.py --family two-detectors
"""

from typing import Annotated, NamedTuple

from chemlab_gym import Bell, Family, Gaussian, Linear, Log, NoiseLevel, Operation, Reading, Series, register
from chemlab_gym.reactions import Network
from chemlab_gym.scoring import log_error, rms

CHAIN = Network(["A -> B", "B -> C"])


class Given(NamedTuple):
    noise_sd: Annotated[float, NoiseLevel(0.02, "standard deviation of either detector")]


class Hidden(NamedTuple):
    k1_per_min: Annotated[float, Log(0.01, 1, "rate constant of A -> B", "1/min")]
    k2_per_min: Annotated[float, Log(0.01, 1, "rate constant of B -> C", "1/min")]


class Run(NamedTuple):
    duration_min: Annotated[float, Log(0.3, 500, "length of a fresh run", "min")]


def amounts(hidden, given, run):
    return CHAIN.advance((hidden.k1_per_min, hidden.k2_per_min), (1.0, 0.0, 0.0), run.duration_min)


def colour(hidden, given, run):
    times = (0.3 * run.duration_min, run.duration_min)
    course = CHAIN.simulate((hidden.k1_per_min, hidden.k2_per_min), (1.0, 0.0, 0.0), times)
    return course[0][2], course[1][2]


def error(answer, hidden, given):
    return rms(log_error(answer.k1_per_min, hidden.k1_per_min), log_error(answer.k2_per_min, hidden.k2_per_min)) / 0.1


NOISE = Gaussian("noise_sd")
TWO_TIMES = Series("time_min", "min", (0.3, 1), times="duration_min")
COLOUR = Reading("absorbance", Linear(0, 1, "absorbance"), colour, "absorbance = C", TWO_TIMES)
PEAKS = Reading("area", Linear(0, 1, "peak area"), amounts, "area = the compound's share", ("A", "B", "C"))

TWO_DETECTORS = register(
    Family(
        name="two-detectors",
        task="Pure A turns into B, and B into C, by first-order steps. Only C is coloured. Find both rate constants.",
        Given=Given,
        Hidden=Hidden,
        operations=(
            Operation("uv", Run, "Follow the colour of a run.", cost=1, reading=COLOUR, noise=NOISE),
            Operation("hplc", Run, "Separate the mixture at the end of a run.", cost=3, reading=PEAKS, noise=NOISE),
        ),
        budget=12,
        accuracy=Bell(1, error, "rms(ln(your k1 / true k1), ln(your k2 / true k2)) / 0.1"),
    )
)
