"""Stand-ins that enforce what each provider is documented to demand. docs/chat-servers.md lists the rules."""

import json
import re
import shlex

import pytest
from chat_server import ANSWER, KEY, SETTING, muses, ollama, plays, responds, says
from hypothesis import given, strategies as st

from chemlab_gym import ChemLabError
from chemlab_gym.cli import main
from chemlab_gym.evaluation import Chat, evaluate, read_records
from chemlab_gym.evaluation.llm import chat
from chemlab_gym.evaluation.llm.apis import APIS

pytest.importorskip("openai")


def refusal(message):
    return 400, {"error": {"message": message, "type": "invalid_request_error"}}


def wanting_back(of_message, of_call=None):
    """A server that adds fields to each reply, and refuses a history in which they are missing, altered or joined."""

    def serve(request):
        for message in request["messages"][1::2]:
            if {name: message[name] for name in message.keys() - {"role", "content", "tool_calls"}} != of_message:
                return refusal("the reasoning must be passed back, under its own name")
            if not all(call.items() >= (of_call or {}).items() for call in message.get("tool_calls", ())):
                return refusal("the function call is missing its thought signature")
        status, body = plays(request)
        (message := body["choices"][0]["message"]).update(of_message)
        for call in message.get("tool_calls", ()):
            call.update(of_call or {})
        return status, body

    return serve


def openai_completions(request):
    if "max_tokens" in request:
        return refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    if "tools" in request and request.get("reasoning_effort") != "none":
        return refusal("To use function tools, use /v1/responses or set reasoning_effort to 'none'.")
    return plays(request)


def response(*output, status="completed", **more):
    return 200, {"status": status, "output": list(output), "usage": {"input_tokens": 7, "output_tokens": 3}, **more}


THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "hm"}]}
SEALED_THOUGHT = THOUGHT | {"encrypted_content": "c2VhbGVk"}


