"""The agent that works as a chemist would: evenly spaced readings and a weighted least-squares fit."""

from itertools import product

import numpy as np
from scipy.optimize import least_squares

from chemlab_gym.agents.protocols import even_protocol
from chemlab_gym.agents.schedules import follow
from chemlab_gym.bayes import Belief
from chemlab_gym.bayes.inference.method import count_structures
from chemlab_gym.bayes.inference.prior import prior_positions
from chemlab_gym.bayes.simulator import hidden_at, predict
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import answers_for
from chemlab_gym.engine.ledger import Floats

_STARTS, _MOST_STRUCTURES = 256, 16
_STEP = 1e-7


def classical(batch: Batch) -> None:
    follow(batch, even_protocol(batch.family, batch.budget))
    evidence = batch.evidence()
    family, rows = batch.family, [rows[:taken] for rows, taken in zip(evidence.readings, evidence.taken, strict=True)]
    if count_structures(family) <= _MOST_STRUCTURES:
        starts = [_each_structure(family)] * batch.size
    else:  # too many to try, so it is told the likeliest
        cloud = Belief(family, batch.size).update(evidence).running().cloud
        starts = [
            [positions[None, :, best]] for positions, best in zip(cloud.positions, cloud.weights.argmax(1), strict=True)
        ]
    fits = [_fit(family, *task) for task in zip(evidence.given, rows, starts, strict=True)]
    batch.submit(answers_for(family, np.array(fits), evidence.given, evidence.readings))


def _each_structure(family: Family) -> list[Floats]:
    """For each, points across the prior (starts, draws)."""
    choices = {d: len(q.options) for d, q in enumerate(family.draws.values()) if isinstance(q, Choice)}
    groups = []
    for bins in product(*((2 * np.arange(count) + 1) / count - 1 for count in choices.values())):
        groups.append(prior_positions(family, _STARTS).T.copy())
        groups[-1][:, list(choices)] = bins
    return groups


def _fit(family: Family, given: Floats, rows: Floats, groups: list[Floats]) -> Floats:
    """The hidden values that fit best within their known ranges, from the best start of each group."""
    settings, results = np.hsplit(rows, [len(family.settings)])
    free = np.array([not isinstance(quantity, Choice) for quantity in family.draws.values()])
    read = (np.arange(results.shape[1]) < np.c_[[family.apparatus.operation_in(row).width for row in rows]]).ravel()
    results = results.ravel()[read]

    def model(positions: Floats) -> tuple[Floats, Floats]:
        hidden = hidden_at(family, positions, given)[..., None, :]
        mean, sd = (
            part.reshape(*positions.shape[:-1], -1)[..., read] for part in predict(family, hidden, given, settings)
        )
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

    # The second fit has the first one's weights.
    fits = [refine(refine(starts[misfit(starts).argmin()])) for starts in groups]
    return hidden_at(family, min(fits, key=lambda fit: float(misfit(fit))), given)
