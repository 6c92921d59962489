"""Spare cores compile a first run's later families into the cache, while the run itself begins on the earlier ones."""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import numba

from chemlab_gym import __version__
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.cache import read_entry, write_entry
from chemlab_gym.engine.jit.compiler import fingerprint
from chemlab_gym.gyms.registration import is_built_in

MOST_HELPERS = 3  # each takes up to a gigabyte
_PLAY = """
import json, sys
from chemlab_gym.evaluation import evaluate
for name, level in json.loads(sys.argv[1]):
    evaluate(name, episodes=2, level=level)
"""


@contextmanager
def warming(families: Iterable[Family]) -> Iterator[None]:
    """Helpers work from the last family backwards. The run never waits for one, so it is no matter if one fails."""
    later = [family for family in families if is_built_in(family) and _claim(family)][:0:-1]
    count = min(len(later), vars(numba.config)["NUMBA_NUM_THREADS"] - 1, MOST_HELPERS)
    with ExitStack() as stack:
        for first in range(count):
            share = [(family.name, family.level if family.levels else None) for family in later[first::count]]
            quiet = subprocess.DEVNULL
            command = [sys.executable, "-P", "-c", _PLAY, json.dumps(share)]
            helper = stack.enter_context(subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet))
            stack.callback(helper.kill)
        yield


def _claim(family: Family) -> bool:
    """Whether this is the family's first run, and the cache can be written."""
    entry = f"{family.name}-warmed", (fingerprint(family), __version__, numba.__version__)
    if read_entry(*entry):
        return False
    write_entry(*entry, b"1")
    return bool(read_entry(*entry))
