import math
from statistics import fmean, stdev

import pytest
from laboratories import FLAME, OVEN, PLATEAU
from reported import MARKUP, agents_in, elsewhere, failed, odd_records, played_by, reported, with_markup, written

from chemlab_gym import ChemLabError, Lab, registry
from chemlab_gym.benchmark import STANDARD
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, read_records, summarise
from chemlab_gym.report import write_report
from chemlab_gym.report.selection import share_of
from chemlab_gym.report.transcripts import turns_of
from chemlab_gym.text import LabEpisode


def unpacked(bundles, entry):
    return bundles[entry["at"][0]][entry["at"][1]]


def test_the_scores_are_those_of_the_evaluation(results, tmp_path):
    path, rows = results
    agents = agents_in(reported(tmp_path, path, path)[0])
    for row in rows:
        assert row.items() <= agents[row["agent"]].items()
        assert len(agents[row["agent"]]["list"]) == sum(agents[row["agent"]]["histogram"]) == 30


def test_the_errors_are_distributed_as_the_answers_were(results, records, tmp_path):
    summary, _ = reported(tmp_path, results[0])
    pairs = [(r["answer"], r["truth"]) for r in records if r["agent"] == "careless"]
    errors = [abs(math.log(a["rate_constant_per_min"] / t["rate_constant_per_min"])) / 0.08 for a, t in pairs]
    expected = [sum(error <= width for error in errors) / 30 for width in summary["widths"]]
    assert agents_in(summary)["careless"]["within"] == pytest.approx(expected, abs=1e-4)


def test_each_entry_opens_its_own_episode(results, records, tmp_path):
    summary, bundles = reported(tmp_path, results[0])
    for record in records:
        entries = {entry["task"]: entry for entry in agents_in(summary)[record["agent"]]["list"]}
        episode = unpacked(bundles, entries[str(record["index"])])
        assert float(episode["values"][0][1][1]) == pytest.approx(record["answer"]["rate_constant_per_min"], rel=1e-3)
        assert len(episode["scenes"][0]["marks"]) == 6
        assert episode["notice"] is None


def test_a_selection_has_the_same_tasks_for_all_with_each_agents_worst_and_best(results, records, tmp_path):
    agents = agents_in(reported(tmp_path, results[0], episodes=24)[0])
    assert len({tuple(entry["task"] for entry in agent["list"]) for agent in agents.values()}) == 1
    for name, agent in agents.items():
        rewards = [record["reward"] for record in records if record["agent"] == name]
        worst, *others, best = sorted(entry["reward"] for entry in agent["list"])
        assert (worst, best, agent["reward"]) == pytest.approx((min(rewards), max(rewards), fmean(rewards)), abs=1e-4)
        assert len(others) == 6


def rewards_of(records, agent, tasks=range(30)):
    return [record["reward"] for record in records if record["agent"] == agent and record["index"] in tasks]


def test_agents_are_ranked_and_paired_on_the_tasks_that_they_share(records, tmp_path):
    some = played_by("random", records) + played_by("careless", records, lambda record: record["index"] < 7)
    (section,) = reported(tmp_path, written(tmp_path / "a", some))[0]["sections"]
    random, careless = (rewards_of(records, agent, range(7)) for agent in ("random", "careless"))
    assert [rung["reward"] for rung in section["ladder"]["rungs"]] == pytest.approx([fmean(random), fmean(careless)])
    leads = [a - b for a, b in zip(random, careless, strict=True)]
    assert section["differences"][0][1] == pytest.approx([7, fmean(leads), stdev(leads) / math.sqrt(7)])


def test_agents_with_no_task_in_common_are_not_ranked(records, tmp_path):
    some = [record for record in records if (record["agent"] == "random") == (record["index"] < 9)]
    (section,) = reported(tmp_path, written(tmp_path / "a", some))[0]["sections"]
    assert (section["ladder"]["rungs"], section["differences"][0][1]) == ([], None)


def test_levels_briefings_and_versions_are_never_pooled(records, tmp_path):
    some = played_by("random", records)
    kinds = [{"level": 1}, {"level": 3}, {"level": 3, "briefing": "closed"}]
    mixed = [record for settings in kinds for record in elsewhere(some, "x", **settings)]
    mixed += elsewhere(some, "y") + elsewhere(played_by("random", records, id="ChemLab/Y-v1"), "y")
    summary, _ = reported(tmp_path, written(tmp_path / "a", mixed))
    names = [section["name"] for section in summary["sections"]]
    assert names == ["x level 1", "x level 3", "x level 3 closed", "y (id ChemLab/Kinetics-v0)", "y (id ChemLab/Y-v1)"]
    assert [overall["sections"] for overall in summary["overalls"]] == [[0, 4], [1, 4]]


def test_a_suite_has_the_overall_scores_of_its_evaluation(records, tmp_path):
    some = [record | {"blind": 0.05} for record in played_by("random", records)]
    suite = [
        record
        for family, level, briefing, *_ in STANDARD.entries
        for record in elsewhere(some, family, suite=STANDARD.id, level=level, briefing=briefing)
    ]
    (overall,) = reported(tmp_path, written(tmp_path / "a", suite), episodes=0)[0]["overalls"]
    assert overall["suite"] == summarise(suite)[-1:]
    assert overall["rankings"][0]["rungs"][0]["reward_se"] == pytest.approx(overall["suite"][0]["reward_se"])


