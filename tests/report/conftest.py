import pytest
from reported import careless

from chemlab_gym.evaluation import evaluate, read_records


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "results.jsonl"
    rows = evaluate("kinetics", {"random": "random", "reference": "reference", "careless": careless}, 30, out=path)
    return path, rows


@pytest.fixture
def records(results):
    return list(read_records(results[0]))
