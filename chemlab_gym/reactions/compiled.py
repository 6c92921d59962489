"""A network's solver as machine code, made on first use."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from chemlab_gym.engine.jit.routines import Routine
from chemlab_gym.reactions.failures import raise_for
from chemlab_gym.reactions.mass_action import Scheme
from chemlab_gym.reactions.solver import write_solver

_SOURCES = ("elimination.py", "failures.py", "mass_action.py", "rodas.py", "solver.py")


@cache
def routine(scheme: Scheme, size: int, follow_traces: bool, lanes: int) -> Routine:
    sources = [Path(__file__).with_name(name).read_bytes() for name in _SOURCES]
    return Routine(partial(write_solver, scheme, size, follow_traces), lanes, (scheme, size, follow_traces, sources))


@cache
def kernel_methods(scheme: Scheme, size: int, follow_traces: bool, default_rtol: float) -> dict[str, Any]:
    """What `Network.simulate` and `Network.advance` are inside a kernel."""
    call = routine(scheme, size, follow_traces, 1).in_kernels({"k": len(scheme), "start": size}, size)

    def simulate(k: Any, start: Any, times: Any, rtol: float = default_rtol) -> Any:
        status, result = call(k, start, times, rtol)
        raise_for(status)
        return result

    def advance(k: Any, start: Any, duration: float, rtol: float = default_rtol) -> Any:
        return simulate(k, start, (duration,), rtol)[0]

    return {"simulate": simulate, "advance": advance}
