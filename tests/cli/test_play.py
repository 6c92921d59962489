import io
import json
import os
import pty
import re
import subprocess
import sys

import pytest
from hypothesis import given, strategies as st
from laboratories import FLAME, OVEN, PLATEAU

from chemlab_gym import ChemLabError, Lab, get_family, registry
from chemlab_gym.cli import main
from chemlab_gym.cli.typed import as_typed, typed_values
from chemlab_gym.evaluation import evaluate
from chemlab_gym.text import FamilyTasks

ANSWER = {
    "rate_constant_per_min": 0.004,
    "half_life_min": 173,
    "next_measurement_min": 250,
    "predicted_absorbance": 0.57,
}
TASK = ("kinetics", "--seed", "3", "--split", "eval")


@pytest.fixture
def play(monkeypatch, capsys):
    def run(lines, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return main(["play", *(arguments or TASK)]), *capsys.readouterr()

    return run


def rewards(out, row="reward"):
    return [float(number) for number in re.search(rf"^{row} +(\d\S+) +(\S+)", out, re.MULTILINE).groups()]


def test_a_game_is_graded_as_the_lab_grades_it_beside_the_reference(play):
    status, out, err = play(["measure 30", "MEASURE time_min = 250 min", "submit", *ANSWER.values()])
    lab = Lab("kinetics", 3, split="eval")
    readings = lab.measure_all([{"time_min": 30}, {"time_min": 250}])
    (reference,) = evaluate("kinetics", ["reference"], 1, seed=3)
    assert (status, err) == (0, "")
    assert all(f"{reading['absorbance']:.5g}" in out for reading in readings)
    assert rewards(out) == pytest.approx([lab.submit(**ANSWER).reward, reference["reward"]], abs=5e-4)
    assert "\x1b" not in out


def test_a_game_for_the_shaped_reward_shows_the_score_too(play):
    lines = ["measure 30", "submit", *ANSWER.values()]
    plain, shaped = play(lines)[1], play(lines, *TASK, "--reward", "shaped")[1]
    assert rewards(shaped, "score") == rewards(plain) != rewards(shaped, "shaped reward")


def test_a_typo_loses_nothing(play):
    typos = ["mesure 30", "measure 3O", "measure 1 000", "measure 0,5", "measure 30 s", "measure 1e9", "measure t=3"]
    typos += ["submit 0.004 -1", "hint me", "\x1b[2J", "30"]
    values = list(ANSWER.values())
    broken_off = ["submit", values[0], "x", "-5", values[1], ""]
    clean = play(["measure 30", "submit", *values])[1]
    status, out, _ = play([*typos, "measure 30", *broken_off, "submit", "", "", *values[2:]])
    assert status == 0
    assert out.count("nothing was spent") == len(typos)
    assert "did you mean measure?" in out
    assert "[4 left]" not in out
    assert "\x1b" not in out
    assert rewards(out) == rewards(clean)


@pytest.mark.parametrize("name", ["kinetics", "enzyme", "flame", "oven"])
def test_following_the_hints_wins_a_game(play, registered, monkeypatch, capsys, name):
    screen = []

    def obedient(prompt):
        screen.append(capsys.readouterr().out)
        assert "nothing was spent" not in screen[-1]
        if advice := re.search(r"step now: (.*)", screen[-1]):
            return advice[1]
        if advice := re.search(r"best answer from your readings: (.*)", screen[-1]):
            return f"submit {advice[1]}"
        return "hint answer" if "known so far" in screen[-1] else "hint"

    monkeypatch.setattr("builtins.input", obedient)
    status, out, _ = play([], name, "--seed", "0", "--noise", "0.2")
    assert status == 0
    assert rewards(out)[0] > 0.8
    assert f"You took {sum('step now' in text for text in screen) + 2} hints" in out


@pytest.fixture
def registered(monkeypatch):
    for family in (OVEN, FLAME, PLATEAU):
        monkeypatch.setitem(registry._families, family.name, family)


def test_each_operation_is_a_command_and_the_bench_is_shown(play, registered):
    lines = ["assay 1", "bake 2 0.5", "assay", "2", "bake 1 1", "reload now", "reload", "readings", "submit 1.5"]
    status, out, _ = play(lines, "oven", "--seed", "0")
    assert status == 0
    assert "assay MASS_G" in out
    assert out.count("nothing was spent") == 3
    assert "bench: clock_h=2, stock_g=3" in out
    assert "[8 left]" in out
    assert rewards(out)[0] == pytest.approx(Lab(OVEN, 0).submit(time_h=1.5).reward, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "lines", "answer"),
    [
        ("flame", ["submit", "K 0.5", "K: 0.5; Ba: 0.8"], {"metals": {"K": 0.5, "Ba": 0.8}}),
        ("plateau", ["submit 1 2", "submit", "To Zero", "0.1"], {"shape": "to zero", "k_per_s": 0.1}),
        (
            "plateau",
            ["submit shape=to zero: 30%, to a plateau: 0.7, k_per_s=0.1"],
            {"shape": {"to zero": 0.3, "to a plateau": 0.7}, "k_per_s": 0.1},
        ),
    ],
)
def test_lists_and_probabilities_can_be_typed(play, registered, name, lines, answer):
    status, out, _ = play(lines, name, "--seed", "4", "--tolerance", "10")
    assert status == 0
    assert rewards(out)[0] == pytest.approx(Lab(name, 4, tolerance=10).submit(**answer).reward, abs=5e-4)


