import csv
import warnings

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from pymatgen.core import Structure

from chemlab_gym.envs.slab import TOOLS, cut_slab, get_bulk_structure, score_slab
from chemlab_gym.envs.slab.cif import CifError, read_cif
from chemlab_gym.envs.slab.library import ALIASES, BUILT_IN
from chemlab_gym.tools import Toolbox

TASK = {"mp_id": "mp-149", "miller_index": [1, 0, 0], "min_slab_size": 10, "vacuum_size": 10, "num_layers": 3}
CELL = "".join(
    f"_cell_length_{e} 5.64(1)\n_cell_angle_{a} 90\n" for e, a in zip("abc", ["alpha", "beta", "gamma"], strict=True)
)
SITES = "loop_\n_atom_site_label\n_atom_site_fract_x\n_atom_site_fract_y\n_atom_site_fract_z\n"


def salt(header="_symmetry_space_group_name_H-M 'F m -3 m'\n", sites="NA1 0 0 0\nCl1- .5 .5 .5\n"):
    return f"data_salt\n{CELL}{header}{SITES}{sites}"


def pymatgen_reads(cif):
    with warnings.catch_warnings(action="ignore"):
        return Structure.from_str(cif, fmt="cif")


@pytest.mark.parametrize(
    ("name", "mp_id", "formula", "bond"),
    [
        ("Mg_cod9008506", "Mg-hcp", "Mg2", 3.1969),
        ("NaCl_cod9008678", "mp-22862", "Cl4 Na4", 2.8203),
        ("Si_cod9008566", "mp-149", "Si8", 2.3516),
        ("Si_mp-149_primitive", "mp-149", "Si2", 2.3680),
        ("diamond_cod9008564_2012", "mp-66", "C8", 1.5445),
        ("diamond_mp-66_primitive", "mp-66", "C2", 1.5475),
    ],
)
def test_published_files_are_read_and_cut_in_the_conventional_cell(reference, name, mp_id, formula, bond):
    cif = (reference / "cif" / f"{name}.cif").read_text()
    atoms = read_cif(cif)
    ours = Structure(atoms.cell, atoms.elements.tolist(), atoms.fractions)
    assert atoms.formula == formula
    assert ours.get_neighbor_list(3.3)[3].min() == pytest.approx(bond, abs=1e-3)
    assert ours.lattice.parameters == pytest.approx(pymatgen_reads(cif).lattice.parameters)
    slab = cut_slab(cif, (1, 0, 0), 10, 10, 3)
    assert score_slab(slab, TASK | {"mp_id": mp_id}) == 1
    assert score_slab(slab, TASK | {"mp_id": mp_id, "miller_index": [1, 1, 1]}) == 0


def test_built_in_crystals_match_the_published_table(reference):
    with (reference / "crystals.csv").open() as table:
        rows = {row["formula"]: row for row in csv.DictReader(table)}
    assert len(rows) == len(BUILT_IN) == 20
    for name, entry in BUILT_IN.items():
        row, cif = rows[entry.formula], get_bulk_structure(name)
        structure = pymatgen_reads(cif)
        assert f"space group {row['space_group']}\n" in cif
        assert f"COD {row['cod_id']}" in cif
        assert len(structure) == int(row["atoms_per_cell"])
        assert structure.lattice.abc == pytest.approx([float(row[key]) for key in ("a_A", "a_A", "c_A")])
        assert structure.density == pytest.approx(float(row["density_g_cm3"]), rel=1e-3)
        assert structure.get_neighbor_list(4)[3].min() == pytest.approx(float(row["min_distance_A"]), abs=1e-4)
    for mp_id, name in ALIASES.items():
        assert rows[BUILT_IN[name].formula]["mp_id"] == mp_id


@pytest.mark.parametrize(
    "header",
    [
        "_symmetry_space_group_name_H-M 'F m -3 m'\n",
        "_space_group_name_H-M_alt Fm-3m\n",
        "_space_group_IT_number 225\n",
        "_space_group_name_Hall '-F 4 2 3'\n",
    ],
)
def test_a_named_space_group_is_applied(header):
    assert read_cif(salt(header)).formula == "Cl4 Na4"


