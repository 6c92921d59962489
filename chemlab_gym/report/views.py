"""One recorded episode as the page's script takes it: tables, a transcript, and scenes in thousandths of the axes."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chemlab_gym.declaration.wording import brief
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation import lab_of
from chemlab_gym.evaluation.results.editions import is_retired
from chemlab_gym.evaluation.results.recording import grade_in
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.gyms.rendering import logbook
from chemlab_gym.lab import Lab
from chemlab_gym.plots.episode import scenes_of
from chemlab_gym.plots.scales import Ruler
from chemlab_gym.plots.scene import Curves, Scene
from chemlab_gym.registry import families
from chemlab_gym.report.transcripts import as_text, turns_of

_CURVE_POINTS = 160
_GAP = -9999  # where a curve has no value


def opened(record: Record) -> Record:
    page: Record = {
        "error": None if record.get("error") is None else as_text(record["error"]),
        "transcript": turns_of(record.get("transcript")),
    }
    if "truth" not in record:
        return page
    try:
        lab = lab_of(record)
    except (ChemLabError, KeyError) as error:
        kept = {name: record[name] for name in ("given", "readings", "answer", "truth")}
        is_known = record["family"] in families()
        reason = f"the record does not fit the family ({error})" if is_known else "its family needs --load"
        return page | {"notice": f"No picture: {reason}.", "raw": as_text(kept)}
    return page | _laboratory(lab, record)


def _laboratory(lab: Lab, record: Record) -> Record:
    family, grade = lab.family, lab.grade
    assert grade is not None
    notice = f"{record['id']} has given way to {family.id}. The scores are as recorded." if is_retired(record) else None
    if abs(grade.reward - record["reward"]) > 1e-6:
        notice = f"The scores are as recorded. Today this answer would get {grade.reward:.3f}; see chemlab replay."
        reward, *parts = grade_in(record, family)
        grade = replace(grade, reward=reward, score=reward, parts=dict(zip(family.part_names, parts, strict=True)))
    return {
        "notice": notice,
        "points": grade.points_table(),
        "task": family.task,
        "rules": grade.rules_table(),
        "values": grade.value_tables(),
        "readings": logbook(family, lab.readings),
        "given": [("given", ""), *((name, brief(record["given"][name])) for name in family.given)],
        "scenes": list(map(_flattened, scenes_of(lab, grade, points=_CURVE_POINTS))),
    }


def _flattened(scene: Scene) -> Record:
    x, y = scene.x, scene.y

    def lines(curves: Curves) -> list[Any]:
        heights = (_steps(y, line) for line in (curves.truth, curves.answer, curves.link))
        return [curves.look.colour, _steps(x, curves.grid), *heights]

    marks = zip(_thousandths(x, scene.points[:, 0]), _thousandths(y, scene.points[:, 1:]), scene.looks, strict=True)
    return {
        "x": _axis(x),
        "y": _axis(y, 2 if scene.is_state else 6),
        "shade": _axis(scene.shade) if scene.shade else None,
        "marks": [[across, *ups, look.colour, look.marker] for across, ups, look in marks],
        "looks": scene.key,
        "numbers": [[_thousandths(x, at), _thousandths(y, up), *label] for at, up, *label in scene.numbers()],
        "curves": list(map(lines, scene.curves)),
        "followUps": {whose: _thousandths(x, at) for whose, at in scene.follow_ups.items()},
        "bars": [1000 * scene.bars / (x.end - x.start), _thousandths(y, scene.foot)] if scene.bars else None,
        "isState": scene.is_state,
    }


@lru_cache(64)
def _axis(scale: Ruler, most: int = 6) -> Record:
    ticks = scale.ticks(most)
    return {"label": scale.label, "ticks": list(zip(_thousandths(scale, list(ticks)), ticks.values(), strict=True))}


def _places(scale: Ruler, values: ArrayLike) -> NDArray[np.int64]:
    places = np.rint(1000 * np.minimum(np.maximum(scale.fraction(values), -3), 4))
    return np.where(np.isnan(places), _GAP, places).astype(np.int64)


def _thousandths(scale: Ruler, values: ArrayLike) -> Any:
    return _places(scale, values).tolist()


def _steps(scale: Ruler, values: ArrayLike | None) -> Any:
    """From each point to the next, which compresses far better."""
    if values is None:
        return None
    places = _places(scale, values)
    places[1:] -= places[:-1].copy()
    return places.tolist()
