"""The real `openai` client against a scripted server on loopback."""

import itertools
import json
import subprocess
import sys
import threading
import time

import pytest
from chat_server import ANSWER, KEY, SETTING, calls, plays, says

from chemlab_gym import ChemLabError
from chemlab_gym.cli import main
from chemlab_gym.evaluation import Chat, evaluate, read_records, replay
from chemlab_gym.evaluation.llm import models
from chemlab_gym.tasks import load_tasks

pytest.importorskip("openai")


def same_play(lab):
    lab.measure(**SETTING)
    return ANSWER


@pytest.fixture
def server(chat_server):
    return chat_server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


@pytest.fixture
def run(server, out):
    def run(episodes=1, family="kinetics", **chat):
        chat = Chat(server.url, **{"concurrency": 1, **chat})
        return evaluate(family, "llm:org/model:1b", episodes, tolerance=10, salt="a-private-salt", out=out, chat=chat)[
            0
        ]

    return run


def expected(episodes):
    (row,) = evaluate("kinetics", same_play, episodes, tolerance=10, salt="a-private-salt")
    assert row["reward"] > 0
    return {name: value for name, value in row.items() if name != "agent"}


@pytest.mark.parametrize("mode", ["text", "tools"])
def test_a_model_scores_as_the_same_play_in_a_lab(server, run, out, mode):
    row = run(6, mode=mode, concurrency=3, max_tokens=50, temperature=0)
    assert row.items() >= expected(6).items()
    assert (row["prompt_tokens"], row["completion_tokens"], row["format_failures"]) == (1200, 120, 0)
    assert server.keys == {f"Bearer {KEY}"}
    sent = server.requests[0]
    assert (sent["model"], sent["max_tokens"], sent["temperature"]) == ("org/model:1b", 50, 0)
    response = "tool" if mode == "tools" else "user"
    for record in read_records(out):
        assert [message["role"] for message in record["transcript"]] == ["user", *["assistant", response] * 2]
    assert "a-private-salt" not in out.read_text() + json.dumps(server.requests)
    result = replay(out, salt="a-private-salt")
    assert (result.rows, result.mismatches) == ([row], [])


def test_single_turn(server, run, out):
    server.script = [says(f"I think {json.dumps(ANSWER)}")]
    server.default = says(json.dumps(ANSWER))
    row = run(3, mode="single-turn")
    assert (len(server.requests), row["unanswered"], row["format_failures"]) == (3, 1, 1)
    assert 0 < row["reward"] < row["achievable"]
    assert run(1, "buffer", mode="single-turn")["achievable"] is None
    assert replay(out, salt="a-private-salt").mismatches == []
    with pytest.raises(ChemLabError, match="mode is 'single-turn', not 'text'"):
        run()


def test_episodes_run_side_by_side(server, run):
    barrier = threading.Barrier(4, timeout=10)
    server.default = lambda request: (barrier.wait(), plays(request))[1]
    assert run(4, concurrency=4, retries=0)["episodes"] == 4


def too_slow(request):
    time.sleep(1.2)
    return says("too late")


@pytest.mark.parametrize(
    "fault",
    [
        (429, {"error": {"message": f"slow down, {KEY}"}}),
        (500, f"<html>{KEY}".encode()),
        (200, b""),
        (200, {"choices": [], "error": KEY}),
        (None, b'{"choices": ['),
        *(says("half a rep", ending) for ending in ("error", "aborted", "content_filter")),
        *(says(json.dumps({"submit": ANSWER}), ending) for ending in ("content_filter: RECITATION", KEY, ["stop"])),
        says(json.dumps({"submit": ANSWER}), "insufficient_system_resource"),
        (200, {"choices": [{"finish_reason": "content_filter"}]}),
        pytest.param(too_slow, marks=pytest.mark.slow),
    ],
)
def test_a_failed_request_is_retried_then_left_to_resume(server, run, out, fault):
    timeout = 1 if fault is too_slow else 600  # a busy machine must not add a failure of its own
    server.script = [fault]
    assert run(1, retries=1, timeout=timeout).items() >= expected(1).items()
    server.script = [plays, fault]
    row = run(3, retries=0, timeout=timeout)
    assert (row["episodes"], row["failures"], row["format_failures"]) == (2, 1, 0)
    assert row["reward"] == pytest.approx(sum(record.get("reward", 0) for record in read_records(out)) / 2)
    server.requests.clear()
    assert run(3).items() >= expected(3).items()
    assert len(server.requests) == 2
    assert KEY not in out.read_text()


