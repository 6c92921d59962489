import copy
import json
import weakref
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given, settings, strategies as st

from chemlab_gym import ChemLabError, EpisodeError, Lab, families
from chemlab_gym.envs.slab import SlabTasks
from chemlab_gym.text import MODES, FamilyTasks, LabEpisode

SOLUTION = Lab("kinetics", 0).submit().solution


def episode(mode="tools", **options):
    return LabEpisode(Lab("kinetics", 0), mode, **options)


def test_tool_calls_count_as_turns_and_mistakes_as_refusals():
    played = episode(max_turns=5)
    calls = [("weigh", {}), ("measure", '{"time_min": NaN}'), ("measure", {"time_min": "3 min"}), ("submit", {})]
    assert [played.call(*call).status for call in calls] == ["invalid_tool", "invalid_args", "success", "invalid_args"]
    assert (played.turns, played.refusals, played.lab.remaining, played.done) == (4, 3, 5, False)
    assert played.call("submit", SOLUTION).ok
    assert played.call("submit", SOLUTION).status == "execution_error"
    assert played.score.reward == pytest.approx(1)


@pytest.mark.parametrize("answer", [SOLUTION, json.dumps(SOLUTION), f"FINAL_ANSWER: {json.dumps(SOLUTION)}"])
def test_submit_takes_fields_or_text(answer):
    assert episode().submit(answer).parts["accuracy"] == pytest.approx(1)


@pytest.mark.parametrize("answer", [{}, "no idea", '{"measure": {"time_min": 3}}'])
def test_submit_gives_no_second_try(answer):
    played = episode()
    score = played.submit(answer)
    assert (score.reward, score.error) == (0, played.lab.grade.error)
    for act in (played.submit, played.reply, played.refuse, played.forfeit):
        with pytest.raises(EpisodeError):
            act("again")


def test_our_own_fault_is_never_a_score(monkeypatch):
    monkeypatch.setattr(Lab, "hand_in", lambda *_: 1 / 0)
    played = episode(max_turns=1)
    with pytest.raises(ZeroDivisionError):
        played.reply(json.dumps(SOLUTION))
    assert not played.done


values = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.floats(1, 100)
records = st.dictionaries(st.sampled_from(["time_min", "x", *SOLUTION]), values) | st.fixed_dictionaries(
    dict.fromkeys(SOLUTION, values)
)
arguments = records | st.fixed_dictionaries({"time_min": values})
actions = st.dictionaries(
    st.sampled_from(["measure", "submit"]), arguments | st.lists(arguments, max_size=3), max_size=1
)


@settings(max_examples=60)
@given(st.lists(actions.map(json.dumps), min_size=4, max_size=4), st.sampled_from(MODES))
def test_any_replies_end_in_a_score_and_refusals_spend_no_reading(replies, mode):
    played = episode(mode, max_turns=4)
    while not played.done:
        remaining = played.lab.remaining
        turn = played.reply(replies.pop())
        assert turn.error is None or played.done or played.lab.remaining == remaining
    assert 0 <= played.score.reward == played.lab.grade.reward <= 1


def test_a_set_spreads_its_tasks_evenly():
    tasks = FamilyTasks()
    assert Counter(map(tasks.group, tasks)) == dict.fromkeys(["uvvis", "kinetics", "arrhenius", "buffer"], 60)
    assert len(tasks) == len(set(tasks)) == 240
    assert list(FamilyTasks("all").families) == list(families())


def test_a_task_is_the_lab_of_its_index_in_any_set():
    expected = Lab("kinetics", 9, index=7, split="eval", salt="s", replicate=2, noise=3).measure(time_min=5)
    for chosen, size in (None, 100_000), ("kinetics", 8), (["buffer", "ChemLab/Kinetics-v0"], None):
        tasks = FamilyTasks(chosen, seed=9, split="eval", salt="s", num_tasks=size)
        assert tasks.open("kinetics-7", replicate=2, noise=3).lab.measure(time_min=5) == expected


def test_a_set_holds_exactly_its_ids():
    tasks, endless = FamilyTasks(num_tasks=6), FamilyTasks(num_tasks=None)
    assert [task_id for task_id in islice(endless, 20) if task_id in tasks] == list(tasks)
    assert "buffer-1000000000" in endless
    for task_id in ("kinetics-01", "kinetics", "kinetics--1", "nothing-0", "kinetics-" + "9" * 5000, None):
        with pytest.raises(ChemLabError, match="unknown task"):
            endless.open(task_id)


@pytest.mark.parametrize(
    "options",
    [{"num_tasks": 0}, {"num_tasks": 100_001}, {"split": "test"}, {"seed": -1}, {"replicate": 1}, {"max_turns": 0}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ChemLabError, match=next(iter(options))):
        FamilyTasks(**options)


@pytest.mark.parametrize("tasks", [FamilyTasks("kinetics"), SlabTasks(num_tasks=1)])
def test_a_dropped_episode_is_freed_at_once(tasks):
    played = tasks.open(next(iter(tasks)), "tools")
    assert played.toolbox.schemas()
    reference = weakref.ref(played)
    del played
    assert reference() is None


def test_a_copy_of_an_episode_plays_on_alone():
    played = episode()
    played.call("measure", {"time_min": 3})
    branch = copy.deepcopy(played)
    assert branch.call("submit", SOLUTION).ok
    assert (branch.done, played.done) == (True, False)
