"""A + B gives P, and each of four kinds of side reaction is absent or takes one of two forms.

Amounts are shares of the A charged, and time is in minutes. Each side reaction is set against the wanted one at a
temperature T0 where that has a useful rate, so that it matters there.
"""

from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.quantities import Choice, Linear, LogNormal
from chemlab_gym.reactions.heating import arrhenius
from chemlab_gym.reactions.named import NamedNetwork

A_M, USEFUL_PER_MIN = 0.25, 0.05
FIRST_FORM, SECOND_FORM = 1, 2

ROUTES = {"plain": "A + B -> P", "helped": "A + 2 B -> P + B"}
ISOMERS = {"misplaced": "A + B -> isomer", "rearranged": "A -> isomer"}
HEAVIES = {"added_again": "P + B -> heavies", "coupled": "P + A -> heavies"}
TARS = {"paired": "2 B -> tar", "decayed": "B -> tar"}
FRAGMENTS = {"cracked": "P -> fragments", "cleaved": "P + B -> fragments + B"}

STEPS = NamedNetwork(
    ROUTES | ISOMERS | HEAVIES | TARS | FRAGMENTS | {"feed": "pump -> pump + B"},
    species=["A", "B", "P", "isomer", "heavies", "fragments", "tar", "pump"],
    follow_traces=False,
)

MODEL = (
    "mass action in the steps that are there, with amounts as shares of the A charged. At T0 the step to P has k = "
    f"{USEFUL_PER_MIN} /min, and each other step has that times its ratio. Each k follows the Arrhenius equation, with "
    "ea_kj_mol plus the step's gap. 2 B -> tar uses B at 2 k B^2"
)


def _side(steps: dict[str, str], label: str) -> Choice:
    return Choice(("none", *steps.values()), f"the step to {label}")


def _ratio(name: str, steps: dict[str, str], median: float) -> LogNormal:
    return LogNormal(median, 0.9, "its ratio", when=(name, *steps.values()))


def _gap(name: str, steps: dict[str, str], low: float, high: float) -> Linear:
    return Linear(low, high, "its gap", "kJ/mol", when=(name, *steps.values()))


class Hidden(NamedTuple):
    route: Annotated[float, Choice(tuple(ROUTES.values()), "the step to P")]
    working_C: Annotated[float, Linear(5, 160, "T0", "C")]
    ea_kj_mol: Annotated[float, Linear(65, 100, "activation energy of the step to P", "kJ/mol")]
    isomer: Annotated[float, _side(ISOMERS, "the isomer")]
    isomer_ratio: Annotated[float, _ratio("isomer", ISOMERS, 0.15)]
    isomer_gap: Annotated[float, _gap("isomer", ISOMERS, -25, 35)]
    heavies: Annotated[float, _side(HEAVIES, "the heavies")]
    heavies_ratio: Annotated[float, _ratio("heavies", HEAVIES, 0.15)]
    heavies_gap: Annotated[float, _gap("heavies", HEAVIES, -15, 35)]
    tar: Annotated[float, _side(TARS, "tar")]
    tar_ratio: Annotated[float, _ratio("tar", TARS, 0.4)]
    tar_gap: Annotated[float, _gap("tar", TARS, 10, 60)]
    fragments: Annotated[float, _side(FRAGMENTS, "fragments")]
    fragments_ratio: Annotated[float, _ratio("fragments", FRAGMENTS, 0.06)]
    fragments_gap: Annotated[float, _gap("fragments", FRAGMENTS, 10, 60)]


def _both_forms(hidden: Hidden, at_C: float, form: float, ratio: float, gap: float) -> tuple[float, float]:
    k = arrhenius(USEFUL_PER_MIN * ratio, hidden.ea_kj_mol + gap, hidden.working_C, at_C)
    return k if form == FIRST_FORM else 0.0, k if form == SECOND_FORM else 0.0


def rates(hidden: Hidden, at_C: float) -> Any:
    plain, helped = _both_forms(hidden, at_C, FIRST_FORM + hidden.route, 1.0, 0.0)
    misplaced, rearranged = _both_forms(hidden, at_C, hidden.isomer, hidden.isomer_ratio, hidden.isomer_gap)
    added_again, coupled = _both_forms(hidden, at_C, hidden.heavies, hidden.heavies_ratio, hidden.heavies_gap)
    paired, decayed = _both_forms(hidden, at_C, hidden.tar, hidden.tar_ratio, hidden.tar_gap)
    cracked, cleaved = _both_forms(hidden, at_C, hidden.fragments, hidden.fragments_ratio, hidden.fragments_gap)
    return STEPS.Rates(plain, helped, misplaced, rearranged, added_again, coupled, paired, decayed, cracked, cleaved)


def wanted_rate(k: Any, amounts: Any) -> Any:
    return (k.plain + k.helped * amounts.B) * amounts.A * amounts.B
