import pkgutil

import pytest

from chemlab_gym.cli import commands, main
from chemlab_gym.errors import ChemLabError
from chemlab_gym.tools.loading import load


@pytest.mark.parametrize("command", [found.name for found in pkgutil.iter_modules(commands.__path__)])
def test_every_command_has_help_with_an_example_and_one_line_errors(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"  chemlab {command}" in capsys.readouterr().out.partition("Example")[2]
    with pytest.raises(SystemExit, match="2"):
        main([command, "--no-such\x1b[31m\noption"])
    error = capsys.readouterr().err
    assert (error.count("\n"), "\x1b" in error) == (1, False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "kinetic"], "unknown family 'kinetic'; choose from uvvis, kinetics"),
        (["train", "kinetics", "--steps", "0"], "steps must be a whole number of at least 1"),
        (["train", "kinetics", "--seed", "-1"], "seed must be"),
        (["eval", "--out", "/dev/null/results"], "/dev/null"),
        (["list", "--load", "no_such_module"], "there is no module no_such_module"),
        (["list", "--load", "no/such.py"], "there is no Python file"),
    ],
)
def test_bad_input_is_one_line_and_a_failing_status(arguments, cause, capsys):
    assert main(arguments) == 1
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err


def test_a_file_is_loaded_once_and_never_in_place_of_another_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("loaded_once.py", "json.py"):
        (tmp_path / name).write_text("token = object()")
    assert load(str(tmp_path / "loaded_once.py")).token is load("loaded_once").token
    with pytest.raises(ChemLabError, match="rename"):
        load(str(tmp_path / "json.py"))
