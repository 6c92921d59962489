"""The bits of every released id. Run as a script, this adds the ids that the file lacks, and changes none."""

import copy
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from chemlab_gym import Lab, families
from chemlab_gym.engine.actions import Standing, settings_at
from chemlab_gym.text import MODES, LabEpisode

GOLDEN = Path(__file__).with_name("golden_episodes.json")
SPLITS = {"train": {}, "eval": {}, "challenge": {"salt": "pepper"}}


def digest(*parts):
    content = b"".join(part.encode() if isinstance(part, str) else part.tobytes() for part in parts)
    return hashlib.sha256(content).hexdigest()[:16]


def is_refused(batch, actions):
    """The episodes were pinned when any operation that was refused handed in the answer."""
    settings = actions[:, 1 : 1 + len(batch.family.settings)]
    return np.isinf(settings_at(batch.family, Standing.of(batch), settings.astype(np.float32))[1])


def one_episode(family, **options):
    env = gym.make(family.id, **options)
    env.reset(seed=2026)
    observations, lab, size = [env.reset()[0]], env.unwrapped.lab, env.action_space.shape[0]
    for turn in range(lab.budget):
        action = np.r_[-1, (0.37 * turn + 0.61 * np.arange(1, size)) % 1.6 - 0.9]
        trial = copy.deepcopy(env)
        trial.step(action)
        if len(trial.unwrapped.lab.readings) > len(lab.readings):  # it is not refused
            observations.append(env.step(action)[0])
    exact = copy.deepcopy(lab).submit().solution
    near = {name: value * 1.01 if isinstance(value, float) else value for name, value in exact.items()}
    grade = lab.submit(**near | {name: min(near[name], high) for name, (_, high) in lab.family.answer_limits.items()})
    return {
        "given": [lab.given[name] for name in family.given],
        "truth": list(grade.truth.values()),
        "readings": [list(reading.values()) for reading in lab.readings],
        "solution": list(exact.values()),
        "grade": [grade.reward, *grade.parts.values()],
        "observations": digest(*observations),
    }


def many_episodes(family, **options):
    """Enough to show a change that moves the last bit of a few rewards in a hundred."""
    count = 1000 if family.apparatus.one_number_a_turn else 24
    envs = gym.make_vec(family.id, count, tolerance=30, **options)
    seen = [envs.reset(seed=7)[0]]
    for turn in range(2 * family.budget + 3):
        actions = (0.7548 * (turn + np.arange(envs.action_space.low.size)) ** 2 % 2 - 1).reshape(count, -1)
        actions[:, 0] = np.where(is_refused(envs.batch, actions), 1, -1) if family.bench else -1
        seen += envs.step(actions)[:3]
    return digest(*seen)


def prompts(family, **options):
    episodes = {mode: LabEpisode(Lab(family, 2026, **options), mode) for mode in MODES}
    return {mode: digest(episode.prompt(), json.dumps(episode.toolbox.schemas())) for mode, episode in episodes.items()}


def played(family, level=None):
    episodes = {}
    for split, extra in SPLITS.items():
        options = {"split": split, "level": level, **extra}
        digests = {"batch": many_episodes(family, **options), "prompts": prompts(family, **options)}
        episodes[f"{family.id} {split}" + f" level {level}" * bool(level)] = one_episode(family, **options) | digests
    return episodes


def other_levels():
    return [(family, level) for family in families().values() for level in family.levels]


def check(family, level):
    golden = json.loads(GOLDEN.read_text())
    for name, episode in played(family, level).items():
        assert episode == golden[name], name


def test_golden_episodes_keep_every_bit(family):
    check(family, None)


@pytest.mark.slow
@pytest.mark.parametrize(("built_in", "level"), other_levels())
def test_so_do_the_other_levels(built_in, level):
    check(built_in, level)


def test_no_constant_depends_on_the_processor():
    code = (
        "import chemlab_gym; from chemlab_gym.engine.jit.compiler import kernel;"
        "from chemlab_gym.engine.steps import step;"
        "print([kernel(family, step)._snapshot.fingerprint for family in chemlab_gym.families().values()])"
    )
    optional = np.show_config("dicts")["SIMD Extensions"].get("found")
    if not optional:
        pytest.skip("this processor has no vector extension to switch off")
    plain = {"NPY_DISABLE_CPU_FEATURES": " ".join(optional), "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2"}
    native, without = (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, env=os.environ | extra).stdout
        for extra in ({}, plain)
    )
    assert native == without


if __name__ == "__main__":
    episodes = json.loads(GOLDEN.read_text())
    for family, level in [(family, None) for family in families().values()] + other_levels():
        if f"{family.id} train" + f" level {level}" * bool(level) not in episodes:
            episodes |= played(family, level)
    lines = [f"{json.dumps(name)}: {json.dumps(episode)}" for name, episode in episodes.items()]
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
