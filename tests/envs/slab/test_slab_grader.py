"""Slabs cut by ASE and pymatgen, which share no code with the grader, and attempts to fool it."""

import itertools
import warnings

import numpy as np
import pytest
from ase import Atoms, build
from ase.spacegroup import crystal
from hypothesis import given, settings, strategies as st
from pymatgen.core import Structure
from pymatgen.core.surface import SlabGenerator
from pymatgen.io.ase import AseAtomsAdaptor
from pymatgen.io.cif import CifWriter

from chemlab_gym.envs.slab import cut_slab, get_bulk_structure, grade_slab, score_slab
from chemlab_gym.envs.slab.library import BUILT_IN
from chemlab_gym.errors import ChemLabError

BULK = {
    "Si-diamond": build.bulk("Si", a=5.431, cubic=True),
    "C-diamond": build.bulk("C", a=3.567, cubic=True),
    "Cu-fcc": build.bulk("Cu", a=3.615, cubic=True),
    "Fe-bcc": build.bulk("Fe", a=2.867, cubic=True),
    "Mg-hcp": build.bulk("Mg", a=3.209, c=5.210),
    "NaCl-rocksalt": build.bulk("NaCl", "rocksalt", a=5.64, cubic=True),
    "GaAs-zincblende": build.bulk("GaAs", "zincblende", a=5.654, cubic=True),
    "CsCl-B2": build.bulk("CsCl", "cesiumchloride", a=4.123),
    "CaF2-fluorite": crystal(["Ca", "F"], [(0, 0, 0), (0.25, 0.25, 0.25)], spacegroup=225, cellpar=5.463),
}
FACETS = [(1, 0, 0), (1, 1, 0), (1, 1, 1), (2, 1, 0), (3, 2, 1)]


def task(mp_id="mp-149", miller=(1, 0, 0), thickness=10, vacuum=10, planes=3):
    return {
        "mp_id": mp_id,
        "miller_index": list(miller),
        "min_slab_size": thickness,
        "vacuum_size": vacuum,
        "num_layers": planes,
    }


def silicon(planes=9, size=2, vacuum=10.0):
    """Si (100). Its planes are a/4 = 1.358 Å apart, so nine span 10.862 Å."""
    return build.diamond100("Si", (size, size, planes), a=5.431, vacuum=vacuum / 2, periodic=True)


def strained(atoms, matrix):
    atoms.set_cell(atoms.cell.array @ matrix, scale_atoms=True)
    return atoms


@pytest.mark.parametrize("mp_id", BULK)
def test_a_slab_from_ase_scores_on_its_own_facet_alone(mp_id, as_cif):
    # Not `periodic=True`, with which ASE can wrap part of the bottom plane to the top, off its sites.
    facets = FACETS + [(0, 0, 1), (1, 0, 1)] * (mp_id == "Mg-hcp")
    for made in facets:
        cif = as_cif(build.surface(BULK[mp_id], made, 4 * max(made), vacuum=5))
        for asked in facets:
            score = score_slab(cif, task(mp_id, asked, thickness=4))
            if asked != made:
                assert score == 0, (made, asked)
            else:
                assert score == 1, (made, grade_slab(cif, task(mp_id, asked, thickness=4)))


@pytest.mark.parametrize(
    ("mp_id", "miller"),
    [
        ("Si-diamond", (1, 0, 0)),
        ("C-diamond", (1, 1, 1)),
        ("Cu-fcc", (2, 1, 1)),
        ("Mg-hcp", (1, 0, 0)),
        ("GaAs-zincblende", (1, 1, 1)),
        ("CaF2-fluorite", (1, 1, 1)),
    ],
)
def test_every_termination_from_pymatgen_scores(mp_id, miller):
    slabs = SlabGenerator(AseAtomsAdaptor.get_structure(BULK[mp_id]), miller, 14, 12).get_slabs()
    assert slabs
    for slab in slabs:
        for form in (slab, slab.get_orthogonal_c_slab()):
            assert score_slab(form.to(fmt="cif"), task(mp_id, miller, 8, 12, 4)) == 1


def test_a_slab_written_with_its_symmetry_scores():
    with warnings.catch_warnings(action="ignore"):
        cif = str(CifWriter(AseAtomsAdaptor.get_structure(silicon()), symprec=0.01))
    assert "'P 1'" not in cif
    assert score_slab(cif, task()) == 1


