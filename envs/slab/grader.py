"""Grade a slab by its measured geometry, and tell the agent how."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from chemlab_gym.envs.slab.cif import CifError, read_cif
from chemlab_gym.envs.slab.crystal import LEAST_OPENING, Facet, facet_of
from chemlab_gym.envs.slab.geometry import MAX_ATOMS, SAME_PLANE, Film, film_across
from chemlab_gym.envs.slab.library import find_crystal
from chemlab_gym.envs.slab.matching import LEAST_FILLED, MAX_DISPLACEMENT, MAX_STRAIN, match
from chemlab_gym.envs.slab.request import SlabRequest, read_params

PARTIAL_CREDIT = 0.5
ROUNDING = 0.01  # a length may fall this far short, because a CIF's numbers are rounded


class SlabGrade(NamedTuple):
    """A slab's score, with its reasons."""

    score: float
    faults: tuple[str, ...] = ()  # why it is below 1


def score_slab(cif: str | None, input_params: Mapping[str, Any]) -> float:
    """1 for a right slab, under 0.5 for the right crystal and facet with a fault, and otherwise 0."""
    return grade_slab(cif, input_params).score


def grade_slab(cif: str | None, input_params: Mapping[str, Any]) -> SlabGrade:
    """The score with its reasons. Only the answer can earn a 0: a bad task or an outage raises."""
    request = read_params(input_params)
    facet = facet_of(find_crystal(request.mp_id), request.miller_index)
    if not isinstance(cif, str):
        return _zero("the answer is not the text of a CIF")
    try:
        atoms = read_cif(cif)
    except CifError as error:
        return _zero(str(error))
    if set(atoms.elements.tolist()) != set(facet.elements.tolist()):
        return _zero(f"{atoms.formula} does not have the elements of {request.mp_id}")
    films = [film_across(atoms, axis) for axis in range(3)]
    grades = [_grade(film, facet, request) for film in films if film.vacuum >= facet.least_vacuum - ROUNDING]
    return max(grades, default=_zero("there is no slab: no vacuum separates the atoms from their next image"))


def _zero(fault: str) -> SlabGrade:
    return SlabGrade(0.0, (fault,))


def _grade(film: Film, facet: Facet, request: SlabRequest) -> SlabGrade:
    found = match(film, facet)
    if not found:
        return _zero(f"the atoms are not a {request.facet_name} slab of {request.mp_id}")
    checks = (
        ("the thickness", film.thickness, request.min_slab_size, ROUNDING),
        ("the number of planes", found.planes, request.num_layers, 0),
        ("the vacuum gap", film.vacuum, request.vacuum_size, ROUNDING),
        ("the share of sites filled", found.filled, 1, 0),
    )
    missed = [(name, value, asked) for name, value, asked, slack in checks if value < asked - slack]
    if not missed:
        return SlabGrade(1.0)
    score = PARTIAL_CREDIT * math.prod(value / asked for _, value, asked in missed)
    return SlabGrade(score, tuple(f"{name} is {value:.5g}, below {asked:g}" for name, value, asked in missed))


def grading_rules(input_params: Mapping[str, Any]) -> str:
    """The part of the prompt that states every graded parameter and how it is measured."""
    request = read_params(input_params)
    rules = (
        f"The answer is one slab, as the text of a CIF with at most {MAX_ATOMS:,} atoms. Two of its cell "
        "vectors must lie in the surface. It is graded on its measured geometry:",
        f"- Crystal (mp_id): {request.mp_id}. The slab has that crystal's elements and no others, and is not "
        f"relaxed: each atom is within {MAX_DISPLACEMENT} Å of its own bulk site, in a lattice within "
        f"{MAX_STRAIN:.0%} of the bulk's in every direction.",
        f"- Facet (miller_index): {request.facet_name} in the conventional cell that get_bulk_structure "
        "returns, or a facet equivalent by symmetry.",
        f"- Thickness (min_slab_size): at least {request.min_slab_size:.10g} Å along the surface normal, "
        "between the centres of the outermost atoms.",
        f"- Atomic planes (num_layers): at least {request.num_layers}. A plane is all the atoms at one "
        f"height in the bulk (within {SAME_PLANE} Å), so planes are not unit cells, and a bilayer is two.",
        f"- Vacuum (vacuum_size): at least {request.vacuum_size:.10g} Å along the normal, from the centre of "
        "the top atom to that of the bottom atom in the next periodic image.",
        "- Whole planes: no site is empty, from the bottom plane to the top one. Any such termination, "
        "supercell or position in the cell will do.",
        f"A slab that meets all of these scores 1; lengths may be {ROUNDING} Å short. The right crystal and "
        f"facet with a size missed or a site empty scores {PARTIAL_CREDIT} times the share reached of each. "
        "A wrong crystal or facet scores 0, and so does no slab: unreadable text, under "
        f"{LEAST_FILLED:.0%} of the sites filled, or a gap that is not {LEAST_OPENING:g} Å wider than the "
        "widest between the bulk's planes.",
    )
    return "\n".join(rules)
