"""`chemlab serve` as a process of its own, on loopback."""

import http.client
import json
import math
import re
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from chemlab_gym.cli import main
from chemlab_gym.envs.slab import SlabTasks
from chemlab_gym.text import FamilyTasks

SLOW_MODULE = '''
import time
from pathlib import Path
from chemlab_gym.tools import tool

@tool
def wait(folder: str, name: str, busy: bool) -> str:
    """Return when the folder has a file named go."""
    Path(folder, name).touch()
    while not Path(folder, "go").exists():
        sum(range(100_000)) if busy else time.sleep(0.2)
    return "done"

def score(submitted, input_params):
    return 1.0
'''


class Connection(http.client.HTTPConnection):
    def __init__(self, server):
        super().__init__("127.0.0.1", server.port, timeout=60)

    def send_json(self, method, path, expect=200, headers=None, **body):
        self.request(method, path, json.dumps(body).encode() if body else None, headers or {})
        response = self.getresponse()
        content = json.loads(response.read())
        assert response.status == expect, content
        return content

    def open_trial(self, task_id):
        opened = self.send_json("POST", f"/tasks/{task_id}/trials")
        self.base = f"/trials/{opened['trial_runtime_id']}"
        return opened["attempt"]

    def prompt(self):
        return self.send_json("GET", f"{self.base}/prompt")["prompt"]

    def call(self, name, /, **arguments):
        result = self.send_json("POST", f"{self.base}/tools/execute", tool_name=name, arguments=arguments)["result"]
        assert result["status"] == "success", result
        return result["result"]

    def submit(self, answer):
        return self.send_json("POST", f"{self.base}/submit", answer=answer)["score"]


class InProcess:
    def __init__(self, episode):
        self.prompt = episode.prompt
        self.call = lambda name, **arguments: episode.call(name, arguments).result
        self.submit = lambda answer: episode.submit(answer).reward


def play_kinetics(agent):
    """Adaptive, so the reward depends on every reading's noise."""
    baseline, amplitude = (float(re.search(rf"- {n} = (\S+)", agent.prompt())[1]) for n in ("baseline", "amplitude"))
    rate = 0.05
    for _ in range(6):
        time_min = min(max(1 / rate, 0.1), 3000)
        reading = json.loads(agent.call("measure", time_min=time_min).splitlines()[0])
        rate = -math.log(min(max((reading["absorbance"] - baseline) / amplitude, 0.02), 0.9)) / time_min
    return agent.submit(
        {
            "rate_constant_per_min": rate,
            "half_life_min": math.log(2) / rate,
            "next_measurement_min": time_min,
            "predicted_absorbance": baseline + amplitude * math.exp(-rate * time_min),
        }
    )


def play_slab(agent, vacuum):
    mp_id, facet = re.search(r"\(mp_id\): ([\w-]+)\..*\(miller_index\): \((.*?)\)", agent.prompt(), re.S).groups()
    bulk = agent.call("get_bulk_structure", mp_id=mp_id)
    sizes = {"min_slab_size": 16, "num_layers": 14, "vacuum_size": vacuum}
    return agent.submit(agent.call("cut_slab", cif=bulk, miller_index=facet.split(), **sizes))


def play_at_once(server, task_ids, play):
    """All the trials are open before any is played. Gives each one's attempt number and reward."""
    everyone = threading.Barrier(len(task_ids))

    def one(task_id):
        with closing(Connection(server)) as connection:
            attempt = connection.open_trial(task_id)
            everyone.wait(60)
            return task_id, attempt, play(connection)

    with ThreadPoolExecutor(len(task_ids)) as pool:
        return list(pool.map(one, task_ids))


def test_the_example_is_played_through_the_server(start_server, checkout, tmp_path):
    example = checkout / "examples" / "unknown_acid"
    server = start_server(example.with_suffix(".json"), "--load", example.with_suffix(".py"), "--seed", 0)
    with closing(Connection(server)) as agent:
        assert agent.send_json("GET", "/tasks") == ["acid_1", "acid_2"]
        agent.send_json("GET", "/tasks", 403, {"Origin": "http://other.invalid"})
        agent.open_trial("acid_2")
        assert "molar mass" in agent.prompt()
        volume = json.loads(agent.call("titrate", mass_g=0.5))["volume_mL"]
        assert agent.submit(f"{0.5 / (0.1 * volume / 1000)}") == 1
        assert agent.submit("122.12") == 0
    server.send_signal(signal.SIGINT)
    server.wait(20)
    log = (tmp_path / "server.log").read_text()
    assert "task 'acid_2', attempt 0: scored, score 1.0" in log
    assert "Traceback" not in log


def test_with_no_seed_the_tasks_are_private_and_a_stop_leaves_a_record(start_server, tmp_path):
    server = start_server("--family", "kinetics")
    with closing(Connection(server)) as agent:
        agent.open_trial("kinetics-0")
        prompts = [agent.prompt(), agent.send_json("GET", "/tasks/kinetics-1/prompt")["prompt"]]
    assert prompts != [FamilyTasks().open(f"kinetics-{index}", "tools").prompt() for index in (0, 1)]
    server.terminate()
    server.wait(20)
    assert "task 'kinetics-0', attempt 0: abandoned, score 0.0\n" in (tmp_path / "server.log").read_text()