def test_a_right_answer_can_be_typed_as_it_is_shown(family):
    fields, solution = family.answers, Lab(family, 0).submit().solution
    line = ", ".join(f"{name}={as_typed(fields.declared[name], value)}" for name, value in solution.items())
    typed = typed_values(fields, line, {})
    assert fields.to_numbers(typed, {}) == pytest.approx(fields.to_numbers(solution, {}), rel=1e-3)


def test_a_closed_book_is_played_closed(play):
    assert "Model:" in play(["quit"])[1]
    assert "Model:" not in play(["quit"], *TASK, "--briefing", "closed")[1]


def test_the_budget_holds(play):
    out = play(["measure 1", "measure 2", "readings", "quit"], *TASK, "--budget", "1")[1]
    assert "no readings are left" in out


def test_an_unfinished_game_shows_nothing_hidden_and_fails(play):
    status, out, err = play(["measure 30", "readings", "task"])
    truth = Lab("kinetics", 3, split="eval").submit().truth["rate_constant_per_min"]
    assert (status, err) == (1, "chemlab: error: the input ended before an answer was submitted\n")
    assert f"{truth:.3g}" not in out


def test_a_fresh_task_can_be_played_again(play):
    out = play(["measure 30", "quit"], "kinetics")[1]
    game, seed = out.split("For this task again, add --seed ")
    assert play(["measure 30", "quit"], "kinetics", "--seed", seed.strip())[1] == game


def test_the_picture_is_kept(play, tmp_path):
    assert play(["measure 30", "quit"], *TASK, "--plot", str(tmp_path / "a.png"))[0] == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("text", ["2 5", "2 mL 5 mL", "2, 5", "2mL; 5", "base_stock_mL=5, ACID_STOCK_ML = 2 mL"])
def test_several_values_as_people_type_them(text):
    assert typed_values(get_family("buffer").settings, text, {}) == {"acid_stock_mL": 2, "base_stock_mL": 5}


@pytest.mark.parametrize("text", ["2,5", "2 5 7", "2 base_stock_mL=5", "acid_stock_mL=1 acid_stock_mL=2", "2 L 5"])
def test_unclear_values_are_refused(text):
    with pytest.raises(ChemLabError):
        typed_values(get_family("buffer").settings, text, {})


@given(
    st.lists(st.sampled_from(["1", "-2", "e", " ", ", ", "=", "mM", "none", "km_mM", "inhibition", "."])).map("".join)
)
def test_any_line_gives_valid_values_or_a_refusal(text):
    fields = get_family("enzyme").answers
    try:
        values = typed_values(fields, text, {})
    except ChemLabError:
        return
    assert all(fields[name].to_value(fields[name].to_number(name, value)) == value for name, value in values.items())


@pytest.mark.slow
def test_at_a_terminal_an_answer_is_confirmed_first():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "chemlab_gym.cli", "play", *TASK]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE, text=True) as game:
        answer = " ".join(map(str, ANSWER.values()))
        os.write(ours, f"submit {answer}\nn\nmeasure 250\nsubmit\n\n\n\n\ny\nquit\n".encode())
        out = game.communicate(timeout=600)[0]
    os.close(ours), os.close(theirs)
    lab = Lab("kinetics", 3, split="eval")
    lab.measure(time_min=250)
    assert "Not submitted" in out
    assert rewards(out)[0] == pytest.approx(lab.submit(**ANSWER).reward, abs=5e-4)


def test_list_names_every_family(capsys, family):
    assert main(["list"]) == 0
    assert re.search(rf"^{family.name} +{family.id} ", capsys.readouterr().out, re.MULTILINE)
    main(["list", "--json"])
    assert {row["id"]: row["answer"] for row in json.loads(capsys.readouterr().out)}[family.id] == list(
        family.answers.declared
    )


@pytest.mark.parametrize("mode", ["text", "tools", "single-turn"])
def test_show_prints_what_an_agent_is_sent(capsys, mode):
    assert main(["show", *TASK, "--index", "2", "--mode", mode]) == 0
    prompt = FamilyTasks("kinetics", seed=3, split="eval").open("kinetics-2", mode).prompt()
    assert capsys.readouterr().out.startswith(prompt)


@pytest.mark.parametrize(
    "command",
    ["show kinetcs", "play kinetcs", "play slab", "show kinetics --seed -1", "play kinetics --index -1", "show all"],
)
def test_a_mistake_gets_one_line(capsys, command):
    assert main(command.split()) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert re.fullmatch(r"chemlab: error: .+\n", err)
