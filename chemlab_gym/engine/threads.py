"""Shares the parts of a step between threads. Kernels release the GIL."""

import os
import threading
import weakref
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from queue import SimpleQueue
from typing import Any

Kernel = Callable[[tuple[Any, ...]], int]

_NUDGE = 0.002  # of the batch


class Threads:
    """Plain threads and queues: futures cost more than a step, and Numba's pools do not survive a fork.

    A sleeping thread takes a good part of a step to wake. So the workers are woken while the actions are checked, and
    the caller's share of the slots is tuned until it seldom has to sleep for theirs.
    """

    def __init__(self, threads: int, size: int) -> None:
        self._threads, self._size, self._share = threads, size, 1 / threads
        self._process: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (self._threads, self._size)

    def _start(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        for _ in range(self._threads - 1):
            threading.Thread(target=_serve, args=(self._jobs,), daemon=True).start()
            weakref.finalize(self, self._jobs.put, None)
        self._process = os.getpid()

    def run(self, kernel: Kernel, arguments: tuple[Any, ...]) -> int:
        """The sum of `kernel((*arguments, start, stop))` over parts of the batch, unless the call over none refuses."""
        if self._process != os.getpid():
            self._start()
        others = self._threads - 1
        own = min(max(int(self._share * self._size), 1), self._size - others)
        permits: SimpleQueue[bool] = SimpleQueue()
        results: SimpleQueue[int | Exception] = SimpleQueue()
        refusal = None
        try:
            for part in pairwise(own + (self._size - own) * n // others for n in range(others + 1)):
                self._jobs.put(partial(_work, kernel, arguments + part, permits, results))
            refusal = kernel((*arguments, 0, 0))
        finally:
            for _ in range(others):
                permits.put(refusal == 0)
        if refusal:
            return refusal
        total = kernel((*arguments, 0, own))
        self._share = min(self._share + (4 * _NUDGE if results.qsize() < others else -_NUDGE), 1.5 / self._threads)
        for result in [results.get() for _ in range(others)]:
            if isinstance(result, Exception):
                raise result
            total += result
        return total


def _work(kernel: Kernel, arguments: tuple[Any, ...], permits: SimpleQueue[bool], results: SimpleQueue[Any]) -> None:
    if permits.get():
        try:
            results.put(kernel(arguments))
        except Exception as error:
            results.put(error)


def _serve(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
    while job := jobs.get():
        job()
