"""An edit to anything that was scored stops a file from being resumed, and nothing else does."""

import importlib
import json
import os
import subprocess
import sys

import pytest

from chemlab_gym import ChemLabError
from chemlab_gym.evaluation import evaluate, read_records
from chemlab_gym.tasks import load_tasks

HEAD = """
import dataclasses, functools, logging, pathlib, threading
import numpy as np

def play(lab, time_min):
    lab.measure(time_min=float(time_min))
    lab.submit()
"""
NEIGHBOUR = "TIME = 30\ndef when():\n    return TIME\n"
# In each, 30 is edited to 31: here, in the neighbouring module, or in the data file.
AGENTS = {
    "object": "class A:\n def __call__(self, lab): play(lab, 30)\nagent = A()",
    "attribute": "@dataclasses.dataclass\nclass A:\n t: int\n def __call__(s, lab): play(lab, s.t)\nagent = A(30)",
    "slots": "class A:\n __slots__ = 't',\n def __call__(s, lab): play(lab, s.t)\nagent = A()\nagent.t = 30",
    "base": "class B:\n t = property(lambda s: 30)\nclass A(B):\n def go(s, lab): play(lab, s.t)\nagent = A().go",
    "partial": "agent = functools.partial(play, time_min=30)",
    "closure": "def make(t):\n return lambda lab: play(lab, t)\nagent = make(30)",
    "default": "T = 30\ndef agent(lab, t=T): play(lab, t)",
    "array": "T = {'t': np.array([30.0])}\ndef agent(lab): play(lab, T['t'][0])",
    "set": "T = {'a', 'b', 'c', 'd', 'e', 30}\ndef agent(lab): play(lab, *T - set('abcde'))",
    "helper": "@functools.cache\ndef when(): return 30\ndef agent(lab): play(lab, when())",
    "plumbing": "L = threading.Lock(), logging.getLogger('a'), np.random.default_rng()\n"
    "T = 30\ndef agent(lab): play(lab, L and T)",
    "imported": "from neighbour import when\ndef agent(lab): play(lab, when())",
    "module": "import neighbour\ndef agent(lab): play(lab, neighbour.when())",
    "late import": "def agent(lab):\n from neighbour import when\n play(lab, when())",
    "data": "P = pathlib.Path(__file__).with_name('time.txt')\ndef agent(lab): play(lab, P.read_text())",
}


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Writes a module and its neighbours, with a number of one's choice, and imports it as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("mine", "neighbour"):
            sys.modules.pop(name, None)

    def write(source, number="30"):
        for name, text in {"mine.py": source, "neighbour.py": NEIGHBOUR, "time.txt": "30"}.items():
            (tmp_path / name).write_text(text.replace("30", number))
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("mine")

    yield write
    forget()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


@pytest.mark.parametrize("kind", AGENTS)
def test_an_edited_agent(imported, out, kind):
    for episodes in (1, 2):
        evaluate("kinetics", {"mine": imported(HEAD + AGENTS[kind]).agent}, episodes, out=out)
    assert [record["index"] for record in read_records(out)] == [0, 1]
    with pytest.raises(ChemLabError, match="source_hash"):
        evaluate("kinetics", {"mine": imported(HEAD + AGENTS[kind], "31").agent}, 2, out=out)


def test_an_edited_neighbour_of_a_named_agent(imported, out):
    imported(HEAD + AGENTS["imported"])
    evaluate("kinetics", "mine:agent", 1, out=out)
    imported(HEAD + AGENTS["imported"], "31")
    with pytest.raises(ChemLabError, match="source_hash"):
        evaluate("kinetics", "mine:agent", 1, out=out)


def test_changed_weights(out):
    torch = pytest.importorskip("torch")

    def agent(seed):
        torch.manual_seed(seed)
        network = torch.nn.Linear(2, 2)
        return {"mine": lambda lab: network and lab.submit()}

    assert evaluate("kinetics", agent(0), 1, out=out) == evaluate("kinetics", agent(0), 1, out=out)
    with pytest.raises(ChemLabError, match="source_hash"):
        evaluate("kinetics", agent(1), 1, out=out)


