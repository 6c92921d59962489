import json
from itertools import product

import pytest
from laboratories import FLAME, OVEN, PLATEAU

from chemlab_gym import ChemLabError
from chemlab_gym.cli import main
from chemlab_gym.integrations import export
from chemlab_gym.text import MODES, FamilyTasks

SALT = "pepper-and-salt"
CHOICE = ["--split", "eval", "--seed", "5", "--salt", SALT, "--num-tasks", "8"]
TASKS = FamilyTasks(split="eval", seed=5, salt=SALT, num_tasks=8)


def exported(capsys, *arguments):
    assert main(["export", *arguments]) == 0
    text = capsys.readouterr().out
    assert SALT not in text
    return [json.loads(line) for line in text.splitlines()]


def test_tasks_hold_their_prompt_and_no_answer(capsys):
    records = exported(capsys, *CHOICE)
    assert [record["task_id"] for record in records] == list(TASKS)
    for record in records:
        assert record.pop("prompt") == [
            {"role": "user", "content": TASKS.open(record["task_id"], "single-turn").prompt()}
        ]
        assert (
            " ".join(record) == "format task_id group mode level briefing seed split budget noise tolerance salt_hash"
        )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("options", [[], ["--reasoning", "--form", "openai"]], ids=str)
def test_transcripts_play_again_to_their_reward(capsys, mode, options):
    records = exported(capsys, *CHOICE, "--transcripts", "--mode", mode, *options)
    replay(TASKS, mode, records)
    assert sum(record["reward"] for record in records) / len(records) > 0.7


@pytest.mark.parametrize(
    ("family", "mode"),
    [*product([OVEN, FLAME, PLATEAU], MODES), pytest.param("mechanism", "tools", marks=pytest.mark.slow)],
    ids=str,
)
def test_transcripts_of_any_bench_do_too(family, mode):
    tasks = FamilyTasks([family, PLATEAU], level=1, briefing="closed", num_tasks=3)
    records = json.loads(json.dumps(list(export.transcripts(tasks, mode, reasoning=True))))
    replay(tasks, mode, records)
    assert (records[1]["level"], records[1]["briefing"]) == (1, "closed")
    assert max(record["reward"] for record in records[::2]) > 0.5


def replay(tasks, mode, records):
    for record in records:
        episode = tasks.open(record["task_id"], mode)
        seen = [episode.prompt()]
        for message in record["messages"][1::2]:
            calls = [call["function"] for call in message.get("tool_calls", [])]
            seen.append((episode.call(**calls[0]) if calls else episode.reply(message["content"])).text)
        assert [message["content"] for message in record["messages"][::2]] == seen[:-1]
        assert (episode.score.reward, episode.refusals) == (record["reward"], 0)
        assert ("tools" in record) == (mode == "tools")


def test_calls_hold_objects_unless_openais_form_is_asked_for(capsys, tmp_path):
    arguments = (*CHOICE, "--transcripts", "--mode", "tools")
    ours, theirs = exported(capsys, *arguments), exported(capsys, *arguments, "--form", "openai")
    first_calls = [records[0]["messages"][1]["tool_calls"][0]["function"] for records in (ours, theirs)]
    assert json.dumps(first_calls[0]["arguments"]) == first_calls[1]["arguments"]
    assert theirs[0]["tools"] == TASKS.schemas(theirs[0]["task_id"])

    path = tmp_path / "old.jsonl"
    path.write_text("".join(json.dumps(record | {"format": 1}) + "\n" for record in theirs))
    assert [record["messages"] for record in export.read_export(path)] == [record["messages"] for record in ours]


def test_stored_exports_are_read(checkout):
    paths = [path for name in ("tasks", "transcripts") for path in checkout.glob(f"tests/stored/**/{name}*.jsonl")]
    assert len(paths) >= 4
    for path in paths:
        ids = [json.loads(line)["task_id"] for line in path.read_text().splitlines()]
        assert [record["task_id"] for record in export.read_export(path)] == ids


@pytest.mark.parametrize(
    ("line", "cause"),
    [("{", "JSON"), ("[1]", "no exported task"), ('{"format": 2}', "no exported"), ('{"format": 3}', "not 3")],
)
def test_any_other_file_is_refused(tmp_path, line, cause):
    (path := tmp_path / "other.jsonl").write_text(line)
    with pytest.raises(ChemLabError, match=f"line 1: .*{cause}"):
        list(export.read_export(path))


def test_figures_and_turn_rewards(capsys):
    [record] = exported(capsys, "--transcripts", "--family=kinetics", "--num-tasks=1", "--figures=1", "--turn-reward=2")
    actions = [json.loads(message["content"]) for message in record["messages"][1::2]]
    numbers = [number for action in actions for values in action.values() for number in values.values()]
    assert numbers == [float(f"{number:.1g}") for number in numbers]
    assert record["turn_rewards"][-1] == pytest.approx(record["reward"])
    assert 1 < sum(record["turn_rewards"][:-1]) < 2


@pytest.mark.parametrize("option", ["--reasoning", "--figures=3", "--turn-reward=1"])
def test_options_of_transcripts_are_refused_elsewhere(capsys, option):
    assert main(["export", option]) == main(["export", "--minari", "a-v0", "--family", "kinetics", option]) == 1
    assert capsys.readouterr().err.count("does not apply") == 2


def test_the_reference_agent_answers_before_its_turns_run_out():
    [record] = export.transcripts(FamilyTasks("kinetics", num_tasks=1, max_turns=3))
    assert [next(iter(json.loads(one["content"]))) for one in record["messages"][1::2]] == [
        "measure",
        "measure",
        "submit",
    ]


def test_a_file_is_whole_or_absent_and_never_replaced(tmp_path, capsys, monkeypatch):
    path = tmp_path / "tasks.jsonl"
    assert main(["export", "--num-tasks", "3", "--out", str(path)]) == 0
    assert main(["export", "--num-tasks", "1", "--out", str(path)]) == 1
    assert "exists" in capsys.readouterr().err
    assert len(path.read_text().splitlines()) == 3

    def interrupted(tasks):
        yield {}
        raise KeyboardInterrupt

    monkeypatch.setattr(export, "task_records", interrupted)
    assert main(["export", "--out", str(tmp_path / "part.jsonl")]) == 130
    assert list(tmp_path.iterdir()) == [path]


def test_a_task_file_gives_prompts_but_no_transcripts(capsys, checkout):
    path = str(checkout / "examples" / "class_problems.json")
    assert all(record["tools"] for record in exported(capsys, path, "--mode", "tools"))
    assert main(["export", path, "--transcripts"]) == 1
    assert "reference agent" in capsys.readouterr().err


@pytest.mark.parametrize("split", ["train", "eval"])
def test_default_transcripts_answer_no_default_task(capsys, split):
    records = exported(capsys, "--transcripts", "--split", split, "--num-tasks", "4", "--mode", "single-turn")
    defaults = [record["prompt"][0] for record in exported(capsys, "--split", split, "--num-tasks", "4")]
    assert not any(record["messages"][0] in defaults for record in records)
