"""The real Inspect, in the environment that `make inspect` builds."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from chat_server import ANSWER, SETTING, calls, muses, ollama, plays, responds, says

from chemlab_gym import ChemLabError, Lab, families
from chemlab_gym.benchmark import STANDARD, SUITES, Benchmark, Entry
from chemlab_gym.evaluation import Chat, evaluate
from chemlab_gym.text import FamilyTasks

inspect_ai = pytest.importorskip("inspect_ai")
pytestmark = pytest.mark.slow

from inspect_ai.log import read_eval_log  # noqa: E402
from inspect_ai.util import ExecResult, SandboxEnvironment, sandboxenv  # noqa: E402

from chemlab_gym.integrations.inspect import lab, playing  # noqa: E402

SALT = "a-long-and-private-salt"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, checkout, monkeypatch):
    (tmp_path / "examples").symlink_to(checkout / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHEMLAB_SALT", SALT)


@pytest.fixture
def run(chat_server):
    def run(task=None, **options):
        task = task or lab("kinetics", episodes=1, tolerance=10)
        model = {"model": "openai-api/openai/m", "model_base_url": chat_server.url, "max_retries": 0}
        (log,) = inspect_ai.eval(task, display="none", max_samples=1, **model | options)
        assert playing.VISITS == {}
        return read_eval_log(log.location, resolve_attachments=True)

    return run


def metrics_of(log):
    assert log.status == "success", log.error
    return {name: metric.value for name, metric in log.results.scores[0].metrics.items()}


def lab_reward():
    bench = Lab("kinetics", 0, split="eval", salt=SALT, tolerance=10)
    bench.measure(**SETTING)
    reward = bench.submit(**ANSWER).reward
    assert reward > 0
    return reward


def test_the_metrics_are_those_of_chemlab_eval(run, chat_server):
    log = run(lab("kinetics", episodes=4, tolerance=10, threshold=0.3), epochs=2)
    options = {"salt": SALT, "tolerance": 10, "threshold": 0.3, "repeats": 2, "chat": Chat(chat_server.url, "tools")}
    (row,) = evaluate("kinetics", "llm:m", 4, **options)
    metrics = metrics_of(log)
    assert next(iter(metrics.items())) == ("reward", row["reward"])
    for name in ("episodes", "reward", "reward_se", "accuracy", "gap", "gap_se", "achievable", "unanswered"):
        assert metrics[f"kinetics/{name}"] == row[name]
    assert 0 < metrics["kinetics/pass_hat_k/2"] == row["pass_hat_k"]["2"] < 1
    assert len({sample.messages[2].text for sample in log.samples}) == 8  # each epoch has noise of its own


def test_a_log_holds_nothing_hidden(run):
    log = run()
    written = log.model_dump_json()
    truth = Lab("kinetics", 0, split="eval", salt=SALT).submit().solution["rate_constant_per_min"]
    assert "Readings left" in written
    assert SALT not in written
    assert repr(truth)[:9] not in written


def test_a_suite_has_the_overall_score_of_chemlab_eval(run, chat_server, monkeypatch):
    entries = Entry("kinetics", None, "closed", 3, 9), Entry("buffer", None, "open", 2, 9)
    monkeypatch.setitem(SUITES, "standard", Benchmark("standard", 1, entries))
    metrics = metrics_of(run(lab(suite="standard")))
    overall = evaluate(agents="llm:m", suite="standard", salt=SALT, chat=Chat(chat_server.url, "tools"))[-1]
    assert metrics["reward"] == pytest.approx(overall["reward"])
    for name in ("reward", "reward_se", "gap", "share"):
        assert metrics[f"overall/{name}"] == overall[name]


def test_bad_replies_cost_turns(run, chat_server):
    broken = [calls("measure", '{"time_'), calls("measure", '{"time_min": -1}'), calls("python", '{"code": "1"}')]
    chat_server.script = [*broken, calls("submit", json.dumps(ANSWER), "length")]
    metrics = metrics_of(run())
    assert metrics["reward"] == lab_reward()
    assert (metrics["kinetics/format_failures"], metrics["kinetics/cut_off_replies"]) == (4, 1)


@pytest.mark.parametrize("limit", [None, 4])
def test_no_answer_scores_0(run, chat_server, limit):
    chat_server.default = says("I would rather not.")
    assert metrics_of(run(message_limit=limit)).items() >= {"reward": 0, "kinetics/unanswered": 1}.items()


FULL = 400, {"error": {"message": "maximum context length exceeded", "code": "context_length_exceeded"}}


@pytest.mark.parametrize(
    "fault", [*(says("I", why) for why in ("content_filter", "aborted", "content_filter: RECITATION")), FULL]
)
def test_the_servers_fault_is_no_score(run, chat_server, fault):
    if fault != FULL:
        chat_server.script = [fault]
        assert metrics_of(run()).items() >= {"reward": lab_reward(), "kinetics/format_failures": 0}.items()
    chat_server.default = fault
    log = run()
    assert (log.status, bool(log.samples[0].scores)) == ("error", False)


@pytest.mark.parametrize("fault", [says("I", "aborted"), FULL, (500, {})])
def test_score_on_error_gives_the_servers_fault_no_score(run, chat_server, fault):
    chat_server.script = [plays] * 3
    chat_server.default = fault
    log = run(lab("kinetics", episodes=2, tolerance=10), score_on_error=True, fail_on_error=False)
    assert [(bool(sample.error), bool(sample.scores)) for sample in log.samples] == [(False, True), (True, False)]
    assert metrics_of(log).items() >= {"reward": lab_reward(), "kinetics/episodes": 1}.items()


@pytest.mark.parametrize("ending", [None, "end_turn"])
def test_a_reply_that_ended_or_gives_no_reason_is_played(run, chat_server, ending):
    chat_server.script = [calls("measure", json.dumps(SETTING), ending)]
    assert metrics_of(run())["reward"] == lab_reward()
    assert len(chat_server.requests) == 2


def test_a_draft_that_the_responses_api_stopped_is_no_score(run, chat_server):
    why = {"reason": "reasoning_deadline_exceeded"}
    chat_server.script = [responds(json.dumps({"measure": SETTING}))] * 6  # more than Inspect keeps the responses of
    chat_server.default = responds(json.dumps({"submit": ANSWER}), "incomplete", incomplete_details=why)
    log = run(lab("kinetics", episodes=1, mode="text", budget=6), model_args={"responses_api": True})
    assert "reasoning_deadline_exceeded" in log.error.message
    assert not log.samples[0].scores


@pytest.mark.parametrize("mode", ["text", "tools"])
def test_a_task_that_ollama_dropped_is_no_score(run, chat_server, mode):
    chat_server.default = ollama(2048, muses)
    assert "OLLAMA_CONTEXT_LENGTH" in run(lab("kinetics", episodes=1, mode=mode)).error.message
    chat_server.default = ollama(8192, muses)
    assert metrics_of(run(lab("kinetics", episodes=1, mode=mode)))["kinetics/readings_used"] == 3


def test_inspect_itself_outlasts_a_long_rate_limit(run, chat_server):
    chat_server.script = [(429, {"error": {"message": "slow down"}}, ("Retry-After", "150"))]
    assert metrics_of(run(max_retries=None))["reward"] == lab_reward()


def is_strict(schema):
    """OpenAI's rules: everything has a type, and every object is closed and requires all of its keys."""
    if "anyOf" in schema:
        return all(map(is_strict, schema["anyOf"]))
    if schema.get("type") == "object":
        closed = schema.get("additionalProperties") is False and set(schema["required"]) == set(schema["properties"])
        return closed and all(map(is_strict, schema["properties"].values()))
    return is_strict(schema["items"]) if schema.get("type") == "array" else "type" in schema


