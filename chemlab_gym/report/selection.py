"""Which episodes can be opened, where there are too many for one page."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from chemlab_gym.report.groups import Group, Section

_GOLDEN = (5**0.5 - 1) / 2


def kept_attempts(sections: Sequence[Section], limit: int) -> dict[Section, set[int]]:
    """The same for every agent in a section, and with at most `limit` episodes between them."""
    sizes = [[len(group.attempts) for group in section.groups.values()] for section in sections]
    share = share_of([size for each in sizes for size in each], limit) if sections else 0
    rooms = (sum(min(size, share) for size in each) for each in sizes)
    return {section: _taken_in_turn(section, room) for section, room in zip(sections, rooms, strict=True)}


def share_of(sizes: Sequence[int], total: int) -> int:
    """The most episodes that any one group may claim, so that small groups claim all of theirs."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > total:
            return total // (len(sizes) - done)
        total -= size
    return max(sizes)


def _taken_in_turn(section: Section, room: int) -> set[int]:
    groups, kept = list(section.groups.values()), set[int]()
    for turn in zip_longest(*(_preferred(group)[:room] for group in groups)):
        for attempt in turn:
            if attempt is not None and attempt not in kept:
                cost = sum(attempt in group.played for group in groups)
                if cost <= room:
                    room -= cost
                    kept.add(attempt)
        if not room:
            break
    return kept


def _preferred(group: Group) -> list[int]:
    """Its worst, its best, and then the others in an order of which every start is spread evenly between those."""
    turns = np.arange(len(group.attempts)) * _GOLDEN % 1
    turns[1:][-1:] = 0
    by_rank = np.asarray(group.attempts, int)[np.argsort(group.scores["reward"], kind="stable")]
    return list(by_rank[np.argsort(turns, kind="stable")].tolist())
