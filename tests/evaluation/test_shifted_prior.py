import json

import numpy as np
import pytest
from scipy.special import softmax

from chemlab_gym import ChemLabError, Lab, get_family, load_tasks
from chemlab_gym.agents import AGENTS
from chemlab_gym.bayes import Belief, Posterior
from chemlab_gym.cli import main
from chemlab_gym.engine.batch import Batch
from chemlab_gym.evaluation import evaluate, read_records, replay, summarise
from chemlab_gym.options import Options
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
    assert 0 < row["expected"] < 1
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
    ("name", "hidden"),
    [
        ("kinetics", {RATE: (1, 5)}),  # beyond the family's range
        ("buffer", {"pKa": (7.0, 7.3)}),  # which follows from draws
        ("buffer", {"pKa_above_target": (0.5, 0.5)}),
        ("enzyme", {"inhibition": ["competitive", "uncompetitive"], "km_mM": (1, 5)}),
        pytest.param("mechanism", {"deactivation": ["by P", "by S"], "km_M": (0.02, 0.05)}, marks=pytest.mark.slow),
    ],
)
def test_the_reference_is_told_the_ranges(name, hidden):
    (row,) = evaluate(name, "reference", 30 if name == "mechanism" else 150, hidden=hidden)
    assert row["expected"] == pytest.approx(row["reward"], abs=3 * row["reward_se"] + 0.01)
    lab = Lab(name, 0, hidden=hidden)
    for _ in range(2):
        posterior = Posterior.of(lab)
        for field, ends in hidden.items():
            if isinstance(ends[0], str):
                assert sum(map(posterior.probabilities(field).get, ends)) == pytest.approx(1)
            elif field in lab.family.hidden:
                assert (
                    ends[0] <= min(posterior.interval(field, 0.999)) <= max(posterior.interval(field, 0.999)) <= ends[1]
                )
        lab.measure(**posterior.next_reading())


def test_beyond_the_familys_range_it_earns_what_a_posterior_that_is_not_told_cannot():
    batch = Batch(get_family("kinetics"), 50, Options(hidden={RATE: (1, 5)}))
    batch.begin(0, np.arange(50))
    AGENTS["reference"](batch)
    untold = Belief(batch.family, 50).update(batch.evidence()).answers()[0]
    assert batch.grades[:, 1].mean() > batch.grades_for(untold)[:, 1].mean() + 0.5


def test_a_shifted_posterior_is_that_of_the_grid_and_is_told_no_pin():
    lab, rates = Lab("kinetics", 0, hidden={RATE: (1, 5)}, noise=5), np.geomspace(1, 5, 2001)
    assert Posterior.of(lab).interval(RATE) == pytest.approx((5**0.05, 5**0.95), rel=0.01)
    seen, given = lab.measure(time_min=0.5)["absorbance"], lab.given
    misses = (given["baseline"] + given["amplitude"] * np.exp(-0.5 * rates) - seen) / given["noise_sd"]
    ends = Posterior.of(lab, particles=4096).interval(RATE)
    assert np.interp(ends, rates, np.cumsum(softmax(-0.5 * misses**2))) == pytest.approx([0.05, 0.95], abs=0.02)
    assert Posterior.of(Lab("kinetics", 0, hidden={RATE: 0.1})).interval(RATE) == Posterior.of(
        Lab("kinetics", 0)
    ).interval(RATE)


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
