"""Why the reference agent acts as it does: what the last reading showed, what it now believes, and what comes next.

Nothing here is given a lab, so nothing here can know what is hidden.
"""

from collections.abc import Iterator, Sequence

from chemlab_gym.bayes import Posterior
from chemlab_gym.declaration.apparatus import SUBMIT
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.instruments import Reading
from chemlab_gym.declaration.quantities import Quantity
from chemlab_gym.declaration.wording import exact
from chemlab_gym.integrations.teaching.forecasts import Forecast, observed
from chemlab_gym.integrations.teaching.moves import Move, View
from chemlab_gym.integrations.teaching.rounding import about, within
from chemlab_gym.integrations.teaching.unknowns import Particles, listed, unknowns_of
from chemlab_gym.text.prompts import is_closed

_MOST_OPINIONS = 4
_TELLING = 0.25  # the least share of the variance among predictions for which one unknown is named
_UNEXPLAINED = "Nothing that I had thought possible explains these readings, so I cannot trust my estimates."


def commentary(family: Family, given: Values, stated: Values, briefing: str, moves: Sequence[Move]) -> list[str]:
    """A few sentences for each move."""
    commentator = _Commentator(family, given, stated, is_closed(briefing))
    return [" ".join(commentator.before(moves, turn)) for turn in range(len(moves))]


class _Commentator:
    """Under the closed book it names only the unknowns that the answer asks for, and no prior, model or noise."""

    def __init__(self, family: Family, given: Values, stated: Values, closed: bool) -> None:
        self._family, self._given, self._stated, self._closed = family, given, stated, closed
        asked = family.answers.declared
        names = [name for name in family.hidden.declared if name not in stated and (name in asked or not closed)]
        self._unknowns = list(unknowns_of(family.hidden, names))
        prior = Posterior(family, given)
        self._prior = Particles(prior.samples, prior.weights)
        self._forecast: Forecast | None = None

    def before(self, moves: Sequence[Move], turn: int) -> Iterator[str]:
        move, last = moves[turn], self._reading_of(moves[turn - 1]) if turn else None
        if last:
            yield observed(last, move.readings[-1], self._forecast)
        elif not turn:
            yield from self._opening(move)
        if self._stated.keys() == self._family.hidden.declared.keys():
            yield "That leaves nothing to estimate, so I work out the answer from it."
            return
        if last or (move.readings and not turn):
            yield from self._beliefs(move.view)
        if move.name == SUBMIT:
            yield self._closing(move)
        elif last or not turn:
            yield from self._plan(moves[turn:])
        elif self._reading_of(move):
            yield f"The bench is ready, so now the {move.name} step."
        else:
            yield f"I have no new reading, so I go on with the {move.name} step."

    def _reading_of(self, move: Move) -> Reading | None:
        return None if move.name == SUBMIT else self._family.apparatus.operations[move.name].reading

    def _opening(self, move: Move) -> Iterator[str]:
        if self._stated:
            yield f"I am told that {listed([f'{name} is {exact(value)}' for name, value in self._stated.items()])}."
        elif move.readings:
            yield "I weigh all of the readings together."
        else:
            yield "I have no readings yet."

    def _beliefs(self, view: View | None) -> Iterator[str]:
        """Of the unknowns that are asked for, and then of the best known among the others."""
        if view is None:
            yield _UNEXPLAINED
            return
        now, asked = Particles(view.samples, view.weights), self._family.answers.declared
        opinions = {one.name: one.opinion(now, self._prior) for one in self._unknowns if one.applies(now)}
        held = [(name not in asked, -opinion.sureness, opinion.clause) for name, opinion in opinions.items() if opinion]
        most = max(_MOST_OPINIONS // 2, min(_MOST_OPINIONS, sum(name in asked for name in opinions)))
        if held:
            yield f"I now think that {'; '.join(clause for *_, clause in sorted(held)[:most])}."
        if unsettled := [name for name, opinion in opinions.items() if opinion is None and name in asked]:
            yield f"The readings say little so far about {listed(unsettled)}."
        if derived := self._derived(view.answer):
            yield f"My best answer so far has {listed(derived)}, and I expect {_accuracy(view)}."

    def _derived(self, answer: Values) -> list[str]:
        """The answer's numbers, in a family that asks for no hidden number itself."""
        family = self._family
        numbers = [
            name
            for name, field in family.answers.declared.items()
            if isinstance(field, Quantity) and isinstance(answer.get(name), float) and not field.follows
        ]
        if any(name in family.hidden.declared for name in numbers):
            return []
        return [f"{name} {about(answer[name])}" for name in numbers]

    def _plan(self, moves: Sequence[Move]) -> Iterator[str]:
        """Up to the next reading. The moves before it learn nothing, so the agent could have chosen them all now."""
        self._forecast, first = None, moves[0]
        length = next((count for count, move in enumerate(moves, 1) if self._reading_of(move)), 0)
        run, apparatus = moves[: length or -1], self._family.apparatus
        if apparatus.has_choice:
            yield f"My next {'steps are' if len(run) > 1 else 'step is'} {listed([move.name for move in run])}."
        if not length or first.view is None:
            return
        if self._closed and not first.readings:
            yield "I do not know what to expect, so this first reading is to get my bearings."
            return
        now = Particles(first.view.samples, first.view.weights)
        history = [
            *map(apparatus.without_result, first.readings),
            *(apparatus.naming(m.name, m.arguments) for m in run),
        ]
        self._forecast = Forecast.of(self._family, self._given, now, history)
        yield from self._purpose(self._forecast, now, bool(first.readings))

    def _purpose(self, forecast: Forecast, now: Particles, has_readings: bool) -> Iterator[str]:
        low, high = within(*map(forecast.reading.from_model, (forecast.low, forecast.high)))
        rivals = "the explanations that still fit" if has_readings else "the possible samples"
        noise = "" if self._closed else f", against noise of {forecast.noise_in_words}"
        span = f"between {low} and {high}" if low != high else f"at {low}"
        yield f"At the settings that I choose, {rivals} put {forecast.subject} {span}{noise}."
        bearings = [
            bearing for one in self._unknowns if one.applies(now) for bearing in one.bearings(now, forecast.predictions)
        ]
        share, clause = max(bearings, default=(0.0, ""))
        use = (
            "That should tell them apart" if forecast.is_decisive else "One more reading will narrow that only a little"
        )
        yield f"{use}: {clause}." if share >= _TELLING else f"{use}."

    def _closing(self, move: Move) -> str:
        why = "I can take no more readings" if move.left else "The budget is spent"
        if move.view is None or self._derived(move.view.answer):
            return f"{why}, so I answer now."
        return f"{why}, so I answer now, and expect {_accuracy(move.view)}."


def _accuracy(view: View) -> str:
    return (
        "almost no accuracy"
        if view.accuracy < 0.05
        else f"an accuracy of about {exact(round(20 * view.accuracy) / 20)}"
    )
