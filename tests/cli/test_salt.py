import pytest

from chemlab_gym.cli import build_parser, main

COMMANDS = ["serve", "mcp", "export", "eval", "replay results.jsonl", "show kinetics", "play kinetics"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("typed", [True, False])
def test_an_empty_salt_is_refused(command, typed, monkeypatch, capsys):
    monkeypatch.setenv("CHEMLAB_SALT", "pepper" if typed else "")
    with pytest.raises(SystemExit):
        build_parser().parse_args(command.split() + ["--salt", ""] * typed)
    assert "CHEMLAB_SALT is empty" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_the_salt_may_come_from_the_environment(command, monkeypatch, capsys):
    monkeypatch.setenv("CHEMLAB_SALT", "pepper")
    assert build_parser().parse_args(command.split()).salt == "pepper"
    assert build_parser().parse_args([*command.split(), "--salt", "sugar"]).salt == "sugar"
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    assert "pepper" not in capsys.readouterr().out
