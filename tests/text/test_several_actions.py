"""Replies with more than one action, and replies that did not end by themselves."""

import json

import pytest
from hypothesis import given, strategies as st

from chemlab_gym import Lab, tool
from chemlab_gym.text import InterruptedReplyError, LabEpisode
from chemlab_gym.text.endings import CUT_OFF
from chemlab_gym.text.episode import ONLY_THE_LAST
from chemlab_gym.text.tool_task import ToolTask

RIGHT = Lab("kinetics", 0).submit().solution
SUBMIT = json.dumps({"submit": RIGHT})
PARALLEL = [
    lambda calls: "".join(f"<tool_call>\n{json.dumps(call)}\n</tool_call>\n" for call in calls),
    lambda calls: "So:\n" + "\nand then ".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls),
    lambda calls: "<tool_call>" + "\n".join(map(json.dumps, calls)) + "</tool_call>",
    json.dumps,
    lambda calls: f"[TOOL_CALLS]{json.dumps(calls)}",
    lambda calls: f"So:\n```json\n{json.dumps([{call['name']: call['arguments']} for call in calls], indent=2)}\n```",
    lambda calls: json.dumps({"tool_calls": [{"type": "function", "function": call} for call in calls]}),
    lambda calls: json.dumps({"thought": "both", "actions": calls}),
]


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def pour(volume):
    return json.dumps({"measure": {"base_mL": volume}})


def at(time):
    return json.dumps({"measure": {"time_min": time}})


def begun(family, mode="text"):
    return LabEpisode(Lab(family, 0), mode)


def settings(episode):
    return [next(iter(reading.values())) for reading in episode.lab.readings]


@given(st.sampled_from(PARALLEL), st.lists(st.floats(0, 50), min_size=1, max_size=8).map(sorted))
def test_parallel_calls_are_played_in_order_as_one_turn(written, volumes):
    episode = begun("titration")
    turn = episode.reply(written([call("measure", base_mL=volume) for volume in volumes]))
    assert (turn.error, episode.turns, settings(episode)) == (None, 1, volumes)
    assert turn.text.count('"pH"') == len(volumes)
    assert ONLY_THE_LAST not in turn.text


@pytest.mark.parametrize("written", PARALLEL)
@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ([call("measure", base_mL=45), call("measure", base_mL=5)], "only moves forward"),
        ([call("stir"), call("measure", base_mL=45)], "unknown action 'stir'"),
        ([call("submit"), call("measure", base_mL=45)], "no action can follow"),
        ([call("measure", base_mL=45), call("submit")], "missing field"),
    ],
)
def test_one_bad_call_refuses_them_all(written, calls, cause):
    episode = begun("titration")
    assert cause in episode.reply(written(calls)).error
    assert (settings(episode), episode.done) == ([], False)


@pytest.mark.parametrize("first", ["measure(base_mL=5)", '{"measure": {"base_mL": 5,}}'])
def test_a_block_that_cannot_be_read_is_not_skipped(first):
    episode = begun("titration")
    assert episode.reply(f"<tool_call>{first}</tool_call><tool_call>{pour(45)}</tool_call>").error
    assert settings(episode) == []


def test_of_loose_objects_the_last_counts_and_the_reply_says_so():
    episode = begun("kinetics")
    turn = episode.reply(f"First {at(5)}, then {at(45)}")
    assert (turn.error, settings(episode)) == (None, [45])
    assert ONLY_THE_LAST in turn.text
    assert ONLY_THE_LAST in episode.reply(f"A draft: {json.dumps(RIGHT | {'half_life_min': 1})}. No: {SUBMIT}").text
    assert episode.score.reward == pytest.approx(1)


@pytest.mark.parametrize("reply", [f"{pour(5)}\n{pour(45)}", f"[{pour(5)}, {pour(45)}"])
def test_loose_objects_never_take_a_step_that_cannot_be_undone(reply):
    episode = begun("titration")
    assert "cannot be undone" in episode.reply(reply).error
    assert settings(episode) == []


