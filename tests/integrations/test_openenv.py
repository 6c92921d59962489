"""OpenEnv's real client against `chemlab openenv`, in the environment that `make openenv` builds."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from chat_server import ANSWER, SETTING

from chemlab_gym.text import FamilyTasks

GenericEnvClient = pytest.importorskip("openenv.core").GenericEnvClient
pytestmark = pytest.mark.slow

import httpx  # noqa: E402

from chemlab_gym.server.connections import HEADER_SECONDS  # noqa: E402

SEED, SALT, TOKEN = 918273645, "pepper-and-salt", "a-token-of-some-length"
KINETICS = f"--family kinetics --seed {SEED} --salt {SALT} --num-tasks 8 --tolerance 10".split()
TASKS = FamilyTasks("kinetics", seed=SEED, salt=SALT, num_tasks=8, tolerance=10)
REPLIES = [json.dumps({"measure": SETTING}), "Hmm.", json.dumps({"submit": ANSWER})]


@contextmanager
def serving(log, *options, **env):
    command = [sys.executable, "-m", "chemlab_gym.cli", "openenv", "--port", "0", *map(str, options)]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, env=os.environ | env) as process,
    ):
        try:
            line = process.stdout.readline()
            assert line, log.read_text()
            yield line.split()[-1]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("openenv") / "log"


@pytest.fixture(scope="module")
def url(log):
    with serving(log, *KINETICS) as url:
        yield url


@pytest.fixture
def client(url):
    with GenericEnvClient(url).sync() as client:
        yield client


def test_each_step_pays_its_turn_reward(tmp_path):
    episode = TASKS.open("kinetics-0", turn_reward=0.5)
    expected = [(episode.reply(reply), episode.collect())[1] for reply in REPLIES]
    with serving(tmp_path / "log", *KINETICS, "--turn-reward", 0.5) as url, GenericEnvClient(url).sync() as client:
        client.reset(task_id="kinetics-0")
        assert [client.step({"text": reply}).reward for reply in REPLIES] == expected
    assert expected[0] > 0


def test_many_agents_at_once(url):
    agents = 100

    async def agent(everyone):
        async with GenericEnvClient(url, connect_timeout_s=60) as client:
            results = [await client.reset()]
            for reply in REPLIES:
                await everyone.wait()
                results.append(await client.step({"text": reply}))
            return results

    async def play():
        everyone = asyncio.Barrier(agents)
        return await asyncio.gather(*(agent(everyone) for _ in range(agents)))

    dealt = set()
    for results in asyncio.run(play()):
        dealt.add(which := (results[0].observation["task_id"], results[0].observation["attempt"]))
        episode = TASKS.deal(*which, "text")
        heard = [episode.prompt(), *(episode.reply(reply).text for reply in REPLIES)]
        assert [result.observation["text"] for result in results] == heard
        assert [(result.reward, result.done) for result in results[1:]] == [(0, False)] * 2 + [
            (episode.score.reward, True)
        ]
        assert results[-1].observation["parts"] == episode.score.parts
        assert SALT not in str(results)
    assert len(dealt) == agents


def test_a_seed_or_an_id_names_an_episode(client, log):
    def reading(**which):
        client.reset(**which)
        return client.step({"text": REPLIES[0]}).observation

    assert reading(seed=11) == reading(task_id="kinetics-3", attempt=1) != reading(task_id="kinetics-3")
    assert "kinetics-3, attempt 1: abandoned" in log.read_text()


def test_mistakes_name_their_cause_and_lose_nothing(client):
    with pytest.raises(RuntimeError, match="reset first"):
        client.step({"text": "hello"})
    client.reset(seed=0, episode_id="mine")
    wrong = {"unknown task": {"task_id": "buffer-0"}, "seed": {"seed": -1}, "option": {"task": "kinetics-0"}}
    for cause, options in (wrong | {"not both": {"seed": 1, "task_id": "kinetics-0"}}).items():
        with pytest.raises(RuntimeError, match=cause):
            client.reset(**options)
    for ending in ("content_filter", "content_filter: RECITATION", "reasoning_deadline_exceeded"):
        with pytest.raises(RuntimeError, match=ending):
            client.step({"text": REPLIES[2], "finish_reason": ending})
    assert "cut off" in client.step({"text": REPLIES[2], "finish_reason": "length"}).observation["text"]
    for text in ('\ud800 {"\ud800": 1}', '{"measure": {"\\ud800": 1}}', "a" * 600_000):
        assert client.step({"text": text}).observation["text"].startswith("Error")
    assert client.state() == {"episode_id": "mine", "step_count": 4}
    assert client.step({"text": REPLIES[2]}).done
    with pytest.raises(RuntimeError, match="the episode is over"):
        client.step({"text": REPLIES[2]})


def test_a_model_may_think_for_longer_than_headers_may_take(client):
    client.reset()
    time.sleep(HEADER_SECONDS + 1)
    assert "Readings left" in client.step({"text": REPLIES[0]}).observation["text"]


def test_plain_http_and_web_pages(url):
    refused = httpx.post(f"{url}/step", json={"action": {"text": "hello"}}, trust_env=False)
    assert (refused.status_code, "WebSocket" in refused.text) == (422, True)
    with pytest.raises(ConnectionError, match="403"), GenericEnvClient(url, headers={"Origin": "null"}).sync():
        pass


def test_the_manuals_program(url, checkout):
    [code] = re.findall(r"```python\n(.*?)```", (checkout / "docs/inspect-and-openenv.md").read_text(), re.DOTALL)
    program = [sys.executable, "-c", code.replace("http://127.0.0.1:8000", url)]
    assert subprocess.check_output(program, text=True).endswith(" 0.0 False\n")


def test_the_manuals_options_with_a_token_and_a_task_file(checkout, tmp_path):
    page = (checkout / "docs/inspect-and-openenv.md").read_text().split("## OpenEnv")[1]
    options = " ".join(re.findall(r"`(--.*?)`", " ".join(re.findall(r"^\| (`--.*?) \|", page, re.MULTILINE)))).split()
    example, headers = checkout / "examples/unknown_acid", {"Authorization": f"Bearer {TOKEN}"}

    async def play(url):
        with pytest.raises(ConnectionError, match="401"):
            await GenericEnvClient(url).connect()
        clients = [GenericEnvClient(url, headers=headers) for _ in range(65)]
        for client in clients[:64]:
            tools = (await client.reset(task_id="acid_1")).observation["tools"]
        with pytest.raises(Exception, match=r"capacity|1000"):  # the server may hang up before the client speaks
            await clients[64].reset()
        assert [tool["function"]["name"] for tool in tools][-1] == "submit"
        calls = [
            {"name": "titrate", "arguments": {"mass_g": 0.5}},
            {"name": "submit", "arguments": '{"answer": "122"}'},
        ]
        result = await clients[0].step({"tool_calls": calls})
        assert (result.reward, "volume_mL" in result.observation["tool_results"][0]) == (1, True)
        await asyncio.gather(*(client.close() for client in clients))

    with serving(tmp_path / "log", f"{example}.json", "--load", f"{example}.py", *options, CHEMLAB_TOKEN=TOKEN) as url:
        asyncio.run(play(url))
    assert "acid_1, attempt 0: reward 1.0" in (tmp_path / "log").read_text()


def test_a_failing_scorer_tells_nothing_and_a_silent_client_is_dropped(checkout, tmp_path):
    (tmp_path / "broken.py").write_text("def score(submitted, input_params):\n    raise KeyError(input_params)\n")
    tasks, log = [checkout / "examples/unknown_acid.json", "--load", tmp_path / "broken.py"], tmp_path / "log"
    with serving(log, *tasks, "--idle-seconds", 3) as url, GenericEnvClient(url).sync() as client:
        client.reset()
        with pytest.raises(RuntimeError, match="the laboratory failed") as failure:
            client.step({"text": "FINAL_ANSWER: 1"})
        assert "122.12" in log.read_text()
        assert "122.12" not in str(failure.value)
        client.reset()
        for _ in range(300):
            if "acid_2, attempt 0: abandoned" in log.read_text():
                break
            time.sleep(0.1)
        with pytest.raises(RuntimeError, match="reset first"):
            client.step({"text": "hello"})


@pytest.mark.parametrize("is_silent", [True, False])
def test_a_client_that_lost_its_place_cannot_play_on(tmp_path, is_silent):
    log = tmp_path / "log"
    with serving(log, *KINETICS, "--max-trials", 1, "--idle-seconds", 3) as url, GenericEnvClient(url).sync() as idle:
        idle.reset()
        while "abandoned" not in log.read_text():
            time.sleep(0.1)
            if not is_silent:  # which OpenEnv does not count as playing
                idle.state()
        time.sleep(0.5)
        with GenericEnvClient(url).sync() as other:
            other.reset()
            with pytest.raises(Exception, match=r"capacity|1000" if is_silent else "connect again"):
                idle.reset()
            assert "Readings left" in other.step({"text": REPLIES[0]}).observation["text"]
        if is_silent:
            time.sleep(0.5)
            assert not idle.reset().done
