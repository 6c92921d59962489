import contextlib
import json
import pickle
import runpy
from types import ModuleType

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, strategies as st
from laboratories import FLAME, OVEN, PLATEAU

from chemlab_gym import ChemLabError, EpisodeError, Lab, registry
from chemlab_gym.cli import build_parser
from chemlab_gym.cli.task_options import chosen_tasks
from chemlab_gym.envs import slab
from chemlab_gym.tasks import ScorerError, load_tasks, supplied_by
from chemlab_gym.tools import tool
from chemlab_gym.tools.loading import load

SLAB = {"mp_id": "Cu-fcc", "miller_index": [1, 0, 0], "min_slab_size": 8, "vacuum_size": 10, "num_layers": 3}
KINETICS = {"family": "kinetics", "hidden": {"rate_constant_per_min": 0.0314159}}


def entry(params, description="Do it."):
    return {"input_params": params, "problem_description": description}


def half(submitted, input_params):
    return 0.5


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    path = tmp_path_factory.mktemp("tasks") / "mine.json"

    def write_and_load(content, *arguments, **options):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return load_tasks(path, *arguments, **options)

    return write_and_load


@pytest.fixture
def acids(checkout):
    example = checkout / "examples" / "unknown_acid.py"
    return load_tasks(example.with_suffix(".json"), *supplied_by([load(str(example))]))


def titrate(env):
    return json.loads(env.step('{"titrate": {"mass_g": 0.5}}')[0].splitlines()[0])["volume_mL"]


@pytest.mark.parametrize(("task_id", "secret"), [("acid_1", "122"), ("acid_2", "204")])
def test_the_example_is_played_through_gymnasium(acids, task_id, secret):
    env = acids.env(task_id, verbosity="full")
    assert secret not in env.reset()[0]
    assert "from 0.01 to 2" in env.step('{"titrate": {"mass_g": 5}}')[4]["error"]
    reply = f"So,\nFINAL_ANSWER: {0.5 / (0.1 * titrate(env) / 1000)}"
    assert env.step(reply)[1:] == (1, True, False, {"score": 1, "shaped": 1})
    with pytest.raises(EpisodeError, match="is over"):
        env.step("FINAL_ANSWER: 1")
    env.reset()
    assert env.step("FINAL_ANSWER: no idea")[1:3] == (0, True)


def test_the_example_runs(checkout, capsys):
    runpy.run_path(str(checkout / "examples" / "unknown_acid.py"), run_name="__main__")
    assert capsys.readouterr().out.splitlines()[-1].startswith("The episode is over, with score 1")


def test_each_attempt_has_fresh_noise_that_its_seed_repeats(acids):
    def volumes(env, **reset):
        env.reset(**reset)
        return [titrate(env) for _ in range(5)]

    env = acids.env("acid_1")
    first, second = volumes(env), volumes(env)
    assert first != second
    assert volumes(env, seed=0) == first
    assert volumes(pickle.loads(pickle.dumps(env))) == second == volumes(env, options={"replicate": 1})


def test_every_kind_of_task_passes_gymnasiums_checker(acids, loaded):
    mixed = loaded({"slab": entry(SLAB), "fade": entry(KINETICS)})
    assert [mixed.group(task_id) for task_id in mixed] == ["mine", "kinetics"]
    for env in (acids.env("acid_1"), mixed.env("slab"), mixed.env("fade")):
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize(
    ("reply", "submitted"),
    [
        ("FINAL_ANSWER: 4.2", "4.2"),
        ('{"submit": {"answer": 4.2}}', "4.2"),
        ('{"submit": {"answer": " FINAL_ANSWER: 4.2\\n"}}', "4.2"),
        ('{"submit": {"answer": {"a": [1]}}}', '{"a": [1]}'),
        ('FINAL_ANSWER: {"a": [1]}', '{"a": [1]}'),
    ],
)
@pytest.mark.parametrize("mode", ["text", "single-turn"])
def test_the_scorer_gets_the_answer_as_text(loaded, reply, submitted, mode):
    env = loaded({"a": entry({})}, scorer=lambda text, params: text == submitted).env("a", mode=mode)
    env.reset()
    assert env.step(reply)[1:3] == (1, True)


