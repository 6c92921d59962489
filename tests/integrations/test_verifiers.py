"""The real `vf-eval`, against a scripted model server on loopback."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
import scripts as scripted
from chat_server import ANSWER, muses, ollama, plays, says

from chemlab_gym import ChemLabError, Lab, families
from chemlab_gym.bayes import Posterior
from chemlab_gym.text import FamilyTasks, InterruptedReplyError

pytestmark = pytest.mark.slow

SEED, SALT = 918273645, "pepper-and-salt"
NAMES = ["uvvis", "kinetics", "buffer", "mechanism"]  # one of the last, whose tasks all have the same text prompt
TASKS = FamilyTasks(NAMES, split="eval", seed=SEED, salt=SALT, num_tasks=7, level=1, briefing="closed")
GIVES_UP, UNREACHABLE, FILTERED, TOO_LONG = "kinetics-1", "buffer-1", "uvvis-1", "buffer-0"


def lab_of(task_id, **options):
    family, index = TASKS.locate(task_id)
    return Lab(family, SEED, index=index, split="eval", salt=SALT, **options)


def script(task_id, mode):
    """A model's replies with their finish reasons, and the grade that `Lab` gives the same actions."""
    lab = lab_of(task_id)
    (first, *others), answer = scripted.script(lab)
    if mode == "single-turn":
        lab = TASKS.open(task_id, mode).lab
        replies = [f"<think>Fitting.</think>{json.dumps(answer)}"]
    else:
        replies = ["Hmm.", scripted.said(*first), json.dumps([{name: setting} for name, setting in others])]
        replies.append(f"Done.\n```json\n{json.dumps({'submit': answer})}\n```")
    if task_id == GIVES_UP:
        return [("I give up.", "stop")] * 11, lab.submit()
    if task_id == TOO_LONG:  # a right answer, which is refused each time
        return [(json.dumps(answer), "length")] * 11, lab.submit()
    return [(reply, "content_filter" if task_id == FILTERED else "stop") for reply in replies], lab.submit(**answer)


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append(body)
        messages = json.loads(body)["messages"]
        replies = self.server.replies.get(messages[0]["content"])
        if replies is None:
            self.send_error(400)
            return
        reply, ending = replies[len(messages) // 2]
        delta = {"role": "assistant", "content": reply}
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        chunk["choices"] = [{"index": 0, "delta": delta, "finish_reason": ending}]
        chunk["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def vf_eval(folder, *arguments):
    command = [Path(sys.executable).with_name("vf-eval"), *map(str, arguments)]
    run = subprocess.run(
        command, cwd=folder, env=os.environ | {"CHEMLAB_SALT": SALT}, capture_output=True, text=True, timeout=600
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(("mode", "ours"), [("single-turn", "single-turn"), ("multi-turn", "text")])
def test_traces_hold_the_labs_rewards(tmp_path, model, mode, ours):
    scripts = {task_id: script(task_id, mode) for task_id in TASKS if task_id != UNREACHABLE}
    model.replies = {TASKS.open(task_id, ours).prompt(): replies for task_id, (replies, _) in scripts.items()}
    vf_eval(
        tmp_path,
        *f"chemlab-v1 --model scripted --no-push --no-rich --env.agent.runtime.type subprocess -r 2 "
        f"--client.base-url http://127.0.0.1:{model.server_port}/v1 --client.api-key-var NO_KEY "
        f"--env.taskset.mode {mode} --env.taskset.split eval --env.taskset.seed {SEED} --env.taskset.num_tasks 7 "
        "--env.taskset.salt-var CHEMLAB_SALT --env.taskset.level 1 --env.taskset.briefing closed".split(),
        *("--env.taskset.families", json.dumps(NAMES)),
    )
    [path] = tmp_path.rglob("traces.jsonl")
    episodes = [json.loads(line) for line in path.read_text().splitlines()]
    assert sorted(episode["task"]["data"]["id"] for episode in episodes) == sorted([*TASKS, *TASKS])
    for episode in episodes:
        task_id, [trace] = episode["task"]["data"]["id"], episode["traces"]
        if task_id in (UNREACHABLE, FILTERED):  # an error to resume, and no score
            assert not episode["ok"]
            assert not any(trace.get("rewards", {}).values())
            continue
        grade = scripts[task_id][1]
        assert episode["ok"]
        assert trace["rewards"] == {"reward": {"score": grade.reward, "weight": 1}}
        answered = task_id not in (GIVES_UP, TOO_LONG)
        assert 0.3 < grade.reward < 1 if answered else grade.reward == 0
        del trace["metrics"]["refused_replies"]
        parts = {name: grade.parts[name] for name in ("accuracy", *grade.family.scored)}
        assert trace["metrics"] == {**parts, "score": grade.score, "shaped": grade.shaped, "answered": answered}
    assert not any(str(SEED) in request or SALT in request for request in model.requests)
    assert not any(SALT.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_servers_that_fail_quietly(tmp_path, chat_server):
    submits, limited = json.dumps({"submit": ANSWER}), iter([(429, {}, ("Retry-After", "150"))] * 4)
    servers = {
        "filtered": lambda request: says(submits, "content_filter: RECITATION"),
        "stopped": lambda request: says(submits, "reasoning_deadline_exceeded"),
        "full": ollama(2048, muses),
        "roomy": ollama(8192, muses),
        "limited": lambda request: next(limited, None) or plays(request),
        "silent": lambda request: says(submits, None),
        "cut off": lambda request: says(submits, "length"),
    }
    tasks = FamilyTasks("kinetics", salt=SALT, num_tasks=len(servers))
    names = dict(zip(tasks, servers, strict=True))
    by_prompt = {tasks.open(task_id).prompt(): servers[name] for task_id, name in names.items()}
    chat_server.default = lambda request: by_prompt[request["messages"][0]["content"]](request)
    vf_eval(
        tmp_path,
        *f"chemlab-v1 --model m --no-push --no-rich --env.agent.runtime.type subprocess -r 1 "
        f"--client.base-url {chat_server.url} --client.api-key-var NO_KEY --env.taskset.mode multi-turn "
        f"--env.taskset.families kinetics --env.taskset.num_tasks {len(servers)}".split(),
    )
    [path] = tmp_path.rglob("traces.jsonl")
    episodes = {names[one["task"]["data"]["id"]]: one for one in map(json.loads, path.read_text().splitlines())}
    for name in ("filtered", "stopped", "full"):
        episode = episodes.pop(name)
        assert not episode["ok"]
        assert not any(any(trace.get("rewards", {}).values()) for trace in episode["traces"])
    assert all(episode["ok"] for episode in episodes.values())
    answered = {name: episode["traces"][0]["metrics"]["answered"] for name, episode in episodes.items()}
    assert answered == {"roomy": 1, "limited": 1, "silent": 1, "cut off": 0}


def test_a_reply_that_another_harness_let_through_is_no_score():
    from verifiers.v1.trace import ModelCall

    task = next(iter(environment(families="kinetics").taskset))
    filtered = SimpleNamespace(info={}, last_reply=json.dumps(ANSWER), calls=[ModelCall(finish_reason=None)])
    with pytest.raises(InterruptedReplyError):
        asyncio.run(task.reward(filtered))


def test_the_documented_dry_run(tmp_path):
    command = "chemlab-v1 -n 16 --env.taskset.split eval --env.taskset.seed 2026 --env.agent.harness.id null --model M"
    vf_eval(tmp_path, *command.split(), "--dry-run")
    env = json.loads(next(tmp_path.rglob("eval.json")).read_text())["env"]
    assert (env["taskset"]["seed"], env["agent"]["runtime"]["type"]) == (2026, "subprocess")


def test_the_sample_configuration_stays_on_this_machine(tmp_path, checkout):
    vf_eval(tmp_path, "@", checkout / "eval.toml", "--dry-run")
    config = json.loads(next(tmp_path.rglob("eval.json")).read_text())
    assert (config["push"], config["env"]["agent"]["runtime"]["type"]) == (False, "subprocess")
    assert config["client"]["base_url"].startswith("http://127.0.0.1:")


def environment(harness="chemlab-v1", runtime="subprocess", **taskset):
    from verifiers.v1 import load_environment

    from chemlab_v1.environment import ChemLabEnvConfig

    config = {
        "taskset": {"id": "chemlab-v1", **taskset},
        "agent": {"harness": {"id": harness}, "runtime": {"type": runtime}},
    }
    return load_environment(ChemLabEnvConfig.model_validate(config))


def test_an_endless_set_goes_past_any_size():
    taskset = environment(endless=True, num_tasks=1, families=["buffer"]).taskset
    assert not taskset.bounded
    assert [task.data.id for task in islice(taskset, 3)] == ["buffer-0", "buffer-1", "buffer-2"]


def test_a_missing_or_changed_salt_is_refused(monkeypatch):
    taskset = environment(salt_var="CHEMLAB_SALT", families="mechanism", mode="multi-turn").taskset
    monkeypatch.delenv("CHEMLAB_SALT", raising=False)
    with pytest.raises(ChemLabError, match="salt_var"):
        next(iter(taskset))
    monkeypatch.setenv("CHEMLAB_SALT", SALT)
    task = next(iter(taskset))
    monkeypatch.setenv("CHEMLAB_SALT", "sugar")
    with pytest.raises(ChemLabError, match="another salt"):
        task.open()


def test_the_salt_is_taken_from_the_environment_by_default(monkeypatch):
    public = next(iter(environment().taskset)).data.prompt
    monkeypatch.setenv("CHEMLAB_SALT", SALT)
    assert next(iter(environment().taskset)).data.prompt != public
    monkeypatch.setenv("CHEMLAB_SALT", "")
    with pytest.raises(ChemLabError, match="not empty"):
        next(iter(environment().taskset))


def test_code_in_a_container_needs_a_salt(monkeypatch):
    with pytest.raises(ChemLabError, match="set CHEMLAB_SALT"):
        environment("bash", "docker")
    monkeypatch.setenv("CHEMLAB_SALT", SALT)
    environment("bash", "docker")


def test_a_harness_that_runs_code_needs_a_container():
    with pytest.raises(ChemLabError, match="choose a container"):
        environment("bash")


def typed(options):
    """The taskset that `vf-eval` makes of these options. Nothing is run."""
    from pydantic_config import cli
    from verifiers.v1 import load_environment
    from verifiers.v1.cli.resolve import narrow_config
    from verifiers.v1.configs.cli.eval import EvalConfig

    arguments = shlex.split(f"--env.taskset.id chemlab-v1 {options}")
    return load_environment(cli(narrow_config(EvalConfig, arguments), args=arguments).env).taskset


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("kinetics", ["kinetics"]),
        ("kinetics,mechanism", ["kinetics", "mechanism"]),
        ("""'["kinetics", "mechanism"]'""", ["kinetics", "mechanism"]),
        ("all", list(families())),
    ],
)
def test_families_as_the_manual_writes_them(written, names):
    taskset = typed(f"--env.taskset.families {written} --env.taskset.num_tasks {len(names)}")
    assert [task.data.family for task in taskset] == names


OPTIONS = {
    "mode multi-turn": ({}, "text"),
    "split challenge": ({"split": "challenge"},),
    "seed 7": ({"seed": 7},),
    "level 3": ({"level": 3},),
    "briefing closed": ({"briefing": "closed"},),
    "salt_var MY_SALT": ({"salt": SALT},),
    "budget 9": ({"budget": 9},),
    "noise 2": ({"noise": 2},),
    "tolerance 4": ({"tolerance": 4},),
    """given '{"probe_sd": [0.2, 0.3]}'""": ({"given": {"probe_sd": (0.2, 0.3)}},),
    """hidden '{"catalyst": ["monomer"]}'""": ({"hidden": {"catalyst": ["monomer"]}},),
    "replicate 1": ({}, "single-turn", 1),
    "strict false": ({"strict": False},),
}


@pytest.mark.parametrize("option", OPTIONS)
def test_each_option_of_the_manual_makes_its_task(option, monkeypatch):
    monkeypatch.setenv("MY_SALT", SALT)
    options, *how = OPTIONS[option]
    task = next(iter(typed(f"--env.taskset.families mechanism --env.taskset.{option}")))
    expected = FamilyTasks("mechanism", **options).open("mechanism-0", *how or ["single-turn"]).prompt()
    assert task.data.prompt == task.open().prompt() == expected
    assert expected != FamilyTasks("mechanism").open("mechanism-0", "single-turn").prompt()


@pytest.mark.parametrize(
    ("options", "paid"),
    [
        ("--env.taskset.split train", "shaped"),
        ("--env.taskset.split eval", "score"),
        ("--env.taskset.split challenge", "score"),
        ("--env.taskset.reward score", "score"),
        ("--env.taskset.split eval --env.taskset.reward shaped", "shaped"),
    ],
)
def test_training_is_paid_the_shaped_reward_and_evaluation_the_score(options, paid):
    task, metrics = next(iter(typed(f"--env.taskset.families kinetics {options}"))), {}
    trace = SimpleNamespace(info={}, last_reply=json.dumps(ANSWER), calls=[], record_metrics=metrics.update)
    grade = task.open().lab.submit(**ANSWER)
    assert asyncio.run(task.reward(trace)) == getattr(grade, paid)
    assert metrics["score"] == grade.score != grade.shaped == metrics["shaped"]


def test_a_turn_reward_is_paid_and_listed_by_turn():
    options = "--env.taskset.families kinetics --env.taskset.mode multi-turn --env.taskset.turn_reward 0.5"
    replies, metrics = [scripted.said("measure", {"time_min": 30}), "Hmm.", json.dumps(ANSWER)], {}
    trace = SimpleNamespace(info={"replies": replies}, last_reply="", record_metrics=metrics.update)
    reward = asyncio.run(next(iter(typed(options))).reward(trace))
    lab = Lab("kinetics", 0)
    before = Posterior.of(lab).expected_accuracy()
    lab.measure(time_min=30)
    rise, grade = Posterior.of(lab).expected_accuracy() - before, lab.submit(**ANSWER)
    assert trace.info["turn_rewards"] == pytest.approx([rise / 2, 0, grade.shaped])
    assert (reward, metrics["progress"]) == pytest.approx((rise / 2 + grade.shaped, rise))


def test_the_manual_has_no_other_option(checkout):
    table = (checkout / "docs" / "integrations.md").read_text().partition("| `--env.taskset.`")[2].partition("\n\n")[0]
    listed = {name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert listed == {
        "families",
        "num_tasks",
        "endless",
        "reward",
        "turn_reward",
        *(option.split()[0] for option in OPTIONS),
    }
    assert not typed("--env.taskset.endless true").bounded
