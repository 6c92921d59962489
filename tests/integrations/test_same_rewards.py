"""One scripted player earns the rewards of `Lab` through every harness. Each runs where its library is installed.

A harness gives, for each task, the reward that it paid and the score that it reported.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import gymnasium as gym
import pytest
from chat_server import calls, says

from chemlab_gym import Lab, families
from chemlab_gym.bayes import Posterior
from chemlab_gym.evaluation import read_records
from chemlab_gym.integrations.trl import environments, rows
from chemlab_gym.text import FamilyTasks
from chemlab_gym.text.readings import reading_line
from chemlab_gym.wrappers import TextWrapper, ToolWrapper

pytestmark = pytest.mark.slow

SEED, SALT, FAMILIES = 918273645, "pepper-and-salt", ("kinetics", "mechanism")
IDS = [f"{family}-{index}" for index in range(2) for family in FAMILIES]
TASKS = ["--family", "kinetics", "--family", "mechanism", "--split", "eval", "--seed", str(SEED)]
CHEMLAB = [sys.executable, "-m", "chemlab_gym.cli"]


class Player:
    """It makes the moves that it made in `Lab`, for as long as it is shown the readings that it saw there."""

    def __init__(self):
        self.moves, self.readings, self.grades = {}, {}, {}
        for task_id in IDS:
            family, index = task_id.split("-")
            lab = Lab(family, SEED, index=int(index), split="eval", salt=SALT)
            moves, readings = self.moves[task_id], self.readings[task_id] = [], []
            while len(moves) < 5 and lab.remaining and (setting := Posterior.of(lab).next_reading()):
                readings.append(reading_line(lab.family.apparatus, lab.measure(**setting)))
                moves.append((setting.pop("operation", next(iter(lab.family.apparatus.operations))), setting))
            moves.append(("submit", answer := Posterior.of(lab).answer()))
            self.grades[task_id] = lab.submit(**answer)

    def move(self, task_id, heard):
        assert all(line in text for line, text in zip(self.readings[task_id][: len(heard)], heard, strict=True))
        name, arguments = self.moves[task_id][len(heard)]
        if task_id.endswith("-1"):  # as a server passes on what it has parsed from markup
            arguments = {
                key: value if isinstance(value, str) else json.dumps(value) for key, value in arguments.items()
            }
        return name, arguments

    def check_told(self, task_id, outcome, reward):
        """With the answer, an error gives the truth. So would the shaped reward, where nobody asked for it."""
        grade, told = self.grades[task_id], repr(outcome)
        assert repr(grade.score) in told
        assert (repr(grade.shaped) in told) == (reward == "shaped")
        assert "_error'" not in told
        assert not any(repr(error) in told for error in grade.errors.values() if error)

    def as_model(self):
        """Two prompts of a family may be the same, so a harness plays the tasks one at a time and in order."""
        waiting = {family: [task_id for task_id in IDS if task_id.startswith(family)] for family in FAMILIES}

        def model(request):
            prompt, *heard = (message["content"] for message in request["messages"] if message["role"] != "assistant")
            tasks = waiting["kinetics" if "half_life_min" in prompt + json.dumps(request.get("tools")) else "mechanism"]
            name, arguments = self.move(tasks[0], heard)
            if name == "submit":
                tasks.pop(0)
            return calls(name, json.dumps(arguments)) if request.get("tools") else says(json.dumps({name: arguments}))

        return model


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def served(command, *options):
    line = [*CHEMLAB, command, *TASKS, "--num-tasks", "4", "--port", "0", *options]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def task_set(**options):
    return FamilyTasks(FAMILIES, seed=SEED, split="eval", salt=SALT, num_tasks=4, **options)


def chemlab_eval(player, server, mode, reward):
    model = ["--agent", "llm:m", "--base-url", server.url, "--mode", mode, "--concurrency", 1, "--retries", 0]
    run(*CHEMLAB, "eval", *TASKS, "--episodes", 2, *model, "--out", "results.jsonl")
    return {f"{line['family']}-{line['index']}": (line["reward"],) * 2 for line in read_records("results.jsonl")}


def verifiers(player, server, mode, reward):
    run(
        Path(sys.executable).with_name("vf-eval"),
        *f"chemlab-v1 --model m --no-push --no-rich --env.agent.runtime.type subprocess -r 1 -c 1 "
        f"--client.base-url {server.url} --client.api-key-var OPENAI_API_KEY --env.taskset.mode multi-turn "
        f"--env.taskset.split eval --env.taskset.seed {SEED} --env.taskset.num_tasks 4".split(),
        *["--env.taskset.families", json.dumps(FAMILIES), "--env.taskset.reward", reward],
    )
    [path] = Path().rglob("traces.jsonl")
    episodes = map(json.loads, path.read_text().splitlines())
    traces = {one["task"]["data"]["id"]: one["traces"][0] for one in episodes}
    return {key: (trace["rewards"]["reward"]["score"], trace["metrics"]["score"]) for key, trace in traces.items()}


def inspect_ai(player, server, mode, reward):
    from inspect_ai.log import read_eval_log

    run(
        Path(sys.executable).with_name("inspect"),
        *f"eval chemlab_gym/lab -T family=kinetics,mechanism -T seed={SEED} -T episodes=2 -T mode={mode} "
        f"--model openai-api/openai/m --model-base-url {server.url} --max-samples 1 --max-retries 0 "
        f"--display none --log-dir logs -T reward={reward}".split(),
    )
    [path] = Path("logs").glob("*.eval")
    log = read_eval_log(path)
    assert log.status == "success", log.error
    mean = fmean(grade.score for grade in player.grades.values())
    assert log.results.scores[0].metrics["reward"].value == pytest.approx(mean)
    scores = {sample.id: sample.scores["reward"] for sample in log.samples}
    return {task_id: (score.value, score.metadata["reward"]) for task_id, score in scores.items()}


def openenv(player, server, mode, reward):
    from openenv.core import GenericEnvClient

    rewards = {}
    with served("openenv", "--mode", mode, "--reward", reward) as url, GenericEnvClient(url).sync() as client:
        for _ in IDS:
            result, heard = client.reset(), []
            while not result.done:
                name, arguments = player.move(result.observation["task_id"], heard)
                call, text = {"name": name, "arguments": arguments}, json.dumps({name: arguments})
                result = client.step({"tool_calls": [call]} if mode == "tools" else {"text": text})
                heard.append(result.observation["text"])
            player.check_told(task_id := result.observation["task_id"], result, reward)
            rewards[task_id] = result.reward, result.observation["score"]
    return rewards


def mcp(player, server, mode, reward):
    import anyio
    from mcp import Client, StdioServerParameters, stdio_client

    async def play():
        arguments = [*CHEMLAB[1:], "mcp", *TASKS, "--num-tasks", "4", "--reward", reward]
        command = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(stdio_client(command, errlog=sys.__stderr__)) as client:
            for task_id in IDS:
                result, heard = await client.call_tool("get_task"), []
                while not result.structured_content:
                    result = await client.call_tool(*player.move(task_id, heard))
                    heard.append(result.content[0].text)
                player.check_told(task_id, result, reward)
                outcome = result.structured_content
                rewards[outcome["task_id"]] = outcome["reward"], outcome["score"]

    rewards = {}
    anyio.run(play)
    return rewards


def trl(player, server, mode, reward):
    rewards, classes = {}, environments(task_set(reward=reward))
    for row in rows(task_set()):
        lab, heard = classes[row["environment"]](), []
        lab.reset(**row)
        for _ in player.moves[row["task_id"]]:
            name, arguments = player.move(row["task_id"], heard)
            heard.append(getattr(lab, name)(**arguments))
        rewards[row["task_id"]] = lab.get_reward(), lab.score
    return rewards


def http(player, server, mode, reward):
    import httpx

    rewards = {}
    with served("serve", "--reward", reward) as url, httpx.Client(base_url=url, timeout=600) as client:
        for task_id in IDS:
            heard = []
            while (move := player.move(task_id, heard))[0] != "submit":
                call = {"tool_name": move[0], "arguments": move[1]}
                heard.append(client.post(f"/tasks/{task_id}/tools/execute", json=call).json()["result"]["result"])
            outcome = client.post(f"/tasks/{task_id}/submit", json={"answer": move[1]}).json()
            player.check_told(task_id, outcome, reward)
            player.check_told(task_id, client.get(f"/tasks/{task_id}/trials").json(), "score")  # any agent may ask
            rewards[task_id] = outcome["reward"], outcome["score"]
    return rewards


def wrapper(player, server, mode, reward):
    rewards = {}
    for task_id in IDS:
        family, index = task_id.split("-")
        env = gym.make(families()[family].id, split="eval", salt=SALT, reward=reward)
        env, heard = (ToolWrapper if mode == "tools" else TextWrapper)(env), []
        env.reset(seed=SEED, options={"index": int(index)})
        for _ in player.moves[task_id]:
            name, arguments = player.move(task_id, heard)
            action = {"name": name, "arguments": arguments} if mode == "tools" else json.dumps({name: arguments})
            text, paid, _, _, info = env.step(action)
            heard.append(text)
        rewards[task_id] = paid, info["score"]
    return rewards


HARNESSES = {  # the module that each needs, and its modes of several turns
    chemlab_eval: ("openai", ["text", "tools"]),
    verifiers: ("verifiers", ["text"]),
    inspect_ai: ("inspect_ai", ["text", "tools"]),
    openenv: ("openenv", ["text", "tools"]),
    mcp: ("mcp", ["tools"]),
    trl: ("chemlab_gym", ["tools"]),  # its real trainer is in test_trl.py
    wrapper: ("chemlab_gym", ["text", "tools"]),
    http: ("fastapi", ["tools"]),
}


@pytest.fixture(scope="module")
def player():
    return Player()


CASES = [
    (harness, mode, reward)
    for harness, (_, modes) in HARNESSES.items()
    for mode in modes
    for reward in (["score"] if harness is chemlab_eval else ["score", "shaped"])
]


@pytest.mark.parametrize(("harness", "mode", "reward"), CASES)
def test_the_same_player_earns_the_same_rewards(harness, mode, reward, request, chat_server, tmp_path, monkeypatch):
    pytest.importorskip(HARNESSES[harness][0])
    player = request.getfixturevalue("player")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHEMLAB_SALT", SALT)
    chat_server.default = player.as_model()
    expected = {task_id: (getattr(grade, reward), grade.score) for task_id, grade in player.grades.items()}
    assert harness(player, chat_server, mode, reward) == expected
    numbers = {number for grade in player.grades.values() for number in (grade.score, grade.shaped)}
    assert len(numbers - {0, 1}) == 2 * len(IDS)