def strictly(model):
    def serve(request):
        tools = {tool["function"]["name"]: tool["function"] for tool in request["tools"]}
        if not all(tool["strict"] and is_strict(tool["parameters"]) for tool in tools.values()):
            return 400, {"error": {"message": "Invalid schema for function"}}
        name, arguments = model(tools)
        jsonschema.validate(arguments, tools[name]["parameters"])
        return calls(name, json.dumps(arguments))

    return serve


def filled(value, schema):
    """As a strict server writes it, with a null for each key that the model has no use for."""
    if not isinstance(value, dict):
        return value
    return {key: filled(value.get(key) or None, field) for key, field in schema["properties"].items()} | {
        key: 0 for key in value if not value[key] and "anyOf" not in schema["properties"][key]
    }


@pytest.mark.parametrize("family", families())
def test_a_server_that_takes_only_strict_tools(run, chat_server, family):
    answer = Lab(family, 0, split="eval", salt=SALT).submit().solution
    chat_server.default = strictly(lambda tools: ("submit", filled(answer, tools["submit"]["parameters"])))
    log = run(lab(family, episodes=1), score=False)
    reward = Lab(family, 0, split="eval", salt=SALT).submit(**answer).reward
    assert log.status == "success", log.error
    assert f"with score {reward:.3f}" in log.samples[0].messages[-1].text


