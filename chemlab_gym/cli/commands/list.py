"""List the laboratories.

Example:
  chemlab list
"""

import argparse
import json

from chemlab_gym.declaration.family import LEVELS, Family
from chemlab_gym.declaration.instruments import Operation
from chemlab_gym.registry import families, named_tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print each family's fields as JSON")


def run(arguments: argparse.Namespace) -> None:
    if arguments.json:
        rows = [
            {
                "family": family.name,
                "id": family.id,
                "title": family.title,
                "budget": family.budget,
                "levels": list(LEVELS) if family.levels else [],
                "settings": list(family.settings),
                "reading": only.name if (only := family.apparatus.only_reading) else None,
                "operations": {name: _described(each) for name, each in family.apparatus.operations.items()},
                "answer": list(family.answers.declared),
            }
            for family in families().values()
        ]
        print(json.dumps(rows, indent=2))
        return
    from chemlab_gym.cli.display import print_table

    table = [(family.name, family.id, family.title, _budget(family)) for family in families().values()]
    table += [(named.name, named.id, named.title, "-") for named in named_tasks.values()]
    print_table(("family", "Gymnasium id", "laboratory", "budget"), table, text_columns=4)


def _described(operation: Operation) -> dict[str, object]:
    reading = operation.reading.name if operation.reading else None
    return {"settings": list(operation.settings), "reading": reading, "least_cost": operation.least_cost}


def _budget(family: Family) -> str:
    budgets = dict.fromkeys(family.at_level(level).budget for level in LEVELS) if family.levels else [family.budget]
    unit = "units" if family.apparatus.has_costs else "readings"
    return f"{'/'.join(map(str, budgets))} {unit}{' at levels 1/2/3' if family.levels else ''}"