@pytest.mark.parametrize("miller", [(0, 0, 1), (0, -1, 0), (2, 0, 0)])
def test_equivalent_indices_are_one_facet(miller, as_cif):
    assert score_slab(as_cif(silicon()), task(miller=miller)) == 1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    mp_id=st.sampled_from(sorted(BULK)),
    miller=st.sampled_from(FACETS[:4]),
    supercell=st.tuples(st.integers(1, 3), st.integers(-2, 2), st.integers(1, 2)),
    lean=st.tuples(st.floats(-9, 9), st.floats(-9, 9)),
    shift=st.tuples(*[st.floats(0, 1)] * 3),
    axes=st.permutations(range(3)),
    strain=st.tuples(*[st.floats(0.982, 1.018)] * 3),
    lost=st.integers(0, 10_000),
)
def test_the_description_of_a_slab_does_not_matter_but_each_atom_does(
    mp_id, miller, supercell, lean, shift, axes, strain, lost
):
    slab = build.surface(BULK[mp_id], miller, 4 * max(miller), vacuum=6)
    slab = build.make_supercell(slab, [[supercell[0] + 1, 0, 0], [*supercell[1:], 0], [0, 0, 1]])
    slab.cell[2, :2] = lean
    strained(slab, np.diag(strain))
    fractions = (slab.get_scaled_positions() + shift)[:, axes]
    structure = Structure(slab.cell.array[axes], slab.get_chemical_symbols(), fractions, to_unit_cell=True)
    asked = task(mp_id, miller, thickness=4)
    assert score_slab(structure.to(fmt="cif"), asked) == 1
    del structure[lost % len(structure)]
    assert 0.4 < score_slab(structure.to(fmt="cif"), asked) < 0.5


def test_a_thick_strained_sheared_slab_is_followed_to_its_ends(as_cif):
    slab = strained(silicon(planes=140, size=1), [[1, 0, 0], [0, 1, 0], [0.015, 0, 1.012]])
    assert score_slab(as_cif(slab), task()) == 1


def test_a_wide_strained_supercell_scores(as_cif):
    assert score_slab(as_cif(strained(silicon(size=20, vacuum=11), np.eye(3) * 0.985)), task()) == 1


def test_terminations_need_not_keep_the_bulks_ratio(as_cif):
    slab = build.surface(BULK["NaCl-rocksalt"], (1, 1, 1), 5, vacuum=5)
    del slab[slab.positions[:, 2] > slab.positions[:, 2].max() - 0.1]
    assert slab.symbols.count("Na") != slab.symbols.count("Cl")
    assert score_slab(as_cif(slab), task("NaCl-rocksalt", (1, 1, 1))) == 1


@pytest.mark.parametrize(
    ("asked", "score"),
    [
        ({"thickness": 10.86, "vacuum": 10, "planes": 9}, 1),
        ({"thickness": 10.9}, 0.5 * 10.862 / 10.9),
        ({"vacuum": 10.02}, 0.5 * 10 / 10.02),
        ({"planes": 10}, 0.5 * 9 / 10),
        ({"vacuum": 20, "planes": 18}, 0.5 / 4),
    ],
)
def test_sizes_are_measured_between_atoms(asked, score, as_cif):
    assert score_slab(as_cif(silicon()), task(**asked)) == pytest.approx(score, abs=1e-4)


def test_a_leaning_c_axis_adds_no_vacuum(as_cif):
    slab = silicon(vacuum=6)
    slab.cell[2, 0] = 40
    assert score_slab(as_cif(slab), task()) == pytest.approx(0.5 * 6 / 10, abs=1e-4)


def test_broken_planes_earn_the_share_of_sites_filled(as_cif):
    def kept(choose):
        slab = silicon()
        plane = np.round((slab.positions[:, 2] - 5) / (5.431 / 4))
        return score_slab(as_cif(slab[choose(plane)]), task())

    assert kept(lambda plane: np.arange(36) != 17) == pytest.approx(0.5 * 35 / 36)
    assert kept(lambda plane: plane != 4) == pytest.approx(0.5 * 8 / 9)
    # One atom on top, to reach the thickness with a plane too few.
    assert kept(lambda plane: (plane < 8) | (np.arange(36) == plane.argmax())) == pytest.approx(0.5 * 33 / 36)
    # Two thin films, far enough apart to pass for one thick slab.
    assert kept(lambda plane: (plane < 2) | (plane > 6)) == 0


def test_a_ribbon_is_not_a_whole_slab(as_cif):
    ribbon = silicon(size=7)
    ribbon.cell[0] *= 8 / 7
    assert score_slab(as_cif(ribbon), task()) == pytest.approx(0.5 * 7 / 8)


def moved(slab, index, step):
    slab.positions[index] += step
    return slab


def doubled(distance):
    """One atom moved beside another, so that the count and every plane's formula stay right."""
    slab = silicon()
    slab.positions[17] = slab.positions[16] + [distance, 0, 0]
    return slab


def substituted(index, element):
    slab = silicon()
    slab.symbols[index] = element
    return slab


def top_plane(slab):
    return slab.positions[:, 2] > slab.positions[:, 2].max() - 0.1


