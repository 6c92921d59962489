"""What a titration curve shows: how many protons, whether the first is strong, and where the burette began."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.acids import METER_SD, WILD, Flask
from chemlab_gym.fitting.model import Model, Values
from chemlab_gym.fitting.solver import Points, Solution, solve

_CLEARLY = 3  # a richer model must divide the sum of squares by this
_ROUGHLY = 1e-4
_STRONG = -10.0  # the pKa that stands for a strong acid; 14 less this, for a strong base


class Trial(NamedTuple):
    flask: Flask
    model: Model
    solution: Solution
    points: Points

    @classmethod
    def of(cls, flask: Flask, model: Model, points: Points, held: Values) -> "Trial":
        return cls(flask, model, solve(model, points, held, _ROUGHLY), points)

    @property
    def squares(self) -> float:
        """Without the worst few readings, so that none decides, and no less than rounding would leave."""
        squares = np.sort(self.solution.residuals**2)
        return float(squares[: -1 - len(squares) // 20].sum() + len(squares) * (METER_SD / 4) ** 2)

    @property
    def pks(self) -> list[float]:
        """In the order of the steps: pKa for an acid, and pKb for a base."""
        values = [self.solution.values[name] for name in self.flask.pkas]
        return sorted(values if self.flask.is_acid else [14 - value for value in values])

    @property
    def merges(self) -> bool:
        """Whether some end point has no jump."""
        return bool(np.diff(self.pks).min(initial=14) < 3)

    def changed(self, holding: Values | None = None, freeing: Collection[str] = ()) -> "Trial":
        values, holding = self.solution.values, holding or {}
        held = {name: value for name, value in values.items() if name not in (*self.solution.free, *freeing)}
        defaults = {name: value for name, value in self.model.held.items() if name not in freeing} | {**holding}
        model = self.model._replace(held=defaults, starts=[values, *self.model.starts])
        return Trial.of(self.flask, model, self.points, held | {**holding})


def simplest(trials: list[list[Trial]]) -> Trial:
    """Of the trials for each number of protons in turn, the first that no later one clearly beats."""
    best, doubt = min(trials[0], key=lambda own: own.squares), None
    for rivals in trials[1:]:
        if not (credible := [own for own in rivals if _shows_every_step(own, best)]):
            continue
        trial = min(credible, key=lambda own: own.squares)
        # A meter that is off lowers the end of the curve as a very weak step does, so both are then allowed one.
        before, after = (own.changed(freeing=["ph_offset"]) if trial.pks[-1] >= 11 else own for own in (best, trial))
        if (gain := before.squares / after.squares) > _CLEARLY:
            best, doubt = trial, None
        elif trial.merges and best.pks[0] > 2.2 and gain > (0.5 if best.merges else 1.5):
            doubt = doubt or trial
    if doubt:
        counts = f"{best.flask.protons} protons from {doubt.flask.protons}".replace("1 protons", "1 proton")
        raise ChemLabError(f"the curve has too few jumps to tell {counts}; say which with --protons")
    return best


def _shows_every_step(trial: Trial, simpler: Trial) -> bool:
    """A step is not taken on trust where a fault would look the same.

    Two steps 0.6 apart have the very curve of one, and a slow electrode flattens the end as a last, weak step does.
    """
    values, count, pks = trial.solution.values, trial.flask.protons, trial.pks
    near = trial.points.x[abs(trial.solution.residuals) < 3 * WILD]
    reached = (near.max(initial=values["origin"]) - values["origin"]) / values["end_point_1"]
    if np.diff(pks).min() < (1.0 if count == 2 else 1.2):
        return False
    if pks[-1] < 11:
        return bool(reached > count - 0.7 * (pks[-1] < 9))
    # As in phosphoric acid. After two jumps, such a step changes no end point.
    return bool(count == 3 and simpler.flask.protons == 2 and not simpler.merges and pks[1] < 9 and reached > 2)


def with_late_start(trial: Trial) -> Trial:
    """Readings that begin above 0 may be those of a burette that was not zeroed."""
    if trial.points.x[0] <= 0 or trial.solution.freedom < 4 or "origin" in trial.solution.free:
        return trial
    late = trial.changed(freeing=["origin"])
    return late if _CLEARLY * late.squares < trial.squares and late.solution.values["origin"] > 0 else trial


def as_strong(trial: Trial) -> Trial:
    """A first step that is complete in water has no pKa to measure."""
    flask, solution, pk = trial.flask, trial.solution, trial.pks[0]
    name = (min if flask.is_acid else max)(flask.pkas, key=solution.values.__getitem__)
    if name not in solution.free or pk > (2.2 if flask.protons == 1 else 0.5) or len(solution.free) < 2:
        return trial
    strong = trial.changed({name: _STRONG if flask.is_acid else 14 - _STRONG})
    # A meter that is a little off makes a strong acid look slightly weak.
    is_plain = pk < 0.5 or trial.squares > len(trial.points.x) * METER_SD**2
    return strong if is_plain or strong.changed(freeing=["ph_offset"]).squares < _CLEARLY * trial.squares else trial
