"""Each case edits the Michaelis-Menten example as a user might, and loads the file."""

import re
import sys

import gymnasium as gym
import pytest

import chemlab_gym
from chemlab_gym import FamilyError, registry
from chemlab_gym.bayes import predict
from chemlab_gym.declaration.source import refuse_impurity
from chemlab_gym.diagnosis import diagnose
from chemlab_gym.diagnosis.trials import run_trials
from chemlab_gym.engine.jit.explaining import raise_in_users_terms
from chemlab_gym.tools.loading import load

MODEL = "return hidden.vmax * setting.substrate / (hidden.km + setting.substrate)"
NOISE = "return given.noise_sd"
ERROR = "return rms(log_error(answer.vmax, hidden.vmax), log_error(answer.km, hidden.km)) / 0.05"
BUDGET = "budget=20,"
PREAMBLE = """
import itertools, math, random, time, types
import numba, numpy as np, scipy.special
from numpy.random import normal
from scipy.special import expit
from chemlab_gym import Leverage, Next, Prior, Table
RNG, COUNTER = np.random.default_rng(), itertools.count()
TABLE, LIST, DICT, OBJECT = np.arange(5.0), [1.0, 2.0], {"a": 1.0}, types.SimpleNamespace(a=1.0)
class Rate(NamedTuple):
    vmax: Annotated[float, Linear(20, 200, "limiting rate")]
    time: Annotated[float, Linear(20, 200, "time")]
class FollowUp(NamedTuple):
    vmax: Annotated[float, Linear(20, 200, "limiting rate")]
    km: Annotated[float, Linear(20, 200, "Michaelis constant")]
    next_substrate: Annotated[float, Next("substrate", "next reading")]
class Given("""


