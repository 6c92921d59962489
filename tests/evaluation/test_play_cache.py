"""A slow `reference` shows its progress, and meets each task once."""

import dataclasses
from itertools import pairwise

import pytest

from chemlab_gym import get_family
from chemlab_gym.agents import AGENTS
from chemlab_gym.engine import cache
from chemlab_gym.evaluation import evaluate, play_cache, players, read_records


@pytest.fixture
def plays(monkeypatch):
    """The number of tasks in each batch that `reference` is given."""
    sizes, reference = [], AGENTS["reference"]
    monkeypatch.setitem(AGENTS, "reference", lambda batch, effort: (sizes.append(batch.size), reference(batch, effort)))
    return sizes


@pytest.fixture
def store(monkeypatch, tmp_path):
    """Every agent counts as slow, and its plays go to an empty folder, while kernels stay where they are."""
    path, folder = cache._path, tmp_path / "cache"
    monkeypatch.setattr(players, "SLOW_SECONDS", -1)
    monkeypatch.setattr(
        cache, "_path", lambda n, key: folder / path(n, key).name if n.endswith("-play") else path(n, key)
    )
    return folder


def test_within_a_run_and_from_the_file(plays, monkeypatch, tmp_path):
    monkeypatch.setattr(play_cache, "read_entry", lambda name, key: None)
    monkeypatch.setattr(play_cache, "write_entry", lambda name, key, payload: None)
    out = tmp_path / "results.jsonl"
    evaluate("kinetics", ["random", "reference", "blind"], 5, out=out)
    assert sum(plays) == 5
    added = evaluate("kinetics", "oracle", 7, out=out)
    assert sum(plays) == 7
    assert added == evaluate("kinetics", "oracle", 7)


def test_across_runs_with_the_same_lines(plays, store, tmp_path):
    run = {"families": "uvvis", "agents": ["random", "reference"], "episodes": 3, "repeats": 2}
    evaluate(**run | {"agents": "blind"})
    assert plays == [1] * 6
    evaluate(**run, out=tmp_path / "first")
    evaluate(**run, out=tmp_path / "second")
    assert plays == [1] * 6
    for entry in store.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    evaluate(**run, out=tmp_path / "afresh")
    assert plays == [1] * 12
    assert len({(tmp_path / name).read_bytes() for name in ("first", "second", "afresh")}) == 1


def test_all_that_a_score_depends_on_is_in_the_key(plays, store, monkeypatch):
    kinetics = get_family("kinetics")
    others = [{}, {"seed": 1}, {"salt": "x"}, {"split": "train"}, {"noise": 2}, {"tolerance": 2}, {"budget": 3}]
    others += [{"effort": 2}, {"families": dataclasses.replace(kinetics, budget=5)}]
    for count, other in enumerate(others, 1):
        evaluate(**{"families": kinetics, "agents": "reference", "episodes": 1, **other})
        assert len(plays) == count
    monkeypatch.setattr(play_cache, "_edition", lambda: "edited")
    evaluate(kinetics, "reference", 1)
    assert len(plays) == len(others) + 1


def test_the_cache_shows_neither_the_salt_nor_an_answer(store, tmp_path):
    evaluate("kinetics", "reference", 2, salt="pepper", out=tmp_path / "results.jsonl")
    stored = b"".join(entry.name.encode() + entry.read_bytes() for entry in store.iterdir())
    records = list(read_records(tmp_path / "results.jsonl"))
    secrets = [repr(value)[:7] for record in records for value in (record["truth"] | record["answer"]).values()]
    assert len(list(store.iterdir())) == 2
    assert not any(secret.encode() in stored for secret in ("pepper", "achievable", *secrets))


def test_progress_moves_with_each_slow_episode(store):
    seen = []
    evaluate("kinetics", "random", 3, progress=lambda *state: seen.append(state))
    steps = [after for before, after in pairwise(seen) if after[0] != before[0]]
    notes = ["kinetics: random", "kinetics: reference"] * 3
    assert steps == [(done, 6, note) for done, note in enumerate(notes, 1)]
