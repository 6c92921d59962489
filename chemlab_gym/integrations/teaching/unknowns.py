"""Each hidden field as something to talk about: what is believed of it, and how a reading would bear on it."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.integrations.teaching.rounding import percent, within
from chemlab_gym.integrations.teaching.summaries import group_means, quantiles, share_explained

_NARROWED = 0.7  # of the prior's interval; a wider one would do little more than repeat the prior
_MOVED = 0.2  # the same for probabilities
_SURE, _LIKELY, _POSSIBLE = 0.925, 0.7, 0.1  # the first is what rounds to 95%
_MOST_LISTED = 3


class Particles(NamedTuple):
    samples: Floats  # (particles, hidden)
    weights: Floats


class Opinion(NamedTuple):
    sureness: float  # from 0, for no more than the prior's, to 1
    clause: str


class Bearing(NamedTuple):
    """What the result of a reading would say of one unknown."""

    share: float  # of the variance among its predictions
    clause: str


class Unknown(ABC):
    def __init__(self, name: str, columns: slice) -> None:
        self.name, self._columns = name, columns

    @abstractmethod
    def opinion(self, now: Particles, prior: Particles) -> Opinion | None:
        """None while the readings have said little."""

    @abstractmethod
    def bearings(self, now: Particles, predictions: Floats) -> Iterator[Bearing]: ...

    def applies(self, now: Particles) -> bool:
        return True

    def _values(self, particles: Particles) -> Floats:
        return particles.samples[:, self._columns.start]


class Number(Unknown):
    def __init__(self, name: str, columns: slice, quantity: Quantity) -> None:
        super().__init__(name, columns)
        self._quantity = quantity

    def applies(self, now: Particles) -> bool:
        """A constant that only some structures have is worth a word once those are likely."""
        return bool(self._present(now).weights.sum() > _LIKELY)

    def opinion(self, now: Particles, prior: Particles) -> Opinion | None:
        (low, middle, high), at_first = (
            quantiles(self._values(p), p.weights) for p in map(self._present, (now, prior))
        )
        width, first_width = self._width(low, high), self._width(at_first[0], at_first[2])
        if width >= _NARROWED * first_width:
            return None
        least, likeliest, most = within(low, middle, high)
        interval = f" (90% sure of {least} to {most})" if least != most else ""
        return Opinion(1 - width / first_width, f"{self.name} is about {likeliest}{interval}")

    def bearings(self, now: Particles, predictions: Floats) -> Iterator[Bearing]:
        values = self._values(now)
        quarters = np.searchsorted(quantiles(values, now.weights, (0.25, 0.5, 0.75)), values)
        shares, means = group_means(predictions, now.weights, quarters)
        steps = np.diff(means[shares > 0])
        clause = f"the result depends most on {self.name}"
        if (steps > 0).all() or (steps < 0).all():
            clause = f"a higher result would mean a {'higher' if steps.sum() > 0 else 'lower'} {self.name}"
        yield Bearing(share_explained(predictions, now.weights, quarters), clause)

    def _present(self, particles: Particles) -> Particles:
        if not self._quantity.when:
            return particles
        return particles._replace(weights=particles.weights * (self._values(particles) != 0))

    def _width(self, low: float, high: float) -> float:
        return math.log(high / low) if self._quantity.axis == "log" and low > 0 else high - low


class Option(Unknown):
    def __init__(self, name: str, columns: slice, choice: Choice) -> None:
        super().__init__(name, columns)
        self._options = [f'"{option}"' for option in choice.options]

    def opinion(self, now: Particles, prior: Particles) -> Opinion | None:
        chances, at_first = (
            np.bincount(self._values(p).astype(int), p.weights, len(self._options)) for p in (now, prior)
        )
        if np.abs(chances - at_first).sum() / 2 < _MOVED:
            return None
        ranked = np.argsort(-chances, kind="stable")[:_MOST_LISTED]
        if (best := float(chances[ranked[0]])) > _SURE:
            return Opinion(best, f"{self.name} is almost surely {self._options[ranked[0]]}")
        named = [f"{self._options[n]} ({percent(chances[n])})" for n in ranked if chances[n] >= min(_POSSIBLE, best)]
        if best > _LIKELY:
            return Opinion(best, f"{self.name} is probably {named[0]}")
        return Opinion(best, f"{self.name} may be {listed(named, 'or')}")

    def bearings(self, now: Particles, predictions: Floats) -> Iterator[Bearing]:
        groups = self._values(now).astype(np.intp)
        shares, means = group_means(predictions, now.weights, groups)
        if len(alive := sorted(np.flatnonzero(shares >= _POSSIBLE), key=means.__getitem__)) > 1:
            lowest, highest = self._options[alive[0]], self._options[alive[-1]]
            clause = f"for {self.name}, a higher result would favour {highest} over {lowest}"
            yield Bearing(share_explained(predictions, now.weights, groups), clause)


class Members(Unknown):
    def __init__(self, name: str, columns: slice, subset: Subset) -> None:
        super().__init__(name, columns)
        self._subset = subset

    def opinion(self, now: Particles, prior: Particles) -> Opinion | None:
        at_first = {member: prior.weights @ has for member, has in self._holders(prior).items()}
        chances = {member: float(now.weights @ has) for member, has in self._holders(now).items()}
        risen = [member for member, chance in chances.items() if chance > at_first.get(member, 0) + _MOVED]
        risen.sort(key=lambda member: -chances[member])
        sure = [f'"{member}"' for member in risen if chances[member] > _SURE]
        unsure = [f'"{member}" ({percent(chances[member])})' for member in risen[len(sure) :][:_MOST_LISTED]]
        parts = [
            f"{how} {listed(members)}"
            for how, members in (("almost surely has", sure), ("may have", unsure))
            if members
        ]
        return Opinion(chances[risen[0]], f"the list of {self.name} {', and '.join(parts)}") if risen else None

    def bearings(self, now: Particles, predictions: Floats) -> Iterator[Bearing]:
        for member, has in self._holders(now).items():
            if _POSSIBLE < now.weights @ has < 1 - _POSSIBLE:
                groups = has.astype(np.intp)
                without, holding = group_means(predictions, now.weights, groups)[1]
                clause = f'a higher result would speak {"for" if holding > without else "against"} "{member}"'
                yield Bearing(share_explained(predictions, now.weights, groups), clause)

    def _holders(self, particles: Particles) -> dict[str, Floats]:
        """For each candidate that any particle holds, 1 for those that do."""
        holders: dict[str, Floats] = defaultdict(lambda: np.zeros(len(particles.weights)))
        for particle, columns in enumerate(particles.samples[:, self._columns].tolist()):
            for member in self._subset.to_value(columns):
                holders[member[self._subset.keys[0]]][particle] = 1
        return holders


def unknowns_of(hidden: Fields, names: Iterable[str]) -> Iterator[Unknown]:
    for name in names:
        field, columns = hidden.declared[name], hidden.spans[name]
        if isinstance(field, Subset):
            yield Members(name, columns, field)
        elif isinstance(field, Choice):
            yield Option(name, columns, field)
        elif isinstance(field, Quantity):
            yield Number(name, columns, field)


def listed(items: list[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]
