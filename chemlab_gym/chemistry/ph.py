"""The pH of a real solution."""

from collections.abc import Mapping
from numbers import Real

from chemlab_gym.chemistry.buffers import BUFFERS
from chemlab_gym.chemistry.equilibria import BUFFER_INDEX, buffer_system, charge_balance, debye_huckel_a, from_pk, pkw
from chemlab_gym.errors import ChemLabError, shown, unknown

TEMPERATURE_LIMITS_K = (273.15, 323.15)
MAX_IONIC_STRENGTH = 0.5
MAX_TOTAL = 5.0

_SOLUTES = {name.lower(): name for name in (*BUFFERS, "Na", "K", "Cl")}


def solution_ph(totals: Mapping[str, float], temperature_K: float = 298.15) -> float:
    """The pH of buffers and strong ions in water, by charge balance with Davies activities and pKa(T).

    `totals` gives each solute in mol/kg (close to mol/L), over all its forms. The keys, in any case, are
    those of `chemlab_gym.chemistry.buffers.BUFFERS`, and `Na`, `K` and `Cl`. Equal parts of NaH2PO4 and Na2HPO4:

    >>> round(solution_ph({"phosphate": 0.05, "Na": 0.075}), 2)
    6.88

    The model holds from 0 to 50 C and is good to a few hundredths up to an ionic strength of 0.1. It has no
    ion pairs and no gas phase. Above an ionic strength of 0.5 the Davies equation fails, and so does this.
    """
    temperature_K = _within("temperature_K", temperature_K, *TEMPERATURE_LIMITS_K, "K")
    amounts = _amounts(totals)
    cations, anions = amounts.pop("Na", 0.0) + amounts.pop("K", 0.0), amounts.pop("Cl", 0.0)
    # The solver starts from the first system, so the main one leads; water alone is a buffer at no strength.
    names = sorted(amounts, key=lambda name: (-amounts[name], name)) or ["acetate"]
    systems = tuple(buffer_system(BUFFER_INDEX[name], amounts.get(name, 0.0), temperature_K) for name in names)
    kw = from_pk(pkw(temperature_K))
    ph, ionic_strength = charge_balance(systems, cations, anions, kw, debye_huckel_a(temperature_K))
    if ionic_strength > MAX_IONIC_STRENGTH * (1 + 1e-3):  # water's own ions must not tip 0.5 mol/kg over
        raise ChemLabError(
            f"the ionic strength is above {MAX_IONIC_STRENGTH} mol/kg, where the Davies equation fails; "
            "dilute the solution, and check that the totals are in mol/kg"
        )
    return ph


def _amounts(totals: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(totals, Mapping):
        raise ChemLabError(f"totals must be a dict such as {{'acetate': 0.1, 'Na': 0.05}}, not {shown(totals)}")
    amounts: dict[str, float] = {}
    for key, total in totals.items():
        name = _SOLUTES.get(str(key).lower())
        if name is None:
            raise unknown("solute", key, _SOLUTES.values())
        if name in amounts:
            raise ChemLabError(f"{name} is given twice")
        amounts[name] = _within(name, total, 0.0, MAX_TOTAL, "mol/kg")
    return amounts


def _within(name: str, value: float, low: float, high: float, unit: str) -> float:
    if isinstance(value, bool) or not isinstance(value, float | Real) or not low <= value <= high:
        raise ChemLabError(f"{name} must be a number from {low:g} to {high:g} {unit}, not {shown(value)}")
    return float(value)
