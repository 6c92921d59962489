"""The option reward="shaped" in text, in task sets and files, and in what is exported or evaluated."""

import json

import gymnasium as gym
import pytest
from chat_server import ANSWER
from scripts import every_family, said, script

from chemlab_gym import ChemLabError, Lab, load_tasks
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, read_records
from chemlab_gym.text import FamilyTasks
from chemlab_gym.wrappers import SingleTurnWrapper, TextWrapper

PROBLEM = {"family": "kinetics", "seed": 5}
GRADE = Lab("kinetics", 5).submit(**ANSWER)


@every_family
def test_only_the_reward_changes(family):
    calls, answer = script(lab := Lab(family, 0))
    grade, heard = lab.submit(**answer), []
    for reward in ("score", "shaped"):
        episode = FamilyTasks(family, reward=reward).open(f"{family.name}-0")
        texts = [episode.prompt(), *(episode.reply(said(*call)).text for call in [*calls, ("submit", answer)])]
        heard.append((texts, episode.toolbox.schemas()))
        score = episode.score
        assert (score.reward, score.score, score.shaped) == (getattr(grade, reward), grade.score, grade.shaped)
    assert heard[0] == heard[1]


@pytest.mark.parametrize("end", [lambda e: e.submit({}), lambda e: e.forfeit("no"), lambda e: e.reply("Hm.")])
def test_no_valid_answer_earns_nothing(end):
    end(episode := FamilyTasks("kinetics", reward="shaped", max_turns=1).open("kinetics-0"))
    assert (episode.score.reward, episode.score.score, episode.score.shaped) == (0, 0, 0)


@pytest.mark.parametrize("wrapper", [lambda env: TextWrapper(env, max_turns=1), SingleTurnWrapper])
@pytest.mark.parametrize("inner", [lambda env: env, gym.Wrapper])
@pytest.mark.parametrize("answer", [ANSWER, {}])
def test_a_wrapper_pays_what_its_environment_does(wrapper, inner, answer):
    env = wrapper(inner(gym.make("ChemLab/Kinetics-v0", reward="shaped")))
    env.reset(seed=5)
    text, reward, _, _, info = env.step(json.dumps(answer))
    grade = env.unwrapped.lab.grade
    assert (reward, info["shaped"], info["score"]) == (grade.shaped, grade.shaped, grade.score)
    assert {name: info[f"{name}_error"] for name in grade.errors} == grade.errors
    assert (reward > 0, "error" in info) == (bool(answer), not answer)
    assert f"with score {grade.score:.3f}" in text if answer else "with score 0:" in text


@pytest.fixture
def path(tmp_path):
    problems = {"plain": PROBLEM, "score": PROBLEM | {"reward": "score"}, "shaped": PROBLEM | {"reward": "shaped"}}
    (path := tmp_path / "tasks.json").write_text(json.dumps({k: {"input_params": v} for k, v in problems.items()}))
    return path


@pytest.mark.parametrize("reward", ["score", "shaped"])
def test_a_task_file_pays_either_and_tells_no_error(path, reward):
    for task_id, paid in {"plain": reward, "score": "score", "shaped": "shaped"}.items():
        (env := load_tasks(path, reward=reward).env(task_id)).reset()
        _, earned, _, _, info = env.step(json.dumps(ANSWER))
        assert earned == getattr(GRADE, paid)
        assert info == {**GRADE.parts, "score": GRADE.score, "shaped": GRADE.shaped}


def test_an_evaluation_reports_the_score_whatever_a_file_pays(path, tmp_path):
    agents, out = {"ours": lambda lab: ANSWER, "random": "random"}, tmp_path / "results.jsonl"
    rows = evaluate(agents=agents, tasks=load_tasks(path, reward="shaped"), out=out)
    assert rows[0]["reward"] == pytest.approx(GRADE.score)
    assert GRADE.score != pytest.approx(GRADE.shaped)
    assert len({(line["agent"], line["reward"], line["reference"]) for line in read_records(out)}) == 2
    assert evaluate(agents=agents, tasks=load_tasks(path), out=out) == rows


def test_a_scorers_number_serves_as_both(checkout):
    tasks = load_tasks(checkout / "examples/unknown_acid.json", [], lambda submitted, params: 0.25, reward="shaped")
    (env := tasks.env("acid_1")).reset()
    assert env.step("FINAL_ANSWER: 1")[1:] == (0.25, True, False, {"score": 0.25, "shaped": 0.25})


def test_slab_takes_the_option():
    pytest.importorskip("pymatgen")
    plain, shaped = (gym.make("ChemLab/Slab-v0", reward=reward) for reward in ("score", "shaped"))
    assert plain.reset(seed=0) == shaped.reset(seed=0)
    assert plain.step("FINAL_ANSWER: data_") == shaped.step("FINAL_ANSWER: data_")


def test_an_unknown_reward_is_refused(path):
    for make in (FamilyTasks, lambda **o: load_tasks(path, **o), lambda **o: gym.make("ChemLab/Slab-v0", **o)):
        with pytest.raises(ChemLabError, match="unknown reward"):
            make(reward="dense")


def test_transcripts_differ_only_in_their_reward(capsys):
    def line(*options):
        assert main(["export", "--transcripts", "--family", "kinetics", "--num-tasks", "1", *options]) == 0
        return json.loads(capsys.readouterr().out)

    plain = line()
    assert plain["reward"] == plain["score"] != plain["shaped"]
    assert line("--reward", "shaped") == plain | {"reward": plain["shaped"]}
    assert main(["export", "--reward", "shaped"]) == 1
    assert "--reward does not apply" in capsys.readouterr().err