OWN_TOOL = """
from typing import Any
from chemlab_gym import tool

@tool
def mix(grams: dict[str, float], minutes: float = 5, note: Any = None) -> str:
    "Mix."
    return repr((grams, minutes, note))

def score(submitted, input_params):
    return 1.0
"""


def test_your_own_tools_on_a_strict_server(run, chat_server):
    Path("own.py").write_text(OWN_TOOL)
    moves = iter([("mix", {"grams": '{"salt": 2}', "minutes": None, "note": [1]}), ("submit", {"answer": "1"})])
    chat_server.default = strictly(lambda tools: next(moves))
    log = run(lab(task_file="examples/unknown_acid.json", load="own.py", episodes=1))
    assert log.samples[0].messages[2].text == "({'salt': 2.0}, 5, [1])"


@pytest.mark.parametrize("other", ["another-long-private-salt", None])
def test_a_run_is_resumed_only_under_its_own_salt(run, chat_server, monkeypatch, other):
    chat_server.script = [plays, plays, FULL]
    stopped = run(lab("kinetics", episodes=2, tolerance=10))
    chat_server.requests.clear()
    monkeypatch.setenv("CHEMLAB_SALT", other) if other else monkeypatch.delenv("CHEMLAB_SALT")
    (refused,) = inspect_ai.eval_retry(stopped.location, display="none")
    assert (refused.status, refused.results, chat_server.requests) == ("error", None, [])
    assert "salt_hash" in refused.error.message
    monkeypatch.setenv("CHEMLAB_SALT", SALT)
    for log in (refused, stopped):
        assert metrics_of(*inspect_ai.eval_retry(log.location, display="none"))["kinetics/episodes"] == 2
    assert len(chat_server.requests) == 4


def test_an_eval_set_does_not_give_another_salts_scores(chat_server, monkeypatch):
    def salt_of_scores():
        model = {"model": "openai-api/openai/m", "model_base_url": chat_server.url, "display": "none"}
        _, (log,) = inspect_ai.eval_set(lab("kinetics", episodes=1), "logs", log_dir_allow_dirty=True, **model)
        return read_eval_log(log.location).samples[0].scores["reward"].metadata["settings"]["salt_hash"]

    first = salt_of_scores()
    assert (salt_of_scores(), len(chat_server.requests)) == (first, 2)
    monkeypatch.setenv("CHEMLAB_SALT", "another-long-private-salt")
    assert salt_of_scores() != first


@pytest.mark.parametrize("family", ["kinetics", "buffer"])
def test_single_turn(run, chat_server, family):
    episodes = [FamilyTasks(family, split="eval", salt=SALT).open(f"{family}-0", "single-turn", k) for k in (0, 1)]
    answer = json.dumps(Lab(family, 0, split="eval", salt=SALT).submit().solution)
    chat_server.default = says(answer)
    log = run(lab(family, episodes=1, mode="single-turn"), epochs=2)
    for sample, episode in zip(log.samples, episodes, strict=True):
        assert sample.messages[0].text == episode.prompt()
        episode.reply(answer)
        assert sample.scores["reward"].value == episode.score.reward > 0.5


