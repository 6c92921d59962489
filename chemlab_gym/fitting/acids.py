"""The curve of an acid or base titrated with a strong base or acid, at 25 C, and the distance of a reading from it."""

from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.chemistry.equilibria import (
    STANDARD_TEMPERATURE_K,
    charge_balance,
    charge_moments,
    debye_huckel_a,
)
from chemlab_gym.envs.titration import KW
from chemlab_gym.fitting.model import Floats, Model, Parameter, Trials, counted
from chemlab_gym.fitting.solver import Points
from chemlab_gym.scoring import LN10

_SLOPE = debye_huckel_a(STANDARD_TEMPERATURE_K)
METER_SD = 0.02
WILD = 0.1  # pH: a reading much further off than this has little pull


class Flask(NamedTuple):
    protons: int
    is_acid: bool  # the sample
    charge: int  # of the sample as it was dissolved
    burette_sd: float  # with METER_SD, this sets how much less a reading on a steep stretch counts

    @property
    def titrant(self) -> str:
        return "base_M" if self.is_acid else "acid_M"

    @property
    def pkas(self) -> list[str]:
        return [f"pka_{step + 1}" for step in range(self.protons)]

    def _contents(self, x: Floats, p: Trials) -> tuple[Any, ...]:
        """The sample as a system of the charge balance, strong cations and anions, and the titrant per unit added."""
        added = np.maximum(x - p["origin"], 0)
        per_volume = p[self.titrant] / (p["sample_volume"] + added)
        sample, titrant = per_volume * p["end_point_1"], per_volume * added
        cations = sample * max(-self.charge, 0) + titrant * self.is_acid
        anions = sample * max(self.charge, 0) + titrant * (not self.is_acid)
        constants = (*(10.0 ** -p[name] for name in self.pkas), 0.0, 0.0)[:3]
        return sample, (self.charge + self.protons * (not self.is_acid), *constants), cations, anions, per_volume

    def curve(self, x: Floats, p: Trials) -> Floats:
        sample, acid, cations, anions, _ = self._contents(x, p)
        amounts = zip(sample.tolist(), cations.tolist(), anions.tolist(), strict=True)
        found = [charge_balance(((total, *acid),), plus, minus, KW, _SLOPE)[0] for total, plus, minus in amounts]
        return np.asarray(np.array(found) + p["ph_offset"])

    def distance(self, x: Floats, y: Floats, p: Trials) -> Floats:
        """The charge left unbalanced at the measured pH, over what the errors of the meter and burette would leave.

        To first order that is the weighted residual of the pH. It needs no root, and it stays smooth at an end point.
        """
        sample, acid, cations, anions, per_volume = self._contents(x, p)
        activity = 10.0 ** (p["ph_offset"] - y)
        strength = np.maximum(cations, anions) + 0 * sum(acid) + activity
        for _ in range(3 if self.protons > 1 or self.charge else 2):
            root = np.sqrt(strength := np.minimum(strength, 2.0))
            gamma = np.exp(-LN10 * _SLOPE * (root / (1 + root) - 0.3 * strength))  # Davies
            hydrogen, hydroxide = activity / gamma, KW / (activity * gamma)
            mean, square, _, _ = charge_moments((sample, *acid), 1 / (activity * gamma), gamma * gamma)
            strength = (cations + anions + hydrogen + hydroxide + sample * square) / 2
        net = cations - anions + hydrogen - hydroxide + sample * mean
        capacity = LN10 * (hydrogen + hydroxide + sample * (square - mean * mean))
        linear = -net / np.hypot(capacity, per_volume * (self.burette_sd / METER_SD))
        return np.asarray(np.sign(linear) * np.log1p(LN10 * abs(linear)) / LN10)  # pH is a logarithm


def model_of(flask: Flask, points: Points, start: float, total: float, jump_number: int) -> Model:
    """Its starts take a jump in pH for the end point of that number."""
    volume, sign = points.x - start, 1 if flask.is_acid else -1
    rising = np.sort(sign * points.y)  # one wild reading moves the rest by only one place
    # A jump takes up much of the range of pH, so even steps in pH find it.
    jumps = [*np.interp(np.linspace(rising[0], rising[-1], 14)[1:], rising, volume).tolist(), 1.5 * total]
    steps, starts = np.arange(flask.protons), []
    for end in (jump / jump_number for jump in jumps):
        halfway = np.sort(sign * np.interp((steps + 0.5) * end, volume, rising, right=rising[-1] + 1))
        guess = {"end_point_1": end, "sample_volume": total, "ph_offset": 0.0, "origin": start}
        starts += [
            guess | dict(zip(flask.pkas, halfway.tolist(), strict=True)) | {flask.titrant: c} for c in (0.01, 0.1)
        ]
    volumes, pka = (total / 100, total * 100), "at 25 C and zero ionic strength"
    origins = (min(start, 0) - total, points.x[0] + total / 1e3)
    parameters = {
        "end_point_1": Parameter("first end point, in the unit of x", volumes, positive=True, tolerance=(0.02, 0)),
        **{name: Parameter(pka, (-2, 16), scale=1, tolerance=(0, 0.2)) for name in flask.pkas},
        # Fitted, these only absorb the dilution: the curve hardly tells them apart.
        flask.titrant: Parameter("strength of the titrant, mol/L", (1e-4, 2), positive=True, reported=False),
        "sample_volume": Parameter("in the unit of x", (total / 100, total * 1e4), positive=True, reported=False),
        "ph_offset": Parameter("error of the meter", (-2, 2), scale=1),
        "origin": Parameter("the burette's reading before the first drop", origins, scale=total),
    }
    pair = "an acid with {}, titrated with a base" if flask.is_acid else "a base that takes {}, titrated with an acid"
    equation = "the charge balance of " + pair.format(counted(flask.protons, "proton"))
    return Model(equation, parameters, flask.curve, starts, {"ph_offset": 0.0, "origin": start}, flask.distance, WILD)