@pytest.mark.slow
def test_connections_that_stall_in_their_headers_are_closed(start_server):
    server = start_server("--family", "kinetics")
    with ExitStack() as stack:
        silent, partial, reused, thinking = (stack.enter_context(closing(Connection(server))) for _ in range(4))
        silent.connect()
        for connection in (thinking, reused):
            connection.send_json("GET", "/tasks")
        for connection in (partial, reused):
            connection.send(b"GET /tasks HTTP/1.1\r\nHost: local")
        for connection in (silent, partial, reused):
            connection.sock.settimeout(20)
            assert connection.sock.recv(1) == b""
        thinking.send_json("GET", "/tasks")


def test_a_port_in_use_is_one_line(capsys, monkeypatch):
    monkeypatch.delenv("CHEMLAB_TOKEN", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 1
    assert re.fullmatch(r"chemlab: error: cannot listen on .* in use.*\n", capsys.readouterr().err)


@pytest.mark.slow
def test_200_trials_at_once_get_the_rewards_of_the_same_play_in_process(start_server):
    tasks = FamilyTasks(seed=5, salt="pepper")
    task_ids = [f"kinetics-{number % 10}" for number in range(200)]
    played = play_at_once(start_server("--seed", 5, "--salt", "pepper"), task_ids, play_kinetics)
    assert sorted(trial[:2] for trial in played) == [(f"kinetics-{i}", n) for i in range(10) for n in range(20)]
    expected = [play_kinetics(InProcess(tasks.deal(task_id, attempt))) for task_id, attempt, _ in played]
    assert [reward for *_, reward in played] == expected
    assert len(set(expected)) == 200


@pytest.mark.slow
def test_200_slab_trials_at_once_get_the_rewards_of_the_same_play_in_process(start_server, monkeypatch):
    monkeypatch.delenv("MP_API_KEY", raising=False)
    tasks = SlabTasks(num_tasks=200)
    played = play_at_once(
        start_server("--family", "slab", "--seed", 0), list(tasks), lambda agent: play_slab(agent, 14)
    )
    expected = [play_slab(InProcess(tasks.open(task_id, "tools")), 14) for task_id in tasks]
    assert [reward for *_, reward in played] == expected
    assert 0.3 < min(expected) < 0.5 < max(expected) == 1


@pytest.mark.slow
def test_slow_tools_block_no_one_else_nor_the_exit(start_server, tmp_path):
    (tmp_path / "slow_tools.py").write_text(SLOW_MODULE)
    (tmp_path / "tasks.json").write_text('{"task": {"input_params": {}, "problem_description": "Wait."}}')
    (gate := tmp_path / "gate").mkdir()
    server = start_server(tmp_path / "tasks.json", "--load", tmp_path / "slow_tools.py")

    def wait(number):
        with closing(Connection(server)) as agent:
            agent.open_trial("task")
            if number == 0:
                agent.base = "/tasks/task"
            return agent.call("wait", folder=str(gate), name=str(number), busy=number == 0)

    def until_waiting(count):
        deadline = time.monotonic() + 30
        while len(list(gate.iterdir())) < count:
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with ThreadPoolExecutor(100) as pool, closing(Connection(server)) as agent:
        slow = [pool.submit(wait, number) for number in range(100)]
        until_waiting(100)
        assert "Wait." in agent.send_json("GET", "/tasks/task/prompt")["prompt"]
        agent.open_trial("task")
        assert agent.submit("x") == 1
        assert not any(call.done() for call in slow)
        (gate / "go").touch()
        assert [call.result() for call in slow] == ["done"] * 100
        (gate / "go").unlink()
        pool.submit(wait, 100)
        until_waiting(101)
        server.terminate()
        server.wait(20)


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads the server's memory from /proc")
def test_memory_is_flat_over_20000_abandoned_trials(start_server):
    server = start_server("--family", "kinetics", "--idle-seconds", 0.5)
    megabytes = []
    with closing(Connection(server)) as agent:
        for number in range(1, 20_001):
            agent.open_trial(f"kinetics-{number % 240}")
            if number % 4 == 0:
                agent.call("measure", time_min=30)
            if number % 4000 == 0:
                status = Path(f"/proc/{server.pid}/status").read_text()
                megabytes.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024)
    assert megabytes[-1] - megabytes[0] < 10  # keeping those trials takes over 40


@pytest.mark.slow
def test_the_token_and_the_limits_reach_the_server(start_server):
    token = "a-token-for-the-tests"
    server = start_server("--family", "kinetics", "--max-trials", 1, "--max-body", 100, token=token)
    bearer = {"Authorization": f"Bearer {token}"}
    with closing(Connection(server)) as agent:
        agent.send_json("GET", "/tasks", 401)
        agent.send_json("POST", "/tasks/kinetics-0/trials", 200, bearer)
        agent.send_json("POST", "/tasks/kinetics-0/trials", 429, bearer)
        agent.send_json("POST", "/tasks/kinetics-0/submit", 413, bearer, answer="x" * 100)
