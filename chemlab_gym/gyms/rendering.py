"""What `render()` gives in each mode."""

from typing import TYPE_CHECKING, Any

from chemlab_gym.declaration.wording import brief, budget_left
from chemlab_gym.errors import EpisodeError, unknown

if TYPE_CHECKING:
    from chemlab_gym.lab import Lab

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}


def checked_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in METADATA["render_modes"]:
        raise unknown("render_mode", mode, METADATA["render_modes"])
    return mode


def render(lab: "Lab", mode: str | None) -> Any:
    if mode and not lab.started:
        raise EpisodeError("there is nothing to render yet; call reset()")
    if mode == "rgb_array":
        return lab.frame()
    return _text(lab) if mode == "ansi" else None


def _text(lab: "Lab") -> str:
    given = lab.given
    lines = [f"{lab.family.title}: {budget_left(lab.family, lab.remaining, lab.budget)}"]
    lines.append("given: " + _pairs({name: given[name] for name in lab.family.given}))
    lines += [f"{number}. {_pairs(reading)}" for number, reading in enumerate(lab.readings, 1)]
    if lab.bench:
        lines.append("bench: " + _pairs(lab.bench))
    if grade := lab.grade:
        lines.append(_pairs({"reward": grade.reward, **grade.parts}))
    return "\n".join(lines) + "\n"


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {f'{value:.4g}' if isinstance(value, float) else brief(value)}" for name, value in values.items()
    )
