"""The posterior of one episode, in laboratory units."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from chemlab_gym.bayes.belief import Belief
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import Choice, finite_number
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.errors import ChemLabError, unknown
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.options import MAX_BUDGET, factor
from chemlab_gym.registry import get_family


class Posterior:
    """What follows from a family's prior, what is given, and any readings, as `lab.given` and `lab.readings` hold them.

    `remaining` is what is left of the budget, which only `next_reading` needs; by default the family's whole budget
    where operations have costs, and else one reading.
    `effort` and `ranges` are as in `Belief`. If nothing within the prior explains the readings,
    `explained` is false, and all but `next_reading` raises `ChemLabError`.
    """

    def __init__(
        self,
        family: str | Family,
        given: Mapping[str, Any],
        readings: Iterable[Mapping[str, Any]] = (),
        *,
        tolerance: float = 1.0,
        remaining: float | None = None,
        particles: int | None = None,
        effort: float = 1.0,
        ranges: Mapping[str, Any] | None = None,
    ) -> None:
        self.family = family = get_family(family)
        rows = [family.apparatus.to_row(reading) for reading in readings]
        if remaining is None:
            remaining = family.budget if family.apparatus.has_costs else 1
        if not 0 <= (left := finite_number("remaining", remaining)) <= MAX_BUDGET:
            raise ChemLabError(f"remaining must be from 0 to {MAX_BUDGET:,}, not {left:g}")
        table = np.zeros((1, len(rows) + family.apparatus.turns(left), len(family.settings) + family.apparatus.width))
        table[0, : len(rows)] = np.reshape(rows, (-1, table.shape[2]))
        numbers = family.given.to_numbers({name: given[name] for name in family.given if name in given}, {})
        evidence = Evidence(
            np.array([numbers]),
            table,
            np.array([len(rows)]),
            np.array([factor("tolerance", tolerance)]),
            np.array([left]),
        )
        self._unchecked = Belief(family, 1, particles, effort, ranges=ranges).update(evidence)

    @classmethod
    def of(cls, lab: Lab, particles: int | None = None, effort: float = 1.0) -> Self:
        """From what a lab shows its agent."""
        return cls(
            lab.family,
            lab.given,
            lab.readings,
            tolerance=lab.tolerance,
            remaining=0 if lab.done else lab.remaining,
            particles=particles,
            effort=effort,
            ranges=slot_of(lab).batch.options.hidden,
        )

    @property
    def explained(self) -> bool:
        """Whether some values within the prior fit the readings, at the stated noise."""
        return not self._unchecked.unexplained[0]

    @property
    def _belief(self) -> Belief:
        if not self.explained:
            causes = "a hidden value lies outside its range, or the readings scatter more than the stated noise"
            if subsets(self.family.draws):
                causes += ", or the search has missed the structure, which a larger effort may find"
            raise ChemLabError(f"nothing within the prior of {self.family.name} explains these readings: {causes}")
        return self._unchecked

    def answer(self) -> Values:
        """The answer of highest expected accuracy."""
        return self.family.answers.to_values(self._belief.answers()[0][0].tolist())

    def expected_accuracy(self) -> float:
        return float(self._belief.answers()[1][0])

    def next_reading(self) -> Values:
        """The setting, and the `operation` if there are several, that is expected to be worth the most.

        It is empty where what remains of the budget can buy no reading, or the episode is over.
        """
        if not self.family.apparatus.turns(self._unchecked.evidence.left[0]):
            return {}
        setting = self._unchecked.next_settings()[0].tolist()
        return {} if math.isnan(setting[0]) else self.family.apparatus.setting_in(setting)

    @property
    def information(self) -> float:
        """What the readings have taught, in nats."""
        return float(self._belief.information()[0])

    @property
    def samples(self) -> Floats:
        """The particles' hidden values (particles, hidden)."""
        samples: Floats = self._belief.samples()[0]
        return samples

    @property
    def weights(self) -> Floats:
        weights: Floats = self._belief.cloud.weights[0].copy()
        return weights

    def interval(self, name: str, level: float = 0.9) -> tuple[float, float]:
        """The central credible interval of a hidden quantity."""
        if not 0 < level < 1:
            raise ChemLabError(f"level must lie between 0 and 1, not {level}")
        values = self._column(name)
        order = np.argsort(values)
        weights = self.weights[order]
        low, high = np.interp([(1 - level) / 2, (1 + level) / 2], np.cumsum(weights) - weights / 2, values[order])
        return float(low), float(high)

    def probabilities(self, name: str) -> dict[str, float]:
        """The probability of each option of a hidden choice, or that each candidate is in a hidden subset."""
        if isinstance(subset := self.family.hidden.declared.get(name), Subset):
            constants = np.array([subset.table(row)[0] for row in self.samples[:, self.family.hidden.spans[name]]])
            return dict(zip(subset.candidates, (self.weights @ (constants != 0)).tolist(), strict=True))
        values, quantity = self._column(name), self.family.hidden[name]
        if not isinstance(quantity, Choice):
            raise ChemLabError(f"{name} is not a choice; ask for its interval")
        return {option: float(self.weights[values == number].sum()) for number, option in enumerate(quantity.options)}

    def _column(self, name: str) -> Floats:
        if name not in self.family.hidden:
            raise unknown("hidden quantity", name, self.family.hidden.declared)
        return self.samples[:, list(self.family.hidden).index(name)]
