"""What the panels say: the notebook while an episode runs, the belief, and the grade once it is over."""

import re
from collections.abc import Sequence

from chemlab_gym.bayes import Posterior
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.groups import Group, Probabilities, Subset
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.declaration.wording import brief, budget_left
from chemlab_gym.errors import printable
from chemlab_gym.grades import Grade, members
from chemlab_gym.gyms.rendering import logbook
from chemlab_gym.lab import Lab
from chemlab_gym.plots import style
from chemlab_gym.plots.panel import GAP, LETTERS, Bar, Line, cut, heading, paragraph, table
from chemlab_gym.plots.scales import Ruler

_POINTS_START, _POINTS_LENGTH = 13, 29
_START, _LENGTH = 23, 10  # of the bar beside an option
_COLUMNS = (39, 47.5, LETTERS)
_LIKELY, _MOST_LIKELY = 0.05, 12  # of the members of a list
_MOST_OUTCOMES = 7
_NOTICEABLE = 0.005  # points lost


def notebook(lab: Lab, posterior: Posterior | None, room: float) -> list[Line]:
    family, given, is_short = lab.family, lab.given, lab.family.apparatus.only_reading is not None
    taken = f"{len(lab.readings)} of {lab.budget} readings taken"
    hidden, answers = family.hidden.declared, family.answers.declared
    sought = [hidden[name] for name in hidden if name in answers] or (answers if family.recipe else hidden).values()
    labels = (re.split("[:;,] ", field.label)[0].replace(" ", "\N{NO-BREAK SPACE}") for field in sought)
    lines = [heading(taken if family.apparatus.one_number_a_turn else budget_left(family, lab.remaining, lab.budget))]
    lines += _beliefs(GAP, family, None, posterior) or paragraph(
        1.4, "To find: " + "; ".join(labels), style.INK, 3 if is_short else 9
    )
    for title, values in (("bench", lab.bench), ("given", {name: given[name] for name in family.given})):
        known = table(lines[-1].y + GAP, [(title, ""), *((name, brief(value)) for name, value in values.items())])
        if values and known[-1].y + (GAP + min(lab.budget, 6) if is_short else 0) < room:
            lines += known
    return [line for line in lines if line.y <= room]


def verdict(grade: Grade, posterior: Posterior | None, room: float) -> list[Line]:
    family, length = grade.family, _POINTS_LENGTH / max(most for _, most in grade.points.values())
    lines = [heading(f"Reward {grade.reward:.2f}")]
    for (part, (earned, most)), shortfall in zip(grade.points.items(), grade.shortfalls.values(), strict=True):
        cells = (0, cut(part, _POINTS_START)), (LETTERS, f"{earned:.2f} of {most:.2f}")
        bars = Bar(_POINTS_START, length * most, style.FAINT), Bar(_POINTS_START, length * earned, style.BLUE)
        lines.append(Line(lines[-1].y + (1.15 if len(lines) > 1 else 1.45), cells, bars=bars))
        why = "; ".join(filter(None, [shortfall, "multiplied by the accuracy" if part in grade.times_accuracy else ""]))
        if why and grade.answer and most - earned >= _NOTICEABLE:
            lines += paragraph(lines[-1].y + 1, why, style.MUTED, 2)
    if grade.error:
        reason = printable(grade.error[:500]).encode("ascii", "backslashreplace").decode()  # the font lacks much
        lines += paragraph(lines[-1].y + 1.4, f"Invalid answer: {reason}", style.VERMILION)
    lines += _beliefs(lines[-1].y + GAP, family, grade, posterior) + _recipe(lines[-1].y + GAP, grade)
    lines += _outcomes(lines[-1].y + GAP, grade)
    header, *rows = grade.answer_table()
    drawn = {*_structures(family, posterior), *(family.answers if family.recipe else ())}
    owners: list[str] = []
    for name, *_ in rows:
        owners.append(owners[-1] if name.startswith(" ") else name)
    if rows := [row for row, owner in zip(rows, owners, strict=True) if owner not in drawn]:
        lines += table(lines[-1].y + GAP, [("hidden", "", "") if family.recipe else header, *rows])
    return [line for line in lines if line.y <= room]


def operations(top: float, family: Family, readings: Sequence[Values], room: float, letters: int) -> list[Line]:
    """The latest that fit."""
    header, *rows = logbook(family, readings, results=False)
    fitting = int(room - top - 0.25)
    left = len(header) if header[-1] == "settings" else 1 + family.apparatus.has_choice
    return table(top, [header, *rows[-fitting:]], letters, left) if rows and fitting > 0 else []


