"""One time step of Rodas4, a Rosenbrock method of order 4 that is stable however stiff the equations are.

The method and its coefficients are from Hairer and Wanner, Solving Ordinary Differential Equations II (1996), VI.4.
"""

from collections.abc import Callable, Sequence

from chemlab_gym.engine.jit.tracing import Value
from chemlab_gym.reactions.elimination import Factors
from chemlab_gym.reactions.mass_action import Matrix

_GAMMA = 0.25
_A = (
    (),
    (1.544,),
    (0.9466785280815826, 0.2557011698983284),
    (3.314825187068521, 2.896124015972201, 0.9986419139977817),
    (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950),
    (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1.0),
)
_C = (
    (),
    (-5.6688,),
    (-2.430093356833875, -0.2063599157091915),
    (-0.1073529058151375, -9.594562251023355, -20.47028614809616),
    (7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160),
    (8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054),
)


def rodas4(
    slopes: Callable[[Sequence[Value]], list[Value]], jacobian: Matrix, y: Sequence[Value], h: Value
) -> tuple[list[Value], list[Value], Factors]:
    """The state after a time `h` to third order, the correction that makes it fourth order, and I - h J / 4."""
    scale = h * _GAMMA
    matrix = {(i, i): h.like(1) for i in range(len(y))}
    for (row, column), entry in jacobian.items():
        matrix[row, column] = entry.fma(-scale, 1) if row == column else entry * -scale
    factors = Factors(matrix, len(y))
    stages: list[list[Value]] = []
    for a, c in zip(_A, _C, strict=True):
        point = _combine(y, a, stages)
        memory = _combine([h.like(0)] * len(y), [_GAMMA * weight for weight in c], stages)
        stages.append(
            factors.solve([slope.fma(scale, past) for slope, past in zip(slopes(point), memory, strict=True)])
        )
    return point, stages[-1], factors


def _combine(base: Sequence[Value], weights: Sequence[float], stages: list[list[Value]]) -> list[Value]:
    total = list(base)
    for weight, stage in zip(weights, stages, strict=True):
        total = [term.fma(weight, value) for term, value in zip(stage, total, strict=True)]
    return total
