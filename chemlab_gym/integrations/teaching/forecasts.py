"""What the agent expects of its next reading, and what that reading then showed."""

from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes import predict
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.instruments import Reading, Series
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.integrations.teaching.rounding import about
from chemlab_gym.integrations.teaching.summaries import quantiles
from chemlab_gym.integrations.teaching.unknowns import Particles, listed

_MOST_CHANNELS = 4  # of a reading, to read out
_SURPRISE = 2.0  # standard deviations of the noise


class Forecast(NamedTuple):
    """Of the number in a reading that the particles disagree on most, against its noise. It is in the model's units."""

    reading: Reading
    channel: int
    subject: str  # that number in words
    predictions: Floats
    low: float
    high: float
    noise: float

    @classmethod
    def of(cls, family: Family, given: Values, particles: Particles, history: list[Values]) -> "Forecast":
        """For the last operation of a history, which has only settings."""
        apparatus, weights = family.apparatus, particles.weights
        row = apparatus.to_setting(history[-1], {})
        reading = apparatus.operation_in(row).reading
        assert reading is not None
        both = predict(family, particles.samples, given, history[-1] if apparatus.one_number_a_turn else history)
        means, noises = (a[:, None] if a.ndim == 1 else a[:, -1, : reading.width] for a in both)
        spreads, noise = np.sqrt(weights @ (means - weights @ means) ** 2), weights @ noises
        channel = int(np.argmax(spreads / np.where(noise > 0, noise, 1)))
        low, _, high = quantiles(means[:, channel], weights)
        subject = f"the {reading.name}"
        if isinstance(series := reading.channels, Series):
            subject += f" at {series.name} {about(series.at(apparatus.own_setting(row))[channel])}"
        elif series:
            subject += f" for {series[channel]}"
        return cls(reading, channel, subject, means[:, channel], low, high, float(noise[channel]))

    @property
    def is_decisive(self) -> bool:
        """Whether the predictions differ by more than the noise scatters a reading."""
        return self.high - self.low > 3.3 * self.noise  # the width of 90% of a Gaussian

    @property
    def noise_in_words(self) -> str:
        return f"{about(100 * self.noise, 1)}%" if self.reading.quantity.axis == "log" else about(self.noise, 2)

    def verdict(self, result: Any) -> str:
        number, margin = self.reading.to_numbers(result)[self.channel], _SURPRISE * self.noise
        if not self.low - margin <= number <= self.high + margin:
            return f"{'lower' if number < self.low else 'higher'} than I expected"
        if not self.is_decisive:
            return "as I expected"
        third = int(np.clip(3 * (number - self.low) / (self.high - self.low), 0, 2))
        return f"{('at the low end', 'in the middle', 'at the high end')[third]} of what I expected"


def observed(reading: Reading, values: Values, forecast: Forecast | None) -> str:
    result = values[reading.name]
    if reading.channels is None:
        return f"The {reading.name} was {about(result)}" + (f", {forecast.verdict(result)}." if forecast else ".")
    if isinstance(reading.channels, Series):
        told = _course(reading.channels.name, values[reading.channels.name], result)
    else:
        largest = sorted(result, key=lambda channel: -abs(result[channel]))[:_MOST_CHANNELS]
        told = "was " + listed([f"{about(result[channel], 2)} for {channel}" for channel in largest])
    if forecast is None:
        return f"The {reading.name} {told}."
    watched = about(reading.from_model(reading.to_numbers(result)[forecast.channel]), 2)
    return f"The {reading.name} {told}. At {watched}, {forecast.subject} was {forecast.verdict(result)}."


def _course(axis: str, places: list[float], results: list[float]) -> str:
    first, last, highest = (about(result, 2) for result in (results[0], results[-1], max(results)))
    if highest in (first, last):
        return f"went from {first} to {last}"
    return f"went from {first} to {last}, by way of {highest} at {axis} {about(places[int(np.argmax(results))])}"