def test_unusable_replies_cost_turns_and_are_counted_apart(server, run, out):
    cut = says(json.dumps({"submit": ANSWER}) + " or rather {", "length")
    server.script = [says(""), says(None, reasoning_content="hm"), cut, says(f"\ud800 {KEY}")]
    row = run()
    assert row.items() >= expected(1).items()
    assert (row["format_failures"], row["cut_off_replies"], row["unanswered"]) == (4, 1, 0)
    assert all(message["content"] for message in server.requests[-1]["messages"])
    assert next(read_records(out))["transcript"][3]["reasoning"] == "hm"
    assert KEY not in out.read_text()


def test_unusable_tool_calls(server, run, out):
    server.script = [says("hello"), calls("measure", '{"time_'), calls("pour", {}), calls("submit", ANSWER, "length")]
    row = run(mode="tools")
    assert row.items() >= expected(1).items()
    assert row["format_failures"] == 4
    assert server.requests[-1]["messages"][3]["tool_calls"][0]["function"]["arguments"] == "{}"
    assert next(read_records(out))["transcript"][3]["tool_calls"][0]["function"]["arguments"] == '{"time_'


def test_a_model_that_never_answers_scores_0(server, run):
    server.default = says("I would rather not.")
    row = run()
    assert (row["reward"], row["unanswered"], row["failures"]) == (0, 1, 0)


def test_a_hopeless_run_stops_early(server, run, out, monkeypatch):
    server.default = (401, {"error": {"message": f"bad key {KEY}"}})
    with pytest.raises(ChemLabError, match=r"HTTP 401.*bad key \[key\]"):
        run(50)
    assert len(server.requests) == 1
    monkeypatch.setattr(models, "MAX_FAILURES_IN_A_ROW", 3)
    server.default = (503, {})
    with pytest.raises(ChemLabError, match="3 episodes failed in a row"):
        run(50, retries=0)


def test_a_400_on_every_episode_stops_the_run(server, run):
    server.default = (400, {"error": "unknown field"})
    with pytest.raises(ChemLabError, match=r"5 episodes failed in a row.*unknown field"):
        run(120)
    assert len(server.requests) == 5
    server.script, server.requests = [server.default] * 7 + [plays] * 2, []
    with pytest.raises(ChemLabError, match="20 episodes failed in a row"):  # once it is known to work at all
        run(120)
    assert len(server.requests) == 7 + 2 + 20


def test_a_resumed_run_gets_past_episodes_that_are_always_refused(server, run):
    server.script = [(400, {"error": "the context is full"})] * 11
    with pytest.raises(ChemLabError, match="in a row"):
        run(8)
    assert run(8).items() >= {"episodes": 2, "failures": 6}.items()


def test_the_timeout_bounds_a_reply_that_trickles(server, run):
    def trickle():
        for _ in range(2000):  # to a client that waits, this is a good reply
            time.sleep(0.01)
            yield b" "
        yield json.dumps(says(json.dumps({"submit": ANSWER}))[1]).encode()

    server.script = [(200, trickle()), (503, trickle())]
    assert run(timeout=0.3, retries=1)["failure"] == "no whole response within 0.3 s"
    assert len(server.requests) == 2


def test_an_endless_response_is_not_read_to_its_end(server, run):
    server.script = [(200, itertools.repeat(b" " * 2**20))]
    assert "no response larger than 16 MB" in run()["failure"]
    assert len(server.requests) == 1


def test_a_compressed_response(server, run):
    server.compresses = True
    assert run().items() >= expected(1).items()


def test_a_huge_reply_leaves_a_file_that_resumes(server, run, out):
    server.escapes = False  # so each of these bytes takes six in the file
    server.script = [says("\x7f" * 12_000_000)]
    row = run()
    assert row.items() >= (expected(1) | {"format_failures": 1}).items()
    assert [run()] == replay(out, salt="a-private-salt").rows == [row]
    transcript = next(read_records(out))["transcript"]
    assert "cut short" in transcript[1]["content"]
    assert json.loads(transcript[-2]["content"]) == {"submit": ANSWER}