@pytest.fixture
def manual(checkout):
    """The options in the manual's table, each as it is written, by its name."""
    rows = re.findall(
        r"^\| (`-[T-].*?) \|", (checkout / "docs/inspect-and-openenv.md").read_text().split("## OpenEnv")[0], re.M
    )
    written = re.findall(r"`(.*?)`", " ".join(rows))
    return {re.findall(r"[a-z_]+", option)[0]: shlex.split(option) for option in written}


COMMANDS = [
    (
        "family",
        "episodes",
        "mode",
        "level",
        "briefing",
        "split",
        "seed",
        "budget",
        "noise",
        "tolerance",
        "reward",
        "threshold",
        "epochs",
    ),
    ("task_file", "load"),
    ("suite", "size"),
    ("python", "image"),
    ("given", "hidden"),
]


def command(manual, names, server, *more):
    model = ["--model", "openai-api/openai/m", "--model-base-url", server.url, "--display", "none"]
    options = [word for name in names for word in manual[name]]
    line = [Path(sys.executable).with_name("inspect"), "eval", "chemlab_gym/lab", *model, *options, *more]
    done = subprocess.run(line, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return read_eval_log(*Path("logs").glob("*.eval"), resolve_attachments=True)


def test_the_manuals_options_for_families(manual, chat_server):
    assert manual.keys() == {name for names in COMMANDS for name in names}
    log = command(manual, COMMANDS[0], chat_server)
    options = {"level": 1, "briefing": "closed", "seed": 7, "budget": 30, "noise": 2, "tolerance": 3, "salt": SALT}
    tasks = FamilyTasks(["kinetics", "mechanism"], split="train", **options)
    assert [(sample.id, sample.epoch) for sample in log.samples] == [
        (task_id, epoch) for epoch in (1, 2) for task_id in ("kinetics-0", "mechanism-0")
    ]
    for sample in log.samples:
        episode = tasks.open(sample.id, "text", sample.epoch - 1)
        heard = [episode.prompt(), *(episode.reply(message.text).text for message in sample.messages[1::2])]
        assert [message.text for message in sample.messages[::2]] == heard
    assert metrics_of(log)["mechanism level 1 closed/pass_at_k/2"] == 0


def test_the_manuals_shifted_prior(manual, chat_server):
    more = "-T", "family=kinetics", "-T", "episodes=1", "--message-limit", "2", "--no-score"
    prompt = command(manual, COMMANDS[4], chat_server, *more).samples[0].messages[0].text
    shifted = {"given": {"baseline": 0.2}, "hidden": {"rate_constant_per_min": (0.001, 0.002)}}
    assert prompt == FamilyTasks("kinetics", split="eval", salt=SALT, **shifted).open("kinetics-0", "tools").prompt()
    assert "0.002" in prompt


def test_the_manuals_task_file(manual, chat_server):
    chat_server.script = [calls("titrate", '{"mass_g": 0.5}')]
    chat_server.default = calls("submit", '{"answer": "122"}')
    log = command(manual, COMMANDS[1], chat_server, "--max-samples", "1")
    assert [(sample.id, sample.scores["reward"].value) for sample in log.samples] == [("acid_1", 1), ("acid_2", 0)]
    assert "volume_mL" in log.samples[0].messages[2].text
    assert "122.12" not in log.model_dump_json()


def test_the_manuals_suite(manual, chat_server):
    log = command(manual, COMMANDS[2], chat_server, "--limit", "1", "--message-limit", "2", "--no-score")
    assert log.eval.dataset.samples == sum(entry.full for entry in STANDARD.entries)
    first = STANDARD.entries[0]
    tasks = FamilyTasks(first.family, split="eval", salt=SALT, briefing=first.briefing)
    assert log.samples[0].messages[0].text == tasks.open(f"{first.family}-0", "tools").prompt()


def test_the_manuals_python_tool_refuses_the_local_sandbox(manual, chat_server):
    log = command(manual, COMMANDS[3], chat_server, "--sandbox", "local", "--limit", "1")
    assert "this sandbox sees the evaluator's files" in log.error.message
    assert chat_server.requests == []
    assert SALT not in log.model_dump_json()


@sandboxenv(name="stand-in")
class StandIn(SandboxEnvironment):
    """It contains nothing, and only ever runs this file's code. It hides the environment, and the paths given to it."""

    shares = frozenset()

    @classmethod
    async def sample_init(cls, task_name, config, metadata):
        return {"default": cls()}

    @classmethod
    async def sample_cleanup(cls, task_name, config, environments, interrupted):
        pass

    async def exec(self, cmd, input=None, *arguments, **options):
        words = ["-"] if input else cmd[1:]
        words = [f"/nowhere{word}" if word[0] == "/" and Path(word).name not in self.shares else word for word in words]
        env = {name: os.environ[name] for name in self.shares & os.environ.keys()}
        done = subprocess.run([sys.executable, *words], input=input, env=env, capture_output=True, text=True)
        return ExecResult(done.returncode == 0, done.returncode, done.stdout, done.stderr)

    read_file = write_file = None


def test_code_runs_beside_the_laboratorys_tools_and_costs_no_turn(run, chat_server, monkeypatch):
    monkeypatch.setattr(playing, "MAX_CALLS", 2)
    code, measure = ("python", '{"code": "print(6 * 7)"}'), ("measure", json.dumps(SETTING))
    written = [
        {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for number, (name, arguments) in enumerate([code, measure, code])
    ]
    chat_server.script = [calls(*code), says(None, "tool_calls", tool_calls=written)]
    log = run(lab("kinetics", episodes=1, tolerance=10, python=True), sandbox="stand-in")
    assert metrics_of(log).items() >= {"reward": lab_reward(), "kinetics/format_failures": 1}.items()
    results = chat_server.requests[-1]["messages"][-3:]
    assert [message["tool_call_id"] for message in results] == ["c0", "c1", "c2"]
    for message, text in zip(results, ["42", "Readings left", "unknown tool 'python'"], strict=True):
        assert text in message["content"]
    assert [tool["function"]["name"] for tool in chat_server.requests[0]["tools"]] == ["measure", "submit", "python"]


@pytest.mark.parametrize("shared", ["CHEMLAB_SALT", ".env", "unknown_acid.json"])
def test_a_sandbox_that_shares_a_secret_is_refused(run, chat_server, monkeypatch, shared):
    Path(".env").touch()
    monkeypatch.setattr(StandIn, "shares", {shared})
    task = lab(task_file="examples/unknown_acid.json", load="examples/unknown_acid.py", python=True)
    assert "could compute the answers" in run(task, sandbox="stand-in").error.message
    assert chat_server.requests == []


def test_the_default_sandbox_shares_nothing():
    sandbox = lab(python=True, image="mine").sandbox
    service = sandbox.config.services["default"]
    assert (sandbox.type, service.image, service.network_mode) == ("docker", "mine", "none")
    assert not any([service.volumes, service.environment, service.env_file, service.build])


@pytest.mark.parametrize(
    ("salt", "options", "cause"),
    [
        (None, {"python": True}, "could compute the answers"),
        ("short", {"python": True}, "16 or more"),
        (" ", {}, "is empty"),
        (SALT, {"python": True, "mode": "text"}, "needs mode=tools"),
        (SALT, {"python": "no"}, "true or false"),
        (SALT, {"family": "kinetic"}, "unknown family"),
        (SALT, {"family": "kinetics", "suite": "standard"}, "only one of"),
        (SALT, {"suite": "standard", "noise": 2}, "sets its own"),
        (SALT, {"size": "full"}, "that of a suite"),
        (SALT, {"episodes": 0}, "episodes"),
        (SALT, {"threshold": 2}, "threshold"),
        (SALT, {"reward": "dense"}, "unknown reward"),
    ],
)
def test_wrong_options(monkeypatch, salt, options, cause):
    monkeypatch.setenv("CHEMLAB_SALT", salt) if salt else monkeypatch.delenv("CHEMLAB_SALT")
    with pytest.raises(ChemLabError, match=cause):
        lab(**options)
