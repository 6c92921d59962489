"""A family's scoring, for compiled code. Numba compiles both arms of an `if`, so methods are chosen here."""

import math
from typing import Any

from chemlab_gym.declaration.family import Family, same_as_hidden
from chemlab_gym.declaration.packing import Function, joined
from chemlab_gym.declaration.parts import Bell, Leverage, Part, Score
from chemlab_gym.engine import design, recipes
from chemlab_gym.engine.lowering.task import giving, taking
from chemlab_gym.scoring import bell


def grade_members(family: Family) -> dict[str, object]:
    parts, follows = family.accuracy_parts.values(), [field.follows for field in family.answers.values()]
    members = {
        "solve": giving(taking(family.solve, family.hidden), family.answers),
        "compares_answers": family.compares_answers,
        "right_answer": recipes.declared_answer,
        "scores": joined([_scorer(family, part) for part in parts]),
        "shares": tuple(part.weight / family.weights[0] if family.parts else 1.0 for part in parts),
        "named": len(family.parts),
        "weights": tuple(map(float, family.weights)),
        "consistency_error": _judging(family, family.consistency.error) if family.consistency else _no_credit,
        "follow_ups": tuple(follows.index(name) if name in follows else -1 for name in family.settings),
        "free_design": family.free_design,
        **_design_members(family),
    }
    if family.recipe:
        members |= {
            "merit": _judging(family, family.recipe.merit),
            "right_answer": recipes.best_recipe if family.solve is same_as_hidden else recipes.declared_answer,
            "simplex": (0.0,) * (len(family.answers) + 1),
        }
    return members


def _judging(family: Family, function: Function) -> Function:
    return taking(function, family.answers, family.hidden)


def _scorer(family: Family, part: Part) -> Function:
    """Gives a tuple of one score."""
    if isinstance(part, Score):
        score = _judging(family, part.score)
        return lambda answer, hidden, given, right, sharpness: (_from_0_to_1(score(answer, hidden, given)),)
    if isinstance(part, Bell) and part.of_solution:
        error = taking(part.error, family.answers, family.answers)
        return lambda answer, hidden, given, right, sharpness: (bell(error(answer, right, given) * sharpness),)
    if isinstance(part, Bell):
        error = _judging(family, part.error)
        return lambda answer, hidden, given, right, sharpness: (bell(error(answer, hidden, given) * sharpness),)
    merit, per_width = _judging(family, part.merit), 1 / part.width

    def shortfall(answer: Any, hidden: Any, given: Any, right: Any, sharpness: float) -> tuple[float]:
        best = merit(right, hidden, given)
        if not 0 < best < math.inf:
            raise FloatingPointError("the merit of the family's best recipe is not positive and finite")
        share = 1 - merit(answer, hidden, given) / best
        return (1.0 if share <= 0 else bell(share * per_width * sharpness),)

    return shortfall


def _from_0_to_1(score: float) -> float:
    if not -1e-9 <= score <= 1 + 1e-9:
        raise FloatingPointError("a Score of the family gave NaN, or a number that is not from 0 to 1")
    return min(max(1.0 * score, 0.0), 1.0)


def _design_members(family: Family) -> dict[str, object]:
    part = family.design
    if not isinstance(part, Leverage):
        return {
            "leverage_credit": design.no_leverage,
            "design_error": _judging(family, part.error) if part else _no_credit,
            "best_follow_up": design.any_follow_up,
        }
    proposed = sum(field.follows is not None for field in family.answers.values())
    grid_points = {1: 33, 2: 9}.get(proposed, 5)
    return {
        "design_error": _full_credit,
        "leverage_credit": design.leverage_credit,
        "best_follow_up": design.most_leverage,
        "power": part.power,
        "nuisance": part.nuisance,
        "heeds_prior": not family.free_design and (part.scaled or not part.sensitivity),
        "spreads": tuple(quantity.spread for quantity in family.hidden.values()),
        "readings_needed": family.readings_needed,
        "sensitivity": design.declared_sensitivity if part.sensitivity else design.numerical_sensitivity,
        "declared_sensitivity": part.sensitivity and taking(part.sensitivity, family.hidden),
        "gain": design.gain_beside_nuisance if part.nuisance else design.plain_gain,
        "search": design.search_candidates if part.candidate else design.search_limits,
        "candidate": part.candidate and taking(part.candidate, family.hidden),
        "candidates": part.candidates if part.candidate else grid_points**proposed,
        "grid_points": grid_points,
    }


def _no_credit(answer: Any, hidden: Any, given: Any) -> float:
    return math.inf


def _full_credit(answer: Any, hidden: Any, given: Any) -> float:
    return 0.0
