"""One inference is behind `reference`, `achievable` and `Posterior`. A run may have more of it, or none."""

import json
import math

import pytest

from chemlab_gym import ChemLabError, Lab
from chemlab_gym.bayes import Belief, Posterior
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, players, read_records, replay


def by_the_posterior(lab):
    while step := Posterior.of(lab).next_reading():
        lab.measure(**step)
    return Posterior.of(lab).answer()


@pytest.mark.slow
def test_achievable_is_what_the_posteriors_answer_earns(family, tmp_path):
    evaluate(family, by_the_posterior, 2, out=tmp_path / "results.jsonl")
    for record in read_records(tmp_path / "results.jsonl"):
        assert record["achievable"] == pytest.approx(record["reward"], abs=1e-6)
        if not family.apparatus.state:  # on a bench, `reference` keeps its plan from turn to turn
            assert record["reference"] == pytest.approx(record["reward"], abs=1e-6)


def test_readings_that_nothing_explains_have_no_achievable(monkeypatch):
    monkeypatch.setattr(Belief, "unexplained", property(lambda belief: belief.cloud.seen > 0))
    monkeypatch.setattr(players, "SLOW_SECONDS", math.inf)  # or the cache would keep this verdict
    (row,) = evaluate("kinetics", "classical", 5, seed=7)
    assert row["achievable"] is None
    assert row["expected"] == row["reward"]


def test_the_effort_reaches_the_reference_and_is_never_pooled_with_another(tmp_path):
    path = tmp_path / "results.jsonl"
    assert not main(f"eval --family kinetics --agent reference --episodes 1 --effort 9 --out {path}".split())
    (record,), lab = read_records(path), Lab("kinetics", 0, split="eval")
    while step := Posterior.of(lab, effort=9).next_reading():
        lab.measure(**step)
    assert record["reward"] == pytest.approx(lab.submit(**Posterior.of(lab, effort=9).answer()).reward)
    assert record["reward"] != evaluate("kinetics", "reference", 1)[0]["reward"]
    assert not replay(path).mismatches
    with pytest.raises(ChemLabError, match="effort is 9"):
        evaluate("kinetics", "reference", 1, out=path)
    with pytest.raises(ChemLabError, match="effort"):
        evaluate("kinetics", effort=-1)


@pytest.mark.parametrize("tasks", ["--family network", pytest.param("--suite standard", marks=pytest.mark.slow)])
def test_an_agent_is_scored_without_any_inference(tasks, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Belief, "update", None)
    path = tmp_path / "results.jsonl"
    assert not main(f"eval {tasks} --agent oracle --episodes 2 --no-reference --json --out {path}".split())
    row = json.loads(capsys.readouterr().out)[-1]
    assert row["reward"] == pytest.approx(1, abs=0.01)
    assert [row[name] for name in ("reference", "gap", "expected", "achievable")] == [None] * 4
    assert not main(["replay", str(path)])
    assert not main(["report", str(path), "--out", str(tmp_path / "report.html")])