@pytest.mark.parametrize(
    "dress",
    [
        "FINAL_ANSWER: {}".format,
        "I tried data_x first.\ndata_y failed.\n**FINAL_ANSWER:** {}".format,
        "FINAL_ANSWER: # a comment\n{}".format,
        "FINAL_ANSWER: <cif>{}</cif>".format,
        "Here is the slab, 10 Å thick:\n```cif\n{}```\nIt has ten planes.".format,
        "\ufeff{}".format,
        "data_global\n_journal_year 1963\n{}".format,
        lambda cif: cif.replace("\n", "\r\n"),
        lambda cif: cif.replace("\n", " \n\n  "),
        str.upper,
        str.strip,
    ],
)
def test_a_cif_is_read_however_it_is_handed_in(dress):
    assert score_slab(dress(cut_slab(get_bulk_structure("mp-149"), (1, 0, 0), 10, 10)), TASK) == 1


REFUSED = {
    "no line starts with data_": "Si 0 0 0",
    "malformed": salt(sites="Na 0 0\n"),
    "has no atoms": f"data_x\n{CELL}",
    "has no _cell_length_b": salt().replace("_cell_length_b", "_other"),
    "_atom_site_fract_y in the CIF must be a number": salt(sites="Na 0 nan 0\n"),
    "'Qq1' in the CIF names no element": salt(sites="Qq1 0 0 0\n"),
    "occupancy of 1": salt(sites="_atom_site_occupancy\nNa 0 0 0 0.5\n"),
    "unknown space group": salt("_space_group_name_H-M_alt Zz\n"),
    "symmetry is unreadable": salt("_symmetry_equiv_pos_as_xyz print(1),y,z\n"),
    "no volume": salt().replace(" 90", " 120"),
    "between 1 and 1,000": salt().replace("5.64(1)", "2000"),
    "longer than 500,000": salt() + " " * 500_000,
    "more than 192 symmetry": salt("loop_\n_symmetry_equiv_pos_as_xyz\n" + "x,y,z\n" * 193),
    "too many atoms": salt("", "Na 0 0 0\n" * 5001),
    "the limit is 5,000": salt(
        sites="".join(f"Na {x} {y} {z}\n" for x, y, z in np.random.default_rng(0).random((40, 3)))
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(CifError, match=cause):
        read_cif(REFUSED[cause])


def test_an_unknown_occupancy_is_the_default_of_one():
    assert read_cif(salt(sites="_atom_site_occupancy\nNa 0 0 0 .\nCl .5 .5 .5 1.0\n")).formula == "Cl4 Na4"


WORDS = [
    "",
    "?",
    ".",
    "0",
    "1",
    "-1",
    "0.5",
    "179.99",
    "0.01",
    "999",
    "1e400",
    "loop_",
    "data_",
    "'",
    "D",
    "x,x,x",
]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 200), st.sampled_from(WORDS)), min_size=1, max_size=3))
def test_no_damaged_cif_can_escape_its_score_by_raising(from_slab, edits):
    cif = cut_slab(get_bulk_structure("mp-149"), (1, 0, 0), 10, 10) if from_slab else salt()
    words = cif.replace("\n", " \n ").split(" ")
    places = [place for place, word in enumerate(words) if word.strip() and not word.startswith("_")]
    for place, word in edits:
        words[places[place % len(places)]] = word
    damaged = " ".join(words)
    assert 0 <= score_slab(damaged, TASK) <= 1
    toolbox = Toolbox(TOOLS)
    sizes = {"miller_index": [1, 1, 0], "min_slab_size": 5, "vacuum_size": 5}
    assert toolbox.call("inspect_slab", {"cif": damaged}).status in ("success", "invalid_args")
    assert toolbox.call("cut_slab", {"cif": damaged} | sizes).status in ("success", "invalid_args")
