"""A Stable-Baselines3 features extractor that treats readings as a set. Importing this module needs the `rl` extra."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import torch
from gymnasium.spaces import Space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from chemlab_gym.declaration.layout import Layout
from chemlab_gym.errors import ChemLabError
from chemlab_gym.training.aids import estimate_size

LONGEST = 2  # times its budget: the most that a policy trains on
_CONTEXT = 2  # operations before each one, on a bench that remembers
_WEIGHTS = 16  # each reading has this many, so that it may count much for one feature and little for another
_FINEST = 30.0  # near the low end of its range, a result is resolved this much more finely
_ROUNDING = 1e-4  # of the budget left, in single precision


class Shape(NamedTuple):
    """What a network knows of a layout. Unlike a layout it holds no code, so a saved model outlives its family's."""

    head: int
    given: int
    entry: int
    settings: int
    results: int
    extra: int  # numbers that the `estimate` aid puts after the entries
    context: int
    turns: int

    @classmethod
    def of(cls, layout: Layout, estimate: bool) -> Self:
        family, apparatus = layout.family, layout.family.apparatus
        sizes = layout.head_size, len(family.given), layout.entry_size, len(family.settings), apparatus.width
        context = _CONTEXT if apparatus.state and not apparatus.one_number_a_turn else 0
        return cls(*sizes, estimate_size(family) if estimate else 0, context, layout.turns)

    def fits(self, layout: Layout) -> bool:
        """At any budget."""
        return self.of(layout, bool(self.extra))._replace(context=self.context, turns=self.turns) == self


class Sums(NamedTuple):
    """Over the entries so far of each episode; at first there are none."""

    terms: Tensor = torch.zeros(())
    taken: Tensor = torch.zeros(())


