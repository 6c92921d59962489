"""A slow run shows its work as it goes."""

import re

import pytest

from chemlab_gym.agents import AGENTS
from chemlab_gym.cli import display, main
from chemlab_gym.evaluation import Chat, evaluate, players, read_records, replay


def gives_up(lab):
    return {}


@pytest.mark.parametrize("agents", [["reference"], ["blind", "reference", "random"], [gives_up], ["llm:m"]])
def test_each_task_is_written_before_a_slow_reference_begins_the_next(agents, chat_server, tmp_path, monkeypatch):
    out, written, reference = tmp_path / "results.jsonl", [], AGENTS["reference"]

    def watched(batch, effort):
        written.append(len(list(read_records(out))))
        reference(batch, effort)

    monkeypatch.setitem(AGENTS, "reference", watched)
    monkeypatch.setattr(players, "SLOW_SECONDS", 0)
    monkeypatch.setattr(players.Memo, "replay", lambda memo: None)
    monkeypatch.setattr(players.Memo, "keep", lambda memo, judged: None)
    evaluate("kinetics", agents, 4, out=out, chat=Chat(chat_server.url, concurrency=1))
    assert written == [task * len(agents) for task in range(4)]


def test_rows_keep_the_order_of_the_agents(chat_server, tmp_path):
    agents, out, told = ["llm:m", "blind", "reference"], tmp_path / "results.jsonl", []
    rows = evaluate("kinetics", agents, 5, out=out, chat=Chat(chat_server.url), progress=lambda *at: told.append(at))
    assert [row["agent"] for row in rows] == agents
    assert replay(out).rows == rows
    assert told[-1][:2] == (15, 15)


def test_progress_is_logged_without_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(display, "LOG_SECONDS", 0)
    assert main(["eval", "--family", "kinetics", "--episodes", "3", "--json"]) == 0
    printed = capsys.readouterr()
    assert re.fullmatch(r"(chemlab: [\d.]+% after \d+ s, kinetics(: \w+)?\n)+", printed.err)
    assert "100.0%" in printed.err
    assert printed.out.startswith("[")
