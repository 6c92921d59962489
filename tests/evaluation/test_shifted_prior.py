import json

import pytest

from chemlab_gym import ChemLabError, load_tasks
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, read_records, replay, summarise
from chemlab_gym.report.groups import described
from chemlab_gym.report.results import Results

RATE = "rate_constant_per_min"
FAST = {RATE: (0.1, 2)}


def run(path, episodes=6, **options):
    return evaluate("kinetics", ["random"], episodes, out=path, **options)


def test_a_run_is_stored_resumed_and_replayed_with_its_ranges(tmp_path):
    path = tmp_path / "fast.jsonl"
    run(path, 3, hidden=FAST)
    [row] = run(path, hidden={RATE: [0.1, 2.0]})
    records = list(read_records(path))
    assert [0.1 <= record["truth"][RATE] <= 2 for record in records] == [True] * 6
    assert row["expected"] is None
    assert row["gap"] == pytest.approx(row["reward"] - row["reference"])
    assert RATE in described(records[0]["settings"])
    replayed = replay(path)
    assert (replayed.redrawn, replayed.mismatches, replayed.rows) == (6, [], [row])


@pytest.mark.parametrize("other", [{}, {"hidden": {RATE: (0.1, 1)}}, {"hidden": FAST, "given": {"baseline": (0, 0.1)}}])
def test_results_of_different_priors_are_never_pooled(tmp_path, other):
    first, second = tmp_path / "first.jsonl", tmp_path / "second.jsonl"
    run(first, hidden=FAST), run(second, **other)
    assert len({section.name for section in Results([first, second]).sections}) == 2
    for pool in (
        lambda: run(first, **other),
        lambda: run(second, hidden=FAST),
        lambda: replay(first, second),
        lambda: summarise([*read_records(first), *read_records(second)]),
    ):
        with pytest.raises(ChemLabError, match=r"other settings \((hidden|given) is"):
            pool()


def test_a_range_of_given_values_leaves_the_posterior_exact():
    [row] = evaluate("kinetics", ["random"], 400, given={"amplitude": (0.4, 0.6), "noise_sd": (0.01, 0.08)})
    assert row["expected"] == pytest.approx(row["reward"], abs=3 * row["reward_se"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "uvvis: unknown field"),
        ({"families": "kinetics", "information": True}, "the family's own prior"),
        ({"suite": "standard"}, "sets its own"),
        ({"families": "slab"}, "slab tasks have no"),
    ],
)
def test_what_cannot_take_ranges_is_refused_before_any_play(options, message, tmp_path):
    with pytest.raises(ChemLabError, match=message):
        evaluate(hidden=FAST, out=tmp_path / "results.jsonl", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_line_takes_ranges_options_and_pins(tmp_path, capsys):
    path = tmp_path / "results.jsonl"
    shifts = "--hidden km_mM=1:5 --hidden inhibition=competitive,uncompetitive --given relative_sd=0.01"
    assert not main(f"eval --family enzyme --agent oracle --episodes 2 --out {path} {shifts}".split())
    settings = next(read_records(path))["settings"]
    assert settings["hidden"] == {"km_mM": [1, 5], "inhibition": ["competitive", "uncompetitive"]}
    assert settings["given"] == {"relative_sd": 0.01}


def test_a_task_with_a_range_needs_a_seed(tmp_path):
    def load(**params):
        task = {"input_params": {"family": "kinetics", "hidden": FAST, **params}, "problem_description": "Go."}
        (tmp_path / "tasks.json").write_text(json.dumps({"one": task}))
        return load_tasks(tmp_path / "tasks.json")

    assert 0.1 <= load(seed=1).open("one").lab.submit().truth[RATE] <= 2
    with pytest.raises(ChemLabError, match="give a seed"):
        load()