def test_running_out_of_turns_scores_0(loaded):
    env = loaded({"a": entry({})}, scorer=half, max_turns=2).env("a")
    env.reset()
    assert [env.step('{"submit": {"answer": ""}}')[1:3] for _ in range(2)] == [(0, False), (0, True)]


@pytest.mark.parametrize("returned", [None, "1", float("nan"), -0.1, 100, np.ones(2), ChemLabError("x"), KeyError()])
def test_a_scorers_fault_raises(loaded, returned):
    def scorer(submitted, input_params):
        if isinstance(returned, Exception):
            raise returned
        return returned

    episode = loaded({"a": entry({})}, scorer=scorer).open("a")
    with pytest.raises(ScorerError, match="task 'a': the scorer"):
        episode.reply("FINAL_ANSWER: 1")
    assert episode.score is None


def test_a_tool_changes_its_own_episode_alone(loaded):
    @tool(hidden_args=["input_params"])
    def take(input_params) -> int:
        """Take the next number."""
        return input_params["stock"].pop()

    tasks = loaded({"a": entry({"stock": [1, 2]})}, [take], lambda text, params: params["stock"] == [1, 2])
    for _ in range(2):
        episode = tasks.open("a")
        assert [episode.call("take").result for _ in range(2)] == ["2", "1"]
        assert episode.submit("x").reward == 1


def test_a_pinned_problem_is_the_lab_with_those_options(loaded, family):
    options = {"split": "eval", "salt": "pepper", "index": 2, "budget": 9, "noise": 0.5, "tolerance": 2}
    drawn = Lab(family, 3, **options)
    known, truth = {name: drawn.given[name] for name in family.given}, drawn.submit().truth
    tasks = loaded(
        {
            "by seed": {"input_params": {"family": family.name, "seed": 3, **options}},
            "by value": entry({"family": family.id, "hidden": truth, "given": known}, "Week 3."),
        }
    )
    for task_id in tasks:
        episode = tasks.open(task_id)
        assert (episode.lab.given, episode.lab.submit().truth) == (drawn.given, truth)
    assert tasks.open("by seed").lab.budget == 9
    assert tasks.open("by value").prompt().startswith(f"Week 3.\n\n# {family.title}")


def test_hidden_values_do_not_shape_the_prompt(loaded):
    other = KINETICS | {"hidden": {"rate_constant_per_min": "2.5"}}
    prompts = {loaded({"a": entry(params)}).open("a").prompt("full") for params in (KINETICS, other)}
    assert len(prompts) == 1


def test_a_problem_typed_loosely_is_the_same_problem(loaded):
    clean = {"family": "kinetics", "seed": 3, "budget": 4, "noise": 2}
    loose = {"family": " Kinetics ", "seed": "3", "budget": 4.0, "noise": "2"}
    tasks = loaded({"clean": {"input_params": clean}, "loose": entry(loose, None)}, scorer=half)
    assert tasks.open("loose").prompt() == tasks.open("clean").prompt()


def test_a_file_that_names_a_retired_id_still_opens(loaded):
    names = ("ChemLab/Titration-v0", "titration")
    tasks = loaded({name[-2:]: {"input_params": {"family": name, "seed": 3}} for name in names})
    assert tasks.open("v0").prompt() == tasks.open("on").prompt()


def test_a_salt_keys_the_noise(loaded):
    def reading(salt):
        lab = loaded({"a": entry(KINETICS | {"given": {"baseline": 0.1, "amplitude": 1}})}, salt=salt).open("a").lab
        return lab.measure(time_min=30)["absorbance"]

    assert reading("") == reading("") != reading("pepper")


def test_an_empty_salt_in_the_file_does_not_undo_the_callers(loaded):
    tasks = loaded({"a": entry({"family": "kinetics", "seed": 3, "salt": ""})}, salt="pepper")
    assert tasks.open("a").lab.submit().truth == Lab("kinetics", 3, salt="pepper").submit().truth


def test_slab_tasks_state_their_rules_unless_another_scorer_grades_them(loaded):
    content, rules = {"a": entry(SLAB)}, slab.grading_rules(SLAB)
    for arguments in ((), (slab.TOOLS, slab.score_slab)):
        assert loaded(content, *arguments).open("a").description == f"Do it.\n\n{rules}"
    own = loaded(content, scorer=half).open("a")
    assert (own.description, "cut_slab" in own.toolbox, own.submit("x").reward) == ("Do it.", False, 0.5)


