import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings, strategies as st

from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.replies import MAX_REPLY_CHARACTERS, ReplyReader

LAB = ReplyReader(
    ["measure", "submit"], answer_fields=["k", "half_life"], setting_fields=["time_min"], batched=["measure"]
)
TOOLS = ReplyReader(["cut_slab", "list_crystals", "submit"], text_answer="answer")

MEASURE = '{"measure": {"time_min": 30}}'
EARLIER = '{"measure": {"time_min": 1}}'
ANSWER = '{"k": 0.02, "half_life": 35}'
SUBMIT = f'{{"submit": {ANSWER}}}'
DRAFT = '{"k": 9, "half_life": 9}'
CALL = '{"name": "cut_slab", "arguments": {"layers": 3}}'
CIF = "data_Si\n_cell_length_a 5.431\nloop_\n _symmetry_equiv_pos_as_xyz\n 'x, y, z'"
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


@pytest.mark.parametrize(
    "reply",
    [
        MEASURE,
        f"\ufeff \n{MEASURE}\n",
        json.dumps(json.loads(MEASURE), indent=2),
        f"<think>Perhaps {EARLIER}, or {{</think>\n{MEASURE}",
        f"Perhaps {EARLIER}.\n</think>\n\n{MEASURE}",
        f"<THINKING>{EARLIER}</THINKING>{MEASURE}<think>or {EARLIER}</think>",
        "<|channel|>analysis<|message|>Early.<|end|><|start|>assistant<|channel|>commentary to=functions.measure "
        '<|constrain|>json<|message|>{"time_min": 30}<|call|>',
        'analysisEarly.assistantcommentary to=functions.measure json{"time_min": 30}',
        f"analysis of the last reading suggests {MEASURE}",
        '{"operation": "measure", "time_min": 30}',
        f"[THINK]{EARLIER}[/THINK]{MEASURE}",
        f"<|channel|>analysis<|message|>{EARLIER}<|end|><|channel|>final<|message|>{MEASURE}",
        f"I'll take a 5\" cell, as t < 1/k [see above]:\n```json\n{MEASURE}\n```\nThen I'll fit.",
        f"**{MEASURE}**",
        f"`{MEASURE}`",
        rf"With $\frac{{\ln 2}}{{k}}$ and \{{t: t > 0\}}: $$\boxed{{{MEASURE}}}$$ so $t_{{1/2}}$ follows",
        r'\boxed{"measure": {"time_min": 30}}',
        r'\[ \boxed{\{"measure": \{"time\_min": 30\}\}} \]',
        r'$\left\{ \text{"measure"}: \left\{ \text{"time\_min"}:\ 30 \right\} \right\}$',
        '{"measure":\xa0{"time\\_min": 3e1}}',
        '<tool_call>\n{"name": "measure", "arguments": {"time_min": 30}}\n</tool_call>',
        '<tool_call>{"arguments": {"time_min": 30}, "name": "measure"}',
        '[TOOL_CALLS][{"name": "measure", "arguments": {"time_min": 30}, "id": "a1"}]',
        '{"type": "function", "name": "functions.measure", "parameters": {"time_min": 30}}',
        r'{"tool_calls": [{"id": "1", "function": {"name": "measure", "arguments": "{\"time_min\": 30}"}}]}',
        '{"action": "measure", "action_input": {"time_min": 30}}',
        '{"action": "measure", "time_min": 30}',
        '{"thought": "a } or <think> is text", "measure": {"time_min": 30}}',
        f"{EARLIER}\n{MEASURE}",
        f"{SUBMIT} No, first {MEASURE}",
        f'The format is {{"measure": {{"time_min": <number>}}}}, so: {MEASURE}',
        f'{{"measure": {{"time_min": 1}}\nSorry, I meant: {MEASURE}',
        f'{{"measure": {{"time_min": 1, "time_min": NaN}}}} {MEASURE}',
        f'{MEASURE} since the last reading was {{"time_min": 5, "absorbance": 0.9}}',
        '{"time_min": 5, "absorbance": 0.9}\n' * 100 + MEASURE,
    ],
)
def test_real_shapes_of_a_measurement(reply):
    assert LAB.read(reply) == ("measure", {"time_min": 30})


@pytest.mark.parametrize(
    "reply",
    [
        SUBMIT,
        ANSWER,
        f"{EARLIER}\nFINAL_ANSWER: {ANSWER}",
        f"**FINAL_ANSWER:**\n```json\n{SUBMIT}\n```",
        f"<answer>{ANSWER}</answer>",
        '{"k": 2e\u22122, "half_life": 35}',
        json.dumps({"name": "submit", "arguments": ANSWER}),
    ],
)
def test_real_shapes_of_an_answer(reply):
    assert LAB.read(reply) == ("submit", {"k": 0.02, "half_life": 35})


@pytest.mark.parametrize("count", [1, 2, 100])
def test_a_list_of_settings(count):
    batch = [{"time_min": time} for time in range(count)]
    assert LAB.read("So: " + json.dumps({"measure": batch})) == ("measure", batch)


