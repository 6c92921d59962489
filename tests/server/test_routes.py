"""The application, called in this process."""

import json
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies as st

from chemlab_gym import ChemLabError, Lab
from chemlab_gym.server import benches
from chemlab_gym.server.access import check_exposure
from chemlab_gym.server.limits import Limits
from chemlab_gym.tasks import load_tasks
from chemlab_gym.tools import tool

SECRET, RATE, SEED, SALT = "ochre-7731", 0.0314159, 271828182, "pepper-salt"
TOKEN = "a-token-for-the-tests"
TASKS = {
    "guess": {"input_params": {"secret": SECRET}, "problem_description": "Guess the word."},
    "fade": {"input_params": {"family": "kinetics", "hidden": {"rate_constant_per_min": RATE}, "seed": SEED}},
}
ANSWER = {"rate_constant_per_min": 0.03, "half_life_min": 23, "next_measurement_min": 30, "predicted_absorbance": 0.4}
stopped = threading.Event()


@tool
def echo(text: str) -> str:
    """[BRIEF] Repeat text. [/BRIEF] [DETAILED] Word for word. [/DETAILED]"""
    return text


@tool(hidden_args=["secret"])
def misbehave(how: str, secret) -> str:
    """Fail."""
    if how == "exit":
        sys.exit(secret)
    if how == "spin":
        try:
            while True:
                time.sleep(0)
        finally:
            stopped.set()
    raise TimeoutError(secret)


def score(submitted, input_params):
    if submitted == "break":
        raise ChemLabError(input_params["secret"])
    return submitted == input_params["secret"]


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    path = tmp_path_factory.mktemp("tasks") / "tasks.json"
    path.write_text(json.dumps(TASKS))
    return load_tasks(path, [echo, misbehave], score, max_turns=4, salt=SALT)


@pytest.fixture
def client(connect, tasks):
    return connect(tasks)


@pytest.fixture(params=["shared", "private"])
def base(request, client):
    return "/tasks/guess" if request.param == "shared" else client.private("guess")


def test_the_tasks_are_listed(client):
    assert client.get("/tasks") == ["guess", "fade"]
    assert client.get("/dependency_chain") == {"dependency_chain": False}


def test_prompts_and_tools_follow_the_verbosity(client, base):
    assert client.get(f"{base}/prompt")["prompt"].startswith("Guess the word.")
    assert [t["function"]["name"] for t in client.get(f"{base}/tools")["tools"]] == ["echo", "misbehave", "submit"]
    assert "Guess the word." in client.get(f"{base}/guide")["prompt"]
    for route in ("guide", "tools/guide", "tools"):
        assert "Repeat text." in str(client.get(f"{base}/{route}"))
        assert "Word for word." not in str(client.get(f"{base}/{route}"))
        assert "Word for word." in str(client.get(f"{base}/{route}?verbosity=detailed"))
        assert "unknown verbosity" in client("GET", f"{base}/{route}?verbosity=loud").json()["detail"]


def test_a_trial_is_played_and_the_task_starts_afresh(client, base):
    assert client.post(f"{base}/configure")["trial_id"] == "0"
    calls = [client.call(base, "echo", text="hi"), client.call(base, "echo", text=1), client.call(base, "other")]
    assert calls[0] == {
        "tool_name": "echo",
        "arguments": {"text": "hi"},
        "result": "hi",
        "status": "success",
        "error_message": None,
    }
    assert [call["status"] for call in calls[1:]] == ["invalid_args", "invalid_tool"]
    assert client.get(f"{base}/status")["turns"] == 3
    done = client.post(f"{base}/submit", answer=f"FINAL_ANSWER: {SECRET}")
    assert (done["score"], done["trial_id"], done["surrendered"]) == (1, "0", False)
    assert done["state"]["tool_statistics"]["tool_calls"] == calls
    assert client.get(f"{base}/status")["tool_statistics"]["tool_calls"] == []
    given_up = client.post(f"{base}/surrender")
    assert (given_up["score"], given_up["trial_id"], given_up["surrendered"]) == (0, "1", True)
    finished = client.get(f"{base}/trials")["trials"]
    assert [(t["attempt"], t["status"], t["score"]) for t in finished.values()] == [
        (0, "scored", 1),
        (1, "surrendered", 0),
    ]
    assert SECRET not in json.dumps(finished)  # another agent's right answer