@pytest.mark.parametrize("salt", ["", "pepper"])
def test_the_reference_plays_again_where_the_results_lack_its_episodes(tmp_path, salt):
    evaluate("kinetics", "blind", 3, salt=salt, out=tmp_path / "a")
    summary, bundles = reported(tmp_path, tmp_path / "a", episodes=3)
    (section,) = summary["sections"]
    for record, entry in zip(read_records(tmp_path / "a"), section["agents"][0]["list"], strict=True):
        reference = section["references"][entry["task"]]
        own, theirs = unpacked(bundles, entry), unpacked(bundles, reference)
        assert (own["given"], own["values"][0][1][2]) == (theirs["given"], theirs["values"][0][1][2])
        assert ("other noise" in (theirs["notice"] or "")) == bool(salt)
        assert salt or reference["reward"] == pytest.approx(record["reference"], abs=1e-4)


@pytest.mark.parametrize("family", [OVEN, FLAME, PLATEAU], ids=lambda family: family.name)
def test_every_kind_of_bench_is_drawn(family, tmp_path, monkeypatch):
    monkeypatch.setitem(registry._families, family.name, family)
    evaluate(family, "reference", 2, out=tmp_path / "a", level=3 if family.levels else None)
    _, (episodes,) = reported(tmp_path, tmp_path / "a")
    for record, episode in zip(read_records(tmp_path / "a"), episodes, strict=True):
        assert episode["notice"] is None
        assert len(episode["readings"]) == len(record["readings"]) + 1
        assert len(episode["scenes"]) == 1 + len(family.apparatus.shown)


def test_a_failure_of_one_run_stays_though_another_run_played_that_task(records, tmp_path):
    text = played_by("careless", records, agent_settings={"mode": "text"})
    first, *tools = played_by("careless", records, agent_settings={"mode": "tools"})
    summary, _ = reported(tmp_path, written(tmp_path / "a", [failed(first), *text, *tools]))
    assert summary["unplayed"] == [["kinetics", "careless (mode tools)", 1, "0", "status 500"]]


def test_a_valid_reading_on_the_last_turn_is_not_marked_as_refused():
    def marks(reply):
        episode = LabEpisode(Lab("kinetics", 0), "text", max_turns=1)
        transcript = [{"role": "assistant", "content": reply}, {"role": "user", "content": episode.reply(reply).text}]
        return [step["refused"] for step in turns_of(transcript)[0]["steps"]]

    assert marks('{"measure": {"time_min": 5}}') == [False]
    assert marks('{"measure": {"time_min": -5}}') == [True]


def test_small_groups_keep_all_their_episodes():
    assert share_of([10, 1000, 1000], 110) == 50
    assert share_of([10, 20], 110) == 20


def test_other_settings_are_set_apart(records, tmp_path):
    some = [record for record in records if record["agent"] == "careless"]
    harder = [record | {"settings": record["settings"] | {"split": "challenge"}} for record in some]
    modes = [record | {"agent_settings": {"mode": mode}} for record in some for mode in ("text", "tools")]
    summary, _ = reported(tmp_path, written(tmp_path / "a", modes), written(tmp_path / "b", harder))
    assert [section["name"] for section in summary["sections"]] == [
        "kinetics (split eval)",
        "kinetics (split challenge)",
    ]
    assert list(agents_in(summary)) == ["careless (mode text)", "careless (mode tools)"]


def test_unknown_families_failures_and_tool_tasks_are_reported_as_such(records, tmp_path):
    summary, (episodes,) = reported(tmp_path, written(tmp_path / "odd", odd_records(records[0])))
    assert "--load" in episodes[0]["notice"]
    assert episodes[1]["points"][-1][2] == "0.123"
    assert "as recorded" in episodes[1]["notice"]
    assert [turn["text"] for turn in episodes[2]["transcript"]] == ["odd", "[1]", ""]
    assert (agents_in(summary, 1)["down"]["reward"], agents_in(summary, 1)["down"]["failures"]) == (None, 1)


def test_no_text_from_the_results_is_in_the_markup(records, tmp_path):
    reported(tmp_path, written(tmp_path / "marked", with_markup(records)), title=MARKUP)
    assert "window.ran" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("content", "out", "message"),
    [
        ("", "report.html", "there are no episodes"),
        ("a,b\n1,2\n", "report.html", "line 1: this is not a line of chemlab results"),
        ("", "results.jsonl", "must end in .html"),
        ("", "absent/report.html", "there is no folder"),
    ],
)
def test_a_mistake_names_its_cause_and_overwrites_nothing(tmp_path, content, out, message):
    (tmp_path / "results.jsonl").write_text(content)
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(ChemLabError, match=message):
        write_report(tmp_path / "results.jsonl", out=tmp_path / out)
    assert {path.read_text() for path in tmp_path.iterdir()} == {content, "earlier"}


def test_the_command(results, tmp_path, capsys):
    assert main(["report", str(results[0]), "--out", str(tmp_path / "r.html"), "--episodes", "0"]) == 0
    assert capsys.readouterr() == (f"Wrote {tmp_path / 'r.html'}\n", "")
    assert main(["report", str(tmp_path / "absent.jsonl")]) == 1
    assert "there is no file" in capsys.readouterr().err