@pytest.mark.parametrize("before", ["", f"{EARLIER}\nOn second thoughts:\n"])
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (f"<think>so {MEASURE}", "never closed"),
        (f"{MEASURE}</think>", "empty after its reasoning"),
        ('{"measure": {"time_min": 30, "time_min": 40}}', "duplicate key 'time_min'"),
        ('{"measure": {}, "me\\u0061sure": {}}', "duplicate key 'measure'"),
        (json.dumps({"name": "submit", "arguments": '{"k": 1, "k": 2}'}), "duplicate key 'k'"),
        ('{"k": NaN}', "NaN is not a finite"),
        ('{"k": -Infinity}', "not a finite"),
        ('{"k": 1e999}', "overflows"),
        ('{"k": ' + "9" * 5000 + "}", "overflows"),
        ('{"k": ' + "9" * 5000, "cut off"),
        ('{"measure": {"time_min": 30 s}}', "invalid JSON near"),
        ('{"measure": {"time_min": 10-20}}', "invalid JSON"),
        (r'\{"measure": \{"time_min": 1\,000\}\}', "invalid JSON"),
        ('{"measure": {"time_min": 30,}}', "invalid JSON"),
        ("{'measure': {'time_min': 30}}", "double quotes"),
        ("{measure: {time_min: 30}}", "double quotes"),
        ("{\u201cmeasure\u201d: {\u201ctime_min\u201d: 30}}", "double quotes"),
        (f'{{"submit": {ANSWER}', "cut off"),
        (f"{{'submit': {ANSWER}", "cut off"),
        (f'{{"plan": {MEASURE}, "sub', "cut off"),
        (f'{{"sumbit": {ANSWER}}}', "unknown action 'sumbit'"),
        (f'{{"example": {MEASURE}}}', "unknown action 'example'"),
        ('{"name": "weigh", "arguments": {}}', "unknown action 'weigh'"),
        ('{"time_min": 30}', "names no action"),
        ('{"measure": 30}', "takes a JSON object or a list"),
        ('{"measure": []}', "one or more"),
        ('{"measure": [10, 20]}', "one or more"),
        (f'{{"submit": [{ANSWER}]}}', "submit takes a JSON object, not"),
        (f'{{"measure": {{"time_min": 3}}, "submit": {ANSWER}}}', "one action"),
        ('{"measure": {"time_min": 30}, "unit": "s"}', "'unit'"),
        ('{"name": "measure", "arguments": {"time_min": 30}, "unit": "s"}', "'unit'"),
        ("FINAL_ANSWER: 0.02", "no action"),
        ("<tool_call>measure(time_min=3)</tool_call>", "no action"),
        ("```json\n", "no action"),
    ],
)
def test_an_invalid_last_action_is_refused_with_its_cause(before, reply, cause):
    with pytest.raises(ChemLabError, match=cause):
        LAB.read(before + reply)


@pytest.mark.parametrize("last", [SUBMIT, ANSWER, json.dumps({"measure": [{"time_min": 2}] * 2}, indent=1)])
def test_a_reply_cut_off_anywhere_never_falls_back(last):
    for length in range(1, len(last)):
        with pytest.raises(ChemLabError, match="cut off"):
            LAB.read(f"{EARLIER} or rather {last[:length]}")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "must be text"),
        (" \n", "empty"),
        ("I would measure at 30 minutes.", "no action"),
        ("{" * 2**20, "limit is 500,000"),
        ("{" * MAX_REPLY_CHARACTERS, "cut off"),
        ("{}" * 250_000, "no action"),
        ('{"a":' * 90_000 + "1}", "brackets"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nested more than 32"),
        ('{"measure": ' + "[" * 5000, "nested more than 32"),
        (json.dumps({"measure": "[" * 5000}), "nested more than 32"),
        ('{"a" ' * 20 + "x" * 400_000, "unclosed"),
        ('{"a": "' + '\\"' * 200_000, "cut off"),
        ("<think>" * 70_000, "never closed"),
    ],
    ids=lambda value: str(value)[:12],
)
@pytest.mark.parametrize("reader", [LAB, TOOLS], ids=["lab", "tools"])
def test_limits(reader, reply, cause):
    with pytest.raises(ChemLabError, match=cause if reader is LAB else None):
        reader.read(reply)


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        SUBMIT,
        f"<think>{EARLIER}</think>\n{ANSWER}\n",
        f"so</think>{ANSWER}",
        f"```json\n{ANSWER}\n```",
        f"<think>so</think>\n```\n{SUBMIT}\n```\n",
        f"<|channel>thought\n{DRAFT}\n<channel|>{ANSWER}",
        f"<|channel>thought\n<channel|>```json\n{ANSWER}\n```<turn|>",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>{ANSWER}<|return|>",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final <|constrain|>json<|message|>{ANSWER}<|return|>",
        f"<|channel|>final<|constrain|>JSON<|message|>{ANSWER}",
        f"analysisWe try {DRAFT}.assistantfinal{ANSWER}",
        f"analysis{DRAFT}assistantfinal json{ANSWER}",
    ],
)
def test_strict_takes_one_object_after_reasoning(reply):
    assert LAB.read(reply, strict=True) == ("submit", json.loads(ANSWER))


