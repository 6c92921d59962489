"""A local search among answers that are lists, where redrawing a few columns would seldom find a better one."""

import torch
from torch import Tensor

from chemlab_gym.declaration.groups import Subset
from chemlab_gym.training.distributions import middle_of, option_at

_CHANGES = 0.35  # the share of moves that change a member, in place of trying the next candidate
_REMOVALS = 0.5  # the share of those that remove it, in place of redrawing its constants


class ListSearch:
    """For the `Subset` that starts at column `first` of the answers (tasks, columns), which are Box positions.

    Each task tries the candidates in its own row of `order`.
    """

    def __init__(self, first: int, subset: Subset, order: Tensor) -> None:
        (self._fewest, self._most), self._order = subset.size, order
        self._sizes, self._candidates = self._most - self._fewest + 1, len(subset.candidates)
        self._count = first
        self._places = slice(first + 1, first + 1 + self._most * (1 + len(subset.constants)))
        self.columns = slice(first, self._places.stop)
        self._tried = torch.zeros(len(order), dtype=torch.long)

    def shorten(self, answers: Tensor) -> None:
        """To the fewest members, which is where the search starts."""
        answers[:, self._count] = -1 + 1 / self._sizes

    def move(self, answers: Tensor, draw: Tensor) -> None:
        """Add a member to each list, remove one, or give one the constants of the `draw`'s first."""
        tasks, places = torch.arange(len(answers)), self._table(answers)
        size = self._fewest + option_at(answers[:, self._count], self._sizes)
        candidate = self._order[tasks, self._tried % self._candidates]
        is_member = torch.arange(self._most) < size[:, None]
        listed_at = is_member & (option_at(places[:, 0], self._candidates) == candidate[:, None])
        is_new = ~listed_at.any(1)

        changes = (size == self._most) | ((size > 0) & (torch.rand(len(size)) < _CHANGES))
        removes = changes & (torch.rand(len(size)) < _REMOVALS)
        adds, drops = ~changes & is_new, removes & (size > self._fewest)
        swaps = removes & ~drops & is_new  # a list that may be no shorter takes the candidate in its place
        self._tried += ~changes | (removes & ~drops)

        place = torch.where(is_new, size, listed_at.long().argmax(1))
        place = torch.where(changes, (torch.rand(len(size)) * size).long(), place)
        places[tasks, 1:, place] = self._table(draw)[:, 1:, 0]
        places[adds | swaps, 0, place[adds | swaps]] = middle_of(candidate[adds | swaps], self._candidates)
        places[drops, :, place[drops]] = places[drops, :, size[drops] - 1]
        answers[:, self._count] = middle_of(size + adds.long() - drops.long() - self._fewest, self._sizes)

    def _table(self, answers: Tensor) -> Tensor:
        """A view (tasks, the member and then each constant, places)."""
        return answers[:, self._places].view(len(answers), -1, self._most)
