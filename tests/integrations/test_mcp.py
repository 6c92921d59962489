import json
import os
import sys
from typing import Literal

import anyio
import jsonschema
import pytest
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from scripts import every_family, script

from chemlab_gym import Lab, load_tasks, tool
from chemlab_gym.cli import main
from chemlab_gym.engine.jit.compiler import Kernel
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
            outcome = {"task_id": f"{name}-0", "reward": grade.reward, "score": grade.score}
            assert heard[-1].structured_content == outcome | grade.parts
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


def served(monkeypatch, play, *arguments):
    monkeypatch.setattr("chemlab_gym.integrations.mcp.serve", lambda *given: run(build_server(*given), play))
    assert main(["mcp", *map(str, arguments)]) == 0


async def tools_of(client):
    return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}


@every_family
def test_every_family_earns_the_labs_reward(family):
    async def play(client):
        tools, lab = await tools_of(client), Lab(family, 0)
        await client.call_tool("get_task")
        calls, answer = script(lab)
        for name, arguments in [*calls, ("submit", answer)]:
            jsonschema.validate(arguments, tools[name])
            result = await client.call_tool(name, arguments)
            assert not result.is_error
        grade = lab.submit(**answer)
        parts = {name: grade.parts[name] for name in ("accuracy", *family.scored)}
        outcome = {"task_id": f"{family.name}-0", "reward": grade.reward, "score": grade.score}
        assert result.structured_content == outcome | parts

    run(build_server(FamilyTasks(family)), play)


def test_the_options_of_the_manual(monkeypatch):
    options = {"split": "eval", "seed": 5, "salt": SALT, "num_tasks": 1, "level": 3, "briefing": "closed"}
    options |= {"budget": 9, "noise": 2, "tolerance": 3, "max_turns": 7}
    heard = []

    async def play(client):
        heard.extend([await said(client, "get_task"), await tools_of(client)])

    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    served(monkeypatch, play, "--family", "mechanism", "--verbosity", "minimal", *flags)
    assert heard[0] == (FamilyTasks("mechanism", **options).open("mechanism-0", "tools").prompt(), False)
    assert "description" not in json.dumps(heard[1]["submit"])


@pytest.mark.parametrize("tasks", ["--family=all", "examples/class_problems.json"])
def test_nothing_is_compiled_before_the_first_task(monkeypatch, checkout, tasks):
    async def play(client):
        assert {"get_task", "measure", "submit"} <= (await tools_of(client)).keys()

    monkeypatch.chdir(checkout)
    monkeypatch.setattr(Kernel, "__init__", lambda *_: pytest.fail("a kernel was made"))
    monkeypatch.setattr(Lab, "__init__", lambda *_, **__: pytest.fail("a lab was made"))
    served(monkeypatch, play, tasks)


def test_a_problem_with_no_right_answer_is_found_at_the_first_task(monkeypatch, tmp_path, caplog):
    async def play(client):
        for _ in range(2):
            with pytest.raises(MCPError, match="the laboratory failed"):
                await said(client, "get_task")

    (path := tmp_path / "tasks.json").write_text('{"a": {"input_params": {"family": "kinetics", "hidden": {}}}}')
    served(monkeypatch, play, path)
    assert "task 'a': give a seed" in caplog.text


def keywords_in(schema):
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    assert all(isinstance(option, str) for option in schema.get("enum", ()))
    return set(schema).union(*map(keywords_in, inner))


def test_schemas_use_only_what_the_strictest_host_takes(tmp_path):
    """The keywords are fields of `Schema` in Google's Gen AI SDK."""
    known = {"type", "description", "properties", "required", "items", "enum", "anyOf", "default"}
    known |= {"minimum", "maximum", "minItems", "maxItems"}

    @tool
    def mix(pair: tuple[str, float], amounts: dict[str, float], speed: Literal[1, 2] = 1) -> str:
        """Mix."""

    async def play(client):
        tools = await tools_of(client)
        assert set().union(*map(keywords_in, tools.values())) <= known
        assert "mix" not in tools or tools["mix"]["properties"]["speed"]["description"] == "One of 1, 2."

    (path := tmp_path / "tasks.json").write_text('{"a": {"input_params": {}, "problem_description": "?"}}')
    for tasks in FamilyTasks("all"), FamilyTasks("kinetics"), load_tasks(path, [mix], lambda answer, params: 0):
        run(build_server(tasks), play)