def test_a_users_own_family_field_is_theirs(loaded):
    assert loaded({"a": entry({"family": "alkanes"})}, scorer=half).open("a").submit("x").reward == 0.5
    with pytest.raises(ChemLabError, match="unknown family 'kinetic'"):
        loaded({"a": entry(KINETICS | {"family": "kinetic"})}, scorer=half)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ([], "a task is an object"),
        ({"problem_description": "x"}, "missing field input_params"),
        ({"input_params": SLAB}, "problem_description is missing"),
        (entry([]), "input_params must be an object"),
        (entry(SLAB, 5), "problem_description must be text"),
        (entry(SLAB) | {"scorer": "os:system"}, "unknown field 'scorer'"),
        (entry({"x": 1}), "needs your scorer"),
        (entry({"mp_id": "Cu-fcc"}), "missing slab parameter miller_index"),
        (entry(SLAB | {"num_layers": "three"}), "num_layers must be an integer"),
        (entry(SLAB | {"miller_index": [1, float("nan"), 0]}), "input_params.miller_index.1' must be finite"),
        (entry({"family": "kinetic", "seed": 1}), "unknown family 'kinetic'"),
        (entry({"family": "kinetics"}), "give a seed, or under hidden a value for rate_constant_per_min"),
        (entry(KINETICS | {"seed": -1}), "seed must be"),
        (entry(KINETICS | {"seed": None}), "seed must be"),
        (entry(KINETICS | {"replicate": 1}), "unknown field 'replicate'"),
        (entry(KINETICS | {"budget": 0}), "budget must be"),
        (entry(KINETICS | {"hidden": [1]}), "hidden must be an object"),
        (entry(KINETICS | {"hidden": {"k": 1}}), "unknown field 'k'"),
        (entry(KINETICS | {"hidden": {"rate_constant_per_min": -1}}), "rate_constant_per_min must be positive"),
        (entry({"family": "buffer", "seed": 1, "given": {"target_volume_mL": -5}}), "target_volume_mL"),
        (entry({"family": "buffer", "seed": 1, "given": {"acid_stock_M": 1e-6}}), "no answer is right"),
    ],
)
def test_a_wrong_task_is_named_with_its_field(loaded, task, cause):
    with pytest.raises(ChemLabError, match=rf"mine\.json: task 'second': .*{cause}"):
        loaded({"first": entry(SLAB), "second": task})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "invalid JSON at line 1"),
        (b'{\n"a": {},\n}', "line 3, column 1|line 2, column 8.*trailing comma"),
        (b"{}", "one JSON object"),
        ([entry({})], "one JSON object"),
        (entry({}), "one JSON object"),
        (b'{"a": {}, "a": {}}', "two tasks have the id 'a'"),
        (b'{"a": {"input_params": {"x": 1, "x": 2}}}', "task 'a': 'input_params.x' is given twice"),
        (b'{"a": {"input_params": {"x": 1e999}}}', "task 'a': 'input_params.x' must be finite"),
        (b'{"a": {"input_params": {"x": %b}}}' % (b"[" * 40 + b"]" * 40), "task 'a': 'input_params.x' is nested"),
        (b"[" * 100_000, "nested more than 32"),
        (b"1" * 100_000, "too many digits"),
        ('{"Å": 1}'.encode("cp1252"), "save the file as UTF-8"),
        *[({bad: entry({})}, "an id is a name") for bad in ("", "..", "a/b", "a\x1b[0m", "\ud800", "a" * 201)],
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_wrong_file_is_refused_with_the_cause(loaded, content, cause):
    with pytest.raises(ChemLabError, match=cause):
        loaded(content, scorer=half)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(loaded, encoding):
    text = json.dumps({"a": entry({}, "Cut 10 Å.|Then stop.")}, indent=1, ensure_ascii=False)
    content = text.replace("|", "\n").replace("\n", "\r\n").encode(encoding)
    assert loaded(content, scorer=half).open("a").description == "Cut 10 Å.\nThen stop."


