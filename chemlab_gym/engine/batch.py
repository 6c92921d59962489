"""A batch of episodes: the Python face of the engine, beneath every interface."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine import steps
from chemlab_gym.engine.copying import fill_with_copies
from chemlab_gym.engine.gradable import probes, refuse_ungradable
from chemlab_gym.engine.jit.compiler import kernel, run_unchecked
from chemlab_gym.engine.ledger import (
    NO_AUTORESET,
    OBSERVATION_LIMIT,
    SAME_STEP,
    Evidence,
    Floats,
    Ledger,
    Outcome,
    slot_type,
)
from chemlab_gym.engine.pins import pins_of
from chemlab_gym.engine.tasks import no_pins
from chemlab_gym.engine.threads import Threads
from chemlab_gym.errors import ChemLabError, EpisodeError, refuse_unknown, shown
from chemlab_gym.options import MAX_BUDGET, MAX_COUNT, Options, factor, stream_keys, whole_number

MAX_BYTES = 2**34
NOT_STARTED, OVER = 2, 1
RESET_OPTIONS = ("index", "noise", "replicate", "tolerance")
_FLOAT32, BOOL, _KEY = np.dtype(np.float32), np.dtype(np.bool_), np.dtype("<u8")
_as_outcome, _as_ledger = partial(tuple.__new__, Outcome), partial(tuple.__new__, Ledger)
_empty = np.empty  # in a small batch, making a step's arrays costs as much as its chemistry
Slots = slice | NDArray[np.intp]


def _column(name: str) -> Any:
    return property(lambda self: self._ledger.slots[name].copy())


@lru_cache(64)
def _blank(family: Family, budget: int, split: str, reward: str, noise: float, tolerance: float, replicate: int) -> Any:
    """What batches of one kind have in common, which would take longer to work out than a `Lab` takes to play."""
    turns = family.apparatus.turns(budget)
    if not 0 < turns <= MAX_BUDGET:
        raise ChemLabError(f"a budget of {budget:,} pays for {turns:,} operations; 1 to {MAX_BUDGET:,} will do")
    slot = np.zeros(1, slot_type(family))
    slot["over"], slot["budget"] = NOT_STARTED, budget
    slot["is_train"], slot["is_shaped"] = split == "train", reward == "shaped"
    slot["next_noise"], slot["next_tolerance"], slot["replicate"] = noise, tolerance, replicate
    action = 1 + len(family.settings) + len(family.answers)
    observation = 1 + len(family.given) + len(family.apparatus.shown) + turns * family.entry_size
    row = len(family.settings) + family.apparatus.width
    return turns, action, observation, row, bytearray(slot.tobytes()), no_pins(family)


class Batch:
    def __init__(self, family: Family, size: int, options: Options, threads: int = 1, *, probed: bool = True) -> None:
        """Pins and ranges are tried out on a few tasks. Unless `probed`, the caller is to `require_gradable`."""
        self.family = family = family.at_level(options.level)
        self.size, self.options, self.budget = size, options, options.budget or family.budget
        self.split_noise = family.challenge_noise if options.split == "challenge" else 1
        terms = options.split, options.reward, options.noise * self.split_noise, options.tolerance, options.replicate
        # `turns` is the most operations in an episode.
        self.turns, self.action_size, self.observation_size, row, slot, pins = _blank(family, self.budget, *terms)
        if size * (256 + 16 * self.observation_size) > MAX_BYTES:
            raise ChemLabError(f"{size:,} environments with a budget of {self.budget:,} need over 16 GB")
        self._shape, self._observed, self._graded = (
            (size, self.action_size),
            (size, self.observation_size),
            (1 + len(family.info_names), size),
        )
        self._ledger = _as_ledger(
            (
                np.frombuffer(slot * size, slot_type(family)),  # three times as fast as `repeat`
                np.zeros((size, self.turns, row)),
                np.zeros(self._observed, _FLOAT32),
                pins_of(family, options) if options.given or options.hidden else pins,
            )
        )
        self._workers = Threads(threads, size) if threads > 1 else None
        self.started = False  # whether every slot has a seed
        self.noise = np.empty(size)  # as the user set it, without the split's factor
        self.noise.fill(options.noise)
        if probed and (options.given or options.hidden):
            self._probe(family, options.split, self._ledger.pins.tobytes(), len(pins))

    @staticmethod
    @lru_cache(256)
    def _probe(family: Family, split: str, pins: bytes, rows: int) -> None:
        batch = Batch(family, probes(family), Options(split))
        batch._ledger = batch._ledger._replace(pins=np.frombuffer(pins).reshape(rows, -1).copy())
        batch.begin(0, np.arange(batch.size))
        refuse_ungradable(family, batch.right_answers, batch.grades_for)

    def require_gradable(self) -> None:
        """Refuse pins or ranges under which one of the running tasks has no right answer."""
        if self.options.given or self.options.hidden:
            refuse_ungradable(self.family, self.right_answers, self.grades_for)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_kernel")}

    def action_space(self) -> "Box[Any]":
        return Box(-1, 1, (self.action_size,), np.float32)

    def observation_space(self) -> "Box[Any]":
        return Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (self.observation_size,), np.float32)

    def configure(self, options: Mapping[str, Any], where: Slots = slice(None)) -> None:
        """Set `noise`, `tolerance` or `replicate` for the episodes to come."""
        refuse_unknown("reset option", options, RESET_OPTIONS)
        noise, tolerance, replicate, index = map(options.get, ("noise", "tolerance", "replicate", "index"))
        if index is not None:
            whole_number("index", index, 0, MAX_COUNT)
        self._configure(
            where,
            None if noise is None else factor("noise", noise),
            None if tolerance is None else factor("tolerance", tolerance),
            None if replicate is None else whole_number("replicate", replicate, 0, MAX_COUNT),
        )

    def configured(self, name: str, where: Slots = slice(None)) -> list[Any]:
        """Each slot's `noise`, `tolerance` or `replicate` for the episodes to come."""
        slots = self._ledger.slots
        values = {"noise": self.noise, "tolerance": slots["next_tolerance"], "replicate": slots["replicate"]}
        return list(values[name][where].tolist())

    def _configure(self, where: Slots, noise: float | None, tolerance: float | None, replicate: int | None) -> None:
        slots = self._ledger.slots
        if noise is not None:
            self.noise[where] = noise
            slots["next_noise"][where] = noise * self.split_noise
        if tolerance is not None:
            slots["next_tolerance"][where] = tolerance
        if replicate is not None:
            slots["replicate"][where] = replicate

    def reset(
        self,
        seeds: Sequence[Any] | None = None,
        options: Mapping[str, Any] | None = None,
        mask: NDArray[np.bool_] | None = None,
    ) -> None:
        """Start the next task in each slot, or the first task of the slot's seed where it has one."""
        where = np.arange(self.size) if mask is None else np.flatnonzero(mask)
        slots = self._ledger.slots
        unseeded = slots["over"][where] == NOT_STARTED
        fresh = {}
        if seeds is not None or unseeded.any():
            for i, needs_seed in zip(where.tolist(), unseeded.tolist(), strict=True):
                if seeds is not None and seeds[i] is not None:
                    fresh[i] = self._keys(whole_number("seed", seeds[i]))
                elif needs_seed:
                    fresh[i] = self._keys(secrets.randbits(128))
        if options:
            self.configure(options, where)
        if fresh:
            slots["keys"][list(fresh)] = np.frombuffer(b"".join(fresh.values()), _KEY).reshape(-1, 3)
            slots["next_index"][list(fresh)] = 0
        if options and options.get("index") is not None:
            slots["next_index"][where] = options["index"]
        for start, stop in [(0, self.size)] if mask is None else [(i, i + 1) for i in where.tolist()]:
            self.restart_kernel((self._ledger, start, stop))
        self.started = self.started or mask is None or not (slots["over"] == NOT_STARTED).any()

    def begin(self, seed: int, indices: ArrayLike, replicates: ArrayLike | None = None) -> None:
        """Start the tasks of one seed at these indices, one in each slot."""
        slots = self._ledger.slots
        slots["keys"] = np.frombuffer(self._keys(seed), _KEY)
        slots["next_index"] = indices
        if replicates is not None:
            slots["replicate"] = replicates
        run_unchecked(self.family, steps.restart, (self._ledger, 0, self.size))
        self.started = True

    def copies(self, count: int) -> "Batch":
        """A new batch with all these episodes as they stand, `count` times over. Like actions give like readings."""
        other = Batch(self.family, count * self.size, self.options, probed=False)
        fill_with_copies(self.family, self._ledger, other._ledger)
        other.started, other.noise = self.started, np.tile(self.noise, count)
        return other

    def _keys(self, seed: int) -> bytes:
        return stream_keys(self.family.stream, self.options.split, self.options.salt, seed)

    def new_outcome(self, mode: int) -> Outcome:
        observations = _empty(self._observed, _FLOAT32)
        final = _empty(self._observed, _FLOAT32) if mode == SAME_STEP else observations
        return _as_outcome((observations, final, _empty(self._graded), _empty(self.size, BOOL)))

    @cached_property
    def step_kernel(self) -> Callable[[tuple[Any, ...]], int]:
        """Takes (ledger, flat contiguous float32 actions, outcome, autoreset mode, start, stop)."""
        example = self._ledger, np.empty(0, np.float32), self.new_outcome(NO_AUTORESET), 0, 0, 0
        return kernel(self.family, steps.step).unchecked(*example)

    @cached_property
    def restart_kernel(self) -> Callable[[tuple[Any, ...]], None]:
        """Takes (ledger, start, stop)."""
        return kernel(self.family, steps.restart).unchecked(self._ledger, 0, 0)

    def bound(self) -> tuple[Any, ...]:
        """For a batch of one whose step must cost no more than its kernel: both kernels, the state to pass them, an
        outcome to fill, and views of its observation and its grade."""
        outcome = self.new_outcome(NO_AUTORESET)
        views = self._ledger.observations[0], outcome.grades[:, 0].data
        return self.step_kernel, self.restart_kernel, self._ledger, outcome, *views

    def flat_actions(self, actions: Any, shape: tuple[int, ...]) -> NDArray[np.float32]:
        """Box actions as the kernel takes them."""
        try:
            array = np.asarray(actions)
        except ValueError:
            array = np.empty(0, object)
        if array.dtype.kind not in "fiu":
            raise ChemLabError(f"a Box action must be an array of numbers, not {shown(actions)}")
        if array.shape != shape:
            raise ChemLabError(f"a Box action must have shape {shape}, not {array.shape}")
        if array.dtype != np.float32:
            # Clip first, or a large finite value would become infinite.
            array = np.where(np.isfinite(array), np.clip(array, -1.0, 1.0), array).astype(np.float32)
        flat: NDArray[np.float32] = array.ravel()
        return flat

    def step(self, actions: Any, mode: int) -> tuple[Outcome, int]:
        """Apply a Box action to each slot. Gives the outcome, and how many episodes ended."""
        if type(actions) is np.ndarray and actions.dtype is _FLOAT32 and actions.shape == self._shape:
            flat = actions.ravel()
        else:
            flat = self.flat_actions(actions, self._shape)
        if not self.started:
            raise self.not_running(int(self._ledger.slots["over"].argmax()))
        outcome = self.new_outcome(mode)
        if self._workers is None:
            ended = self.step_kernel((self._ledger, flat, outcome, mode, 0, self.size))
        else:
            ended = self._workers.run(self.step_kernel, (self._ledger, flat, outcome, mode))
        if ended < 0:
            raise self.refusal(flat)
        return outcome, ended

    def refusal(self, actions: NDArray[np.float32]) -> ChemLabError:
        """Why the kernel refused a step."""
        bad = np.flatnonzero(~np.isfinite(actions))
        if bad.size:
            slot, entry = divmod(int(bad[0]), self.action_size)
            name = ("submit flag", *self.family.settings, *self.family.answers)[entry]
            return ChemLabError(f"{self._in(slot)}action[{entry}] ({name}) is {actions[bad[0]]}; it must be finite")
        return self.not_running(int(np.flatnonzero(self._ledger.slots["over"])[0]))

    def not_running(self, slot: int) -> EpisodeError:
        state = "has not started" if self._ledger.slots["over"][slot] == NOT_STARTED else "is over"
        return EpisodeError(f"{self._in(slot)}the episode {state}; call reset()")

    def _in(self, slot: int) -> str:
        return f"slot {slot}: " if self.size > 1 else ""

    def measure(self, settings: Floats, in_box: bool = False) -> bool:
        """Perform an operation in each slot that allows it; NaN stands for none. Gives whether any slot did.

        The settings are values, or `in_box` the positions that a Box action has.
        """
        refusals = np.empty(self.size, np.int64)
        kernel(self.family, steps.perform_at)(self._ledger, np.ascontiguousarray(settings), 0, 1, in_box, refusals)
        return not refusals.all()

    def submit(self, answers: Floats) -> None:
        """Grade a valid answer in each slot."""
        kernel(self.family, steps.submit_as)(self._ledger, answers, 0)

    def grades_for(self, answers: Floats) -> Floats:
        """What `submit` would give, with the episodes left as they are."""
        trial = self._ledger._replace(slots=self._ledger.slots.copy())
        kernel(self.family, steps.submit_as)(trial, np.ascontiguousarray(answers), 0)
        grades: Floats = trial.slots["grade"]
        return grades

    def right_answers(self) -> Floats:
        answers = np.empty((self.size, len(self.family.answers)))
        kernel(self.family, steps.solve)(self._ledger, answers, 0)
        return answers

    def evidence(self) -> Evidence:
        slots = self._ledger.slots
        taken = slots["taken"].astype(np.int64)
        return Evidence(
            slots["given"].copy(), self._ledger.readings, taken, slots["tolerance"].copy(), slots["left"].copy()
        )

    @property
    def observations(self) -> NDArray[np.float32]:
        return self._ledger.observations.copy()

    hidden: Floats = _column("hidden")
    benches: Floats = _column("bench")  # with their hidden fields
    answers: Floats = _column("answer")  # NaN after a forfeit
    grades: Floats = _column("grade")  # the reward, then the family's `info_names`
    over: NDArray[np.int32] = _column("over")
    begun: NDArray[np.uint64] = _column("next_index")  # one more than the index of each slot's task