NO_SILICON_100 = {
    "the bulk cell": lambda: BULK["Si-diamond"],
    "a thick bulk supercell": lambda: BULK["Si-diamond"] * (2, 2, 6),
    "the bulk stretched along c": lambda: strained(BULK["Si-diamond"].copy(), np.diag([1, 1, 8])),
    "(100) of the primitive cell": lambda: build.surface(build.bulk("Si"), (1, 0, 0), 6, 6),
    "a vicinal facet": lambda: build.surface(BULK["Si-diamond"], (25, 1, 0), 75, 6),
    "another element": lambda: substituted(slice(None), "Ge"),
    "one foreign atom": lambda: substituted(5, "Al"),
    "fcc silicon": lambda: build.fcc100("Si", (2, 2, 6), a=5.431, vacuum=6, periodic=True),
    "half the size": lambda: strained(silicon(planes=20, vacuum=30), np.eye(3) / 2),
    "twice the size": lambda: strained(silicon(), np.eye(3) * 2),
    "2.2% larger": lambda: strained(silicon(), np.eye(3) * 1.022),
    "2.2% smaller": lambda: strained(silicon(), np.eye(3) * 0.978),
    "stretched to reach the thickness": lambda: strained(silicon(planes=8), np.diag([1, 1, 1.053])),
    "stretched 2.2% along one edge": lambda: strained(silicon(), np.diag([1.022, 1, 1])),
    "sheared": lambda: strained(silicon(), [[1, 0, 0], [0, 1, 0], [0.06, 0, 1]]),
    "a lifted top plane": lambda: moved(silicon(8), top_plane(silicon(8)), [0, 0, 0.5]),
    "a slipped top plane": lambda: moved(silicon(), top_plane(silicon()), [1.92, 0, 0]),
    "a displaced atom": lambda: moved(silicon(), 17, [0.1, 0, 0]),
    "two atoms on one site": lambda: doubled(0.025),
    "an atom in the vacuum": lambda: silicon(vacuum=30) + Atoms("Si", [(1, 1, 2)]),
    "one atom in a box": lambda: Atoms("Si", [(0, 0, 0)], cell=[38.4, 38.4, 30], pbc=True),
    "two far atoms": lambda: Atoms("Si2", [(0, 0, 0), (0, 0, 10.862)], cell=[3.84, 3.84, 30], pbc=True),
    "a wire": lambda: Atoms(silicon(size=1), cell=[38.4, 38.4, 21]),
}


@pytest.mark.parametrize("name", NO_SILICON_100)
def test_a_wrong_crystal_or_facet_or_no_slab_scores_nothing(name, as_cif):
    grade = grade_slab(as_cif(NO_SILICON_100[name]()), task())
    assert grade.score == 0
    assert grade.faults


def test_a_pile_of_copies_fills_no_vacancy(as_cif):
    assert score_slab(as_cif(doubled(0)), task()) == pytest.approx(0.5 * 35 / 36)


def test_the_right_elements_in_the_wrong_order_or_stacking_score_nothing(as_cif):
    salt = build.surface(BULK["NaCl-rocksalt"], (1, 0, 0), 3, vacuum=6)
    salt.symbols[[8, 9]] = salt.symbols[[9, 8]]
    assert salt.symbols[8] != salt.symbols[9]
    assert score_slab(as_cif(salt), task("NaCl-rocksalt")) == 0
    half_the_fluorine = build.surface(build.bulk("CaF", "zincblende", a=5.463, cubic=True), (1, 1, 1), 4, 6)
    assert score_slab(as_cif(half_the_fluorine), task("CaF2-fluorite", (1, 1, 1))) == 0
    hexagonal = build.hcp0001("Cu", (1, 1, 8), a=2.5562, c=4.1742, vacuum=6, periodic=True)
    assert score_slab(as_cif(hexagonal), task("Cu-fcc", (1, 1, 1))) == 0


def test_the_bulk_is_no_slab_however_little_vacuum_is_asked():
    for mp_id in BUILT_IN:
        bulk, asked = get_bulk_structure(mp_id), task(mp_id, (0, 0, 1), 0.5, 0.5, 1)
        assert score_slab(bulk, asked) == 0
        assert score_slab(cut_slab(bulk, (0, 0, 1), 0.5, 0.5), asked) == 1


def test_several_slabs_in_one_answer_score_nothing():
    bulk = get_bulk_structure("mp-149")
    slabs = [cut_slab(bulk, miller, 10, 10).replace("data_", f"data_{miller[1]}") for miller in FACETS[:2]]
    for first, second in itertools.permutations(slabs):
        assert score_slab(first + second, task()) == 0
        assert score_slab(f"```\n{first}```\nor\n```\n{second}```", task()) == 0


@pytest.mark.parametrize("text", [None, 7, "", "a slab", "data_x", "data_x\n_a 'b", "\ud800", "data_\0\ud800"])
def test_unreadable_text_scores_nothing(text):
    assert score_slab(text, task()) == 0


def test_a_failure_on_our_side_raises_even_for_an_empty_answer(monkeypatch, as_cif):
    with pytest.raises(ChemLabError, match="mp_id"):
        score_slab("", task("mp-1234"))
    monkeypatch.setattr("chemlab_gym.envs.slab.grader.match", lambda *_: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        score_slab(as_cif(silicon()), task())
