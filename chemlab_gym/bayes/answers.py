"""The answer of highest expected accuracy under a posterior, where that is a bell about the hidden values."""

import math
from typing import Any

from chemlab_gym.bayes.cloud import Cloud, Work, fill_hidden, particle
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.design import any_follow_up
from chemlab_gym.engine.jit.intrinsics import build, copy_rows, load, store
from chemlab_gym.engine.jit.sums import dot, total_of
from chemlab_gym.engine.ledger import Evidence
from chemlab_gym.engine.reward import accuracy_of, solution
from chemlab_gym.engine.scales import CHOICE, field_at, value_at


def best_answers(
    chem: Chemistry, evidence: Evidence, cloud: Cloud, work: Work, tries: int, answers: Any, expected: Any
) -> None:
    """Try the posterior mean, then particles, then a climb from the best; write each slot's answer and its promise."""
    estimate, best = work.mean, work.factor[0]
    for i in range(len(cloud.seen)):
        given, readings = load(chem.Given, evidence.given[i]), evidence.readings[i, : cloud.seen[i]]
        positions, weights, credit, best_credit = (
            cloud.positions[i],
            cloud.weights[i],
            work.rows[0],
            work.rows[1],
        )
        follow_up, expected[i] = any_follow_up(chem, (), given, readings), math.nan
        _centre(chem, positions, weights, best, work.rows[2])
        if tries:
            fill_hidden(chem, positions, given, work.hidden)
        for attempt in range(tries):
            if attempt == 0:
                copy_rows(best, estimate)
            elif attempt >= tries - 2:
                _centre(chem, positions, best_credit, estimate, work.rows[2])
            else:
                p = _quantile(weights, (attempt - 0.5) / (tries - 3))
                for d in range(len(estimate)):
                    estimate[d] = positions[d, p]
            answer = load(chem.Answer, chem.solve(_hidden_at(chem, estimate, given), given, follow_up))
            per_tolerance = 1 / evidence.tolerance[i]
            for p in range(len(weights)):
                scores = chem.scores(answer, particle(chem, work.hidden, p), given, answer, per_tolerance)
                credit[p] = weights[p] * (accuracy_of(chem, scores) + 1e-30)
            total = total_of(credit)
            if not total <= expected[i]:
                expected[i] = total
                copy_rows(estimate, best)
                copy_rows(credit, best_credit)
        store(answers[i], solution(chem, _hidden_at(chem, best, given), given, readings))


def _hidden_at(chem: Chemistry, position: Any, given: Any) -> Any:
    return load(chem.Hidden, chem.to_hidden(build(chem.Draws, field_at, (chem.draws, position)), given))


def _quantile(weights: Any, share: float) -> int:
    for p in range(len(weights)):
        share -= weights[p]
        if share <= 0:
            return p
    return len(weights) - 1


def _centre(chem: Chemistry, positions: Any, weights: Any, centre: Any, chosen: Any) -> None:
    """The weighted mean; for a choice, the option with the most weight."""
    for d in range(len(centre)):
        scale, most = chem.draws[d], 0.0
        if scale.axis != CHOICE:
            centre[d] = dot(weights, positions[d]) / total_of(weights)
            continue
        for option in range(int(scale.high) + 1):
            for p in range(len(weights)):
                chosen[p] = value_at(scale, positions[d, p]) == option
            mass = dot(weights, chosen)
            if mass > most:
                most, centre[d] = mass, (option - scale.middle) * scale.per_reach
