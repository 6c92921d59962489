"""Score agents on the same tasks, beside what Bayesian inference achieves.

An agent is blind, random, classical, fixed, reference, informed or oracle; sb3:PATH, a saved policy;
llm:MODEL, a language model behind --base-url; or MODULE:FUNCTION, which plays a Lab.
Loading an sb3: model runs code in it, so load only files that you trust.

In the table, "expected" is the reward of the agent's answer averaged over all that its readings leave
possible, which has less luck in it. "gap" is the reward less the reference agent's on the same tasks,
and "achievable" is what the Bayesian answer would have scored from the agent's own readings.

Examples:
  chemlab eval --family kinetics --agent classical --agent my_agent.py:play --episodes 500
  chemlab eval --suite standard --agent llm:my-model --base-url http://127.0.0.1:8000/v1 --out results.jsonl
"""

import argparse
import json
import re
import sys
from contextlib import ExitStack, redirect_stdout
from typing import TYPE_CHECKING, Any

from chemlab_gym.benchmark import SIZES, SUITES
from chemlab_gym.cli.chat_options import add_chat_options, chosen_chat
from chemlab_gym.cli.task_options import (
    DIFFICULTY,
    FAMILIES_HELP,
    add_briefing,
    add_difficulty_options,
    add_salt,
    chosen,
    refuse,
    tasks_in_file,
)
from chemlab_gym.errors import printable, shown
from chemlab_gym.options import SPLITS

if TYPE_CHECKING:
    from chemlab_gym.tasks import TaskFile

_TASKS = ("families", "suite", "size", "episodes", "split", "seed", "salt", *DIFFICULTY)
_RUN = ("agents", "repeats", "threshold", "effort", "contrastive", "out", "shard")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task_file", nargs="?", metavar="TASKS.json", help="a task file, in place of the built-in tasks")
    add("--family", dest="families", action="append", metavar="F", help=FAMILIES_HELP)
    add("--suite", choices=SUITES, help="a fixed set of families, levels and briefings, with one overall score")
    add("--size", choices=SIZES, help="of the suite (default: quick)")
    add("--agent", dest="agents", action="append", metavar="A", help="repeatable (default: blind, random, reference)")
    add("--episodes", type=int, metavar="N", help="tasks for each family (default: 200 or 50; 20 with a model)")
    add("--split", choices=SPLITS, help="(default: eval)")
    add("--seed", type=int, metavar="S", help="(default: 0)")
    add_salt(add, "makes a private suite; files hold only its hash")
    add_briefing(add)
    add_difficulty_options(add)
    add("--repeats", type=int, metavar="K", help="attempts at each task, each with fresh noise")
    add("--effort", type=float, metavar="X", help="multiplies the work of the Bayesian agents and columns (default: 1)")
    add("--no-reference", action="store_true", help="leave out gap, expected and achievable, which take the most time")
    add("--information", action="store_true", help="also bound the information gained (sPCE and sNMC)")
    add("--contrastive", type=int, metavar="L", help="draws for those bounds (default: 10000)")
    add("--out", metavar="FILE", help="keep each episode in this JSON Lines file, and resume from it")
    add("--shard", type=_shard, metavar="I/N", help="play share I of N, from 1; chemlab replay merges the files")
    add_table_options(parser)
    add_chat_options(parser)("--mode", metavar="MODE", help="text (the default), tools or single-turn")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threshold", type=float, metavar="R", help="the least reward of a pass (default: 0.8)")
    parser.add_argument("--json", action="store_true", help="print one object for each family and agent")


def _shard(text: str) -> tuple[int, int]:
    if not (parts := re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)):
        raise argparse.ArgumentTypeError(f"expected I/N, such as 1/4, not {shown(text)}")
    return int(parts[1]), int(parts[2])


def run(arguments: argparse.Namespace) -> int:
    from chemlab_gym.cli.display import progress
    from chemlab_gym.evaluation import evaluate

    chat = chosen_chat(arguments, arguments.agents or ())
    if arguments.suite:
        refuse(arguments, ("split", "seed", "briefing", *DIFFICULTY), "a suite")
    with ExitStack() as stack:
        advance = stack.enter_context(progress(1000))
        if arguments.json:  # an agent's own printing must not spoil it
            stack.enter_context(redirect_stdout(sys.stderr))
        rows = evaluate(
            **chosen(arguments, *_TASKS, *_RUN),
            **(chosen(arguments, "briefing") if arguments.task_file is None else {}),
            tasks=None if arguments.task_file is None else _tasks(arguments),
            information=arguments.information or arguments.contrastive is not None,
            reference=not arguments.no_reference,
            chat=chat,
            progress=lambda done, total, note: advance(1000 * done // total, note),
            announce=_announce if arguments.suite else None,
        )
    print_rows(rows, arguments.json)
    advice = "the same command plays them again" if arguments.out else "with --out, a run can be resumed"
    return report_failures(rows, advice)


def _announce(episodes: int, requests: int) -> None:
    cost = f"at most {requests:,} requests, not counting retries" if requests else "no requests"
    print(f"{episodes:,} episodes to play, with {cost}", file=sys.stderr)


def _tasks(arguments: argparse.Namespace) -> "TaskFile":
    from chemlab_gym.evaluation.fingerprints import fingerprint

    refuse(arguments, ("split", "seed", *DIFFICULTY), "a task file")
    tasks = tasks_in_file(arguments.task_file, arguments)
    if arguments.loaded:  # an edit anywhere in them makes these other tasks
        tasks.digest = fingerprint((tasks.digest, *arguments.loaded))
    return tasks


def print_rows(rows: list[dict[str, Any]], as_json: bool) -> None:
    from chemlab_gym.cli.display import console, print_table
    from chemlab_gym.evaluation.results.tables import tables_of

    if as_json:
        print(json.dumps(rows, indent=2))
        return
    parts = [part for whole in tables_of(rows) for part in whole.within(console().width)]
    for number, table in enumerate(parts):
        if number:
            print()
        print_table(["family", "agent", *table.headers], table.lines, text_columns=2)
        if table.note:
            print(table.note)


def report_failures(rows: list[dict[str, Any]], advice: str) -> int:
    failed = [row for row in rows if row["failures"] and "suite" not in row]
    for row in failed:
        message = f"{row['failures']:,} episodes of {row['agent']} on {row['family']} failed and are in no score"
        print(printable(f"chemlab: error: {message} ({row['failure']}); {advice}"), file=sys.stderr)
    return int(bool(failed))
