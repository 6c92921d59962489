import dataclasses
import json
import re

import jsonschema
import pytest
from scripts import every_family

from chemlab_gym import Bell, Lab, get_family
from chemlab_gym.text import MODES, FamilyTasks, LabEpisode, describe

SEED, SALT = 918273645, "pepper-and-salt"


@every_family
@pytest.mark.parametrize("mode", MODES)
def test_the_prompt_holds_the_whole_declaration(family, mode):
    episode = FamilyTasks(family).open(f"{family.name}-0", mode)
    prompt = episode.prompt()
    parts = family.scored.values()
    facts = [family.task, *(part.rule for part in parts), *(f"{part.weight:g} * " for part in parts)]
    facts += [f"- {name}: " for name in (*family.answers.declared, *family.apparatus.shown)]
    for operation in family.apparatus.operations.values():
        facts += [operation.about, *(f"- {name}: " for name in operation.settings)]
        facts += [operation.reading.equation, operation.noise.rule] if operation.reading else []
        facts += [operation.needs.rule] if operation.needs else []
    if len(episode.stated) < len(family.hidden):
        drawn = [getattr(q, "constant", q) for name, q in family.draws.declared.items() if name not in episode.stated]
        facts += [q.prior.removesuffix(f" {q.unit}") for q in drawn] + [family.admits.rule if family.admits else ""]
    assert [fact for fact in facts if fact not in prompt] == []
    for name, limits in family.limits.items():
        assert tuple(map(float, re.search(rf"- {name}: .*; from (\S+) to ([^\s;]+)", prompt).groups())) == limits


@every_family
@pytest.mark.parametrize("mode", MODES)
def test_copying_the_prompt_scores_nothing(family, mode):
    tasks, task_id = FamilyTasks(family, strict=False), f"{family.name}-0"
    prompt = tasks.open(task_id, mode).prompt()
    for text in [prompt, *(line for line in prompt.splitlines() if line.startswith("{"))]:
        assert tasks.open(task_id, mode).submit(text).error


@every_family
@pytest.mark.parametrize("mode", ["text", "tools"])
def test_the_prompt_is_the_same_whatever_is_hidden(family, mode):
    """Pinned, because drawn hidden values change only together with what is given."""
    truths = [Lab(family, seed).submit().truth for seed in (1, 2)]
    given = Lab(family, 1).given
    first, second = (LabEpisode(Lab(family, SEED, salt=SALT, hidden=truth, given=given), mode) for truth in truths)
    assert first.prompt() == second.prompt()
    assert first.toolbox.schemas() == second.toolbox.schemas()
    assert str(SEED) not in first.prompt()
    assert SALT not in first.prompt()


@every_family
def test_a_single_turn_tells_only_readings_and_what_the_family_gives(family):
    truths = [Lab(family, seed).submit().truth for seed in (1, 2)]
    given = Lab(family, 1).given
    episodes = [LabEpisode(Lab(family, SEED, hidden=truth, given=given), "single-turn") for truth in truths]
    settings = [list(map(family.apparatus.without_result, one.lab.readings)) for one in episodes]
    assert settings[0] == settings[1]
    told = tuple(f"- {name} = " for name in family.single_turn_gives)
    outside = [re.sub(r"## Readings\n.*?\n\n", "", one.prompt(), flags=re.DOTALL).splitlines() for one in episodes]
    assert all(a == b or a.startswith(told) for a, b in zip(*outside, strict=True))
    assert episodes[0].stated == pytest.approx({name: truths[0][name] for name in family.single_turn_gives}, rel=1e-3)


def test_the_schedule_follows_the_task_and_not_the_attempt():
    def times(task_id, seed=0, replicate=0):
        lab = FamilyTasks(seed=seed).open(task_id, "single-turn", replicate).lab
        return [reading["time_min"] for reading in lab.readings]

    assert times("kinetics-0")[:3] == [0.1005, 0.1545, 0.2373]  # a seed means the same task in every release
    assert times("kinetics-0") == times("kinetics-0", replicate=1)
    assert times("kinetics-1") != times("kinetics-0") != times("kinetics-0", seed=1)


@every_family
def test_the_schedule_is_one_that_the_bench_allows(family):
    tasks = FamilyTasks(family, num_tasks=5)
    for index, task_id in enumerate(tasks):
        lab = tasks.open(task_id, "single-turn").lab
        settings = list(map(family.apparatus.without_result, lab.readings))
        assert Lab(family, 0, index=index, budget=lab.budget).measure_all(settings) == lab.readings
        assert lab.remaining < lab.budget / 4


def test_pinned_values_are_promised_no_prior():
    assert "log-uniform from 0.001 to 1" in describe(Lab("kinetics", 0, given={"baseline": 0.5}))
    pinned = describe(Lab("kinetics", 0, hidden={"rate_constant_per_min": 5}))
    assert not re.search("uniform|at random", pinned)


def test_the_prompt_follows_the_options():
    prompt = LabEpisode(Lab("kinetics", 0, budget=1, noise=2, tolerance=4), max_turns=7).prompt()
    assert all(fact in prompt for fact in ("up to 1 reading,", "noise_sd = 0.05", "exp(-(z / 4)^2 / 2)", "7 replies"))


def test_a_part_that_a_family_lacks_is_left_out():
    kinetics = get_family("kinetics")
    plain = dataclasses.replace(kinetics, accuracy=Bell(1, *kinetics.accuracy[1:]), design=None, consistency=None)
    prompt = describe(Lab(plain, 0))
    assert "score = 1 * accuracy, from" in prompt
    assert not re.search("design|consistency", prompt)


@every_family
def test_the_schemas_agree_with_the_lab(family):
    lab = Lab(family, 0)
    *operations, submit = (schema["function"]["parameters"] for schema in LabEpisode(lab, "tools").toolbox.schemas())
    for schema in *operations, submit:
        jsonschema.Draft202012Validator.check_schema(json.loads(json.dumps(schema, allow_nan=False)))
    solution, validator = Lab(family, 0).submit().solution, jsonschema.Draft202012Validator(submit)
    for answer in [solution, *(solution | {name: odd} for name in solution for odd in (-1.0, 0.0, 1e30, "what"))]:
        assert validator.is_valid(answer) == (Lab(family, 0).submit(**answer).error is None)
