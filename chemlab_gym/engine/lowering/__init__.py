"""Brings a family's declaration into the form that compiled code reads."""

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.snapshot import Snapshot
from chemlab_gym.engine.lowering.grade import grade_members
from chemlab_gym.engine.lowering.operations import operation_members
from chemlab_gym.engine.lowering.task import task_members


def chemistry_of(family: Family, snapshot: Snapshot) -> Chemistry:
    members = task_members(family) | operation_members(family) | grade_members(family)
    frozen = {name: snapshot.take(member) for name, member in members.items()}
    # The name goes into the symbols of compiled code, which must differ between versions of a family.
    chemistry = Chemistry(f"{family.name}_{snapshot.fingerprint}")
    vars(chemistry).update(frozen)
    return chemistry
