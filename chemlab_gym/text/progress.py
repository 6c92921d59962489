"""What an episode's readings have been worth so far, by the posterior."""

import math

from chemlab_gym.declaration.apparatus import OPERATION
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.quantities import finite_number
from chemlab_gym.errors import ChemLabError
from chemlab_gym.lab import Lab, slot_of


def turn_weight(turn_reward: object) -> float:
    if (weight := finite_number("turn_reward", turn_reward)) < 0:
        raise ChemLabError(f"turn_reward must be at least 0, not {weight:g}")
    return weight


class Progress:
    """The rise, since now, in the accuracy that the posterior expects of its best answer.

    Each posterior is made afresh from what the agent has seen. One that was carried from turn to turn would depend a
    little on how the readings were grouped into replies.
    """

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._at_first = len(self._readings())
        self._expected: dict[int, float] = {}  # by the number of operations

    def rise(self) -> float:
        """0 while nothing within the prior explains the readings."""
        readings = self._readings()
        if len(readings) == self._at_first:
            return 0.0
        rise = self._expected_after(readings) - self._expected_after(readings[: self._at_first])
        return 0.0 if math.isnan(rise) else rise

    def _readings(self) -> list[Values]:
        """Up to the last operation that read anything, for the others teach nothing."""
        readings, apparatus = self._lab.readings, self._lab.family.apparatus
        while readings and apparatus.has_choice and not apparatus.operations[readings[-1][OPERATION]].reading:
            readings.pop()
        return readings

    def _expected_after(self, readings: list[Values]) -> float:
        from chemlab_gym.bayes import Posterior  # slow to import, and most episodes do without it

        if len(readings) not in self._expected:
            lab, ranges = self._lab, slot_of(self._lab).batch.options.hidden
            posterior = Posterior(lab.family, lab.given, readings, tolerance=lab.tolerance, remaining=0, ranges=ranges)
            self._expected[len(readings)] = posterior.expected_accuracy() if posterior.explained else math.nan
        return self._expected[len(readings)]
