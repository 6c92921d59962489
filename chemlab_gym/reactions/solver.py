"""The solver's program: it checks the input, chooses time steps, and records the concentrations.

It is traced once with one lane, for single solves, and once with many, for batches.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce

from chemlab_gym.engine.jit.tracing import Memory, Program, Value, Variable
from chemlab_gym.reactions import failures
from chemlab_gym.reactions.elimination import Factors
from chemlab_gym.reactions.mass_action import Matrix, Scheme, mass_action
from chemlab_gym.reactions.rodas import rodas4

# Steps aim well below the error at which they are rejected, since a rejection is the only thing that makes the result
# jump as a constant changes.
_SAFETY, _REJECTED = 0.9, 4.0
_MOST_SHRINKING, _MOST_GROWTH = 0.1, 3.0
_SLACK = 3.0  # the error that is estimated is the third-order result's, but the fourth-order one is kept
_EXTREME = 1e5  # a time step, over the shortest time in which anything happens
_TRACE = 1e-3
_SOLVENT_CHANGE = 0.01  # the largest start is a solvent while nothing has changed by more than this share of it
_ROUNDING = 1e-12  # far more than one rounding, since thousands of steps may each add one


def write_solver(scheme: Scheme, size: int, follow_traces: bool, program: Program) -> None:
    constants, starts, times, out = program.arrays
    row_count, time_count, rtol = program.scalars
    _require(program, (rtol >= failures.TIGHTEST) & (rtol <= failures.LOOSEST), program.whole(failures.BAD_TOLERANCE))
    with program.each(row_count, program.lanes) as first:
        rows = [(first + lane).at_most(row_count - 1) for lane in range(program.lanes)]
        status, k, start = first * failures.CODES, program.scratch(len(scheme)), program.scratch(size)
        _read(program, constants, rows, k, len(scheme), math.inf, status + failures.BAD_CONSTANT)
        _read(program, starts, rows, start, size, failures.MAX_CONCENTRATION, status + failures.BAD_START)
        flask = _Flask(program, scheme, k, [start[i] for i in range(size)], program.spread(rtol), status, follow_traces)
        clock = Variable(rtol.like(0))
        with program.each(time_count) as moment:
            time = times[moment]
            _require(program, (time >= clock.get()) & (time < math.inf), status + failures.BAD_TIMES)
            flask.wait(program.spread(time - clock.get()))
            clock.set(time)
            for species, concentration in enumerate(flask.y):
                start[species] = concentration.get()
            with program.each(size) as index:
                for lane, row in enumerate(rows):
                    out[(row * time_count + moment) * size + index] = program.lane(start[index], lane)
    program.finish(program.whole(0))


class _Flask:
    def __init__(
        self,
        program: Program,
        scheme: Scheme,
        k: Memory,
        start: list[Value],
        rtol: Value,
        status: Value,
        follow_traces: bool,
    ) -> None:
        self._program, self._rtol, self._status = program, rtol, status
        self._law = mass_action(program, scheme, len(start), k)
        largest = reduce(Value.at_least, start).at_least(1e-200)
        self._lowest_trace, self._per_solvent_change = largest * 1e-12, 1 / (largest * _SOLVENT_CHANGE)
        self._trace = _trace_level(start, largest).at_least(self._lowest_trace)
        self._start, self._change = start, Variable(rtol.like(0))
        self._peaks = [Variable(value) for value in start] if follow_traces else []
        self.y = [Variable(value) for value in start]
        self._h = Variable(0.5 * rtol.rough_root(2) / _pace(program, self._law.jacobian(start)))

    def wait(self, duration: Value) -> None:
        program, left, attempts = self._program, Variable(duration), Variable(self._program.whole(0))
        with program.as_long_as(lambda: left.get() > 0):
            self._attempt(left)
            attempts.set(attempts.get() + 1)
            highest = reduce(Value.at_least, [value.get() for value in self.y])
            _require(program, highest < failures.MAX_CONCENTRATION, self._status + failures.RUNAWAY)
            _require(program, attempts.get() < failures.MAX_ATTEMPTS, self._status + failures.STALLED)

    def _attempt(self, left: Variable) -> None:
        """Try one time step, and choose the length of the next. A lane with no time left stays as it is."""
        y, planned, running = [value.get() for value in self.y], self._h.get(), left.get() > 0
        h = planned.at_most(left.get())
        jacobian = self._law.jacobian(y)
        extreme = h * _pace(self._program, jacobian) > _EXTREME
        rough, corrections, factors = rodas4(partial(self._slopes, extreme), jacobian, y, h)
        new = [value + correction for value, correction in zip(rough, corrections, strict=True)]
        traces = self._traces(y, rough, left.get() / h)
        by_species = enumerate(zip(y, rough, corrections, traces, strict=True))
        errors = [self._error(species, *values, factors) for species, values in by_species]
        squared = _sum([error * error for error in errors]).at_most(1e300)
        accepted = running & (squared < _REJECTED**2)
        for variable, before, after in zip(self.y, y, new, strict=True):
            variable.set(accepted.choose(after.at_least(0), before))
        left.set(accepted.choose(left.get() - h, left.get()))
        ideal = h * (_SAFETY / squared.rough_root(3)).at_least(_MOST_SHRINKING).at_most(_MOST_GROWTH)
        # A step that an output time cut short changes the plan in proportion, which keeps the result continuous.
        share = h / planned
        blended = ideal.fma(share, planned - h)
        self._h.set(accepted.choose(blended, running.choose(ideal, planned)))

    def _slopes(self, extreme: Value, y: Sequence[Value]) -> list[Value]:
        """Over a very long step, the rounding in a sum of fast rates would outweigh the slow ones, and move mass."""
        slopes = [Variable(slope) for slope in self._law.slopes(y, exact=False)]
        with self._program.when(extreme, likely=False):
            for slope, exact in zip(slopes, self._law.slopes(y, exact=True), strict=True):
                slope.set(extreme.choose(exact, slope.get()))
        return [slope.get() for slope in slopes]

    def _traces(self, y: list[Value], rough: list[Value], steps_left: Value) -> list[Value]:
        """For each species, the concentration below which its errors are held to `rtol` of that.

        A solvent must not set it. So it is at most the species' own size, until that falls from its peak to a small
        share of the largest change in any species. Sizes and changes are judged by where they are heading, since to
        follow them up from 0 would take many steps.
        """
        if not self._peaks:
            return [self._trace] * len(y)
        for peak, before, start in zip(self._peaks, y, self._start, strict=True):
            peak.set(peak.get().at_least(before))
            self._change.set(self._change.get().at_least(abs(before - start)))
        ahead = [(after - before) * steps_left for before, after in zip(y, rough, strict=True)]
        change = reduce(Value.at_least, map(abs, ahead), self._change.get())
        turnover = change * self._per_solvent_change  # above 1 there is no solvent, and the bound fades, to save steps
        level = change * _TRACE * (turnover * turnover).at_least(1)
        return [
            (before + rise).at_least(peak.get().at_most(level)).at_most(self._trace).at_least(self._lowest_trace)
            for peak, before, rise in zip(self._peaks, y, ahead, strict=True)
        ]

    def _error(
        self, species: int, before: Value, rough: Value, correction: Value, trace: Value, factors: Factors
    ) -> Value:
        """A step's error in one species, as a share of what is allowed."""
        error = abs(correction)
        if (cancellation := factors.cancellations.get(species)) is not None:
            # Over a step that is 1e10 times as long as an equilibrium takes, rounding is what limits the accuracy.
            error = abs((rough - before) * (cancellation * _ROUNDING)).at_least(error)
        error = (-(rough + correction)).at_least(error)  # falling below 0 is an error too
        # A pivot below 1 marks a species that multiplies itself. However little there is of it, it will matter.
        trace = trace * factors.pivots[species].fma(1000, -998).at_most(1).at_least(1e-60)
        return error * (1 / ((rough.at_least(before) + trace) * (self._rtol * _SLACK)))


def _pace(program: Program, jacobian: Matrix) -> Value:
    """About 1 over the shortest time in which anything happens."""
    return _sum([program.number(1e-300), *(abs(entry) for (row, column), entry in jacobian.items() if row == column)])


def _trace_level(start: list[Value], largest: Value) -> Value:
    """No concentration above this counts as a trace. It follows the start, so units do not matter."""
    smallest = reduce(Value.at_most, [(value > 0).choose(value, largest) for value in start])
    return (smallest * 0.1).at_most(largest * _TRACE)


def _sum(terms: list[Value]) -> Value:
    """By halves, so that the additions do not wait for each other."""
    half = len(terms) // 2
    return _sum(terms[:half]) + _sum(terms[half:]) if half else terms[0]


def _read(
    program: Program, source: Memory, rows: list[Value], target: Memory, count: int, limit: float, status: Value
) -> None:
    with program.each(count) as index:
        value = target[index] = program.join([source[row * count + index] for row in rows])
        _require(program, (value >= 0) & (value < limit), status)


def _require(program: Program, condition: Value, status: Value) -> None:
    with program.when(~condition, likely=False):
        program.finish(status)
