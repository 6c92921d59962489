import subprocess
import sys

import numba
import pytest
from laboratories import OVEN

from chemlab_gym import get_family
from chemlab_gym.evaluation.warming import warming

KINETICS, BUFFER, UVVIS = map(get_family, ("kinetics", "buffer", "uvvis"))


@pytest.fixture
def helpers(monkeypatch, tmp_path):
    """Those that are started on three cores, with an empty cache."""
    started = []

    class Watched(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setenv("CHEMLAB_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setattr(subprocess, "Popen", Watched)
    return started


def test_only_a_first_run_has_helpers_and_none_outlives_it(helpers):
    with pytest.raises(KeyboardInterrupt), warming([KINETICS, OVEN, BUFFER, UVVIS]):
        raise KeyboardInterrupt
    assert [helper.args[-1] for helper in helpers] == ['[["uvvis", null]]', '[["buffer", null]]']
    assert all(helper.returncode is not None for helper in helpers)
    with warming([KINETICS, BUFFER, UVVIS]):
        assert len(helpers) == 2


def test_there_are_none_on_one_core(helpers, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    with warming([KINETICS, BUFFER]):
        assert not helpers


def test_there_are_none_where_the_cache_cannot_be_written(helpers, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CHEMLAB_CACHE_DIR", str(tmp_path / "file"))
    with warming([KINETICS, BUFFER]):
        assert not helpers


@pytest.mark.slow
def test_a_helper_leaves_nothing_for_the_run_to_compile(helpers, tmp_path):
    with warming([KINETICS, BUFFER]):
        assert helpers[0].wait(300) == 0
    compiled = set(tmp_path.iterdir())
    subprocess.run([sys.executable, "-m", "chemlab_gym.cli", "eval", "--family", "buffer"], check=True)
    assert all(entry.name.startswith("buffer-play-") for entry in set(tmp_path.iterdir()) - compiled)
