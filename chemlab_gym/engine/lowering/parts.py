"""Each part of a family's reward, for compiled code. Numba compiles both arms of an `if`, so methods are chosen here.

A part becomes two functions of (answer, hidden, given, the right answer, 1 / tolerance). Its *scorer* gives a tuple of
its score, which is all that inference needs. Its *verdict* gives three tuples: of its score, of its shaped score,
and of its errors in widths.
"""

import math
from typing import Any

from chemlab_gym.declaration.chains import Function
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.parts import Bell, Leverage, Part, Recipe, Score
from chemlab_gym.declaration.widths import overall_error, share_applying, side_by_side
from chemlab_gym.engine.lowering.task import taking
from chemlab_gym.scoring import bell, closeness, headway, lorentzian, replaced, rms

Numbers = tuple[float, ...]
Verdict = tuple[Numbers, Numbers, Numbers]


def judging(family: Family, function: Function) -> Function:
    return taking(function, family.answers, family.hidden)


def scorer(family: Family, part: Part) -> Function:
    if isinstance(part, Score):
        score = judging(family, part.score)
        return lambda answer, hidden, given, right, sharpness: (_from_0_to_1(score(answer, hidden, given)),)
    if isinstance(part, Bell):
        error = _comparing(family, part, overall_error(part, family.hidden))
        return lambda answer, hidden, given, right, sharpness: (bell(error(answer, hidden, given, right) * sharpness),)
    of_recipe = _recipe_verdict(family, part)
    return lambda answer, hidden, given, right, sharpness: of_recipe(answer, hidden, given, right, sharpness)[0]


def verdict(family: Family, name: str, part: Part | Leverage | None) -> Function:
    if isinstance(part, Bell):
        return _bell_verdict(family, name, part)
    if isinstance(part, Score):
        return _score_verdict(family, part)
    if isinstance(part, Recipe):
        return _recipe_verdict(family, part)
    credit = (1.0 if part else 0.0,)  # leverage is a further factor, which takes the readings
    return lambda answer, hidden, given, right, sharpness: (credit, credit, ())


def all_verdicts(verdicts: list[Function]) -> Function:
    """Gives the scores, the shaped scores and the errors of all these parts."""
    if len(verdicts) == 1:
        return verdicts[0]
    first, others = verdicts[0], all_verdicts(verdicts[1:])

    def together(answer: Any, hidden: Any, given: Any, right: Any, sharpness: float) -> Verdict:
        one, rest = first(answer, hidden, given, right, sharpness), others(answer, hidden, given, right, sharpness)
        return one[0] + rest[0], one[1] + rest[1], one[2] + rest[2]

    return together


def _comparing(family: Family, part: Bell, function: Function) -> Function:
    """One of a bell's functions, taking (answer, hidden, given, the right answer)."""
    if part.of_solution:
        with_right = taking(function, family.answers, family.answers)
        return lambda answer, hidden, given, right: with_right(answer, right, given)
    with_hidden = judging(family, function)
    return lambda answer, hidden, given, right: with_hidden(answer, hidden, given)


def _bell_verdict(family: Family, name: str, part: Bell) -> Function:
    each = _comparing(family, part, side_by_side(family.errors[name].values()))
    overall = _comparing(family, part, overall_error(part, family.hidden))
    applying = _comparing(family, part, share_applying(part, family.hidden))
    is_taken_apart = callable(part.error) and len(family.errors[name]) > 1
    is_their_rms = not (part.overall or is_taken_apart)

    def of_bell(answer: Any, hidden: Any, given: Any, right: Any, sharpness: float) -> Verdict:
        errors, share = each(answer, hidden, given, right), applying(answer, hidden, given, right)
        whole = rms(*errors) / math.sqrt(share) if is_their_rms else overall(answer, hidden, given, right)
        # No more than an rms allows, so that another answer with full marks has them in the shaped reward too.
        most = math.sqrt(len(errors)) * abs(whole) if is_taken_apart else math.inf
        lost = 0.0
        for place in range(len(errors)):
            size = abs(errors[place])
            errors = replaced(errors, place, (most if size > most else size) * sharpness)
            lost += 1 - closeness(errors[place])
        shaped = abs(1 - lost / (share * len(errors)))  # which rounding must not take below 0
        return (bell(whole * sharpness),), (shaped,), errors

    return of_bell


def _score_verdict(family: Family, part: Score) -> Function:
    plain = scorer(family, part)
    shaped = scorer(family, part._replace(score=part.shaped or part.score))

    def apart(answer: Any, hidden: Any, given: Any, right: Any, sharpness: float) -> Verdict:
        return plain(answer, hidden, given, right, sharpness), shaped(answer, hidden, given, right, sharpness), ()

    def alike(answer: Any, hidden: Any, given: Any, right: Any, sharpness: float) -> Verdict:
        score = plain(answer, hidden, given, right, sharpness)
        return score, score, ()

    return apart if part.shaped else alike


def _recipe_verdict(family: Family, part: Recipe) -> Function:
    merit, per_width = judging(family, part.merit), 1 / part.width
    curve = lorentzian if part.long_tail else bell

    def of_recipe(answer: Any, hidden: Any, given: Any, right: Any, sharpness: float) -> Verdict:
        best = merit(right, hidden, given)
        if not 0 < best < math.inf:
            raise FloatingPointError("the merit of the family's best recipe is not positive and finite")
        share = merit(answer, hidden, given) / best
        error = 0.0 if share >= 1 else (1 - share) * per_width * sharpness
        # All poor recipes fall short by nearly everything, so only their share of the best merit tells them apart.
        return (curve(error),), ((closeness(error) + headway(share)) / 2,), (error,)

    return of_recipe


def _from_0_to_1(score: float) -> float:
    if not -1e-9 <= score <= 1 + 1e-9:
        raise FloatingPointError("a Score of the family gave NaN, or a number that is not from 0 to 1")
    return min(max(1.0 * score, 0.0), 1.0)
