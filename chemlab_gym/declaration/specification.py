"""A family's specification in Markdown: its env's docstring, and its section of the manual."""

from collections.abc import Callable

from chemlab_gym.declaration.family import LEVELS, Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.declaration.wording import (
    answer_rule,
    cost_rule,
    facts_of,
    meaning,
    operation_rules,
    prior_rule,
    scoring_rule,
)


def specification(family: Family, escape: Callable[[str], str] = str) -> str:
    """`escape` is applied to the declaration's own words, for a page that will be rendered."""

    def table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
        body = [(f"`{name}`", *map(escape, words)) for name, *words in rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)) if rows else ""

    def drawn(fields: Fields) -> list[tuple[str, ...]]:
        return [(name, meaning(field), prior_rule(field)) for name, field in fields.declared.items()]

    apparatus, curves = family.apparatus, family.table
    given: list[tuple[str, ...]] = [(name, meaning(q), _value(q)) for name, q in family.given.items()]
    given += [(name, curves.label, f"a table against {curves.setting}") for name in curves.columns] if curves else []
    hidden = [(*row[:2], "from the draws below") if family.prior else row for row in drawn(family.hidden)]
    budgets = [f"{family.at_level(level).budget} at level {level}" for level in LEVELS if family.levels]
    blocks = [
        f"**{family.title}.** {escape(family.task)}",
        f"- **Budget:** {', '.join(budgets) + f'. The rest is level {family.level}' if budgets else family.budget}.\n"
        f"- **Challenge split:** {family.challenge_noise:g} times the noise.\n"
        f"- **Action** of `{family.id}`: the submit flag, "
        f"`{'`, `'.join([*family.settings, *family.answers.declared])}`: "
        f"{1 + len(family.settings) + len(family.answers)} numbers.\n"
        f"- **Observation:** the share of the budget left, `{'`, `'.join([*family.given, *apparatus.shown])}`, "
        f"then {family.entry_size} numbers for each operation.",
        *(
            f"**`{name}`** costs {escape(cost_rule(operation))}. {escape(operation.about)}".rstrip()
            + "\n\n"
            + "\n".join(f"- {escape(line.removeprefix('- '))}" for line in operation_rules(operation))
            for name, operation in apparatus.operations.items()
        ),
        table(("Given", "Meaning", "Value"), given),
        *(table((f"`{name}`", "Facts"), facts_of(quantity)) for name, quantity in family.given.items()),
        table(("Bench", "Meaning"), [(name, meaning(q)) for name, q in apparatus.shown.items()]),
        table(("Hidden", "Meaning", "Prior"), hidden),
        table(("Draw", "Meaning", "Prior"), drawn(family.draws) if family.prior else []),
        f"Hidden values are drawn again until {escape(family.admits.rule)}." if family.admits else "",
        table(("Answer", "Meaning"), [(name, answer_rule(family, name)) for name in family.answers.declared]),
        *(table((f"`{name}`", "Meaning"), facts_of(field)) for name, field in family.answers.declared.items()),
        escape(scoring_rule(family, 1).replace("\n", ":\n\n", 1).replace("\nrms", "\n\nrms")),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _value(quantity: Quantity) -> str:
    is_constant = quantity.low == quantity.high and not isinstance(quantity, Choice)
    return f"{quantity.low:g}" if is_constant else quantity.prior
