"""Agents against each other. Two are only ever compared on tasks that both played."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from chemlab_gym.evaluation.results.overall import overall_rows
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.evaluation.results.settings import canonical, shared
from chemlab_gym.report.groups import COMPARED, Group, Section, described, differing

_MOST_RANKINGS = 3  # of one set of laboratories, where agents played different parts of it


def ladder(section: Section, groups: Sequence[Group] | None = None) -> Record:
    """Each agent's means over the tasks that all of them played. If there is none, it has no rungs."""
    groups = groups or [group for group in section.groups.values() if group.attempts]
    played = ~np.isnan(section.by_task(groups))
    common, rungs = played.all(axis=0), [{"name": group.name} | dict[str, object]() for group in groups]
    if not (count := int(common.sum()) if groups else 0):
        return {"tasks": 0, "whole": False, "rungs": []}
    for score in COMPARED:
        for rung, values in zip(rungs, section.by_task(groups, score)[:, common], strict=True):
            known = not np.isnan(values).any()
            rung[score] = float(values.mean()) if known else None
            rung[f"{score}_se"] = float(values.std(ddof=1)) / math.sqrt(count) if known and count > 1 else None
    return {"tasks": count, "whole": bool((played == common).all()), "rungs": rungs}


def differences(section: Section) -> list[list[tuple[int, float, float | None] | None]]:
    """For each pair of agents: the tasks that they share, and the first's lead on those, with its standard error."""
    rewards = section.by_task(list(section.groups.values()))
    played, x = (~np.isnan(rewards)).astype(float), np.nan_to_num(rewards)
    counts, sums, squares = played @ played.T, x @ played.T, x**2 @ played.T
    totals, squares = sums - sums.T, squares + squares.T - 2 * x @ x.T

    def pair(count: float, total: float, square: float) -> tuple[int, float, float | None] | None:
        error = math.sqrt(max(square - total**2 / count, 0) / (count - 1) / count) if count > 1 else None
        return (int(count), total / count, error) if count else None

    return [list(map(pair, *rows)) for rows in zip(counts.tolist(), totals.tolist(), squares.tolist(), strict=True)]


def overalls(sections: Sequence[Section]) -> Iterator[Record]:
    """For each set of laboratories that belong together, its rankings and any scores of its suite."""
    for settings, cohort in _cohorts(sections):
        suite = settings.get("suite")
        tallies = {
            (section.heading, group.name): group.tally for section in cohort for group in section.groups.values()
        }
        yield {
            "title": f"The suite {suite}" if suite else "Overall",
            "settings": described(settings),
            "sections": [sections.index(section) for section in cohort],
            "rankings": list(_rankings(cohort)),
            "suite": list(overall_rows(tallies)),
            "remarks": list(_mixed(cohort)),
        }


def _cohorts(sections: Sequence[Section]) -> Iterator[tuple[Record, list[Section]]]:
    """A suite fixes its own mixture. Otherwise no mean spans two levels, briefings, or versions of a family."""
    alike: dict[str, dict[str, Section]] = defaultdict(dict)
    for section in sections:
        briefing = None if "suite" in section.settings else section.settings.get("briefing")
        alike[canonical(shared(section.settings) | {"briefing": briefing})][section.heading] = section
    for latest in alike.values():
        cohort = list(latest.values())
        if "suite" in (settings := cohort[0].settings):
            yield shared(settings), cohort
            continue
        for level in sorted({section.settings.get("level") or 0 for section in cohort} - {0}) or [0]:
            if len(some := [section for section in cohort if (section.settings.get("level") or level) == level]) > 1:
                yield settings | {"level": level}, some


def _rankings(cohort: list[Section]) -> Iterator[Record]:
    """One for each set of laboratories that some agent played, among all the agents that played those."""
    groups = [{group.name: group for group in section.groups.values() if group.attempts} for section in cohort]
    names = dict.fromkeys(name for each in groups for name in each)
    visited = {name: frozenset(n for n, each in enumerate(groups) if name in each) for name in names}
    for numbers in sorted(dict.fromkeys(visited.values()), key=len, reverse=True)[:_MOST_RANKINGS]:
        ranked = [name for name in names if visited[name] >= numbers]
        ladders = [ladder(cohort[n], [groups[n][name] for name in ranked]) for n in sorted(numbers)]
        if len(numbers) > 1 and all(each["tasks"] for each in ladders):
            yield {
                "laboratories": [cohort[n].name for n in sorted(numbers)],
                "tasks": sum(each["tasks"] for each in ladders),
                "rungs": [_averaged(rungs) for rungs in zip(*(each["rungs"] for each in ladders), strict=True)],
                "absent": [name for name in names if name not in ranked],
            }


def _averaged(rungs: Sequence[Record]) -> Record:
    """Each laboratory weighs the same, and their tasks are independent."""
    mean = {"name": rungs[0]["name"]}
    for score in COMPARED:
        values, errors = ([rung[name] for rung in rungs] for name in (score, f"{score}_se"))
        mean[score] = None if None in values else fmean(values)
        mean[f"{score}_se"] = None if None in errors else math.hypot(*errors) / len(rungs)
    return mean


def _mixed(cohort: list[Section]) -> Iterator[str]:
    runs = defaultdict(list)
    for group in (group for section in cohort for group in section.groups.values() if group.attempts):
        runs[group.name].append(group.agent_settings)
    for name, settings in runs.items():
        if names := differing(settings):
            yield f"The {' and '.join(names)} of {name} was not the same in every laboratory."