@pytest.fixture
def edited(checkout, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_families", chemlab_gym.families())
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("CHEMLAB_CACHE_DIR", str(tmp_path))
    path = tmp_path / "my_family.py"

    def write(*edits):
        text = (checkout / "examples/michaelis_menten.py").read_text().replace("class Given(", PREAMBLE)
        text = text.replace('name="michaelis-menten"', 'name="mine"')
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        path.write_text(text)
        return path

    yield write
    sys.modules.pop("my_family", None)
    gym.registry.pop("ChemLab/Mine-v0", None)


def model(*lines):
    return MODEL, "\n    ".join(lines)


def declared(text):
    return BUDGET, f"{BUDGET}\n        {text}"


def follow_up(solve, design="Leverage(0.5, 2, 'gain')"):
    return (
        declared("Answer=FollowUp,"),
        ("Bell(1,", "Bell(0.5,"),
        declared(f"solve=lambda hidden, given, at: {solve},\n        design={design},"),
    )


# The edits, and what the message must say. "# here" marks the line that it must name.
MISTAKES = {
    "misspelt field": ([model("return hidden.vmx  # here")], "in rate.*Hidden has no field vmx; did you mean vmax"),
    "misspelt on a rare path": (
        [model("if hidden.km < 0:", "    return hidden.kn  # here", MODEL)],
        "Hidden has no field kn",
    ),
    "parameters out of order": (
        [("rate(hidden, given, setting)", "rate(setting, given, hidden)")],
        "vmax is in hidden, and reading.model takes hidden, given, setting in that order",
    ),
    "too few arguments": (
        [("noise_sd(hidden, given, setting, mean):", "noise_sd(hidden, given, setting):  # here")],
        r"in noise_sd.*must take 4 arguments, \(hidden, given, setting, mean\)",
    ),
    "a number for a function": ([("Noise(noise_sd,", "Noise(2.5,")], "noise.sd is 2.5, but must be a function"),
    "undefined name": ([model("return exp(hidden.km)  # here")], "NameError: name 'exp' is not defined"),
    "no return": ([model("hidden.vmax * 2  # here")], "returns None, but must return one number"),
    "a tuple": ([model("return hidden.vmax, hidden.km  # here")], "must return one number"),
    "wrong record": ([declared("solve=lambda h, g, s: Rate(*h),  # here")], r"must return Hidden\(vmax, km\)"),
    "short record": ([declared("prior=Prior(Rate, lambda d, g: (d.vmax,)),  # here")], "to_hidden.*must return Hidden"),
    "text in a record": ([declared("solve=lambda h, g, s: Hidden(h.vmax, 'big'),  # here")], "must be a number"),
    "notes": ([declared("notes=lambda given, setting, reading: reading,  # here")], "a tuple of numbers"),
    "exception at a limit": (
        [model("return hidden.vmax / (1 + hidden.km / setting.substrate)  # here")],
        r"ZeroDivisionError.*Setting\(substrate=0\)",
    ),
    "exception in a helper": (
        [model("return helper(hidden.km - 21)\ndef helper(x):", "return math.sqrt(x)  # here")],
        r"in helper.*ValueError.*km=20",
    ),
    "NaN": ([model("return np.sqrt(hidden.km - 30)  # here")], "returns nan, but must hold across"),
    "complex": ([model("return (hidden.km - 30) ** 0.5  # here")], "must hold across"),
    "beyond a table": ([model("return TABLE[int(hidden.km / 39)]  # here")], "IndexError"),
    "no noise": ([(NOISE, "return 0.1 * mean  # here")], "returns 0, but a standard deviation must be positive"),
    "valid answer not scored": (
        [(ERROR, "return math.log(answer.km / hidden.km)  # here")],
        "must score every valid answer: use chemlab_gym.scoring.log_error",
    ),
    "solution out of range": (
        [declared("solve=lambda h, g, s: Hidden(h.vmax, 2 * h.km),  # here"), ("hidden.km))", "2 * hidden.km))")],
        "can only answer km from 20 to 200; widen",
    ),
    "solution does not score 1": ([(ERROR, "return answer.km / hidden.km  # here")], "must return 0 for the right"),
    "every answer scores 1": ([(ERROR, "return answer.km - answer.km")], "in error.*every answer full marks"),
    "follow-up ignored": (follow_up("FollowUp(*hidden, 400.0)"), "next_substrate must be follow_up.substrate"),
    "random": ([model("return random.gauss(hidden.km, 1)  # here")], "random.gauss draws random numbers"),
    "NumPy's random": ([model("return np.random.rand()  # here")], "np.random.rand draws random numbers"),
    "imported random": ([model("return normal() if hidden.km < 0 else 1.0  # here")], "normal draws random"),
    "a generator object": ([model("return RNG.normal()  # here")], "RNG draws random numbers"),
    "clock": ([model("return time.time()  # here")], "time.time depends on the world outside"),
    "global": ([model("global calls", "calls = 1  # here", MODEL)], "changes a global"),
    "state": ([model("return next(COUNTER)  # here")], "something else when called again"),
    "SciPy": ([model("return scipy.special.erf(hidden.km)  # here")], "scipy.special.erf cannot be compiled"),
    "imported SciPy": ([model("return expit(hidden.km)  # here")], "expit cannot be compiled"),
    "list": ([model("terms = [hidden.km, hidden.vmax]  # here", "return terms[0]")], "a list cannot be compiled"),
    "comprehension": ([model("return sum([x * x for x in hidden])  # here")], "a list cannot be compiled"),
    "generator": ([model("return sum(x * x for x in hidden)  # here")], "write a for loop"),
    "dict": ([model("return {'a': hidden.km}['a']  # here")], "a dict cannot be compiled"),
    "in a table": (
        [(BUDGET, "table=Table('substrate', (0.0, 1.0), {'signal': lambda given, node: 1 / node}, 'signals'),")],
        "ZeroDivisionError",
    ),
    "global list": ([model("return LIST[0] * hidden.km  # here")], "LIST is a list.*make it a tuple"),
    "global dict": ([model("return DICT['a'] * hidden.km  # here")], "DICT is a dict"),
    "global object": ([model("return OBJECT.a * hidden.km  # here")], "OBJECT is a SimpleNamespace"),
    "array in a helper": (
        [model("return helper(hidden.km)\ndef helper(x):", "y = np.ones(3)  # here", "return y[0] + x")],
        "in helper.*needs a new array",
    ),
    "array arithmetic": ([model("return (TABLE * hidden.km).sum()  # here")], "needs a new array"),
    "import": ([model("import math  # here", "return math.sqrt(hidden.km)")], "move it to the top"),
    "try": (
        [model("try:", "    return 1 / setting.substrate", "except ZeroDivisionError:  # here", "    return 0.0")],
        "try and except cannot be compiled",
    ),
    "anything else": ([model("return math.fsum(hidden)  # here")], r"cannot be compiled \(Numba: .*fsum"),
    "unpacking": (follow_up("FollowUp(*hidden, at.substrate)"), r"unpacking with \* cannot"),
    "in a sensitivity": (
        follow_up(
            "(hidden.vmax, hidden.km, at.substrate)", "Leverage(0.5, 2, 'gain', lambda h, g, s: (expit(h.km), 1.0))"
        ),
        "in a lambda.*expit cannot be compiled",
    ),
}


@pytest.mark.filterwarnings("ignore:Assigning a code object")  # Numba's own, for a generator, from Python 3.13
@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_named_with_its_line(edited, case):
    edits, expected = MISTAKES[case]
    path = edited(*edits)
    with pytest.raises(FamilyError, match=expected) as raised:
        load(str(path))
    message = str(raised.value)
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.endswith("# here"):
            assert f"line {number} of my_family.py (`{line.strip()}`)" in message
    assert len(message) < 600
    assert not re.search(r"\n|site-packages|0x[0-9a-f]{6}", message)
    assert raised.value.__context__ is None or raised.value.__suppress_context__
    assert "mine" not in chemlab_gym.families()
    assert "ChemLab/Mine-v0" not in gym.registry


@pytest.mark.parametrize(
    "edits",
    [
        [model("return TABLE[int(hidden.km / 41)] + math.erf(hidden.vmax) + np.log1p(setting.substrate)")],
        [model("total = 0", "for x in hidden:", "    total += max(x, 1) ** 2", "return total")],
        [("def rate", "@numba.njit\ndef rate"), (NOISE, "return 2")],
        follow_up("(hidden.vmax, hidden.km, at.substrate)"),
    ],
    ids=["tables and math", "a loop", "compiled by its author", "a follow-up"],
)
def test_sound_code_is_accepted(edited, edits):
    load(str(edited(*edits)))
    assert gym.spec("ChemLab/Mine-v0").kwargs["family"] is chemlab_gym.get_family("mine")


def test_a_family_that_was_never_registered_is_explained_too(edited):
    module = load(str(edited(model("return expit(hidden.km)"), ("register(\n", "FAMILY = (\n"))))
    with pytest.raises(FamilyError, match="expit cannot be compiled"):
        predict(module.FAMILY, [50, 50], [2.5], [100])


def test_no_built_in_family_is_faulted(family):
    assert refuse_impurity(family) is None
    assert run_trials(family) is None


@pytest.mark.slow
def test_every_built_in_family_passes_whole(family):
    assert diagnose(family) is None


def test_an_error_that_is_not_the_users_is_left_alone():
    from numba.core.errors import TypingError

    kinetics = chemlab_gym.get_family("kinetics")
    code = kinetics.reading.model.__code__
    assert raise_in_users_terms(kinetics, TypingError(f"at {code.co_filename} ({code.co_firstlineno + 1})")) is None
    assert raise_in_users_terms(kinetics, KeyError("x")) is None