def openai_responses(request):
    if unknown := request.keys() & {"messages", "max_tokens", "max_completion_tokens", "reasoning_effort"}:
        return refusal(f"unknown parameter {unknown}")
    if not all(tool.keys() >= {"type", "name", "parameters", "strict"} for tool in request.get("tools", ())):
        return refusal("missing required parameter of a tool")
    items = request["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item.get("role") == "tool" or "tool_calls" in item:
            return refusal("that is a message of chat completions")
        if item.get("type") == "reasoning" and "encrypted_content" not in item:
            return refusal("items are not persisted when store is false")
        if (item.get("type") == "reasoning") != (following.get("type") in ("function_call", "message")):
            return refusal("a reasoning item and the item that it led to must come together")
        if item.get("type") == "function_call" and following.get("call_id") != item["call_id"]:
            return refusal("no tool output found for the function call")
    name, arguments = ("submit", ANSWER) if "Readings left" in json.dumps(items[1:]) else ("measure", SETTING)
    if "tools" in request:
        said = {
            "type": "function_call",
            "id": "fc_1",
            "call_id": "c1",
            "name": name,
            "arguments": json.dumps(arguments),
        }
    else:
        part = {"type": "output_text", "text": json.dumps({name: arguments}), "annotations": []}
        said = {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}
    return response(SEALED_THOUGHT if "reasoning.encrypted_content" in request.get("include", ()) else THOUGHT, said)


@pytest.fixture
def run(chat_server, tmp_path):
    def run(server, episodes=1, **options):
        chat_server.default = server
        chat = Chat(chat_server.url, **{"concurrency": 1, "retries": 0, "mode": "tools", **options})
        return evaluate("kinetics", "llm:m", episodes, tolerance=10, out=tmp_path / "results.jsonl", chat=chat)[0]

    return run


@pytest.fixture(scope="module")
def reward():
    (row,) = evaluate("kinetics", lambda lab: (lab.measure(**SETTING), ANSWER)[1], 1, tolerance=10)
    assert row["reward"] > 0
    return row["reward"]


PROVIDERS = {
    "DeepSeek": wanting_back({"reasoning_content": "hm"}),
    "DeepSeek, with no thought": wanting_back({"reasoning_content": ""}),
    "Gemini": wanting_back({}, {"extra_content": {"google": {"thought_signature": "c2ln"}}}),
    "OpenRouter": wanting_back({"reasoning": "hm", "reasoning_details": [{"type": "reasoning.encrypted", "id": None}]}),
    "Groq and Cerebras": wanting_back({"reasoning": "hm"}),
}


@pytest.mark.parametrize("mode", ["text", "tools"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_assistants_message_goes_back_whole(run, reward, provider, mode):
    assert run(PROVIDERS[provider], mode=mode)["reward"] == reward


def test_thinking_in_parts_goes_back_and_is_not_played(run, chat_server, reward):
    draft = [{"type": "text", "text": json.dumps({"submit": ANSWER})}]
    parts = [{"type": "thinking", "thinking": draft}, {"type": "text", "text": json.dumps({"measure": SETTING})}]
    chat_server.script = [says(parts)]
    assert run(plays, mode="text")["reward"] == reward
    assert chat_server.requests[1]["messages"][1]["content"] == parts


def test_ollama_gets_the_token_limit(run):
    def limited(request):
        return says("I will now", "length") if request.get("max_tokens", 100) < 100 else plays(request)

    assert run(limited, max_tokens=3)["cut_off_replies"] > 0


@pytest.mark.parametrize(("api", "mode"), [("chat", "text"), ("chat", "tools"), ("responses", "text")])
@pytest.mark.parametrize("context", [512, 2048, 3072])
def test_a_task_that_ollama_dropped_is_a_failure(run, api, mode, context):
    row = run(ollama(context, muses), api=api, mode=mode)
    assert (row["episodes"], row["failures"]) == (0, 1)
    assert "OLLAMA_CONTEXT_LENGTH" in row["failure"]
    assert run(ollama(8192, muses), api=api, mode=mode).items() >= {"failures": 0, "readings_used": 3}.items()


def test_a_context_that_is_too_small_for_every_task_stops_the_run(run):
    with pytest.raises(ChemLabError, match=r"5 episodes failed in a row.*OLLAMA_CONTEXT_LENGTH"):
        run(ollama(512, plays), 20, mode="single-turn")


@pytest.mark.parametrize("api", APIS)
def test_an_effort_that_anthropic_would_ignore_is_refused(run, chat_server, checkout, monkeypatch, api):
    assert chat.ANTHROPIC_HOST in (checkout / "docs/chat-servers.md").read_text()
    monkeypatch.setattr(chat, "ANTHROPIC_HOST", "127.0.0.1")
    for effort in ({"reasoning_effort": "high"}, {"extra_body": {"reasoning_effort": "high"}}):
        with pytest.raises(ChemLabError, match="--model anthropic/MODEL --reasoning-effort"):
            run(plays, api=api, **effort)
    assert chat_server.requests == []
    assert run(openai_responses if api == "responses" else plays, api=api)["episodes"] == 1


def test_openai_gets_the_token_limit_under_its_newer_name(run, chat_server, reward):
    assert run(openai_completions, max_tokens=50, reasoning_effort="none")["reward"] == reward
    assert [request.get("max_completion_tokens") for request in chat_server.requests] == [None, 50, 50]


def test_tools_with_reasoning_stop_the_run_with_openais_advice(run):
    with pytest.raises(ChemLabError, match="use /v1/responses"):
        run(openai_completions, 20)


@pytest.mark.parametrize("mode", ["text", "tools"])
def test_the_responses_api(run, chat_server, reward, mode, tmp_path):
    more = {"reasoning": {"summary": "auto"}}
    row = run(openai_responses, mode=mode, api="responses", reasoning_effort="high", max_tokens=50, extra_body=more)
    assert (row["reward"], row["prompt_tokens"], row["completion_tokens"]) == (reward, 14, 6)
    assert chat_server.paths == {"/v1/responses"}
    asked = {"store": False, "max_output_tokens": 50, "reasoning": {"effort": "high", "summary": "auto"}}
    assert chat_server.requests[1].items() >= asked.items()
    assert chat_server.requests[1]["input"][1] == SEALED_THOUGHT
    (record,) = read_records(tmp_path / "results.jsonl")
    assert [message["reasoning"] for message in record["transcript"][1::2]] == ["hm", "hm"]


def test_a_response_cut_off_while_reasoning_costs_a_turn(run, chat_server, reward):
    why = {"reason": "max_output_tokens"}
    chat_server.script = [response(SEALED_THOUGHT, status="incomplete", incomplete_details=why)]
    row = run(openai_responses, api="responses")
    assert (row["reward"], row["cut_off_replies"], row["format_failures"]) == (reward, 1, 1)


def test_llama_cpp_does_not_say_that_a_response_was_cut_off(run):
    row = run(openai_responses, api="responses", max_tokens=3)  # as many as each of its replies takes
    assert (row["readings_used"], row["unanswered"]) == (0, 1)
    assert row["cut_off_replies"] == row["format_failures"] > 0


@pytest.mark.parametrize(
    "fault",
    [
        response(status="incomplete", incomplete_details={"reason": "content_filter"}),
        response(status="failed", error={"code": "server_error"}),
        response(status="cancelled"),
        *(
            responds(json.dumps({"submit": ANSWER}), "incomplete", incomplete_details={"reason": reason})
            for reason in ("reasoning_deadline_exceeded", "max_messages")
        ),
    ],
)
def test_a_response_that_the_server_stopped_has_no_score(run, fault):
    row = run(fault, api="responses")
    assert (row["episodes"], row["failures"]) == (0, 1)
    assert "the server ended the reply" in row["failure"]


def test_extra_fields_bind_a_results_file_and_hold_no_key(run, chat_server, tmp_path):
    fields = {"top_p": 0.5, "stop": ("a",), "user": KEY, "include": None}
    run(openai_responses, api="responses", extra_body=fields | {"include": ["reasoning.encrypted_content"]})
    with pytest.raises(ChemLabError, match="extra_body is"):
        run(openai_responses, api="responses", extra_body=fields)
    assert chat_server.requests[0].items() >= {"top_p": 0.5, "stop": ["a"]}.items()
    assert KEY not in (tmp_path / "results.jsonl").read_text()
    assert "include" not in Chat(chat_server.url, api="responses", extra_body=fields).fields()


def test_every_option_of_the_manual(chat_server, checkout, monkeypatch, capsys, reward):
    monkeypatch.setenv("MY_KEY", "another-key")
    written = re.findall(r"^\| `(--.*?)`", (checkout / "docs/chat-servers.md").read_text(), re.MULTILINE)
    options = shlex.split(" ".join(written).replace("http://127.0.0.1:8000/v1", chat_server.url))
    chat_server.default = openai_responses
    task = ["--family", "kinetics", "--episodes", "1", "--tolerance", "10"]
    assert main(["eval", "--agent", "llm:m", *task, "--json", *options]) == 0
    assert json.loads(capsys.readouterr().out)[0]["reward"] == reward
    assert {option[2:].replace("-", "_") for option in options[::2]} == Chat.__dataclass_fields__.keys()
    asked = {"max_output_tokens": 4096, "temperature": 0.7, "reasoning": {"effort": "low"}, "top_p": 0.9}
    assert chat_server.requests[0].items() >= asked.items()
    assert "tools" in chat_server.requests[0]
    assert chat_server.keys == {"Bearer another-key"}


ANY_TEXT = st.text(st.characters(), max_size=8) | st.sampled_from(["{}", '{"a": NaN}', "[1]", '{"a": "\ud800"}'])


@given(ANY_TEXT | st.none(), st.lists(ANY_TEXT | st.none() | st.dictionaries(ANY_TEXT, st.floats()), max_size=2))
def test_whatever_a_model_writes_can_be_sent_back(content, arguments):
    written = [{"function": {"name": content, "arguments": one}} for one in arguments]
    reply = APIS["chat"].read(says(content, reasoning_content=content, tool_calls=written)[1])
    (echo,) = json.loads(json.dumps(reply.echo, ensure_ascii=False, allow_nan=False).encode())
    assert arguments or echo["content"].strip()
    assert [type(json.loads(call["function"]["arguments"])) for call in echo.get("tool_calls", ())] == [dict] * len(
        written
    )
