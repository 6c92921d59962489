"""The chart of a laboratory that reads one number: the readings against one setting, and curves along it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from chemlab_gym.bayes import Posterior, predict
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import unknown
from chemlab_gym.grades import Grade
from chemlab_gym.plots import estimates, style
from chemlab_gym.plots.scales import Ruler
from chemlab_gym.plots.scene import SHADE_COLOURS, SHADES, Curves, Look, Scene, in_units, y_scale

MOST_CURVES = 8
_TIME_UNITS = ("ms", "s", "min", "h", "d")


@dataclass(frozen=True)
class Roles:
    """Which setting is the x axis, which is told by colour, and which by marker."""

    family: Family
    across: str
    shade: str | None
    choices: tuple[str, ...]

    def column(self, name: str) -> int:
        return list(self.family.settings).index(name)

    def looks(self, settings: Floats) -> list[Look]:
        fields, kinds, names = self.family.settings, np.zeros(len(settings), int), []
        for name in self.choices:
            chosen = settings[:, self.column(name)].astype(int)
            kinds = kinds * int(fields[name].high + 1) + chosen
            names.append([str(fields[name].to_value(number)) for number in chosen])
        colours = [style.SERIES[kind % len(style.SERIES)] for kind in kinds]
        if self.shade:
            depths = Ruler.of(fields[self.shade]).fraction(settings[:, self.column(self.shade)])
            colours = [SHADE_COLOURS[min(max(int(depth * SHADES.N), 0), SHADES.N - 1)] for depth in depths.tolist()]
        return [
            Look(colour, style.MARKERS[kind % len(style.MARKERS)], ", ".join(options))
            for colour, kind, *options in zip(colours, kinds, *names, strict=True)
        ]


@cache
def roles_of(family: Family, across: str | None = None) -> Roles:
    settings = family.settings
    if across is not None and across not in settings:
        raise unknown("setting", across, settings)
    choices = [name for name, q in settings.items() if isinstance(q, Choice)]
    continuous = [name for name, q in settings.items() if name not in choices and q.low < q.high]

    def claim(name: str) -> tuple[bool, ...]:
        tabulated = family.table is not None and family.table.setting == name
        return tabulated, name in family.apparatus.bounds, settings[name].unit in _TIME_UNITS

    across = across or max(continuous or choices or settings, key=claim)
    shade = next((name for name in continuous if name != across), None)
    return Roles(family, across, shade, tuple(name for name in choices if name != across))


def sweep_scene(
    roles: Roles,
    known: Floats,
    rows: Floats,
    grade: Grade | None,
    posterior: Posterior | None,
    points: int,
    steady: bool,
) -> Scene:
    family, across = roles.family, roles.column(roles.across)
    settings, results, reading = rows[:, :-1], rows[:, -1], family.apparatus.only_reading
    assert reading is not None
    quantity = reading.quantity

    x = Ruler.of(family.settings[roles.across])
    conditions = _conditions(roles, settings)
    grid, sweeps = _sweeps(x, conditions, across, points)
    truth = answer = None
    if grade:
        hidden = np.array(family.hidden.to_numbers(grade.truth, {}))
        means, deviations = predict(family, hidden, known, np.concatenate([settings, *sweeps]))
        noise, truth = deviations[: len(settings)], in_units(quantity, means[len(settings) :]).reshape(len(sweeps), -1)
        implied = estimates.implied_sample(grade, known)
        if implied is not None and np.isfinite(implied).all():
            answer = in_units(quantity, predict(family, implied, known, sweeps)[0])
    else:
        noise = estimates.apparent_noise(family, known, rows)[:, 0]
    bands = None
    if posterior:
        bands = in_units(quantity, estimates.band(posterior, known, sweeps)).swapaxes(0, 1)

    ends = (in_units(quantity, results + side * np.nan_to_num(noise)) for side in (0, -1, 1))
    marks = np.column_stack([settings[:, across], *ends])
    curves = [
        Curves(look, grid, *(None if lines is None else lines[row] for lines in (truth, answer, bands)))
        for row, look in enumerate(roles.looks(conditions))
    ]
    y = y_scale(quantity, marks[:, 1], None if steady else truth if truth is not None else bands, steady)
    follow_ups = _follow_ups(roles, grade) if grade else {}
    shade, looks = Ruler.of(family.settings[roles.shade]) if roles.shade else None, roles.looks(settings)
    kinds = {look.name: look for look in sorted(looks, key=lambda look: style.MARKERS.index(look.marker))}
    key = [look._replace(colour=style.MUTED) if shade else look for look in kinds.values()]
    numbered = {point: point for point in range(len(marks))}
    return Scene(x.with_margins(), y, marks, looks, key, curves, numbered, follow_ups, shade)


def _conditions(roles: Roles, settings: Floats) -> Floats:
    """The values of the other settings that get a curve: those of the readings, or else the middle of the limits."""
    if not len(settings):
        quantities = roles.family.settings.values()
        return np.array([[0 if isinstance(q, Choice) else Ruler.of(q).value(0.5) for q in quantities]], float)
    others = settings.copy()
    others[:, roles.column(roles.across)] = 0
    distinct = np.array(sorted(set(map(tuple, others.tolist()))))
    return np.take(distinct, np.linspace(0, len(distinct) - 1, min(len(distinct), MOST_CURVES)).round().astype(int), 0)


def _sweeps(x: Ruler, conditions: Floats, across: int, points: int) -> tuple[Floats, Floats]:
    """The x of a curve, and the settings along each (conditions, points, settings)."""
    if x.kind == "choice":  # a short level line at each option
        values = np.repeat(np.arange(len(x.options), dtype=float), 3)
        grid = values + np.tile([-0.3, 0.3, np.nan], len(x.options))
    else:
        grid = values = np.clip(x.value(np.linspace(0, 1, points)), min(x.start, x.end), max(x.start, x.end))
    sweeps = np.repeat(conditions[:, None], len(values), axis=1)
    sweeps[..., across] = values
    return grid, sweeps


def _follow_ups(roles: Roles, grade: Grade) -> dict[str, float]:
    answers = {"answer": grade.answer, "best": grade.solution if grade.family.design else None}
    return {
        whose: field.to_number(name, answer[name])
        for name, field in roles.family.answers.items()
        for whose, answer in answers.items()
        if answer and field.follows == roles.across
    }