@pytest.mark.parametrize(
    "reply",
    [
        f"So {ANSWER}",
        f"{ANSWER}.",
        f"```json\n{ANSWER}\n```\nOK?",
        f"```{ANSWER}``` " * 2,
        ANSWER * 2,
        f"[{ANSWER}]",
        '{"k": 1, "k": 1}',
    ],
)
def test_strict_refuses_anything_else(reply):
    with pytest.raises(ChemLabError, match="exactly one JSON object"):
        LAB.read(reply, strict=True)


@pytest.mark.parametrize(
    "reply",
    [
        f"FINAL_ANSWER: {CIF}",
        f"{CALL}\nThat worked.\n**FINAL_ANSWER:**\n```cif\n{CIF}\n```\nDone.",
        f"```\nFINAL_ANSWER: {CIF}\n```",
        f"**FINAL_ANSWER: {CIF}**",
        f"I will end with FINAL_ANSWER: and the file.\nFinal Answer:\n{CIF}",
        f"<think>FINAL_ANSWER: no</think>FINAL_ANSWER:{CIF}",
        json.dumps({"submit": CIF}),
        json.dumps({"name": "submit", "arguments": json.dumps({"answer": CIF})}),
        f'{{"submit": {{"answer": "{CIF}"}}}}',
    ],
)
def test_a_final_answer_in_free_text(reply):
    assert TOOLS.read(reply) == ("submit", {"answer": CIF})


@pytest.mark.parametrize("opening", ["<|channel>thought\n", "<|channel|>analysis<|message|>", "analysisWe try "])
@pytest.mark.parametrize("strict", [False, True])
def test_a_draft_in_reasoning_that_never_ends_is_no_answer(opening, strict):
    with pytest.raises(ChemLabError, match="never closed"):
        LAB.read(opening + DRAFT, strict=strict)


def test_tool_calls_and_final_answers_in_order():
    assert TOOLS.read(f"Later I give FINAL_ANSWER: <cif>. Now {CALL}") == ("cut_slab", {"layers": 3})
    assert TOOLS.read('<tool_call>{"name": "list_crystals"}</tool_call>') == ("list_crystals", {})
    assert TOOLS.read('FINAL_ANSWER: {"x": 1}') == ("submit", {"answer": '{"x": 1}'})
    assert TOOLS.read('So {"cut_slab": {"note": "FINAL_ANSWER: x"}}')[0] == "cut_slab"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (f"{CALL} FINAL_ANSWER: ", "nothing follows"),
        (f"{CALL} FINAL_ANSWER: ```cif\n{CIF}", "cut off"),
        (f"FINAL_ANSWER: {CIF}\n{CALL[:-3]}", "cut off"),
        (f'FINAL_ANSWER: {CIF}\n<tool_call>{{"name": "cut', "cut off"),
        ("FINAL_ANSWER: ```\na\n``` or ```\nb\n```", "several code blocks"),
    ],
)
def test_a_broken_final_answer_is_refused(reply, cause):
    with pytest.raises(ChemLabError, match=cause):
        TOOLS.read(reply)


prose = st.lists(st.sampled_from([*"ab \n\"'*$[]}:,<", r"\frac{a}{b}", "t_{1/2}", "```", EARLIER])).map("".join)


@seeded
@given(prose, prose, st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([None, 2]))
def test_any_number_survives_any_prose(thought, before, time, indent):
    action = json.dumps({"measure": {"time_min": time}}, indent=indent)
    assert LAB.read(f"<think>{thought}</think>{before}{action} Done.") == ("measure", {"time_min": time})


keys = st.sampled_from(["measure", "submit", "name", "arguments", "function", "tool_calls", "k", "thought"])
values = st.recursive(
    st.none() | st.floats() | keys | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
pieces = st.sampled_from([*'{}[]":,\\', "<think>", "</think>", "FINAL_ANSWER:", "```", "**"])


@seeded
@given(st.lists(pieces | values.map(json.dumps), max_size=6).map("".join), st.booleans())
def test_any_text_gives_an_action_or_a_refusal(reply, strict):
    for reader in (LAB, TOOLS):
        try:
            name, arguments = reader.read(reply, strict=strict)
        except ChemLabError:
            continue
        assert name in ("measure", "submit")
        assert isinstance(arguments, dict) or name == "measure"


def test_one_reader_serves_many_threads():
    replies = [f'So {{"measure": {{"time_min": {time}}}}}' for time in range(2000)]
    with ThreadPoolExecutor(8) as pool:
        assert [arguments["time_min"] for _, arguments in pool.map(LAB.read, replies)] == list(range(2000))
