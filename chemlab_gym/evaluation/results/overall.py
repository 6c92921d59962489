"""One score for each agent over a whole suite: the mean of its entries, whose tasks are independent."""

import math
from collections.abc import Iterator, Mapping
from statistics import fmean

from chemlab_gym.benchmark import OVERALL, SIZES, SUITES, Benchmark
from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.evaluation.results.settings import heading
from chemlab_gym.evaluation.results.totals import Row, Tally, knew_answers


def overall_rows(tallies: Mapping[tuple[str, str], Tally]) -> Iterator[Row]:
    """For each agent that has a score in every entry of the suite that these results are of."""
    stated = {tally.settings.get("suite") for tally in tallies.values()}
    for suite in (suite for suite in SUITES.values() if suite.id in stated):
        headings = [heading(entry.family, entry._asdict()) for entry in suite.entries]
        for agent in dict.fromkeys(agent for _, agent in tallies):
            parts = [tallies[name, agent] for name in headings if (name, agent) in tallies]
            if len(parts) == len(headings) and all(part.episodes for part in parts):
                yield {"family": OVERALL, "agent": agent, **_summed_up(suite, parts)}


def _summed_up(suite: Benchmark, parts: list[Tally]) -> Row:
    def mean(name: str) -> float | None:
        means = [value for part in parts if (value := part.mean(name)) is not None]
        return fmean(means) if len(means) == len(parts) else None

    def variance(name: str) -> float | None:
        variances = [value for part in parts if (value := part.variance(name)) is not None]
        return math.fsum(variances) / len(parts) ** 2 if len(variances) == len(parts) else None

    counts = [part.episodes / part.repeats for part in parts]
    size = next((size for size in SIZES if counts == [entry.tasks(size) for entry in suite.entries]), "partial")
    row: Row = {"suite": suite.id, "size": size, "episodes": sum(part.episodes for part in parts)}
    row |= dict.fromkeys((*PARTS, "readings_used", "share", "share_se"))
    row |= {name: mean(name) for name in ("reward", "expected", "achievable", "gap", "reference", "blind")}
    for name in ("reward", "expected", "gap"):
        row[f"{name}_se"] = None if (spread := variance(name)) is None else math.sqrt(spread)
    if (span := mean("span")) and (lead := mean("lead")) is not None:
        row["share"] = share = lead / span
        of_lead, of_span, of_gap = map(variance, ("lead", "span", "gap"))
        if not (of_lead is None or of_span is None or of_gap is None):
            # The variance of lead - share * span, where gap = lead - span gives their covariance.
            spread = (1 - share) * (of_lead - share * of_span) + share * of_gap
            row["share_se"] = math.sqrt(max(spread, 0)) / abs(span)
    return row | {"knew_answer": knew_answers(parts), "failures": sum(len(part.failed) for part in parts)}
