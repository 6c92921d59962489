import os
import sys

import anyio
import jsonschema
import pytest
from mcp import Client, MCPError, StdioServerParameters, stdio_client

from chemlab_gym import Lab
from chemlab_gym.cli import main
from chemlab_gym.integrations.mcp import build_server
from chemlab_gym.text import FamilyTasks

SEED, SALT = 918273645, "pepper-and-salt"


def run(server, play):
    async def session():
        async with Client(server) as client:
            await play(client)

    anyio.run(session)


async def said(client, name, arguments=None):
    result = await client.call_tool(name, arguments)
    return result.content[0].text, result.is_error


def test_a_real_client_over_stdio_gets_the_labs_rewards(tmp_path):
    arguments = ["-m", "chemlab_gym.cli", "mcp", "--seed", str(SEED), "--salt", SALT, "--num-tasks", "4"]
    heard, rewards = [], {}

    async def play(client):
        tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        assert list(tools) == ["get_task", "measure", "submit"]
        heard.extend([tools, client.instructions])
        for name in FamilyTasks().families:
            heard.append(await client.call_tool("get_task"))
            lab = Lab(name, SEED, salt=SALT)
            for share in (0.2, 0.5, 0.7):
                setting = {field: low + share * (high - low) for field, (low, high) in lab.limits.items()}
                jsonschema.validate(setting, tools["measure"])
                heard.append(await client.call_tool("measure", setting))
                assert f"{lab.measure(**setting)[lab.family.reading.name]:.5g}" in heard[-1].content[0].text
            answer = Lab(name, SEED, salt=SALT).submit().solution
            answer[next(iter(answer))] *= 1.03
            heard.append(await client.call_tool("submit", answer))
            grade = lab.submit(**answer)
            assert heard[-1].structured_content == {"task_id": f"{name}-0", "reward": grade.reward, **grade.parts}
            rewards[name] = grade.reward
        assert await said(client, "get_task") == ("There are no more tasks.", False)

    with (tmp_path / "log").open("w+") as log:
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        run(stdio_client(server, errlog=log), play)
        log.seek(0)
        assert log.read().splitlines() == [f"{name}-0: reward {reward!r}" for name, reward in rewards.items()]
    assert all(0.3 < reward < 1 for reward in rewards.values())
    assert str(SEED) not in str(heard)
    assert SALT not in str(heard)


def test_asking_again_for_a_task_restores_no_budget():
    async def play(client):
        assert await said(client, "measure", {"time_min": 3}) == ("Error: no task is in progress; call get_task", True)
        prompt = await said(client, "get_task")
        async with anyio.create_task_group() as group:
            for _ in range(2):
                group.start_soon(said, client, "measure", {"time_min": 3})
        assert await said(client, "get_task") == prompt
        assert await said(client, "measure", {"time_min": 3}) == (
            "Error: the budget of 2 readings is spent; submit an answer",
            True,
        )
        text, failed = await said(client, "submit", {})
        assert failed
        assert text.startswith("The episode is over, with score 0: missing field")
        assert await said(client, "get_task") != prompt

    run(build_server(FamilyTasks("kinetics", budget=2, max_turns=4)), play)


def test_our_own_fault_is_an_error_that_tells_the_agent_nothing(monkeypatch, caplog):
    def broken(*_):
        raise RuntimeError("k is 0.024")

    async def play(client):
        await said(client, "get_task")
        with pytest.raises(MCPError, match="the laboratory failed") as raised:
            await said(client, "measure", {"time_min": 3})
        assert "0.024" not in repr(raised.value.error)

    monkeypatch.setattr(Lab, "measure_all", broken)
    run(build_server(FamilyTasks("kinetics")), play)
    assert "k is 0.024" in caplog.text


@pytest.mark.parametrize("tasks", ["--family=kinetics", "examples/class_problems.json"])
def test_a_restarted_server_repeats_itself_only_with_a_seed(monkeypatch, checkout, caplog, tasks):
    heard = []

    async def play(client):
        await said(client, "get_task")
        heard.append(tuple([await said(client, "measure", {"time_min": 3}) for _ in range(3)]))

    monkeypatch.chdir(checkout)
    monkeypatch.setattr("chemlab_gym.integrations.mcp.serve", lambda *given: run(build_server(*given), play))
    for options in ([], ["--salt", SALT], ["--seed", "7"]):
        for _ in range(2):
            assert main(["mcp", tasks, *options]) == 0
    assert len(set(heard)) == 5
    assert heard[-1] == heard[-2]
    assert caplog.text.count("abandoned, reward 0.0") == 6
