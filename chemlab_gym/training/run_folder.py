"""The folder of a training run."""

import io
import json
import os
import tempfile
import zipfile
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from chemlab_gym.errors import ChemLabError

FORMAT_VERSION = 1
MODEL, UNFINISHED, LOGS = "model.zip", "unfinished", "tensorboard"
_FILES = ("curve.json", "curve.png", MODEL)


def models_in(folder: Path) -> list[Path]:
    """The unfinished ones, and then any finished one."""
    return [*sorted(folder.glob(f"{UNFINISHED}-*/{MODEL}")), *folder.glob(MODEL)]


def attributes_of(content: bytes, file: str | Path) -> dict[str, Any]:
    """Those of a saved model, as JSON: reading them runs none of its code."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return dict(json.loads(archive.read("data")))
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise ChemLabError(f"{file} is not a Stable-Baselines3 model") from None


class RunFolder:
    """A run writes only in an `unfinished-N/` of its own, so no two runs meet, and no draft displaces a model.

    A file is replaced whole or not at all.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()  # fail now, not after the training

    def save_model(self, model: Any) -> Path:
        content = io.BytesIO()
        model.save(content)
        return self._write(MODEL, content.getvalue())

    def log_folder(self, name: str | None) -> Path:
        """The one of this name, or else a new one."""
        return self._path / LOGS / Path(name).name if name else self._new_folder(f"{LOGS}/run")

    def save_curve(self, title: str, curve: dict[int, Any], ladder: dict[str, float], run: dict[str, Any]) -> None:
        from chemlab_gym.plots import learning_curve

        points = [{"steps": steps, **score} for steps, score in curve.items()]
        record = {"format": FORMAT_VERSION, "curve": points, "ladder": ladder, "run": run}
        self._write("curve.json", json.dumps(record, indent=1).encode())
        rewards, errors = ([point[key] for point in points] for key in ("reward", "reward_se"))
        picture = io.BytesIO()
        learning_curve(list(curve), rewards, errors, ladder, title).savefig(picture, format="png")
        self._write("curve.png", picture.getvalue())

    def finish(self) -> Path:
        """Move this run's files up into the folder, and those that were there to `earlier-N/`."""
        with FileLock(self._path / ".lock"):
            if any(os.path.lexists(self._path / name) for name in _FILES):
                _move_files(self._path, self._new_folder("earlier"))
            _move_files(self._own, self._path)
        with suppress(OSError):  # the user has put something in it
            self._own.rmdir()
        return self._path / MODEL

    @cached_property
    def _own(self) -> Path:
        return self._new_folder(UNFINISHED)

    def _new_folder(self, kind: str) -> Path:
        for number in count(1):
            with suppress(FileExistsError):
                (folder := self._path / f"{kind}-{number}").mkdir(parents=True)
                break
        return folder

    def _write(self, name: str, content: bytes) -> Path:
        draft = self._own / ".draft"
        try:
            with open(draft, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            return draft.replace(self._own / name)
        finally:
            draft.unlink(missing_ok=True)


def _move_files(source: Path, target: Path) -> None:
    for name in _FILES:
        with suppress(FileNotFoundError):
            (source / name).replace(target / name)
