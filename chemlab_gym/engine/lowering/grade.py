"""A family's scoring, for compiled code. Numba compiles both arms of an `if`, so methods are chosen here."""

from chemlab_gym.declaration.chains import joined
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.parts import Leverage
from chemlab_gym.declaration.rubric import same_as_hidden
from chemlab_gym.engine import design, recipes
from chemlab_gym.engine.lowering.parts import all_verdicts, judging, scorer, verdict
from chemlab_gym.engine.lowering.task import giving, taking


def grade_members(family: Family) -> dict[str, object]:
    parts, follows = family.accuracy_parts.values(), [field.follows for field in family.answers.values()]
    members = {
        "solve": giving(taking(family.solve, family.hidden), family.answers),
        "compares_answers": family.compares_answers,
        "right_answer": recipes.declared_answer,
        "scores": joined([scorer(family, part) for part in parts]),
        "verdict": all_verdicts([verdict(family, name, part) for name, part in family.all_parts.items()]),
        "shares": tuple(part.weight / family.weights[0] if family.parts else 1.0 for part in parts),
        "named": len(family.parts),
        "marks": (0.0,) * len(family.all_parts),
        "errors": (0.0,) * len(family.error_names),
        "weights": tuple(map(float, family.weights)),
        "follow_ups": tuple(follows.index(name) if name in follows else -1 for name in family.settings),
        "free_design": family.free_design,
        **_design_members(family),
    }
    if family.recipe:
        members |= {
            "merit": judging(family, family.recipe.merit),
            "right_answer": recipes.best_recipe if family.solve is same_as_hidden else recipes.declared_answer,
            "simplex": (0.0,) * (len(family.answers) + 1),
        }
    return members


def _design_members(family: Family) -> dict[str, object]:
    part = family.design
    if not isinstance(part, Leverage):
        return {"leverage_credit": design.no_leverage, "best_follow_up": design.any_follow_up}
    proposed = sum(field.follows is not None for field in family.answers.values())
    grid_points = {1: 33, 2: 9}.get(proposed, 5)
    return {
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
