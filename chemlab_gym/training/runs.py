"""What a training run is, and how the model of an earlier one is found again."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.options import Options, stream_keys
from chemlab_gym.training.aids import Aids
from chemlab_gym.training.run_folder import attributes_of, models_in
from chemlab_gym.training.settings import Settings


@dataclass(frozen=True)
class Run:
    """All that decides a model, but for the number of steps."""

    family: Family
    seed: int
    options: Options
    aids: Aids
    settings: Settings

    def record(self) -> dict[str, Any]:
        """As a model keeps it. Of a salt, that is only enough to notice another."""
        salt, level = self.options.salt, self.family.level if self.family.levels else None
        options = vars(self.options) | {
            "level": level,
            "budget": self.options.budget or self.family.budget,
            "salt": stream_keys("", "", salt, 0)[:2].hex() if salt else None,
        }
        record = {"family": self.family.id, "seed": self.seed, **options, **asdict(self.aids), **asdict(self.settings)}
        return dict(json.loads(json.dumps(record, default=float)))

    def furthest_model(self, folder: Path, steps: int) -> bytes:
        """Of this same run, finished or not."""
        record, same, problem = self.record(), {}, f"there is no run to resume in {folder}"
        for file in models_in(folder):
            saved = attributes_of(content := file.read_bytes(), file)
            began = saved.get("chemlab_run", {})
            if not (began.get("supervised") or "group" in began):  # 0.2.0 learnt from the reward with another network
                problem = f"{file} is not from this version's `chemlab train`, so it cannot be resumed"
            elif name := next((name for name in record if began.get(name, record[name]) != record[name]), None):
                had = f"{name} {shown(began[name])}, not {shown(record[name])}"
                problem = f"{file} was trained with {'another salt' if name == 'salt' else had}; resume it as it began"
            else:
                same[saved["num_timesteps"]] = file, content
        if not same:
            raise ChemLabError(problem)
        file, content = same[done := max(same)]
        if done >= steps and file.parent == folder:
            raise ChemLabError(f"{file} has finished its {done:,} steps; to train it further, ask for more")
        return content
