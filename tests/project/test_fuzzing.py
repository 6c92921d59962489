"""Every parser that we wrote either reads its input or refuses it with a `ChemLabError`.

The tests splice good inputs at random. For a longer, coverage-guided search, install atheris and run
`python tests/project/test_fuzzing.py TARGET -max_total_time=60`.
"""

import contextlib
import json
import math
import sys
import tempfile
import traceback
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

if __name__ == "__main__":
    import atheris

    parsers = ["cli.typed", "envs.slab", "evaluation", "fitting", "tasks", "text.json_objects", "text.quantities"]
    parsers += ["strict_json", "text.reasoning", "text.replies", "tools"]
    instrumented = atheris.instrument_imports(include=[f"chemlab_gym.{name}" for name in parsers])
else:
    instrumented = contextlib.nullcontext()

import chemlab_gym.bayes

with instrumented:
    from chemlab_gym import ChemLabError, Lab
    from chemlab_gym.cli.typed import typed_values
    from chemlab_gym.envs.slab import cut_slab, get_bulk_structure, score_slab
    from chemlab_gym.evaluation import evaluate, replay
    from chemlab_gym.fitting import KINDS
    from chemlab_gym.fitting.reading.choosing import readings_from
    from chemlab_gym.fitting.reading.columns import Choice
    from chemlab_gym.report import write_report
    from chemlab_gym.tasks import load_tasks
    from chemlab_gym.text import LabEpisode
    from chemlab_gym.tools.docstrings import read_docstring

EXAMPLES = Path(__file__).parents[2] / "examples"
SLAB = {"mp_id": "mp-149", "miller_index": [1, 0, 0], "min_slab_size": 3, "vacuum_size": 5, "num_layers": 2}


def text(data):
    return data.decode(errors="replace")


def from_a_file(read):
    def target(data):
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(data)
            read(file.name)

    return target


def reply(data):
    """An agent's mistake, here or in a CIF, never raises: not even a `ChemLabError`."""
    LabEpisode(Lab("kinetics", seed=0)).reply(text(data))
    LabEpisode(Lab("kinetics", seed=0), "tools").call("measure", text(data))


def cif(data):
    assert 0 <= score_slab(text(data), SLAB) <= 1


def typed(data):
    typed_values(chemlab_gym.get_family("enzyme").answers, text(data), {})


def docstring(data):
    read_docstring(text(data))


def table(path):
    with contextlib.suppress(ChemLabError):
        readings_from([path], Choice(KINDS["network"], species={"A": [], "B": []}))
    readings_from([path], Choice(KINDS["kinetics"]))


def open_tasks(path):
    tasks = load_tasks(path)
    return [tasks.open(task).prompt() for task in tasks]


def report(path):
    with tempfile.TemporaryDirectory() as folder:
        write_report(path, out=Path(folder, "report.html"))


TARGETS = {
    "reply": reply,
    "cif": cif,
    "typed": typed,
    "docstring": docstring,
    "table": from_a_file(table),
    "tasks": from_a_file(open_tasks),
    "results": from_a_file(replay),
    "report": from_a_file(report),
}
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    0.5,
    5e-324,
    1e308,
    -1e308,
    10**400,
    math.nan,
    "",
    "\ud800\x1b",
    [],
    [[]],
    {},
    {"": {}},
]


def read_or_refuse(target, data):
    with contextlib.suppress(*() if target in ("reply", "cif") else (ChemLabError,)):
        TARGETS[target](data)


@cache
def good_inputs(target):
    if target in ("results", "report"):
        with tempfile.TemporaryDirectory() as folder:
            evaluate("kinetics", ["random"], 1, budget=2, out=Path(folder, "results"))
            return [Path(folder, "results").read_bytes()]
    if target == "cif":
        return [cut_slab(get_bulk_structure("mp-149"), (1, 0, 0), 3, 5).encode()]
    return {
        "reply": [
            b'<think>{"a": 1}</think> So: ```json\n{"measure": [{"time_min": "3 x 10^-1 min"}]}\n```',
            b'<tool_call>{"name": "measure", "arguments": "{\\"time_min\\": 3e1}"}</tool_call>',
            b'FINAL_ANSWER: $\\{"rate_constant_per_min": 1, "half_life_min": 2, "next_measurement_min": 3, '
            b'"predicted_absorbance": -0.1\\}$',
        ],
        "typed": [b"competitive 50 uM/min 1 2 3 4 5", b"inhibition=none, km_mM = 2e-1 mM; ki_uM=3"],
        "docstring": [b"[BRIEF] Adds. [/BRIEF]\n\nArgs:\n    x (int): [ARGS_BRIEF] one [/ARGS_BRIEF]\nReturns:\n    y"],
        "table": [b'Run 4\n\n"t (s)";A;set\n0;1,5;a\n10;0,9;a\n# end\n', b"sep=,\nT,k\n300,1e-3\n310,\n320,4E-3\n"],
        "tasks": [(EXAMPLES / name).read_bytes() for name in ("class_problems.json", "slab_tasks.json")],
    }[target]


@pytest.mark.parametrize("target", TARGETS)
def test_the_good_inputs_are_read(target):
    for good in good_inputs(target):
        TARGETS[target](good)


@pytest.mark.parametrize("target", TARGETS)
@given(data=st.data())
def test_a_spliced_input_is_read_or_refused(target, data):
    good = data.draw(st.sampled_from(good_inputs(target)))
    start = data.draw(st.integers(0, len(good)))
    pieces = st.binary(max_size=4) | st.sampled_from([b"1e999", b"-", b"null", b"[]", b"{", b'"', b"\n", b"0" * 30])
    read_or_refuse(target, good[:start] + data.draw(pieces) + good[start + data.draw(st.integers(0, 6)) :])


def altered(value):
    """Copies of a JSON value, each with one part left out or replaced by an odd one."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key, member in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: changed} for changed in altered(member))
    elif isinstance(value, list) and value:
        yield from ([changed, *value[1:]] for changed in altered(value[0]))


@pytest.mark.parametrize("target", ["tasks", "results", pytest.param("report", marks=pytest.mark.slow)])
def test_a_json_file_with_any_one_odd_value_is_read_or_refused(target):
    crashes = {}
    for good in good_inputs(target):
        for document in altered(json.loads(good)):
            try:
                read_or_refuse(target, json.dumps(document).encode() + b"\n")
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                crashes[f"{place.filename}:{place.lineno}"] = repr(error)
    assert crashes == {}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, content in enumerate(good_inputs(sys.argv[1])):
            Path(corpus, str(number)).write_bytes(content)
            TARGETS[sys.argv[1]](content)
        atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], lambda data: read_or_refuse(sys.argv[1], data))
        atheris.Fuzz()
