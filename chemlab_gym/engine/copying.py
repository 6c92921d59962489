"""Several episodes on one task, which share what is dear to work out about it."""

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.ledger import Ledger
from chemlab_gym.engine.rules import kept_answer


def fill_with_copies(family: Family, source: Ledger, target: Ledger) -> None:
    kernel(family, _prepare_grading)(source)
    for name in Ledger._fields[:3]:
        original, copies = getattr(source, name), getattr(target, name)
        np.copyto(copies.reshape(-1, *original.shape), original)


def _prepare_grading(chem: Chemistry, ledger: Ledger) -> None:
    """The search for a best recipe takes a hundred times as long as the rest of an episode."""
    if chem.compares_answers:
        for i in range(len(ledger.slots)):
            kept_answer(chem, ledger.slots[i])
