import json
from itertools import product

import pytest
from laboratories import FLAME, OVEN, PLATEAU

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
def test_transcripts_play_again_to_their_reward(capsys, mode):
    records = exported(capsys, *CHOICE, "--transcripts", "--mode", mode)
    replay(TASKS, mode, records)
    assert sum(record["reward"] for record in records) / len(records) > 0.7


@pytest.mark.parametrize(
    ("family", "mode"),
    [*product([OVEN, FLAME, PLATEAU], MODES), pytest.param("mechanism", "tools", marks=pytest.mark.slow)],
    ids=str,
)
def test_transcripts_of_any_bench_do_too(family, mode):
    tasks = FamilyTasks([family, PLATEAU], level=1, briefing="closed", num_tasks=3)
    records = json.loads(json.dumps(list(export.transcripts(tasks, mode))))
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
