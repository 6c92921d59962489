"""The open trials. Only the event loop's thread touches this bookkeeping."""

import asyncio
import secrets
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import TypeVar

from fastapi import HTTPException

from chemlab_gym.errors import shown
from chemlab_gym.server.limits import Limits
from chemlab_gym.server.record import Record, log
from chemlab_gym.server.trials import Trial
from chemlab_gym.server.workers import OverdueError, Workers
from chemlab_gym.text.task_sets import TaskSet

T = TypeVar("T")
Key = tuple[str, str]  # ("tasks", a task's id) for its shared bench, or ("trials", a private one's secret id)


class Bench:
    """Where one agent works on a task, one trial after another."""

    def __init__(self, key: Key, task_id: str) -> None:
        self.key, self.task_id, self.shared = key, task_id, key[0] == "tasks"
        self.trial: Trial | None = None
        self.lock = asyncio.Lock()
        self.used = time.monotonic()

    @property
    def spare(self) -> bool:
        """Whether it holds no work in progress, and so may make room for another."""
        if self.lock.locked():
            return False
        return self.trial is None or self.trial.over or (self.trial.untouched and self.shared)


class Benches:
    def __init__(self, tasks: TaskSet, limits: Limits) -> None:
        self.tasks, self.limits = tasks, limits
        self._open: OrderedDict[Key, Bench] = OrderedDict()  # the longest idle first
        self._spare: OrderedDict[Key, None] = OrderedDict()
        self._unplayed: dict[str, int] = {}  # shared trials put away before a move, to be dealt again as they were
        self._lapsed: set[str] = set()  # tasks whose shared trial went while its agent may still think it open
        self.record = Record(tasks)
        self._workers = Workers()

    def require_task(self, task_id: str) -> None:
        if task_id not in self.tasks:
            raise HTTPException(404, f"unknown task {shown(task_id)}; GET /tasks lists them")

    def add_private(self, task_id: str) -> Bench:
        self.require_task(task_id)
        self._expire()
        return self._add(("trials", secrets.token_hex(16)), task_id)

    def find(self, key: Key) -> Bench:
        self._expire()
        if key in self._open:
            return self._open[key]
        kind, name = key
        if kind == "trials":
            idle = self.limits.idle_seconds
            raise HTTPException(404, f"unknown trial {shown(name)}; a trial expires after {idle:g} s with no request")
        self.require_task(name)
        return self._add(key, name)

    def close(self, key: Key) -> None:
        self._spare.pop(key, None)
        bench = self._open.pop(key)
        if bench.shared and bench.trial is not None and bench.trial.untouched and not bench.lock.locked():
            self._unplayed[bench.task_id] = bench.trial.attempt
        else:
            self.vacate(bench)

    def close_all(self) -> None:
        for key in list(self._open):
            self.close(key)

    def vacate(self, bench: Bench) -> None:
        """Take a trial away. A shared bench then waits for `restart`, so no move meant for it lands in the next."""
        trial, bench.trial = bench.trial, None
        if trial is not None and not trial.over:
            self.record.abandon(trial)
        if trial is not None and bench.shared:
            self._lapsed.add(bench.task_id)

    def restart(self, bench: Bench) -> Trial:
        if bench.trial is not None and not bench.trial.untouched:
            self.vacate(bench)
        if bench.shared:
            self._lapsed.discard(bench.task_id)
        return self.trial_at(bench)

    @asynccontextmanager
    async def working_at(self, key: Key, changes: bool) -> AsyncIterator[Bench]:
        """Requests that change a bench take turns. One that only looks waits for nothing."""
        bench = self.find(key)
        try:
            async with bench.lock if changes else nullcontext():
                if self._open.get(key) is not bench:
                    raise HTTPException(409, "the trial was closed while this request waited its turn")
                self._spare.pop(key, None)
                yield bench
        finally:
            if self._open.get(key) is bench:
                self._touch(bench)
                if bench.spare:
                    self._spare[key] = None

    def trial_at(self, bench: Bench) -> Trial:
        """The bench's trial, or a new one."""
        if bench.trial is None:
            if bench.shared and bench.task_id in self._lapsed:
                reason = "the shared trial has ended, or expired with no request; POST configure starts a new one"
                raise HTTPException(409, reason)
            attempt = self._unplayed.pop(bench.task_id, None) if bench.shared else None
            bench.trial = self.record.open(bench.task_id, bench.shared, attempt)
        return bench.trial

    async def play(self, trial: Trial, move: Callable[[], T]) -> T:
        """Make a move in a running trial. If it fails or takes too long, the trial ends with no score."""
        if len(self._workers) >= self.limits.max_trials:
            raise HTTPException(503, "too many tool calls are running", {"Retry-After": "5"})
        self.record.move(trial)
        try:
            return await self._workers.run(move, self.limits.tool_seconds)
        except OverdueError:
            trial.failure = f"the call took more than {self.limits.tool_seconds:g} s, so the trial has no score"
            raise HTTPException(504, trial.failure) from None
        except Exception:
            # The cause goes only to the operator, as it may quote something hidden.
            log.exception("task %s, attempt %d failed", shown(trial.task_id), trial.attempt)
            trial.failure = "a tool or the scorer failed, so the trial has no score; the server's log has the cause"
            raise HTTPException(500, trial.failure) from None
        finally:
            if trial.over:
                self.record.finish(trial)

    def _add(self, key: Key, task_id: str) -> Bench:
        if len(self._open) >= self.limits.max_trials:
            if not self._spare:  # nobody's work is dropped to make room
                reason = f"{len(self._open):,} trials are open, which is the limit; DELETE those that you have left"
                raise HTTPException(429, reason, {"Retry-After": "5"})
            self.close(next(iter(self._spare)))
        bench = self._open[key] = Bench(key, task_id)
        return bench

    def _touch(self, bench: Bench) -> None:
        bench.used = time.monotonic()
        self._open.move_to_end(bench.key)

    def _expire(self) -> None:
        cutoff = time.monotonic() - self.limits.idle_seconds
        while self._open and (oldest := next(iter(self._open.values()))).used < cutoff:
            if oldest.lock.locked():
                self._touch(oldest)
            else:
                self.close(oldest.key)