def test_a_trial_that_has_ended_cannot_be_answered_again(client, base):
    assert "score 0.0" in client.call(base, "submit", answer="wrong")["result"]
    assert client.call(base, "submit", answer=SECRET)["status"] == "execution_error"
    assert client.post(f"{base}/submit", answer="wrong")["score"] == 0
    for _ in range(4):
        client.call(base, "echo", text="")
    late = client.post(f"{base}/submit", answer=SECRET)
    assert (late["score"], late["trial_id"]) == (0, "1")
    assert "turns ran out" in late["state"]["error"]
    assert len(client.get(f"{base}/trials")["trials"]) == 2


def test_each_attempt_has_its_own_noise_and_a_labs_reward(client):
    readings = set()
    for attempt, base in enumerate([client.private("fade"), client.private("fade"), "/tasks/fade"]):
        lab = Lab("kinetics", SEED, salt=SALT, hidden={"rate_constant_per_min": RATE}, replicate=attempt)
        reading = json.loads(client.call(base, "measure", time_min=30)["result"].splitlines()[0])
        assert reading == pytest.approx(lab.measure(time_min=30), rel=1e-4)
        readings.add(reading["absorbance"])
        done = client.post(f"{base}/submit", answer=json.dumps(ANSWER) if attempt else ANSWER)
        assert done["score"] == lab.submit(**ANSWER).reward > 0.3
        assert done["state"]["attempt"] == attempt
    assert len(readings) == 3


def test_no_reply_holds_anything_hidden(client):
    for task_id in TASKS:
        for base in (f"/tasks/{task_id}", client.private(task_id)):
            client.call(base, "measure", time_min=30)
            client.call(base, "misbehave", how="raise", secret="mine")
            for route in ("prompt", "guide?verbosity=full", "tools?verbosity=full", "tools/guide", "status"):
                client.get(f"{base}/{route}")
            client.post(f"{base}/submit", answer=ANSWER)
            client.post(f"{base}/submit", answer={})
            client.post(f"{base}/surrender")
            client.get(f"{base}/trials")
    said = "\n".join(client.seen)
    assert "accuracy" in said
    assert [word for word in (SECRET, "0.031415", "0.03142", SEED, SALT, "solution") if str(word) in said] == []


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("tools/execute", {"tool_name": "misbehave", "arguments": {"how": "raise"}}),
        ("tools/execute", {"tool_name": "misbehave", "arguments": {"how": "exit"}}),
        ("tools/execute", {"tool_name": "submit", "arguments": {"answer": "break"}}),
        ("submit", {"answer": "break"}),
    ],
)
def test_a_fault_of_ours_is_no_score_and_its_cause_goes_only_to_the_log(client, base, route, body, caplog):
    assert client("POST", f"{base}/{route}", body).status_code == 500
    assert client("POST", f"{base}/submit", {"answer": "x"}).status_code == 409
    assert client("POST", f"{base}/surrender").status_code == 409
    [finished] = client.get(f"{base}/trials")["trials"].values()
    assert (finished["status"], finished["score"]) == ("failed", None)
    assert client.get(f"{base}/status")["score"] is None
    assert SECRET in caplog.text
    assert SECRET not in "".join(client.seen)
    client.post(f"{base}/configure")
    assert client.post(f"{base}/submit", answer=SECRET)["score"] == 1


def test_a_runaway_tool_is_stopped(connect, tasks):
    client = connect(tasks, tool_seconds=0.2)
    response = client("POST", "/tasks/guess/tools/execute", {"tool_name": "misbehave", "arguments": {"how": "spin"}})
    assert response.status_code == 504
    assert stopped.wait(10)
    assert client.get("/tasks/guess/trials")["trials"]["0"]["score"] is None


def test_unknown_and_closed_ids_are_404(client):
    closed = client.private("guess")
    assert client("DELETE", closed).status_code == 200
    for base in ("/tasks/none", "/trials/guess", closed):
        assert client("GET", f"{base}/prompt").status_code == 404
        assert client("POST", f"{base}/submit", {"answer": "x"}).status_code == 404
    assert client("DELETE", closed).status_code == 404
    assert client("POST", "/tasks/none/trials").status_code == 404


def test_a_full_server_refuses_new_trials_and_drops_no_work(connect, tasks):
    client = connect(tasks, max_trials=2)
    first, second = client.private("guess"), client.private("guess")
    assert client("POST", "/tasks/guess/trials").status_code == 429
    client.post(f"{second}/submit", answer="x")
    client.get("/tasks/fade/prompt")  # takes the finished one's place, and in turn gives up its own
    client.private("guess")
    assert client("POST", "/tasks/guess/trials").status_code == 429
    assert client.post(f"{first}/submit", answer=SECRET)["score"] == 1


