"""Each episode's reward, and the table of `chemlab eval` as Inspect's metrics."""

import threading
from collections.abc import Iterator
from typing import Any

from anyio import to_thread
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from chemlab_gym.benchmark import OVERALL
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.players import BuiltIn, Played
from chemlab_gym.evaluation.results.recording import baselines, judged, scores_of
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.evaluation.results.settings import heading
from chemlab_gym.evaluation.results.tally import Row, summarise
from chemlab_gym.integrations.inspect.playing import VISITS, Visit
from chemlab_gym.text.endings import is_cut_off

STOPPED = "the sample reached one of Inspect's limits before an answer was submitted"
_NOT_METRICS = ("level", "threshold", "failures")
_inference = threading.Lock()  # it is all computation, so many at once would only take memory


@scorer(metrics=[])
def reward(shaped: bool = False) -> Scorer:
    """The metrics come from each sample's record, and so are of the score in any case."""

    async def score(state: TaskState, target: Target) -> Score | None:
        if state.uuid not in VISITS:
            raise ChemLabError("only an episode that chemlab_gym/lab's own solver has just played can be scored")
        if (visit := VISITS[state.uuid]) is None:  # `score_on_error` asks, but the error was not the model's
            return None
        outcome = visit.episode.score or visit.episode.forfeit(STOPPED)
        value = outcome.shaped if shaped else outcome.score
        return Score(value=value, explanation=outcome.text, metadata=await to_thread.run_sync(_record, visit))

    return score


def _record(visit: Visit) -> Record:
    """As in a results file, but with nothing hidden in it."""
    suite, attempt, episode, endings = visit
    record: Record = {"family": suite.name, "index": attempt[0], "repeat": attempt[1]}
    record["id"] = suite.family and suite.family.id
    counts = {"format_failures": episode.refusals, "cut_off_replies": sum(map(is_cut_off, endings))}
    played = Played.of(attempt, episode, settings=suite.settings.stored, **counts)
    if played.batch:
        with _inference:
            record |= scores_of(played.batch)[0] | judged(played.batch, False, suite.settings)[0]
            for name in suite.settings.yardsticks:
                yardstick = BuiltIn(name)
                yardstick.is_listed = False
                ((_, batch, *_),) = yardstick.play(suite, [attempt])
                assert batch is not None
                (record[name],) = baselines(batch, batch.grades)
    return record | played.notes


@metric(scores="unreduced")
def table(threshold: float) -> Metric:
    def summed_up(scores: list[SampleScore]) -> Value:
        records = [sample.score.metadata or {} for sample in scores]
        repeats = 1 + max((record["repeat"] for record in records), default=0)
        player = {"agent": "model", "agent_settings": {}, "transcript": []}
        rows = summarise((r | player | {"settings": r["settings"] | {"repeats": repeats}} for r in records), threshold)
        entries = [row for row in rows if row["family"] != OVERALL]
        metrics = {"reward": sum(row["reward"] for row in entries) / len(entries)} if entries else {}
        for row in rows:
            metrics |= {f"{heading(row['family'], row)}/{name}": value for name, value in _numbers(row)}
        return metrics

    return summed_up


def _numbers(row: Row) -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from ((f"{name}/{key}", number) for key, number in _numbers(value))
        elif isinstance(value, int | float) and name not in _NOT_METRICS:
            yield name, value
