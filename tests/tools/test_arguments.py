from typing import Any, Literal

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from chemlab_gym.errors import ChemLabError
from chemlab_gym.tools.arguments import kind_of

ACCEPTED = [
    (float, 2, 2.0),
    (float, np.float32(0.5), 0.5),
    (float, " \N{MINUS SIGN}1.5e2", -150.0),
    (int, 3.0, 3),
    (int, "3", 3),
    (int, 2**70 + 1, 2**70 + 1),
    (bool, False, False),
    (Literal["a", "b"], "b", "b"),
    (list[float], (1, 2), [1.0, 2.0]),
    (tuple[int, ...], [1, 2], (1, 2)),
    (tuple[str, float], ["a", 1], ("a", 1.0)),
    (int | None, None, None),
    (float | str, "7", "7"),
    (float | int, 7, 7),
    (list[int] | list[str], ["7"], ["7"]),
    (dict[str, float], {"a": 1}, {"a": 1.0}),
    (dict, {"a": [None]}, {"a": [None]}),
]
REFUSED = [
    *[(float, bad) for bad in (True, np.True_, float("nan"), float("inf"), 10**400, [1], None)],
    *[(float, bad) for bad in ("nan", "1e999", "3 nm", "1,5", "1_0", "1-2", "")],
    *[(int, bad) for bad in (True, 2.5, "2.5", 1e300, "9007199254740993")],
    (str, 3),
    (bool, 1),
    (bool, "true"),
    (Literal[1, 2], True),
    (Literal["a"], "A"),
    (list[str], "abc"),
    (tuple[int, int], [1, 2, 3]),
    (int | None, "none"),
    (int | str, 1.5),
    (dict[str, int], {1: 1}),
    (dict, {"a": [float("nan")]}),
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=5,
)


@pytest.mark.parametrize(("annotation", "value", "expected"), ACCEPTED)
def test_accepted(annotation, value, expected):
    assert repr(kind_of(annotation).check(value, "x")) == repr(expected)


@pytest.mark.parametrize(("annotation", "value"), REFUSED)
def test_refused_by_name(annotation, value):
    with pytest.raises(ChemLabError, match=r"^dose\S* must be"):
        kind_of(annotation).check(value, "dose")


def test_a_refusal_points_into_the_value():
    with pytest.raises(ChemLabError, match=r"x\['a'\]\[1\] must be an integer"):
        kind_of(dict[str, list[int]] | None).check({"a": [1, True]}, "x")


def test_deep_nesting_is_refused():
    value = []
    for _ in range(5000):
        value = [value]
    with pytest.raises(ChemLabError, match="nested"):
        kind_of(Any).check(value, "x")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from([row[0] for row in ACCEPTED]), JSON)
def test_whatever_passes_meets_the_published_schema(annotation, value):
    kind = kind_of(annotation)
    try:
        checked = kind.check(value, "x")
    except ChemLabError:
        return
    validator = jsonschema.Draft202012Validator(kind.schema)
    validator.validate(list(checked) if isinstance(checked, tuple) else checked)
