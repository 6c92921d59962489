"""What one trial may learn from another, and what the record keeps."""

import json
from types import SimpleNamespace

import pytest
from scripts import every_family, script

from chemlab_gym import Lab, load_tasks
from chemlab_gym.envs.slab import SlabTasks
from chemlab_gym.server import benches
from chemlab_gym.text import FamilyTasks

SLAB = {"mp_id": "Cu-fcc", "miller_index": [1, 0, 0], "min_slab_size": 8, "vacuum_size": 10, "num_layers": 3}
SHARED = "/tasks/kinetics-0"
RIGHT = Lab("kinetics", 0).submit().solution


@pytest.fixture
def client(connect):
    return connect(FamilyTasks("kinetics"), idle_seconds=100)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(benches, "time", clock)
    return clock


@pytest.fixture(params=["seed", "values", "slab", "own"])
def pinned(request, connect, tmp_path):
    """A client of a file with the one task `a`."""
    params = {
        "seed": {"family": "kinetics", "seed": 3},
        "values": {"family": "kinetics", "hidden": {"rate_constant_per_min": 0.03}},
        "slab": SLAB,
        "own": {},
    }[request.param]
    (path := tmp_path / "tasks.json").write_text(
        json.dumps({"a": {"input_params": params, "problem_description": "?"}})
    )
    return connect(load_tasks(path, scorer=None if params else lambda answer, params: 1))


def record(client, task_id="kinetics-0"):
    trials = client.get(f"/tasks/{task_id}/trials")["trials"].values()
    return [(trial["attempt"], trial["status"], trial["score"], trial["counts"]) for trial in trials]


def test_the_answer_to_one_attempt_is_no_use_in_another(connect, family):
    client = connect(FamilyTasks(family, seed=5, salt="pepper"))
    right = Lab(family, 5, salt="pepper").submit().solution
    trials = [client.private(f"{family.name}-0") for _ in range(12)]
    first, *others = (client.post(f"{trial}/submit", answer=right)["state"] for trial in trials)
    assert first["parts"]["accuracy"] > 0.99
    assert sum(other["parts"]["accuracy"] for other in others) / len(others) < 0.5
    assert all(state["counts"] for state in (first, *others))


def test_each_attempt_at_a_slab_task_is_another_request(connect):
    client = connect(SlabTasks())
    assert len({client.get(f"{client.private('slab-0')}/prompt")["prompt"] for _ in range(5)}) == 5


def test_of_a_pinned_task_only_the_first_trial_played_counts(pinned):
    kept, guess = pinned.private("a"), pinned.private("a")
    assert [pinned.post(f"{t}/submit", answer="x")["state"]["counts"] for t in (guess, kept)] == [True, False]
    assert not pinned.post("/tasks/a/configure")["counts"]
    assert [counts for *_, counts in record(pinned, "a")] == [True, False]


def test_a_pinned_trial_does_not_count_once_another_is_played_beside_it(pinned):
    kept, other = pinned.private("a"), pinned.private("a")
    pinned.call(kept, "measure", time_min=30)
    assert pinned.get(f"{kept}/status")["counts"]
    pinned.call(other, "measure", time_min=30)
    assert not any(pinned.post(f"{t}/submit", answer="x")["state"]["counts"] for t in (kept, other))


def test_configure_refills_no_private_budget(client):
    trial = client.private("kinetics-0")
    for _ in range(6):
        client.call(trial, "measure", time_min=30)
    assert client("POST", f"{trial}/configure").status_code == 409
    assert "budget of 6 readings is spent" in client.call(trial, "measure", time_min=30)["error_message"]


def test_every_abandoned_attempt_is_on_the_record(client, clock):
    client.call(SHARED, "measure", time_min=30)
    assert [client.post(f"{SHARED}/configure")["attempt"] for _ in range(2)] == [1, 1]
    looked, unseen, idle = (client.private("kinetics-0") for _ in range(3))
    client.get(f"{looked}/prompt")
    client.call(idle, "measure", time_min=30)
    client("DELETE", looked)
    client("DELETE", unseen)
    clock.now = 101
    assert record(client) == [(attempt, "abandoned", 0, attempt != 3) for attempt in (0, 2, 3, 4)]


