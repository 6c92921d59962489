"""The closed briefing: it gives away no model, prior, noise or fault, and changes nothing but the prompt."""

import dataclasses
import json
import re

import gymnasium as gym
import pytest
from scripts import every_family, script

from chemlab_gym import Bell, ChemLabError, Choice, Lab, Log, NoiseLevel, Recipe, Subset, get_family, load_tasks
from chemlab_gym.cli import main
from chemlab_gym.text import MODES, FamilyTasks, LabEpisode
from chemlab_gym.wrappers import SingleTurnWrapper, TextWrapper, ToolWrapper

CLOSED = "## What you are not told"
GIVEAWAYS = "uniform|log-normal|gaussian|deviation|variance|at random|equally likely|model:|_sd\\b"
FAULTS = "stray|zeroed|baseline shift|bubble|not clean|thermostat|degrad|intact|offset|off its label|true baseline"


def all_that_is_sent(family, mode, briefing, **options):
    """The prompt, the tools, the results, the error of each kind of mistake, and the score. Then the reward."""
    episode = FamilyTasks(family, briefing=briefing, max_turns=1000, **options).open(f"{family.name}-0", mode)
    sent = [episode.prompt("full"), json.dumps(episode.toolbox.schemas("full")), episode.toolbox.guide("full")]
    calls, answer = script(Lab(family, 0))
    for name, values in [*calls, ("submit", answer)] if mode != "single-turn" else ():
        mistakes = [{"odd": 1}, *(values | {field: odd} for field in values for odd in ("odd", None))]
        mistakes += [values | {field: 1e99} for field in values if field in family.limits and name != "submit"]
        for arguments in [*mistakes, values]:
            played = episode.call(name, arguments) if mode == "tools" else episode.reply(json.dumps({name: arguments}))
            sent.append(played.text)
            if episode.done:
                break
    score = episode.score or episode.submit(answer)
    return [*sent, score.text], score


def secrets_of(family):
    instruments = [one for one in family.apparatus.operations.values() if one.reading]
    secrets = [one.noise.rule for one in instruments]
    secrets += [one.reading.equation for one in instruments if one.reading.equation != one.reading.name]
    secrets += [f"- {name}" for name, quantity in family.given.items() if isinstance(quantity, NoiseLevel)]
    secrets += [quantity.prior for quantity in family.draws.values()]
    secrets += [
        "{} to {} unknown".format(*field.size) for field in family.hidden.declared.values() if isinstance(field, Subset)
    ]
    return secrets + ([family.admits.rule] if family.admits else [])


@every_family
@pytest.mark.parametrize("mode", MODES)
def test_nothing_sent_holds_a_model_a_prior_or_the_noise(family, mode):
    (opened, open_score), (closed, closed_score) = (all_that_is_sent(family, mode, one) for one in ("open", "closed"))
    assert (opened[1:], open_score) == (closed[1:], closed_score)
    assert open_score.error is None
    text = "\n".join(closed)
    assert [secret for secret in secrets_of(family) if secret in text] == []
    assert re.findall(f"{GIVEAWAYS}|{FAULTS}", text, re.IGNORECASE) == []
    assert re.search(GIVEAWAYS, opened[0])
    named = {*family.answers.declared, *family.single_turn_gives * (mode == "single-turn"), *family.settings}
    unasked = [name for name in (*family.hidden.declared, *family.draws.declared) if name not in named]
    assert [name for name in unasked if f"- {name}" in text] == []
    limits = {(quantity.low, quantity.high) for quantity in family.settings.values()}
    limits |= {tuple(ends) for ends in family.answer_limits.values()}
    priors = {(q.low, q.high) for q in family.draws.values() if not isinstance(q, Choice)} - limits - {(0, 1)}
    assert [ends for ends in priors if re.search(r"\b{:g} (to|and) {:g}\b".format(*ends), text)] == []


@every_family
@pytest.mark.parametrize("mode", ["text", "tools"])
def test_the_size_of_the_noise_leaves_no_trace(family, mode):
    first, second = (LabEpisode(Lab(family, 0, noise=noise), mode, briefing="closed") for noise in (1, 3.7))
    assert first.prompt() == second.prompt()