def test_only_idle_trials_expire(connect, tasks, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(benches, "time", clock)
    client = connect(tasks, idle_seconds=100)
    busy, idle = client.private("guess"), client.private("guess")
    for clock.now in (60, 120, 180):
        client.get(f"{busy}/status")
    assert "expires after 100 s" in client("GET", f"{idle}/status").json()["detail"]


def test_a_long_call_is_answered_in_full_and_kept_in_part(client):
    base = client.private("guess")
    assert client.call(base, "echo", text="x" * 50_000)["result"] == "x" * 50_000
    [kept] = client.get(f"{base}/status")["tool_statistics"]["tool_calls"]
    assert kept["result"] == "x" * 10_000 + "... (50,000 characters)"
    assert len(kept["arguments"]) < 10_100


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b"", 422, "tool_name"),
        (b"[1]", 422, "JSON object"),
        (b'{"tool_name": 5}', 422, "must be a string"),
        (b'{"tool_name": "echo", "text": "hi"}', 422, "under the key arguments"),
        (b'{"tool_name": "echo"', 400, "invalid JSON"),
        (b'{"tool_name": "echo", "arguments": {"text": NaN}}', 400, "NaN"),
        (b'{"tool_name": "echo", "arguments": {"text": 1e999}}', 400, "overflows"),
        (b'{"tool_name": "echo", "tool_name": "submit"}', 400, "duplicate"),
        (b"\xff\xfe", 400, "UTF-8"),
        (b"[" * 5000, 400, "nested"),
        (b" " * (2**20 + 1), 413, "1,048,576 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_and_costs_no_turn(client, content, status, cause):
    response = client("POST", "/tasks/guess/tools/execute", content=content)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert client.get("/tasks/guess/status")["turns"] == 0


def test_an_endless_body_of_unstated_length_is_refused(client):
    async def endless():
        while True:
            yield b" " * 65_536

    assert client("POST", "/tasks/guess/submit", content=endless()).status_code == 413


TEXT = st.text(max_size=8) | st.sampled_from(["\ud800", '{"text": NaN}', "FINAL_ANSWER:", '{"measure": []}'])
KEYS = TEXT | st.sampled_from(["text", "answer", "time_min"])
SCALARS = st.none() | st.booleans() | st.floats() | st.integers() | TEXT
DATA = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4)


@settings(max_examples=60)
@given(task_id=st.sampled_from(list(TASKS)), name=st.sampled_from(["echo", "measure", "submit"]) | TEXT, data=DATA)
def test_nothing_that_an_agent_sends_is_a_server_error(connect, tasks, task_id, name, data):
    client = connect(tasks)
    for route, body in (("tools/execute", {"tool_name": name, "arguments": data}), ("submit", {"answer": data})):
        assert client("POST", f"/tasks/{task_id}/{route}", body).status_code in (200, 400)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "http://127.0.0.1", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.invalid"}, 403),
        ({"Host": "127.0.0.1.other.invalid"}, 403),
        ({"Host": "localhost:80@other.invalid"}, 403),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_without_a_token_only_local_callers_are_served(client, headers, status):
    assert client("POST", "/tasks/guess/trials", headers=headers).status_code == status


def test_a_token_guards_every_path(connect, tasks):
    client = connect(tasks, token=TOKEN)
    for offered in (b"", b"Bearer", b"Bearer wrong", b"Bearer \xe9", f"Basic {TOKEN}", f"Bearer {TOKEN}x"):
        for path in ("/tasks", "/tasks/guess/prompt", "/nothing"):
            assert client("GET", path, headers={"Authorization": offered}).status_code == 401
    assert client("GET", "/tasks", headers={"Authorization": f"Bearer {TOKEN}", "Host": "lab.invalid"}).is_success


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "lab.invalid", "localhost.invalid"])
def test_any_host_but_loopback_needs_a_real_token(host):
    with pytest.raises(ChemLabError, match="not a loopback address"):
        check_exposure(host, None)
    with pytest.raises(ChemLabError, match="16 or more"):
        check_exposure(host, "short")
    check_exposure(host, TOKEN)


@pytest.mark.parametrize("bad", [{"max_trials": 0}, {"max_body": -1}, {"idle_seconds": 0}, {"tool_seconds": 1e999}])
def test_a_bad_limit_is_named(bad):
    with pytest.raises(ChemLabError, match=next(iter(bad))):
        Limits(**bad)
