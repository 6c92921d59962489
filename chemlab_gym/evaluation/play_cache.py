"""The plays of slow built-in agents, kept in the cache so that no task is thought through twice.

An entry is masked with a stream that only the task's own seed, salt and hidden values give, so it shows none of them.
"""

import hashlib
import json
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

import chemlab_gym
from chemlab_gym.agents import AGENTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.cache import read_entry, write_entry
from chemlab_gym.engine.jit.compiler import fingerprint
from chemlab_gym.engine.slot import Slot
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.evaluation.results.settings import Settings


class Memo:
    """Of one agent on the fresh episode of a batch of one."""

    def __init__(self, agent: str, batch: Batch, settings: Settings) -> None:
        self._slot = slot = Slot(batch, 0)
        self._name = f"{batch.family.name}-play"
        code = AGENTS[agent].__module__, AGENTS[agent].__qualname__, _edition(), fingerprint(batch.family)
        task = vars(batch.options), batch.budget, slot.public_key, slot.given, slot.hidden, slot.tolerance
        self._key = code, task, batch.configured("replicate"), settings.effort

    def replay(self) -> Record | None:
        """If the play is known, make its moves again, and give what the posterior said of it."""
        if (stored := read_entry(self._name, self._key)) is None:
            return None
        settings, answer, judged = json.loads(self._masked(stored))
        if settings:
            self._slot.measure(np.array(settings))
        self._slot.submit(answer)
        return dict(judged)

    def keep(self, judged: Record) -> None:
        settings = self._slot.rows[:, : len(self._slot.batch.family.settings)].tolist()
        write_entry(self._name, self._key, self._masked(json.dumps([settings, self._slot.answer, judged]).encode()))

    def _masked(self, content: bytes) -> bytes:
        mask = hashlib.shake_256(ascii(self._key).encode()).digest(len(content))
        return (int.from_bytes(content) ^ int.from_bytes(mask)).to_bytes(len(content))


@cache
def _edition() -> str:
    """Of this package's source, and of what computes for it."""
    digest = hashlib.sha256(repr([sys.version, *map(version, ("numpy", "numba", "scipy"))]).encode())
    for path in sorted(Path(chemlab_gym.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