def _structures(family: Family, posterior: Posterior | None) -> list[str]:
    """The fields that are drawn option by option."""
    answers = family.answers.declared
    stated = [name for name, field in answers.items() if isinstance(field, Group)]
    believed = [
        name
        for name, field in family.hidden.declared.items()
        if posterior and isinstance(field, Choice | Subset) and (name in answers or not family.apparatus.only_reading)
    ]
    return list(dict.fromkeys(stated + believed))


def _beliefs(top: float, family: Family, grade: Grade | None, posterior: Posterior | None) -> list[Line]:
    """For each option, or each likely member of a list: the posterior's probability, the answer and the truth."""
    names, hidden = _structures(family, posterior), family.hidden.declared
    fields = hidden | family.answers.declared
    believed = [name for name in names if posterior and isinstance(hidden.get(name), Choice | Subset)]
    if not (names := names if grade else believed):
        return []
    titles = ("belief" if believed else "", *(("answer", "right") if grade else ("", "")))
    keys: tuple[Bar, ...] = (Bar(32.3, 0.7, style.SKY),) if believed else ()
    if grade and grade.answer and any(isinstance(fields[name], Choice | Probabilities) for name in names):
        keys += (Bar(39.7, 0.7, style.VERMILION),)
    lines = [Line(top, ((0, ""), *zip(_COLUMNS, titles, strict=True)), style.MUTED, ruled=True, bars=keys)]
    y = top + 0.25
    for name in names:
        field = fields[name]
        belief = posterior.probabilities(name) if posterior and name in believed else {}
        answer, right = (
            members(field, v.get(name))
            for v in ((grade.answer or {}, grade.truth | grade.solution) if grade else ({}, {}))
        )
        is_list = isinstance(field, Subset)
        if is_list:
            likely = [m for m in sorted(belief, key=lambda m: -belief[m])[:_MOST_LIKELY] if belief[m] >= _LIKELY]
            listed = sorted({*likely, *answer, *right}, key=lambda m: (-round(belief.get(m, 0), 2), m not in right, m))
        else:
            listed = list(belief or right)
        lines.append(Line(y := y + 1, ((0, cut(name, LETTERS)),), bold=True))
        for option in listed:
            stated = brief(answer.get(option, "-")) if is_list else f"{answer.get(option, 0):.0%}" if answer else "-"
            true = brief(right.get(option, "-")) if is_list else "\N{CHECK MARK}" if right.get(option) else ""
            texts = (f"{belief.get(option, 0):.0%}" if belief else "", *((stated, true) if grade else ("", "")))
            shares = [(belief.get(option, 0), style.SKY)] if belief else []
            shares += [(answer.get(option, 0), style.VERMILION)] if answer and not is_list else []
            bars = [Bar(_START, _LENGTH, style.FAINT)] if shares else []
            bars += [
                Bar(_START, _LENGTH * p, c, n / len(shares), (n + 1) / len(shares)) for n, (p, c) in enumerate(shares)
            ]
            cells = (1.5, cut(option, _START + 1 if bars else 38)), *zip(_COLUMNS, texts, strict=True)
            colour = style.MUTED if grade and not right.get(option) else style.INK
            lines.append(Line(y := y + 1, cells, colour, bars=tuple(bars)))
    return lines


def _outcomes(top: float, grade: Grade) -> list[Line]:
    """Of many, those in which the answer differs most."""
    header, *rows = grade.outcome_table()
    misses = {label: abs((own or 0) - right) for label, (own, right) in grade.outcomes.items()}
    shown = sorted(misses, key=misses.__getitem__, reverse=True)[:_MOST_OUTCOMES]
    return table(top, [header, *(row for row in rows if row[0] in shown)]) if rows else []


def _recipe(top: float, grade: Grade) -> list[Line]:
    """Where the answer and the best lie within each field's limits."""
    if not grade.family.recipe:
        return []
    keys = Bar(39.4, 0.6, style.VERMILION), Bar(50.5, 0.6, style.INK)
    lines = [Line(top, ((0, "recipe"), (_COLUMNS[1], "answer"), (LETTERS, "best")), style.MUTED, ruled=True, bars=keys)]
    start, length = _START - 2, _LENGTH + 8
    for row, (name, quantity) in enumerate(grade.family.answers.items()):
        answer, best = (grade.answer or {}).get(name), grade.solution[name]
        bars = [Bar(start, length + 0.6, style.FAINT)]
        for value, colour, part in ((answer, style.VERMILION, (0, 0.5)), (best, style.INK, (0.5, 1))):
            if value is not None:
                bars.append(Bar(start + length * float(Ruler.of(quantity).fraction(value)), 0.6, colour, *part))
        texts = (0, cut(name, start)), (_COLUMNS[1], "-" if answer is None else brief(answer)), (LETTERS, brief(best))
        lines.append(Line(top + 1.25 + row, texts, bars=tuple(bars)))
    return lines
