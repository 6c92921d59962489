"""Steps as chemists type them."""

import math
import pickle
import subprocess
import sys

import pytest
from hypothesis import assume, given, strategies as st

from chemlab_gym.errors import ChemLabError
from chemlab_gym.reactions import Network, parse_step, parse_steps


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("B+A->C", "A + B -> C"),
        ("2B => B + C", "2 B -> B + C"),
        ("B + B --> C + B", "2 B -> B + C"),
        ("2*B\u00a0→\tC", "2 B -> C"),
        ("C₂H₄ + H₂ ⟶ C2H6", "C2H4 + H2 -> C2H6"),
        ("cat + S1 -> catS", "S1 + cat -> catS"),
        ("Pd(OAc)2 -> Pd* + 2 OAc", "Pd(OAc)2 -> 2 OAc + Pd*"),
        ("2E1 -> E2", "2 E1 -> E2"),
        ("B <- A", "A -> B"),
        ("-> A", "-> A"),
        ("A -> ∅", "A ->"),
        ("A -> 0", "A ->"),
        ("H2O2 -> 0.5O2 + H2O", "H2O2 -> H2O + 0.5 O2"),
        ("A -> ½ B + 3/2 C + .25 D + 1/3 E", "A -> 0.5 B + 1.5 C + 0.25 D + 1/3 E"),
        ("A -> 0.5 B + 0.5 B + 2.0 C", "A -> B + 2 C"),
        ("0.5 B <- A", "A -> 0.5 B"),
        ("[3PG] -> 2[2-butanol] + [A]", "[3PG] -> 2 [2-butanol] + A"),
        ("3PG -> P", "3 PG -> P"),
    ],
)
def test_spellings(typed, canonical):
    assert str(parse_step(typed)) == canonical
    assert parse_step(typed) == parse_step(canonical)


@pytest.mark.parametrize("arrow", ["<=>", "<->", "<-->", "⇌", "↔", "⇄"])
def test_an_equilibrium_is_two_steps(arrow):
    assert Network([f"S + cat {arrow} catS"]).steps == ("S + cat -> catS", "catS -> S + cat")
    with pytest.raises(ChemLabError, match="two steps"):
        parse_step(f"A {arrow} B")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("A + B", "no arrow"),
        ("A -> B -> C", "character 8: a second arrow"),
        ("A + + B -> C", "character 5: a species is missing"),
        ("H+ + OH- -> H2O", "name an ion"),
        ("A B -> C", "character 1: 'A B' is not a species"),
        ("A + 0.5 B -> C", "only a product may have a fraction"),
        ("A <=> 0.5 B", "only a product may have a fraction"),
        ("A -> B + 1½ C", "character 10"),
        ("A -> 1/0 B", "not a species"),
        ("2-butanol -> B", "in brackets"),
        ("¹³C -> B", "not a species"),
        ("0 A -> B", "coefficient"),
        ("A -> 1000 B", "coefficient"),
        ("7 A -> B", "more than 6"),
        ("A + B -> B + A", "changes nothing"),
        ("A" * 10**6 + " -> B", "longer than"),
        (3, "is text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_names_its_place(typed, message):
    with pytest.raises(ChemLabError, match=f"^step 2: .*{message}"):
        Network(["X <=> Y", typed])


SIDES = st.lists(st.sampled_from(["A", "B", "cat", "catS", "S1", "C2H4", "ε"]), max_size=4)


@given(SIDES, SIDES, st.randoms())
def test_order_does_not_matter_and_canonical_text_reads_back(left, right, random):
    assume(sorted(left) != sorted(right))
    step = parse_step("+".join(left) + "->" + "+".join(right))
    assert (step.reactants, step.products) == (tuple(sorted(left)), tuple(sorted(right)))
    random.shuffle(left), random.shuffle(right)
    assert {step} == {parse_step(str(step)), parse_step(" + ".join(left) + " => " + " + ".join(right))}


@given(st.lists(st.sampled_from([*"AB20+ *().₂½/[]-\x1b", "->", "<=>"]) | st.characters(), max_size=10).map("".join))
def test_any_text_is_read_or_refused_printably(text):
    try:
        steps, message = parse_steps(text), ""
    except ChemLabError as error:
        steps, message = (), str(error)
    assert message.isprintable()
    assert tuple(parse_step(str(step)) for step in steps) == steps


@pytest.mark.parametrize("idle", [0, 33])  # a long list of steps is solved by other code
def test_a_fraction_of_a_product_follows_the_closed_form(idle):
    network = Network(["[3PG] -> 0.25 [3PG] + 1/3 B", *["B -> [3PG]"] * idle])
    left = math.exp(-0.75 * 2)
    assert network.species == ("3PG", "B")
    assert network.advance([1, *[0] * idle], {"3PG": 1}, 2) == pytest.approx((left, (1 - left) / 3 / 0.75), rel=1e-5)


def test_species_come_as_written_or_as_given():
    assert Network(["S + E <=> ES", "ES -> P + E"]).species == ("S", "E", "ES", "P")
    network = Network(["A -> B"], species=["solvent", "B", "A"])
    assert network.advance([0], {"A": 1, "solvent": 5}, 1) == (5, 0, 1)
    assert pickle.loads(pickle.dumps(network)).species == ("solvent", "B", "A")


@pytest.mark.parametrize(
    ("steps", "species", "message"),
    [
        ("A -> B", None, "must be a list"),
        ({"A -> B", "B -> C"}, None, "must be a list"),
        ([], None, "at least one"),
        (iter(lambda: "A -> B", None), None, "at most 1000"),
        ([f"X{i} -> X{i + 1}" for i in range(40)], None, "at most 40 species"),
        (["A -> B"], ["A"], "'B', which is not in species"),
        (["A -> B"], ["A", "B", "A"], "'A' twice"),
        (["A -> B"], "AB", "list of names"),
    ],
)
def test_bad_networks(steps, species, message):
    with pytest.raises(ChemLabError, match=message):
        Network(steps, species)


def test_declaring_a_network_does_not_import_numba():
    code = "import sys, chemlab_gym.reactions as r; r.Network(['A -> B']); sys.exit('llvmlite' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
