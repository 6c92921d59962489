import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.quantities import read_number


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        (3, "", 3.0),
        (np.float32(0.5), "", 0.5),
        (" +.5 ", "", 0.5),
        ("\u22121.5E\u22123", "", -0.0015),
        ("1.5 \xd7 10\u207b\xb3", "", 0.0015),
        (r"1.5 \times 10^{-3}", "", 0.0015),
        ("1.5x10^3 s", "s", 1500.0),
        ("30 minutes", "min", 30.0),
        ("12 \xb5M", "uM", 12.0),
        ("12 umol/L", "\u03bcM", 12.0),
        ("0.021/min", "1/min", 0.021),
        ("0.02 1/min", "min^-1", 0.02),
        ("0.02 min\u207b\xb9", "1/min", 0.02),
        ("0.02 per minute", "1/min", 0.02),
        ("80 kJ\xb7mol-1", "kJ/mol", 80.0),
        ("2 M^-1 s^-1", "L/(mol s)", 2.0),
    ],
)
def test_numbers_as_models_write_them(value, unit, expected):
    number = read_number("x", value, unit)
    assert (type(number), number) == (float, expected)


@pytest.mark.parametrize(
    ("value", "unit", "cause"),
    [
        ("30 s", "min", "must be in min, not 's'"),
        ("30 min", "1/min", "must be in 1/min"),
        ("3 mM", "uM", "must be in uM"),
        ("3 nM", "nm", "must be in nm"),
        ("25 \xb0C", "K", "must be in K"),
        ("5%", "", "no unit"),
        ("10-20", "", "range"),
        ("10 to 20 min", "min", "range"),
        ("10 \xb1 2", "", "range"),
        ("1,000", "", "plain number"),
        ("1 000", "", "plain number"),
        ("1/2", "", "plain number"),
        ("10\xb2", "", "plain number"),
        ("1_0", "", "plain number"),
        ("3 min 20 s", "min", "plain number"),
        ("about 3", "", "must be a number"),
        ("nan", "", "must be a number"),
        ("1" * 10_000, "", "must be a number"),
        ("1e999", "", "finite"),
        (float("nan"), "", "finite"),
        (10**400, "", "finite"),
        (True, "", "a boolean"),
        ([3], "", "a list"),
        ({"value": 3}, "", "an object"),
        (None, "", "null"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_anything_else_is_refused_by_name(value, unit, cause):
    with pytest.raises(ChemLabError, match=f"^time .*{cause}"):
        read_number("time", value, unit)


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_survives_quoting(number):
    assert read_number("x", f"{number!r} mL".replace("-", "\u2212"), "mL") == number


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text("0123456789.eE+-, ", max_size=7))
def test_text_is_read_as_python_reads_it_or_refused(text):
    try:
        number = read_number("x", text)
    except ChemLabError:
        return
    assert number == float(text)