def test_a_mention_of_what_was_played_is_no_second_action():
    episode = begun("titration")
    reading = episode.reply(pour(5.12345)).text.splitlines()[0]
    turn = episode.reply(f"I sent {pour(5.12)} and got {reading}. I plan {pour(9)}, so:\n```json\n{pour(9)}\n```")
    assert (turn.error, settings(episode)) == (None, [5.12345, 9])
    assert ONLY_THE_LAST not in turn.text


@pytest.mark.parametrize(
    "before",
    [
        f"{at(30)}\nThat gives 0.51.",
        '{"time_min": 30, "absorbance": 0.51}',
        f'<tool_call>{at(30)}</tool_call><tool_response>{{"time_min": 30, "absorbance": 0.5}}</tool_response>',
    ],
)
@pytest.mark.parametrize("answer", [SUBMIT, f"<tool_call>{SUBMIT}</tool_call>"])
def test_no_answer_rests_on_a_reading_that_was_made_up(before, answer):
    episode = begun("kinetics")
    assert "nothing was played" in episode.reply(f"{before}\n{answer}").error
    assert (settings(episode), episode.done) == ([], False)
    episode.reply(at(30))
    assert episode.reply(f"{before}\n{answer}").error is None
    assert episode.score.reward == pytest.approx(1)


@pytest.mark.parametrize("family", ["buffer", "mechanism"])
def test_a_reading_quoted_after_an_action_is_not_one(family):
    episode = begun(family)
    name, operation = list(episode.lab.family.apparatus.operations.items())[-1]
    action = json.dumps({name: {field: quantity.low for field, quantity in operation.settings.items()}})
    reading = episode.reply(action).text.splitlines()[0]
    assert episode.reply(f"{action} to check {reading}").error is None
    assert len(episode.lab.readings) == 2


def weighing(max_turns=20):
    @tool
    def weigh(grams: float) -> float:
        """Weigh."""
        if grams < 0:
            raise ValueError("too light")
        return grams + 0.5

    return ToolTask("a", "Weigh.", {}, (weigh,), lambda answer, params: 1, "own", max_turns).open()


@pytest.mark.parametrize("written", PARALLEL)
def test_parallel_calls_of_a_users_tools_each_take_a_turn(written):
    episode = weighing(6)
    assert episode.reply(written([call("weigh", grams=n) for n in (1, 2)])).text == "1.5\n2.5\nReplies left: 4"
    turn = episode.reply(written([call("weigh", grams=n) for n in (1, -1, 2)]))
    assert turn.text == "1.5\nError: too light\nThe calls after that one were not played.\nReplies left: 2"
    assert "only 2 are left" in episode.reply(written([call("weigh", grams=1)] * 3)).error


def test_a_final_answer_after_a_made_up_observation_is_refused():
    episode, reply = weighing(), '{"weigh": {"grams": 1}}\nObservation: 7\nFINAL_ANSWER: 7'
    assert "whose result you never saw" in episode.reply(reply).error
    episode.reply('{"weigh": {"grams": 1}}')
    assert episode.reply(reply).error is None


@pytest.mark.parametrize("ending", ["length", "max_tokens", "model_length", "max_output_tokens"])
def test_a_reply_that_was_cut_off_is_refused_whole(ending):
    episode, single = begun("kinetics"), begun("kinetics", "single-turn")
    assert (episode.reply(SUBMIT, ending).error, episode.turns, episode.done) == (CUT_OFF, 1, False)
    assert (single.reply(SUBMIT, ending).error, single.score.reward) == (CUT_OFF, 0)
    assert episode.reply(SUBMIT, "stop").error is None


@pytest.mark.parametrize("ending", [None, "", "stop", "STOP", "eos", "eos_token", "end_turn", "tool_calls"])
def test_a_reply_that_ended_or_gives_no_reason_is_played(ending):
    assert begun("kinetics", "text").reply(SUBMIT, ending).error is None


STOPPED = ["content_filter", "aborted", "abort", "error", "insufficient_system_resource"]


@pytest.mark.parametrize("ending", [*STOPPED, "content_filter: RECITATION", "reasoning_deadline_exceeded", "SAFETY"])
def test_a_reply_that_the_server_stopped_is_no_turn_and_no_score(ending):
    episode = begun("kinetics", "single-turn")
    with pytest.raises(InterruptedReplyError, match=ending):
        episode.reply("", ending)
    assert (episode.turns, episode.score) == (0, None)
