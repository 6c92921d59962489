"""Operations, costs, benches, lists, probabilities and levels, in text and tools."""

import dataclasses
import json

import pytest
from laboratories import FLAME, OVEN, PLATEAU
from scripts import said, script

from chemlab_gym import ChemLabError, FamilyError, Lab
from chemlab_gym.reactions import Network
from chemlab_gym.text import MODES, FamilyTasks, LabEpisode


def oven(mode="text"):
    return LabEpisode(Lab(OVEN, 0), mode)


def test_each_operation_is_a_tool_that_states_its_cost():
    tools = {schema["function"]["name"]: schema["function"] for schema in oven("tools").toolbox.schemas()}
    assert list(tools) == ["bake", "assay", "reload", "submit"]
    assert tools["assay"]["description"] == "Take some out, and analyse it. It costs 1.5 for each gram (at least 1.5)."
    assert tools["reload"]["parameters"]["properties"] == {}


def test_an_operation_shows_its_settings_exactly_then_the_bench_and_the_budget():
    episode = oven("tools")
    assert episode.call("bake", {"until_h": "2 h", "power": 0.123456789}).text.splitlines() == [
        '{"operation": "bake", "until_h": 2, "power": 0.123456789}',
        'Bench: {"clock_h": 2, "stock_g": 5}',
        "Budget left: 13",
    ]
    assert episode.call("reload").text.splitlines()[0] == '{"operation": "reload"}'


def test_all_that_the_bench_shows_can_be_taken():
    episode = oven("tools")
    episode.call("bake", {"until_h": 1, "power": 1})
    texts = [episode.call("assay", {"mass_g": mass}).text for mass in (1.1, 1.3)]
    assert episode.lab.bench["stock_g"] < 2.6
    assert '"stock_g": 2.6}' in texts[-1]
    assert '"stock_g": 0}' in episode.call("assay", {"mass_g": 2.6}).text


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ([("assay", {"mass_g": 1})], "needs: the oven has been on"),
        ([("bake", {"until_h": 2, "power": 1}), ("bake", {"until_h": 1, "power": 1})], "below the bench's clock_h"),
        ([("reload", {})] * 6 + [("bake", {"until_h": 2, "power": 1}), ("assay", {"mass_g": 1})], "spent|costs 1.5"),
        ([("reload", {"operation": "bake"})], "takes no other operation"),
        ([("reload", {}), ("submit", {"time_h": 400})], "outside its limits"),
    ],
)
def test_a_list_that_the_bench_refuses_changes_nothing(calls, cause):
    episode = oven()
    error = episode.reply(json.dumps([{name: setting} for name, setting in calls])).error
    assert any(words in error for words in cause.split("|"))
    assert (episode.lab.readings, episode.lab.remaining, episode.lab.bench) == ([], 14, {"clock_h": 0, "stock_g": 5})


def test_a_score_names_only_the_parts_that_the_prompt_does():
    for family, names in (OVEN, "harvest 1.000"), (FLAME, "accuracy 1.000"), (PLATEAU, "shape 1.000, rate 1.000"):
        score = LabEpisode(Lab(family, 0)).submit(Lab(family, 0).submit().solution)
        assert score.text == f"The episode is over, with score 1.000 ({names})."
        assert {"design", "consistency"}.isdisjoint(score.scored)


@pytest.mark.parametrize(
    ("family", "answer", "cause"),
    [
        (PLATEAU, {"shape": {"to zero": 0.7, "to a plateau": 0.7}, "k_per_s": 1}, "shape must add up to 1"),
        (PLATEAU, {"shape": {"to zero": -0.5, "to a plateau": 1.5}, "k_per_s": 1}, "shape[to zero] must be non-neg"),
        (PLATEAU, {"shape": {"to zero": "half"}, "k_per_s": 1}, "shape['to zero'] must be a number"),
        (PLATEAU, {"shape": [0.5, 0.5], "k_per_s": 1}, "shape must map"),
        (FLAME, {"metals": [{"metal": "Au", "amount": 1}]}, "metals cannot hold 'Au'"),
        (FLAME, {"metals": [{"metal": "K", "amount": "1 g"}]}, "metals: amount must have no unit"),
        (FLAME, {"metals": ["K"]}, "metals must be a list of"),
    ],
)
def test_a_wrong_group_names_its_field_and_can_be_corrected(family, answer, cause):
    episode = LabEpisode(Lab(family, 0))
    assert cause in episode.reply(said("submit", answer)).error
    assert episode.reply(said("submit", Lab(family, 0).submit().solution)).error is None


def test_the_prompt_lists_the_candidates_and_states_shared_settings_once():
    assert "one of Li, Na, K, Ca, Sr, Ba" in LabEpisode(Lab(FLAME, 0)).prompt()
    assert LabEpisode(Lab("mechanism", 0)).prompt().count("- duration_h: ") == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("level", "budget"), [(1, 10), (None, 6), (3, 3)])
def test_a_set_has_the_level_where_a_family_has_levels(mode, level, budget):
    tasks = FamilyTasks([PLATEAU, "kinetics"], level=level)
    labs = [tasks.open(task_id, mode).lab for task_id in tasks.samples()]
    times = 4 if mode == "single-turn" else 1
    assert [lab.budget for lab in labs] == [times * budget, times * 6]
    assert labs[0].submit().truth == Lab(PLATEAU, 0, level=level).submit().truth


def test_one_episode_can_have_another_level():
    assert FamilyTasks(PLATEAU, level=1).open("plateau-0", "single-turn", level=3).lab.budget == 12


def test_a_level_that_nothing_has_is_refused():
    with pytest.raises(ChemLabError, match="kinetics has no levels"):
        FamilyTasks("kinetics", level=1)
    with pytest.raises(ChemLabError, match="kinetics has no levels"):
        FamilyTasks("kinetics").open("kinetics-0", level=1)


RUNAWAY = Network(["2 A -> 3 A"])


def test_a_failed_solve_is_not_the_models_mistake():
    reading = PLATEAU.reading._replace(
        model=lambda hidden, given, moment: RUNAWAY.advance((0.01,), (1.0,), moment.time_s)[0]
    )
    episode = LabEpisode(Lab(dataclasses.replace(PLATEAU, name="runaway", reading=reading, levels={}), 0))
    for play in (
        lambda: episode.reply(said("measure", {"time_s": 300})),
        lambda: episode.call("measure", {"time_s": 300}),
    ):
        with pytest.raises(FamilyError, match="the solve failed"):
            play()
    assert (episode.turns, episode.done) == (0, False)


def test_a_mixed_list_is_one_turn_with_the_labs_readings():
    lab, episode = Lab(OVEN, 0), oven()
    calls, answer = script(lab)
    episode.reply(json.dumps([{name: setting} for name, setting in [*calls, ("submit", answer)]]))
    assert (episode.turns, episode.lab.readings) == (1, lab.readings)
    assert episode.score.reward == lab.submit(**answer).reward


def test_a_single_turn_follows_the_operations_in_their_order():
    names = [reading["operation"] for reading in FamilyTasks(OVEN).open("oven-0", "single-turn").lab.readings]
    assert names[:18] == ["bake", "assay", "reload"] * 6