def test_what_an_agent_does_to_itself_in_the_run_is_no_edit(out):
    visits = []

    def counts(lab):
        visits.append(lab.submit().reward)

    for episodes in (1, 2, 3):
        evaluate("kinetics", counts, episodes, out=out)
    assert len(visits) == 3


def test_an_agent_may_name_its_own_version(imported, out):
    source = HEAD + AGENTS["closure"] + "\nagent.chemlab_version = "
    for number in ("30", "31"):
        evaluate("kinetics", imported(source + "1", number).agent, 1, out=out)
    with pytest.raises(ChemLabError, match="source_hash"):
        evaluate("kinetics", imported(source + "2").agent, 1, out=out)


@pytest.mark.parametrize(
    "source",
    [
        "tools = []\ndef score(answer, params): return 1 / 30",
        "import neighbour\ntools = []\ndef score(answer, params): return 1 / neighbour.when()",
        "from chemlab_gym.tools import tool\n@tool\ndef weigh() -> int:\n 'Weigh it.'\n return 30\n"
        "tools = [weigh]\ndef score(answer, params): return 1",
    ],
    ids=["scorer", "helper", "tool"],
)
def test_an_edited_scorer_or_tool(imported, tmp_path, out, source):
    path = tmp_path / "tasks.json"
    path.write_text(json.dumps({"one": {"input_params": {}, "problem_description": "Say something."}}))

    def run(number):
        module = imported(source, number)
        return evaluate(agents=lambda episode: "this", tasks=load_tasks(path, module.tools, module.score), out=out)

    assert run("30") == run("30")
    with pytest.raises(ChemLabError, match="tasks_hash"):
        run("31")


def test_another_model_under_the_same_name():
    pytest.importorskip("openai")
    from chemlab_gym.evaluation import Chat
    from chemlab_gym.evaluation.roster import players_of

    players = [players_of({"mine": name}, Chat("http://127.0.0.1/v1"))[0] for name in ("llm:small", "llm:large")]
    for player in players:
        player.close()
    assert players[0].settings != players[1].settings


SCRIPT = """
import mine, openai
from chemlab_gym.evaluation import evaluate
client = openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="none")  # held, and never called
def agent(lab):
    client, mine.agent(lab)
evaluate("kinetics", agent, {}, out="results.jsonl")
"""


def in_a_new_process(folder, *arguments, hash_seed):
    variables = os.environ | {"PYTHONHASHSEED": str(hash_seed), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=variables, capture_output=True, text=True)


@pytest.mark.slow
def test_a_new_process_resumes(imported, tmp_path, out):
    pytest.importorskip("openai")
    imported(HEAD + AGENTS["set"])
    for episodes in (1, 2):
        (tmp_path / "script.py").write_text(SCRIPT.format(episodes))
        assert in_a_new_process(tmp_path, "script.py", hash_seed=episodes).stderr == ""
    assert len(list(read_records(out))) == 2


@pytest.mark.slow
def test_an_edited_family(checkout, tmp_path):
    source = (checkout / "examples" / "michaelis_menten.py").read_text()
    name = source.partition('name="')[2].partition('"')[0]
    command = f"-m chemlab_gym.cli eval --load mine.py --family {name} --agent blind --episodes 2 --out r.jsonl".split()
    (tmp_path / "mine.py").write_text(source)
    for hash_seed in (1, 2):
        assert in_a_new_process(tmp_path, *command, hash_seed=hash_seed).returncode == 0
    # The prompt is in no grade, so grading the episodes again cannot show this edit.
    (tmp_path / "mine.py").write_text(source.replace("task=", 'task="Hurry. " + ', 1))
    assert "has changed" in in_a_new_process(tmp_path, *command, hash_seed=1).stderr
