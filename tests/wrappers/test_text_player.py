"""A player that sees only text does as well as the same strategy through `Lab`: the text is complete."""

import csv
import json
import re

import gymnasium as gym
import numpy as np
import pytest
from scripts import as_shown

import chemlab_gym
from chemlab_gym import Choice, Lab
from chemlab_gym.bayes import Posterior
from chemlab_gym.wrappers import SingleTurnWrapper, TextWrapper

# In the others, a posterior over structures or a plan is too dear for hundreds of episodes.
ONE_NUMBER = [family for family in chemlab_gym.families().values() if family.apparatus.one_number_a_turn]


def value_of(text):
    try:
        return float(text)
    except ValueError:
        return text


def section(prompt, heading):
    return prompt.partition(f"## {heading}\n")[2].partition("\n\n## ")[0]


def table_in(text):
    return [{name: value_of(cell) for name, cell in row.items()} for row in csv.DictReader(text.splitlines())]


def read_prompt(prompt):
    """The family, known by its title; what is known; and the budget."""
    [family] = [family for family in chemlab_gym.families().values() if prompt.startswith(f"# {family.title}\n")]
    known = {}
    for name, rest in re.findall(r"^- (\w+) = (.*)", section(prompt, "What is known"), re.MULTILINE):
        is_choice = isinstance({**family.hidden, **family.given}[name], Choice)
        known[name] = rest.partition(" (")[0] if is_choice else float(rest.split()[0])
    return family, known, budget_in(prompt)


def budget_in(prompt):
    """None where the operations were already paid for."""
    stated = re.search(r"(\d+) readings", section(prompt, "The instrument")) or re.search(r"a budget of (\d+)", prompt)
    return stated and int(stated[1])


def readings_in(prompt):
    text = section(prompt, "Readings")
    return list(map(json.loads, text.splitlines())) if text.startswith("{") else table_in(text)


def answer_from(family, known, readings):
    if not family.hidden.declared.keys() <= known.keys():
        return Posterior(family, known, readings, remaining=0).answer()
    hidden, given = ({name: known[name] for name in fields} for fields in (family.hidden, family.given))
    return Lab(family, 0, hidden=hidden, given=given).submit().solution


def play(family, known, budget, measure):
    """`measure` gives a reading and what is then left of the budget."""
    readings, remaining = [], budget
    while remaining and (setting := Posterior(family, known, readings, remaining=remaining).next_reading()):
        reading, remaining = measure(setting)
        readings.append(reading)
    return answer_from(family, known, readings)


def text_rewards(family, episodes):
    """Of the player in text, and of its strategy through `Lab`."""
    env = TextWrapper(gym.make(family.id, split="eval"))

    def measure(setting):
        shown = env.step(json.dumps({setting.pop("operation", "measure"): setting}))[0]
        return json.loads(shown.splitlines()[0]), float(re.search(r"(?:Readings|Budget) left: ([\d.]*\d)", shown)[1])

    for seed in range(episodes):
        answer = play(*read_prompt(env.reset(seed=seed)[0]), measure)
        lab = Lab(family, seed, split="eval")
        direct = play(family, lab.given, lab.budget, lambda setting, lab=lab: (lab.measure(**setting), lab.remaining))
        yield env.step(json.dumps({"submit": answer}))[1], lab.submit(**direct).reward


def single_turn_rewards(family, episodes):
    env = SingleTurnWrapper(gym.make(family.id, split="eval"))
    for seed in range(episodes):
        prompt = env.reset(seed=seed)[0]
        named, known, _ = read_prompt(prompt)
        readings, budget = readings_in(prompt), env.unwrapped.lab.budget
        lab, truth = Lab(family, seed, split="eval", budget=budget), Lab(family, seed, split="eval").submit().truth
        lab.measure_all(list(map(family.apparatus.without_result, readings)))
        direct = answer_from(family, lab.given | {name: truth[name] for name in family.single_turn_gives}, lab.readings)
        yield env.step(json.dumps(answer_from(named, known, readings)))[1], lab.submit(**direct).reward


@pytest.mark.slow
@pytest.mark.parametrize("rewards", [text_rewards, single_turn_rewards])
@pytest.mark.parametrize("family", ONE_NUMBER, ids=lambda family: family.name)
def test_text_is_as_good_as_the_lab(family, rewards):
    """A last digit can send a particle filter down another path, so it takes many episodes to compare two players."""
    in_text, in_lab = np.mean(list(rewards(family, 200)), axis=0)
    print(f"{family.name}, {rewards.__name__}: {in_text:.3f} in text, {in_lab:.3f} through Lab")
    assert in_text == pytest.approx(in_lab, abs=0.03)
    assert in_text > 0.7  # so the single-turn schedule, too, identifies the answer


def test_the_prompt_gives_back_what_the_lab_shows(family):
    env = SingleTurnWrapper(gym.make(family.id))
    prompt, lab = env.reset(seed=5)[0], env.unwrapped.lab
    given = {name: lab.given[name] for name in family.given}
    assert read_prompt(prompt) == (
        family,
        given | env.episode.stated,
        None if family.apparatus.has_costs or family.bench else lab.budget,
    )
    assert readings_in(prompt) == [as_shown(reading, family) for reading in lab.readings]
    assert budget_in(TextWrapper(gym.make(family.id)).reset()[0]) == family.budget
    if table := family.table:
        rows = table_in(prompt.partition(f"{table.label}:\n")[2].partition("\n\n")[0])
        for column in (table.setting, *table.columns):
            assert [row[column] for row in rows] == pytest.approx(lab.given[column], rel=1e-5)


def test_least_squares_on_the_printed_spectra_unmixes_the_dyes():
    """With no help from the package, and no noise, the text alone gives the concentrations."""
    env = SingleTurnWrapper(gym.make("ChemLab/UVVis-v0", noise=0))
    prompt = env.reset(seed=5)[0]
    spectra = table_in(section(prompt, "What is known").partition("rows:\n")[2])
    readings = table_in(section(prompt, "Readings"))
    nodes, at = ([row["wavelength_nm"] for row in rows] for rows in (spectra, readings))
    design = [np.interp(at, nodes, [row[f"absorptivity_{dye}"] for row in spectra]) for dye in "ab"]
    fit = np.linalg.lstsq(np.transpose(design) * 1e-6, [row["absorbance"] for row in readings], rcond=None)[0]
    assert fit == pytest.approx(list(env.unwrapped.lab.submit().truth.values()), rel=1e-3)


@pytest.mark.slow
def test_a_player_in_text_can_plan_with_costs():
    """Rewards are too noisy to compare in so few episodes, but they must be far above a blind answer's 0.15."""
    assert np.mean([in_text for in_text, _ in text_rewards(chemlab_gym.get_family("mechanism"), 3)]) > 0.4
