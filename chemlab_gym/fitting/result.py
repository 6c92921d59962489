"""What a fit found."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import ArrayLike

from chemlab_gym.errors import printable
from chemlab_gym.fitting.checks import Misfit, NextMeasurement
from chemlab_gym.fitting.model import Floats, Readings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = "chemlab-fit/1"


class Estimate(NamedTuple):
    """One parameter of a fit, in the data's units, with its standard error."""

    value: float
    stderr: float  # 0 if it was fixed, and infinite if the readings say nothing about it
    meaning: str


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `fit` found: `estimates` by name, whether the model `fits`, and the best `next_measurement`."""

    equation: str
    estimates: dict[str, Estimate]
    fixed: tuple[str, ...]
    fits: bool  # False if the readings speak against the model, by enough to matter
    misfit: Misfit | None
    undetermined: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    next_measurement: NextMeasurement
    residual_sd: float  # of ln y, where `log_y`
    sum_of_squares: float
    log_y: bool
    readings: Readings  # those that were fitted
    predict: Callable[[ArrayLike], Floats] = field(repr=False)
    draw: Callable[[str], "Figure"] = field(repr=False)  # from a title
    details: Mapping[str, Any]  # particular to the kind, such as `order`, `protons` or `ranking`
    next_subject: str = ""  # what to measure next, where there is a choice
    kind: str = ""

    def to_dict(self) -> dict[str, Any]:
        """As `chemlab fit --json` prints it. JSON has no infinity, so an infinite error is None."""
        after = {name: _finite(error) for name, error in self.next_measurement.expected_stderr.items()}
        shifts = {name: _finite(shift) for name, shift in (self.misfit.shifts if self.misfit else {}).items()}
        return {
            "estimates": {name: {"value": e.value, "stderr": _finite(e.stderr)} for name, e in self.estimates.items()},
            "fixed": list(self.fixed),
            "fits": self.fits,
            "misfit": self.misfit and {"evidence": self.misfit.evidence, "could_move": shifts},
            "undetermined": list(self.undetermined),
            "warnings": list(self.warnings),
            "next_measurement": {"x": self.next_measurement.x, "expected_stderr": after},
            "notes": list(self.notes),
            "residual_sd": self.residual_sd,
            "sum_of_squares": self.sum_of_squares,
            "points": len(self.readings.x),
            "columns": {"x": self.readings.x_name, "y": self.readings.y_name},
            "skipped_lines": list(self.readings.skipped_lines),
            **self.details,
            "kind": self.kind,
            "format": FORMAT,
        }

    def plot(self) -> "Figure":
        """The readings, the curve and the next measurement, above the residuals."""
        return self.draw(self.kind.capitalize() + ("" if self.fits else ": the model does not fit"))

    def __repr__(self) -> str:
        readings = self.readings
        lines = [
            f"{self.kind}: {self.equation}",
            f"x is {readings.x_name!r} and y is {readings.y_name!r}; {len(readings.x):,} readings, "
            f"residual sd {self.residual_sd:.3g}{' in ln y' if self.log_y else ''}",
            *self.notes,
            "",
            *self._table(),
            "",
            *(f"Warning: {warning}." for warning in self.warnings),
            self._recommendation(),
        ]
        return "\n".join(map(printable, lines))

    def _table(self) -> list[str]:
        rows = [
            (name, f"{value:.6g}", "(fixed)" if name in self.fixed else f"+- {stderr:.3g}", meaning)
            for name, (value, stderr, meaning) in self.estimates.items()
        ]
        first, second, third = (max(len(row[column]) for row in rows) for column in range(3))
        return [f"  {name:<{first}}  {value:>{second}} {error:<{third}}  {text}" for name, value, error, text in rows]

    def _recommendation(self) -> str:
        x, expected = self.next_measurement
        changes = [
            f"{name} from {before:.3g} to {error:.3g}"
            for name, error in expected.items()
            if name not in self.undetermined and error < 0.99 * (before := self.estimates[name].stderr)
        ]
        gain = f" It should take the error of {', of '.join(changes)}." if changes and self.fits else ""
        lead = f"Next measurement{'' if self.fits else ', going by this model'}"
        return f"{lead}: {self.next_subject}{self.readings.x_name} = {x:.10g}.{gain}"


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
