"""The agent that works as a chemist would: evenly spaced readings and a weighted least-squares fit."""

from itertools import product

import numpy as np
from scipy.optimize import least_squares

from chemlab_gym.agents.schedules import even_schedule, follow
from chemlab_gym.bayes.belief import prior_positions
from chemlab_gym.bayes.model import hidden_at, predict
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import answers_for
from chemlab_gym.engine.ledger import Floats

_STARTS = 256
_STEP = 1e-7


def classical(batch: Batch) -> None:
    follow(batch, even_schedule(batch.family, batch.budget))
    evidence = batch.evidence()
    fits = [
        _fit(batch.family, given, readings) for given, readings in zip(evidence.given, evidence.readings, strict=True)
    ]
    batch.submit(answers_for(batch.family, np.array(fits), evidence.given, evidence.readings))


def _fit(family: Family, given: Floats, readings: Floats) -> Floats:
    """The hidden values that fit best within their known ranges, trying each option of any choice."""
    settings, results = readings[:, :-1], readings[:, -1]
    free = np.array([not isinstance(quantity, Choice) for quantity in family.draws.values()])

    def model(positions: Floats) -> tuple[Floats, Floats]:
        mean, sd = predict(family, hidden_at(family, positions, given)[..., None, :], given, settings)
        return mean, np.maximum(sd, 1e-9)

    def misfit(positions: Floats) -> Floats:
        mean, sd = model(positions)
        return np.asarray((((results - mean) / sd) ** 2 + 2 * np.log(sd)).sum(axis=-1))

    def refine(start: Floats) -> Floats:
        weights, probes = 1 / model(start)[1], np.tile(start, (free.sum() + 1, 1))
        offsets, latest = _STEP * np.eye(free.sum() + 1, free.sum(), -1), {}

        def residuals(values: Floats) -> Floats:  # with the Jacobian's probes in the same call
            probes[:, free] = values + offsets
            latest["rows"] = rows = (model(probes)[0] - results) * weights
            return np.asarray(rows[0])

        def jacobian(values: Floats) -> Floats:  # SciPy asks for it only where it has just had the residuals
            return np.asarray((latest["rows"][1:] - latest["rows"][0]).T / _STEP)

        fitted = start.copy()
        inside = np.clip(start[free], -0.999, 0.999)
        fitted[free] = least_squares(residuals, inside, jacobian, bounds=(-1, 1 - _STEP), xtol=1e-4, ftol=1e-4).x
        return fitted

    fits = []
    options = [quantity.options for quantity in family.draws.values() if isinstance(quantity, Choice)]
    for bins in product(*((2 * np.arange(len(names)) + 1) / len(names) - 1 for names in options)):
        starts = prior_positions(family, _STARTS).T.copy()
        starts[:, ~free] = bins
        fits.append(refine(refine(starts[misfit(starts).argmin()])))  # the second fit has the first one's weights
    return hidden_at(family, min(fits, key=lambda fit: float(misfit(fit))), given)