def test_a_shared_trial_shows_no_answer_and_gives_its_score_to_no_other(client):
    client.call(SHARED, "submit", **RIGHT, refused=True)
    client.call(SHARED, "submit", **RIGHT)
    client.seen.clear()
    client.get(f"{SHARED}/status")
    for answer in ("no idea", RIGHT):
        assert client("POST", f"{SHARED}/submit", {"answer": answer}).status_code == 409
    assert client.get(f"{SHARED}/last_score")["score"] > 0.5
    client.get(f"{SHARED}/trials/0")
    assert str(RIGHT["half_life_min"]) not in str(client.seen)


def test_surrendering_anothers_shared_trial_shows_no_answer(client):
    client.call(SHARED, "submit", **RIGHT, refused=True)
    assert str(RIGHT["half_life_min"]) not in str(client.post(f"{SHARED}/surrender"))
    client.call(SHARED, "submit", **RIGHT)
    assert client("POST", f"{SHARED}/surrender").status_code == 409


@pytest.mark.parametrize("form", [lambda answer: answer, json.dumps, lambda a: f"FINAL_ANSWER: {json.dumps(a)}\n"])
def test_the_same_answer_collects_a_shared_trials_score(pinned, form):
    takes_text = "half_life_min" not in str(pinned.get("/tasks/a/tools"))
    assert pinned.call("/tasks/a", "submit", **({"answer": RIGHT} if takes_text else RIGHT))["status"] == "success"
    assert pinned.post("/tasks/a/submit", answer=form(RIGHT))["trial_id"] == "0"


def test_a_shared_trial_that_idles_out_says_so(client, clock):
    prompt = client.get(f"{SHARED}/prompt")
    clock.now = 101
    assert client.get(f"{SHARED}/prompt") == prompt  # unplayed, so nothing was lost
    client.call(SHARED, "measure", time_min=30)
    clock.now = 202
    assert "expired" in client("POST", f"{SHARED}/submit", {"answer": RIGHT}).json()["detail"]
    assert record(client) == [(0, "abandoned", 0, True)]
    assert client.post(f"{SHARED}/configure")["attempt"] == 1


@pytest.mark.parametrize("shared", [True, False])
def test_the_last_score_and_a_trial_by_its_id(client, shared):
    base = SHARED if shared else client.private("kinetics-0")
    assert client("GET", f"{base}/last_score").status_code == 404
    score = client.post(f"{base}/submit", answer=RIGHT)["score"]
    assert (
        client.get(f"{base}/last_score").items() >= {"task_id": "kinetics-0", "trial_id": "0", "score": score}.items()
    )
    client.post(f"{base}/surrender")
    assert client.get(f"{base}/last_score")["trial_id"] == "1"
    assert client.get(f"{base}/trials/0")["trial_state"]["score"] == score > 0.5
    assert client("GET", f"{base}/trials/2").status_code == 404


@every_family
def test_every_family_earns_the_labs_reward_over_http(connect, family):
    client, lab = connect(FamilyTasks(family, briefing="closed")), Lab(family, 0)
    trial = client.private(f"{family.name}-0")
    assert "Model:" not in client.get(f"{trial}/guide")["prompt"]
    calls, answer = script(lab)
    for name, setting in calls:
        result = client.post(f"{trial}/tools/execute", tool_name=name, arguments=setting)["result"]
        assert result["status"] == "success"
    state, grade = client.post(f"{trial}/submit", answer=answer)["state"], lab.submit(**answer)
    assert state["score"] == grade.reward
    assert state["parts"] == {name: grade.parts[name] for name in ("accuracy", *family.scored)}
