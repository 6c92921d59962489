"""Steps whose rate constants follow the Arrhenius equation."""

import math
from typing import Annotated, Any, NamedTuple, cast

from chemlab_gym.declaration.chains import Function
from chemlab_gym.declaration.quantities import Linear, Log
from chemlab_gym.errors import ChemLabError
from chemlab_gym.reactions.named import NamedNetwork
from chemlab_gym.reactions.notation import parse_step
from chemlab_gym.scoring import replaced

R, ZERO_C = 8.314462618e-3, 273.15  # kJ/(mol K)


def arrhenius(k: float, ea: float, from_C: float, to_C: float) -> float:
    return k * math.exp(ea / R * (1 / (from_C + ZERO_C) - 1 / (to_C + ZERO_C)))


def with_temperature(network: NamedNetwork, reference_C: float, time_unit: str) -> tuple[Any, Function, Function]:
    """For a family's functions, three things.

    - A record with a `k_` and an `ea_` for each step.
    - A function that makes one from the network's `Rates`, with a pair (k, Ea) in each place.
    - `rates(that record, at_C, scale_M)`, which gives the `Rates` for amounts that are shares of `scale_M`.
    """
    orders = tuple(len(parse_step(step).reactants) for step in network.steps)
    if not set(orders) <= {1, 2}:
        raise ChemLabError("one or two molecules must react in each step that follows the Arrhenius equation")
    fields: list[Any] = []
    for name, step, order in zip(network.Rates._fields, network.written, orders, strict=True):
        unit = f"L/(mol {time_unit})" if order == 2 else f"1/{time_unit}"
        constant = Log(1e-10, 1e9, f"rate constant of {step} at {reference_C:g} C", unit, domain="non-negative")
        energy = Linear(10, 200, f"activation energy of {step}", "kJ/mol")
        fields += (f"k_{name}", Annotated[float, constant]), (f"ea_{name}", Annotated[float, energy])
    record = cast(Any, NamedTuple)("Hidden", fields)
    zeros, switched_off = record(*[0.0] * len(fields)), network.Rates()

    def from_pairs(pairs: Any) -> Any:
        constants = zeros
        for step in range(len(pairs)):
            k, ea = pairs[step]
            constants = replaced(replaced(constants, 2 * step, k), 2 * step + 1, ea)
        return constants

    def rates(constants: Any, at_C: float, scale_M: float) -> Any:
        heated = switched_off
        for step in range(len(heated)):
            k = arrhenius(constants[2 * step], constants[2 * step + 1], reference_C, at_C)
            heated = replaced(heated, step, scale_M * k if orders[step] == 2 else k)
        return heated

    return record, from_pairs, rates