def test_a_users_family_needs_no_closed_text():
    kinetics = get_family("kinetics")
    secret = dataclasses.replace(
        kinetics,
        reading=kinetics.reading._replace(equation="SECRET"),
        noise=kinetics.noise._replace(rule="SECRET"),
        design=kinetics.design._replace(rule="SECRET"),
        consistency=kinetics.consistency._replace(rule="SECRET"),
    )
    opened, closed = (LabEpisode(Lab(secret, 0), briefing=one).prompt() for one in ("open", "closed"))
    assert (opened.count("SECRET"), closed.count("SECRET")) == (4, 0)
    assert kinetics.task in closed
    assert Log(0.001, 1, "").prior in opened


@every_family
def test_it_tells_the_limits_the_costs_and_how_close_is_close_enough(family):
    prompt = LabEpisode(Lab(family, 0, tolerance=2), briefing="closed").prompt()
    facts = [f"- {name}: " for name in (*family.limits, *family.answers.declared)]
    facts += [part.rule for part in family.accuracy_parts.values()]
    facts += [operation.about for operation in family.apparatus.operations.values()]
    facts += [f"- {name} = " for name, quantity in family.given.items() if not quantity.open_only]
    if any(isinstance(part, Bell | Recipe) for part in family.accuracy_parts.values()):
        facts.append("z = 2 earns 0.61")
    assert [fact for fact in facts if fact not in prompt] == []


@every_family
def test_only_a_bench_with_faults_is_said_to_have_them(family):
    prompt, is_realistic = LabEpisode(Lab(family, 0), briefing="closed").prompt(), family.name.endswith("-real")
    assert ("this one has faults" in prompt, "this one has none" in prompt) == (is_realistic, not is_realistic)


@pytest.mark.parametrize("briefing", ["open", "closed"])
def test_the_options_of_an_answer_are_defined(briefing):
    prompt = LabEpisode(Lab("mechanism", 0), briefing=briefing).prompt()
    assert "  - by a second catalyst: two free catalyst molecules kill each other" in prompt
    assert "ligand, which can bind again" not in prompt  # an option of level 3


@pytest.mark.parametrize("briefing", ["open", "closed"])
def test_a_buffer_comes_with_its_own_constants_alone(briefing):
    prompt = LabEpisode(Lab("buffer-real", 0, given={"buffer": "tris"}), briefing=briefing).prompt()
    assert "pKa 8.072, dH 47.45 kJ/mol" in prompt
    assert not re.search("HEPES|phosphate|imidazole", prompt)


@pytest.mark.parametrize("wrapper", [TextWrapper, ToolWrapper, SingleTurnWrapper])
def test_the_wrappers_take_it(wrapper):
    env = wrapper(gym.make("ChemLab/Kinetics-v0"), briefing="closed")
    assert CLOSED in gym.make(env.spec).reset(seed=0)[0]
    with pytest.raises(ChemLabError, match="unknown briefing 'shut'; choose from open, closed"):
        wrapper(gym.make("ChemLab/Kinetics-v0"), briefing="shut")


def test_a_task_file_takes_it_for_all_or_for_one(tmp_path, checkout):
    problem = {"family": "kinetics", "seed": 1}
    path = tmp_path / "tasks.json"
    path.write_text(
        json.dumps({"a": {"input_params": problem}, "b": {"input_params": problem | {"briefing": "closed"}}})
    )
    opened, closed = load_tasks(path), load_tasks(path, briefing="closed")
    assert [CLOSED in tasks.open(key).prompt() for tasks in (opened, closed) for key in "ab"] == [
        False,
        True,
        True,
        True,
    ]
    assert opened.digest != closed.digest
    path.write_text(json.dumps({"a": {"input_params": {}, "problem_description": "?"}}))
    with pytest.raises(ChemLabError, match="the file has none"):
        load_tasks(path, scorer=lambda answer, params: 0, briefing="closed")


@pytest.mark.parametrize("command", ["show kinetics", "export --num-tasks 1", "export examples/class_problems.json"])
def test_the_commands_take_it(command, capsys, monkeypatch, checkout):
    monkeypatch.chdir(checkout)
    assert main([*command.split(), "--briefing", "closed"]) == 0
    printed = capsys.readouterr().out
    assert CLOSED in printed
    assert not re.search(GIVEAWAYS, printed)
