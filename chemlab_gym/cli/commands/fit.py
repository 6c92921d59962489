"""Fit your own measurements, and say what to measure next.

Estimates are in the file's units. By default x and y are its first two columns of numbers.

Examples:
  chemlab fit kinetics decay.csv --fix baseline=0 --plot decay.png
  chemlab fit arrhenius rates.csv --where compound=A --json
  chemlab fit titration curve.csv --fix base_M=0.1 --fix sample_volume=25
  chemlab fit uvvis mixture.csv --spectra dyes.csv --dye methyl_orange --dye crystal_violet
  chemlab fit network courses.csv --reactions "A -> B; B -> C" --reactions "A -> B; A -> C"
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting import KINDS, fit_file

_PICTURES = (".png", ".svg", ".pdf")


class _Once(argparse.Action):
    """Where argparse would keep only the last."""

    def __call__(
        self, parser: argparse.ArgumentParser, found: argparse.Namespace, value: Any, flag: Any = None
    ) -> None:
        if getattr(found, self.dest) is not None:
            parser.error(f"{flag} is given twice, but takes one value")
        setattr(found, self.dest, value)


def configure(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument, action=_Once)
    kinds = "; ".join(f"{name} ({kind.y} against {kind.x})" for name, kind in KINDS.items())
    add("kind", choices=KINDS, metavar="KIND", help=kinds)
    add("files", nargs="+", metavar="FILE", help="readings, as CSV, other delimited text or a workbook")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--x", metavar="COL", help="a column's header, or its position from 1", **repeated)
    add("--y", metavar="COL", help="likewise; repeat it for replicates, with --pool", **repeated)
    add("--x-min", metavar="X", help="leave out readings below this x")
    add("--x-max", metavar="X", help="and above this one")
    add("--sheet", metavar="NAME", help="of a workbook that has several; repeatable", **repeated)
    add("--table", type=int, metavar="N", help="of a file or sheet that has several; repeatable", **repeated)
    add(
        "--where",
        type=_pair,
        metavar="COL=LABEL",
        help="fit only these rows, or a range such as T=19..21; repeatable",
        **repeated,
    )
    add("--pool", action="store_true", help="fit several columns, tables or groups of rows as one")
    add("--weights", choices=["equal"], help="use neither standard deviations nor the scatter of each species")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, where the file leaves it unclear")
    add("--fix", type=_setting, metavar="NAME=VALUE", help="hold a parameter; repeatable", **repeated)
    add("--free", metavar="NAME", help="fit a parameter that is held by default; repeatable", **repeated)
    add("--plot", type=_picture, metavar="PNG", help="save the curve and its residuals (also SVG or PDF)")
    add("--json", action="store_true", help="print one JSON object")
    group = parser.add_argument_group("options of some kinds")
    for option in dict.fromkeys(option for kind in KINDS.values() for option in kind.options):
        flag, action = "--" + option.name.replace("_", "-"), "append" if option.repeatable else _Once
        text = f"{', '.join(name for name, kind in KINDS.items() if option in kind.options)}: {option.help}"
        group.add_argument(flag, action=action, type=option.parse, metavar=option.metavar, help=text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected a name, '=' and a value, not {shown(text)}")
    return name.strip(), value.strip()


def _setting(text: str) -> tuple[str, float]:
    name, value = _pair(text)
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{shown(value)} is not a plain number with a decimal point") from None


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in _PICTURES:  # which also keeps a slip from overwriting the data
        raise argparse.ArgumentTypeError(f"{shown(text)} must end in {', '.join(_PICTURES)}")
    return Path(text)


def run(arguments: argparse.Namespace) -> None:
    if len(dict(arguments.fix)) < len(arguments.fix):
        raise ChemLabError("--fix is given twice for one name")
    where: dict[str, list[str]] = {}
    for column, label in arguments.where:
        where.setdefault(column, []).append(label)
    typed = {option.name: getattr(arguments, option.name) for kind in KINDS.values() for option in kind.options}
    result = fit_file(
        arguments.kind,
        arguments.files,
        x=arguments.x,
        y=arguments.y,
        where=where,
        pool=arguments.pool,
        decimal=arguments.decimal,
        sheet=arguments.sheet,
        table=arguments.table,
        weights=arguments.weights,
        x_min=arguments.x_min,
        x_max=arguments.x_max,
        fix=dict(arguments.fix),
        free=arguments.free,
        **{name: value for name, value in typed.items() if value is not None},
    )
    text = json.dumps(result.to_dict(), indent=2, allow_nan=False) if arguments.json else str(result)
    encoding = sys.stdout.encoding or "utf-8"  # a header may hold a sign that the terminal lacks
    print(text.encode(encoding, "backslashreplace").decode(encoding))
    if arguments.plot:
        result.plot().savefig(arguments.plot)
