"""The record of every attempt, and the rule for which of them count."""

import logging
from collections import Counter, deque

from chemlab_gym.server.trials import Json, Trial
from chemlab_gym.text.task_sets import TaskSet

MAX_FINISHED = 10_000
log = logging.getLogger("chemlab.server")


class Record:
    """A trial of a pinned task counts only if it ends before any other trial of that task makes a move."""

    def __init__(self, tasks: TaskSet) -> None:
        self._tasks = tasks
        self._attempts: Counter[str] = Counter()
        self._first: dict[str, Trial | None] = {}  # of each pinned task, the first trial to move; None once it ends
        self._finished: deque[Json] = deque(maxlen=MAX_FINISHED)

    def open(self, task_id: str, shared: bool, attempt: int | None = None) -> Trial:
        """By default the task's next attempt."""
        if attempt is None:
            attempt = self._attempts[task_id]
            self._attempts[task_id] += 1
        episode = self._tasks.deal(task_id, attempt)
        return Trial(task_id, attempt, episode, shared=shared, counts=task_id not in self._first)

    def move(self, trial: Trial) -> None:
        """Call this before each move."""
        if (
            self._tasks.is_pinned(trial.task_id)
            and (first := self._first.setdefault(trial.task_id, trial)) is not trial
        ):
            trial.counts = False
            if first is not None:
                first.counts = False

    def abandon(self, trial: Trial) -> None:
        """Leaving a sample after one look at it counts, or an agent could look for an easy one."""
        if trial.untouched and (self._tasks.is_pinned(trial.task_id) or not trial.prompted):
            trial.counts = False
        trial.abandoned = True
        self.finish(trial)

    def finish(self, trial: Trial) -> None:
        if self._first.get(trial.task_id) is trial:
            self._first[trial.task_id] = None
        self._finished.append(trial.summary())
        outcome = trial.status, trial.score and trial.score.score, "" if trial.counts else ", does not count"
        log.info("task %r, attempt %d: %s, score %r%s", trial.task_id, trial.attempt, *outcome)

    def finished(self, task_id: str) -> dict[str, Json]:
        """By id, in the order of their ending."""
        return {summary["trial_id"]: summary for summary in self._finished if summary["task_id"] == task_id}