def test_a_transcript_of_countless_messages_is_cut(server, run, out, monkeypatch):
    monkeypatch.setattr(models, "MAX_TRANSCRIPT_BYTES", 20_000)
    server.script = [says(None, tool_calls=[{"function": {"name": "pour"}}] * 2000)]
    assert run(mode="tools")["reward"] == 0
    transcript = next(read_records(out))["transcript"]
    assert len(json.dumps(transcript)) < 21_000
    assert "more messages are left out" in transcript[-1]["content"]


def test_a_task_file_with_its_own_tool(server, out, checkout, capsys):
    example = checkout / "examples" / "unknown_acid"
    server.script = [calls("titrate", '{"mass_g": 0.5}')]
    server.default = calls("submit", '{"answer": "122"}')
    model = ["--agent", "llm:m", "--base-url", server.url, "--mode", "tools", "--concurrency", "1"]
    assert main(["eval", f"{example}.json", "--load", f"{example}.py", *model, "--out", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == replay(out).rows
    right, wrong = read_records(out)
    assert [(record["task"], record["reward"]) for record in (right, wrong)] == [("acid_1", 1), ("acid_2", 0)]
    assert "volume_mL" in right["transcript"][2]["content"]
    assert "122.12" not in out.read_text()


def test_a_scorer_that_fails_is_no_score(server, out, checkout):
    tasks = load_tasks(checkout / "examples" / "unknown_acid.json", [], lambda submitted, input_params: 1 / 0)
    server.default = says("FINAL_ANSWER: 122")
    with pytest.raises(RuntimeError, match="llm:m stopped on unknown_acid task acid_"):
        evaluate(agents="llm:m", tasks=tasks, chat=Chat(server.url), out=out)
    assert [record.get("failure") for record in read_records(out)] == ["ScorerError"] * 2


def command(server, out, *more):
    model = ["--agent", "llm:m", "--base-url", server.url]
    return ["eval", "--family", "kinetics", *model, "--out", str(out), *more]


def test_the_command_reports_failures_and_pass_rates(server, out, capsys):
    server.script = [(500, b"\x1b[31m")]
    arguments = command(server, out, "--episodes", "2", "--repeats", "2", "--retries", "0")
    assert main(arguments) == 1
    printed = capsys.readouterr()
    assert "llm:m on kinetics" in printed.err
    assert "\x1b" not in printed.err
    assert all(heading in printed.out for heading in ("pass@2", "pass^2", "refused turns", "at least 0.8"))
    assert main(arguments) == 0


@pytest.mark.parametrize(
    "wrong",
    [
        *({"base_url": "127.0.0.1:8000"}, {"base_url": ""}, {"mode": "chat"}, {"concurrency": 0}, {"timeout": 0}),
        *({"api": "messages"}, {"reasoning_effort": ""}, {"extra_body": {"max_tokens": 5}, "max_tokens": 6}),
        *({"extra_body": body} for body in ([1], {"stream": True}, {"top_p": float("nan")}, {"stop": {"a"}})),
    ],
)
def test_wrong_options(server, wrong):
    with pytest.raises(ChemLabError, match=next(iter(wrong)).replace("_url", " URL")):
        Chat(**{"base_url": server.url, **wrong})


@pytest.mark.slow
@pytest.mark.parametrize("signal", [2, 9])
def test_a_kill_loses_no_finished_episode(server, out, signal):
    expected(1)  # compiles the kernels, so that the other process starts quickly
    stalled, released = threading.Event(), threading.Event()
    server.script = [plays] * 7 + [lambda request: (stalled.set(), released.wait(60), plays(request))[2]]
    arguments = command(server, out, "--episodes", "6", "--concurrency", "1")
    with subprocess.Popen([sys.executable, "-m", "chemlab_gym.cli", *arguments]) as process:
        assert stalled.wait(60)
        process.send_signal(signal)
        assert process.wait(10) != 0
    released.set()
    assert main(arguments) == 0
    assert len(server.requests) == 8 + 6
    assert [record["index"] for record in read_records(out)] == list(range(6))