class ReadingSet(BaseFeaturesExtractor):
    """One small network encodes each reading, and a second reads the weighted means of those codes.

    So the order of the readings does not matter, and the same weights play any budget. On a bench that remembers,
    each operation is encoded together with the two before it. The features are the second network's `width` outputs,
    the sums of the entries and of their squares, and then the rest of the observation.
    """

    def __init__(self, observation_space: Space[Any], shape: Shape, width: int = 64) -> None:
        self.shape = shape = Shape(*shape)  # a saved model may have it as a list
        super().__init__(observation_space, width + 2 * shape.entry + shape.head + shape.extra)
        code = _WEIGHTS * max(width // (2 * _WEIGHTS), 1)
        inputs = shape.given + shape.entry * (1 + shape.context) + shape.results
        self.encoder = nn.Sequential(*layers(inputs, code, code), nn.Linear(code, code + _WEIGHTS))
        inputs = code + _WEIGHTS + shape.head - 1 + shape.extra + shape.entry * shape.context
        self.reader = nn.Sequential(*layers(inputs, width, width, width))

    @classmethod
    def policy_kwargs(cls, layout: Layout, estimate: bool = False, width: int = 64) -> dict[str, Any]:
        """For any algorithm of Stable-Baselines3. Say whether the env has the `estimate` aid."""
        arguments = {"shape": Shape.of(layout, estimate), "width": width}
        return {"features_extractor_class": cls, "features_extractor_kwargs": arguments}

    def forward(self, observations: Tensor) -> Tensor:
        has_bench = self.shape.head > 1 + self.shape.given or self.shape.context
        state, entries = self.split(observations, usual_first=not has_bench)
        taken = (entries[..., 0] > 0).sum(1)
        entries = entries[:, : max(int(taken.max()), 1)]
        terms = self._terms(state, self._windows(entries, 1 + self.shape.context))
        return self._read(state, terms.sum(1), self._last(entries, taken[:, None], self.shape.context)[:, 0])

    def split(self, observations: Tensor, usual_first: bool = False) -> tuple[Tensor, Tensor]:
        """The state, which is all but the entries, and the entries (n, turns, entry).

        With `usual_first`, a larger budget looks like the usual one until that is spent. So it only adds readings.
        """
        shape, size = self.shape, observations.shape[1]
        turns, rest = divmod(size - shape.head - shape.extra, shape.entry)
        if rest or turns < 1:
            raise ChemLabError(f"no budget gives this network's laboratory an observation of {size} numbers")
        whole = turns / shape.turns  # in units of the budget trained on
        left = observations[:, :1] * whole
        if usual_first and whole > 1:
            of_usual = left - (whole - 1)
            left = torch.where(of_usual > _ROUNDING, of_usual, left)
        rest_of_state = observations[:, 1 : shape.head], observations[:, size - shape.extra :]
        state = torch.cat([left.clamp(max=LONGEST), *rest_of_state], 1)
        return state, observations[:, shape.head : size - shape.extra].reshape(-1, turns, shape.entry)

    def along(self, states: Tensor, entries: Tensor, taken: Tensor, running: Tensor) -> Tensor:
        """The features at the `running` steps (n, steps) of whole episodes, with each entry encoded only once.

        `taken` (n, steps) is the number of entries at each step.
        """
        terms = self._terms(states[:, 0], self._windows(entries, 1 + self.shape.context))
        seen = (torch.arange(entries.shape[1]) < taken[..., None]).float()
        sums = (seen @ terms).flatten(0, 1).index_select(0, running.flatten().nonzero()[:, 0])
        return self._read(states[running], sums, self._last(entries, taken, self.shape.context)[running])

    def onward(self, state: Tensor, entries: Tensor, sums: Sums) -> tuple[Tensor, Sums]:
        """The features and the sums now, from the sums of the step before, which may have added one entry."""
        taken = (entries[..., 0] > 0).sum(1)
        window = self._last(entries, taken[:, None], 1 + self.shape.context)
        terms = sums.terms + self._terms(state, window)[:, 0] * (taken > sums.taken)[:, None]
        return self._read(state, terms, window[:, 0, self.shape.entry :]), Sums(terms, taken)

    def _terms(self, state: Tensor, windows: Tensor) -> Tensor:
        """What each window's last entry adds to the sums: its weights, its weighted code, itself and its square."""
        shape, entries = self.shape, windows[..., -self.shape.entry :]
        given = state[:, None, 1 : 1 + shape.given].expand(-1, entries.shape[1], -1)
        results = entries[..., 1 + shape.settings : 1 + shape.settings + shape.results]
        encoded = self.encoder(torch.cat([given, windows, torch.asinh(_FINEST * (results + 1)) / 2 - 1.5], 2))
        weights = encoded[..., :_WEIGHTS].clamp(-15, 15).exp() * (entries[..., :1] > 0)
        weighted = encoded[..., _WEIGHTS:].unflatten(2, (-1, _WEIGHTS)) * weights[:, :, None]
        return torch.cat([weights, weighted.flatten(2), entries, entries.square()], 2)

    def _last(self, entries: Tensor, taken: Tensor, length: int) -> Tensor:
        """For each count in `taken` (n, steps), the last `length` of that many entries, with zeros for any lack."""
        padded = nn.functional.pad(entries, (0, 0, length, 0))
        return padded[torch.arange(len(taken))[:, None, None], taken[..., None] + torch.arange(length)].flatten(2)

    def _windows(self, entries: Tensor, length: int) -> Tensor:
        """Each entry after those before it, `length` in all."""
        turns, padded = entries.shape[1], nn.functional.pad(entries, (0, 0, length, 0))
        return torch.cat([entries[..., :0], *(padded[:, 1 + lag : 1 + lag + turns] for lag in range(length))], 2)

    def _read(self, state: Tensor, sums: Tensor, latest: Tensor) -> Tensor:
        """What the readings say does not depend on the budget left, so the reader is not told it."""
        plain = 2 * self.shape.entry
        weights, weighted, moments = torch.split(sums, [_WEIGHTS, sums.shape[-1] - _WEIGHTS - plain, plain], -1)
        totals = weights + 0.1
        means = torch.unflatten(weighted, -1, (-1, _WEIGHTS)) / totals[..., None, :]
        read = self.reader(torch.cat([means.flatten(-2), totals.log() / 2, state[..., 1:], latest], -1))
        return torch.cat([read, torch.asinh(moments / 2), state], -1)


def layers(*sizes: int) -> list[nn.Module]:
    """From each size to the next, with a smooth activation."""
    modules: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        modules += [linear := nn.Linear(inputs, outputs), nn.SiLU()]
        nn.init.kaiming_normal_(linear.weight)
    return modules
