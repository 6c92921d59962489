"""Distributions over the Box positions of a record, whose fields may be numbers, choices, probabilities or lists."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributions import StudentT
from torch.nn.functional import logsigmoid, one_hot

from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.quantities import Choice

NUMBER, CHOICE, PROBABILITIES, MEMBERS = "number", "choice", "probabilities", "members"
_FIRST_LOG_SD, _LOG_SD_LIMITS = -1.0, (-6.5, 0.5)
_DOF = 3  # degrees of freedom of Student's t, whose heavy tails keep a few lost episodes from blunting the rest


class Field(NamedTuple):
    kind: str
    column: int
    options: int = 0
    columns: int = 1

    @property
    def span(self) -> slice:
        return slice(self.column, self.column + self.columns)


def fields_of(record: Fields, first: int = 0) -> list[Field]:
    """With the columns counted from `first`."""
    fields, quantities = [], list(record.values())
    for name, declared in record.declared.items():
        start = first + record.spans[name].start
        own = [
            Field(CHOICE, column, len(quantity.options)) if isinstance(quantity, Choice) else Field(NUMBER, column)
            for column, quantity in enumerate(quantities[record.spans[name]], start)
        ]
        if isinstance(declared, Probabilities):
            own = [Field(PROBABILITIES, start, len(own), len(own))]
        elif isinstance(declared, Subset):  # whether a candidate is a member can be learnt; its place in a list, hardly
            own[1 : 1 + declared.size[1]] = [Field(MEMBERS, start + 1, len(declared.candidates), declared.size[1])]
        fields += own
    return fields


def option_at(positions: Tensor, options: int) -> Tensor:
    return ((positions + 1) * (options / 2)).long().clamp(0, options - 1)


def middle_of(option: Tensor, options: int) -> Tensor:
    return (2 * option + 1) / options - 1


class Head:
    """How `size` outputs of a network are read as a `Distribution` at these fields."""

    def __init__(self, fields: Sequence[Field], learns_spread: bool = False) -> None:
        fields = [Field(*field) for field in fields]  # a saved model has them as lists
        self.columns = max(field.span.stop for field in fields)
        self.numbers = [field.column for field in fields if field.kind == NUMBER]
        self.lists = [field for field in fields if field.kind != NUMBER]
        spreads = len(self.numbers) if learns_spread else 0
        self._sizes = [len(self.numbers), spreads, *(field.options for field in self.lists)]
        self.size = sum(self._sizes)
        self.owners = list(range(self.columns))  # each column itself, but the first of probabilities for all of them
        for field in self.lists:
            if field.kind == PROBABILITIES:
                self.owners[field.span] = [field.column] * field.columns
        self.summary_size = 2 * len(self.numbers) + sum(field.options for field in self.lists)

    def __call__(self, outputs: Tensor, spread: Tensor, start: Tensor | None = None) -> "Distribution":
        """`spread` is that of a number that has none of its own. With `start`, means are corrections to it."""
        mean, own, *logits = torch.split(outputs, self._sizes, -1)
        log_sd = (own + _FIRST_LOG_SD).clamp(*_LOG_SD_LIMITS) if self._sizes[1] else spread.log().expand_as(mean)
        return Distribution(self, mean if start is None else mean + start[..., self.numbers], log_sd, logits)


def _log_shares(field: Field, logits: Tensor) -> Tensor:
    """Of each option; or of each candidate being a member, and then of each not being one."""
    return logsigmoid(torch.cat([logits, -logits], -1)) if field.kind == MEMBERS else logits.log_softmax(-1)


def _gumbel_like(logs: Tensor) -> Tensor:
    """With this noise added, the largest of some log-probabilities is a draw from them."""
    return -torch.empty_like(logs).exponential_().log()


class Distribution:
    """A mean and a spread for each number, and a probability for each option.

    A column that belongs to no field is 0, and logarithms leave out a constant.
    """

    def __init__(self, head: Head, mean: Tensor, log_sd: Tensor, logits: Sequence[Tensor]) -> None:
        self._head, self._mean, self._log_sd = head, mean, log_sd
        self._lists = [(field, _log_shares(field, own)) for field, own in zip(head.lists, logits, strict=True)]

    def positions(self, explore: bool = False) -> Tensor:
        """The likeliest, or with `explore` a draw."""
        numbers = self._mean + (self._log_sd.exp() * torch.randn_like(self._mean) if explore else 0)
        return self._placed(numbers, self._lists, explore)

    def _placed(self, numbers: Tensor, lists: Sequence[tuple[Field, Tensor]], explore: bool) -> Tensor:
        positions = self._spread_out(numbers)
        for field, logs in lists:
            scores = (logs + _gumbel_like(logs) if explore else logs)[..., : field.options]
            if field.kind == PROBABILITIES:
                shares = one_hot(scores.argmax(-1), field.options) if explore else logs.exp()
                positions[..., field.span] = 2.0 * shares - 1
            else:
                positions[..., field.span] = middle_of(scores.topk(field.columns).indices, field.options)
        return positions

    def draws(self, count: int) -> Tensor:
        """Answers to try (count, n, columns): numbers in opposite pairs, by the distribution of `log_likelihoods`.

        Options go by the root of their probability, or one that had become rare would never be found right again.
        """
        steps = StudentT(_DOF).rsample(((count + 1) // 2, *self._mean.shape))
        numbers = self._mean + self._log_sd.exp() * torch.cat([steps, -steps])[:count]
        lists = [(field, logs.expand(count, -1, -1) / 2) for field, logs in self._lists]
        return self._placed(numbers.clamp(-1, 1), lists, explore=True)

    def rankings(self) -> list[Tensor]:
        """For each list, its candidates (n, candidates) in a drawn order, in which the likelier tend to come first."""
        members = (logs[..., : field.options] for field, logs in self._lists if field.kind == MEMBERS)
        return [(logs + _gumbel_like(logs) / 2).argsort(-1, descending=True) for logs in members]

    def log_prob(self, drawn: Tensor) -> Tensor:
        """Of a whole draw."""
        return self._with_lists(-0.5 * self._squares(drawn) - self._log_sd, drawn).sum(-1)

    def log_likelihoods(self, right: Tensor) -> Tensor:
        """Of each column of an answer to imitate; 0 where that is NaN."""
        numbers = -(_DOF + 1) / 2 * (self._squares(right.nan_to_num()) / _DOF).log1p() - self._log_sd
        return self._with_lists(numbers, right) * ~right.isnan()

    def log_expected_credit(self, widths: Tensor) -> Tensor:
        """By column, the logarithm of the credit that it expects: of a bell of that width, or for the right option."""
        credit = self._spread_out(-0.5 * (self._log_sd.exp() / widths[self._head.numbers]).square().log1p())
        for field, logs in self._lists:
            credit[..., field.column] = (logs.exp() * logs).sum(-1)
        return credit

    def entropy(self) -> Tensor:
        return self._log_sd.sum(-1) - sum((logs.exp() * logs).sum(-1) for _, logs in self._lists)

    def summary(self) -> Tensor:
        """All of its parameters, as inputs of about unit size."""
        shares = (logs[..., : field.options].exp() for field, logs in self._lists)
        return torch.cat([2 * self._mean, self._log_sd / 2 + 1, *shares], -1)

    def overshoot(self) -> Tensor:
        """Beyond the Box every draw is clipped alike, so nothing but a penalty would bring a mean back."""
        return (self._mean.abs() - 1.1).relu().square().sum(-1)

    def _squares(self, positions: Tensor) -> Tensor:
        return ((positions[..., self._head.numbers] - self._mean) * (-self._log_sd).exp()).square()

    def _with_lists(self, numbers: Tensor, positions: Tensor) -> Tensor:
        result = self._spread_out(numbers)
        for field, logs in self._lists:
            own = positions[..., field.span]
            if field.kind == PROBABILITIES:
                weights = (own + 1) / 2
            else:
                named = option_at(own.nan_to_num(), field.options)
                weights = own.new_zeros((*own.shape[:-1], field.options))
                weights = weights.scatter_add_(-1, named, (~own.isnan()).float()).clamp_(max=1)
            weights = torch.cat([weights, 1 - weights], -1) if field.kind == MEMBERS else weights
            result[..., field.column] = (logs * weights).sum(-1)
        return result

    def _spread_out(self, numbers: Tensor) -> Tensor:
        columns = numbers.new_zeros((*numbers.shape[:-1], self._head.columns))
        columns[..., self._head.numbers] = numbers
        return columns
