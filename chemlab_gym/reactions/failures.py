"""Why a solve gives no result. The solver returns one of these codes, and its callers raise."""

from chemlab_gym.errors import ChemLabError

BAD_CONSTANT, BAD_START, BAD_TIMES, BAD_TOLERANCE, RUNAWAY, STALLED = range(1, 7)
CODES = 8  # a status is its code, plus this times the first row that may have failed

TIGHTEST, LOOSEST = 1e-12, 1e-2
MAX_CONCENTRATION = 1e50
MAX_ATTEMPTS = 1_000_000  # between two output times


class SolveError(ChemLabError):
    """The input was valid, but the concentrations could not be followed to the last time."""


def raise_for(status: int) -> None:
    """Compiled code can raise only fixed text, so each cause has its own line."""
    code = status % CODES
    if code == BAD_CONSTANT:
        raise ChemLabError("a rate constant is negative or not finite")
    if code == BAD_START:
        raise ChemLabError("a starting concentration is negative, above 1e50 or not a number")
    if code == BAD_TIMES:
        raise ChemLabError("times must be finite, at least 0 and in rising order")
    if code == BAD_TOLERANCE:
        raise ChemLabError("rtol must be from 1e-12 to 0.01")
    if code == RUNAWAY:
        raise SolveError("the solve failed: a concentration grows without bound (it passed 1e50)")
    if code == STALLED:
        raise SolveError(
            "the solve failed: a million time steps did not reach the next time; the network oscillates too fast, "
            "or its rates span more than floating point can hold"
        )
