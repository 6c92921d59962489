"""A family's specification in Markdown: its env's docstring, and its section of the manual."""

from collections.abc import Callable

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.declaration.wording import answer_rule, meaning, scoring_rule, setting_rule


def specification(family: Family, escape: Callable[[str], str] = str) -> str:
    """`escape` is applied to the declaration's own words, for a page that will be rendered."""

    def table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
        body = [(f"`{name}`", *map(escape, words)) for name, *words in rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))

    reading, unit, curves = family.reading, family.reading.quantity.unit, family.table
    given: list[tuple[str, ...]] = [(name, meaning(q), _value(q)) for name, q in family.given.items()]
    given += [(name, curves.label, f"a table against {curves.setting}") for name in curves.columns] if curves else []
    hidden: list[tuple[str, ...]] = [
        (name, meaning(q), "from the draws below" if family.prior else q.prior) for name, q in family.hidden.items()
    ]
    draws = table(("Draw", "Meaning", "Prior"), [(name, meaning(q), q.prior) for name, q in family.draws.items()])
    blocks = [
        f"**{family.title}.** {escape(family.task)}",
        f"- **Budget:** {family.budget} readings of `{reading.name}`{f' in {unit}' if unit else ''}.\n"
        f"- **Model:** {escape(reading.equation)}\n"
        f"- **Noise:** {escape(family.noise.rule)}. The challenge split has {family.challenge_noise:g} times as much.\n"
        f"- **Action** of `{family.id}`: the submit flag, `{'`, `'.join([*family.settings, *family.answers])}`.\n"
        f"- **Observation:** the share of the budget left, `{'`, `'.join(family.given)}`, "
        f"then {family.entry_size} numbers for each reading.",
        table(("Setting", "Meaning and limits"), [(name, setting_rule(q)) for name, q in family.settings.items()]),
        table(("Given", "Meaning", "Value"), given),
        table(("Hidden", "Meaning", "Prior"), hidden),
        *([draws] if family.prior else []),
        table(("Answer", "Meaning"), [(name, answer_rule(q)) for name, q in family.answers.items()]),
        escape(scoring_rule(family, 1).replace("\n", ":\n\n", 1).replace("\nrms", "\n\nrms")),
    ]
    return "\n\n".join(blocks) + "\n"


def _value(quantity: Quantity) -> str:
    is_constant = quantity.low == quantity.high and not isinstance(quantity, Choice)
    return f"{quantity.low:g}" if is_constant else quantity.prior