NAMES = st.sampled_from([*SLAB, "family", "seed", "index", "hidden", "given", "split", "salt", "noise", "baseline"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


@given(params=st.sampled_from([SLAB, KINETICS]), name=NAMES, value=VALUES)
def test_a_task_that_loads_can_be_opened(loaded, params, name, value):
    tasks = None
    with contextlib.suppress(ChemLabError):
        tasks = loaded({"a": entry(params | {name: value})})
    assert tasks is None or tasks.open("a").prompt().startswith("Do it.")


def test_mistakes_in_the_users_code_are_named_at_load(loaded, checkout):
    titrate = load(str(checkout / "examples" / "unknown_acid.py")).titrate
    for tools, scorer, cause in (
        ([titrate], half, "task 'a': tool titrate: no value for the hidden argument molar_mass"),
        (titrate, half, "must be a list"),
        ([half], half, "decorate the function with @tool"),
        ([], lambda submitted: 1, "a function of"),
    ):
        with pytest.raises(ChemLabError, match=cause):
            loaded({"a": entry({})}, tools, scorer)


def test_modules_supply_their_tools_and_one_scorer():
    def module(name, **members):
        made = ModuleType(name)
        vars(made).update(members)
        return made

    listed = module("listed", TOOLS=[slab.cut_slab], unlisted=slab.inspect_slab, score=half)
    plain = module("plain", first=slab.get_bulk_structure, again=slab.cut_slab)
    assert supplied_by([listed, plain]) == ([slab.cut_slab, slab.get_bulk_structure], half)
    assert supplied_by([module("families")]) == (None, None)
    with pytest.raises(ChemLabError, match="listed and other each define score"):
        supplied_by([listed, module("other", score=slab.score_slab)])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("tasks.json --seed 0", "--seed does not apply to a task file"),
        ("--family slab --noise 2", "--noise does not apply to slab tasks"),
        ("--family slab --family kinetics", "stands alone"),
        ("absent.json", "absent.json: cannot be read"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(options, cause):
    arguments = build_parser().parse_args(["export", *options.split()])
    arguments.loaded = []
    with pytest.raises(ChemLabError, match=cause):
        chosen_tasks(arguments)


@pytest.fixture
def small_families(monkeypatch):
    for family in (OVEN, FLAME, PLATEAU):
        monkeypatch.setitem(registry._families, family.name, family)


@pytest.mark.usefixtures("small_families")
@pytest.mark.parametrize(
    ("family", "hidden"),
    [
        ("oven", {"k_per_h": 1, "loss": 0.5}),
        ("flame", {"metals": [{"metal": "K", "amount": 0.5}, {"metal": "Sr", "amount": 0.7}]}),
        ("plateau", {"shape": "to zero", "k_per_s": 0.1}),
        ("plateau", {"shape": "to a plateau", "k_per_s": 0.1, "plateau": 0.1}),
    ],
)
def test_a_structure_can_be_pinned_with_only_its_own_constants(loaded, family, hidden):
    tasks = loaded({"a": entry({"family": family, "hidden": hidden})})
    grade = tasks.open("a").lab.submit()
    assert grade.truth == hidden
    assert tasks.open("a", "single-turn").submit(grade.solution).reward == pytest.approx(1)


@pytest.mark.usefixtures("small_families")
def test_a_pinned_problem_has_its_level(loaded):
    tasks = loaded({str(level): entry({"family": "plateau", "seed": 3, "level": level}) for level in (1, 3)})
    assert [tasks.open(key, "single-turn").lab.budget for key in tasks.samples()] == [40, 12]
    assert tasks.open("3").lab.submit().truth == Lab(PLATEAU, 3, level=3).submit().truth


@pytest.mark.usefixtures("small_families")
@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"family": "plateau", "hidden": {"shape": "to a plateau", "k_per_s": 0.1}}, "a value for plateau"),
        ({"family": "plateau", "seed": 1, "level": 4}, "level must be"),
        ({"family": "kinetics", "seed": 1, "level": 1}, "kinetics has no levels"),
        ({"family": "kinetics", "seed": 1, "briefing": "shut"}, "unknown briefing"),
    ],
)
def test_a_wrong_structure_level_or_briefing_is_named(loaded, params, cause):
    with pytest.raises(ChemLabError, match=f"task 'a': .*{cause}"):
        loaded({"a": entry(params)})
