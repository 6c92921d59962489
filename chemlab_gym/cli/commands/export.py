"""Write tasks or transcripts as JSON Lines, or any agent's episodes as a Minari data set.

Examples:
  chemlab export --split eval --seed 2026 --out tasks.jsonl
  chemlab export --transcripts --reasoning --num-tasks 1000 --out fine-tuning.jsonl
  chemlab export --minari chemlab/kinetics/reference-v0 --family kinetics --num-tasks 2000
"""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from chemlab_gym.cli.chat_options import CHAT_OPTIONS, add_chat_options, chosen_chat
from chemlab_gym.cli.task_options import DIFFICULTY, add_task_options, add_turn_reward, chosen, chosen_tasks, refuse
from chemlab_gym.errors import ChemLabError, printable
from chemlab_gym.options import DEMONSTRATION_SEED
from chemlab_gym.registry import named_tasks
from chemlab_gym.text.episode import MODES

_OF_TRANSCRIPTS = ("reasoning", "figures")
_REMARKS = {
    "unanswered": "had no valid answer, and are left out",
    "failed": "failed at the server, and are left out",
    "clipped": "had an answer outside the Box, and hold the nearest one and its reward",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser, f"0, and {DEMONSTRATION_SEED} for episodes")
    parser.add_argument("--transcripts", action="store_true", help="the reference agent's episodes, as chats")
    about = "before each of their actions, a few sentences on the last reading, what is believed, and why this is next"
    parser.add_argument("--reasoning", action="store_true", default=None, help=about)
    about = "significant figures of their settings and answers (default: about 3, and 4)"
    parser.add_argument("--figures", type=int, metavar="N", help=about)
    add_turn_reward(parser.add_argument)
    about = "of tools and their calls: as chat templates and TRL take them (the default), or as OpenAI's API does"
    parser.add_argument("--form", choices=("template", "openai"), help=about)
    parser.add_argument("--minari", metavar="ID", help="one family's episodes, as a new Minari data set")
    about = "who plays those, as for chemlab eval (default: reference); loading an sb3: model runs code in it"
    parser.add_argument("--agent", metavar="A", help=about)
    parser.add_argument("--mode", choices=MODES, help="default: single-turn for tasks, and text for episodes")
    about = "a new file (default: standard output), or with --minari the folder of data sets (default: Minari's)"
    parser.add_argument("--out", type=Path, metavar="PATH", help=about)
    add_chat_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.minari is not None:
        return _write_minari(arguments)
    from chemlab_gym.integrations.export import task_records, transcripts

    refuse(arguments, ("agent", *CHAT_OPTIONS), "an export without --minari")
    if not arguments.transcripts:
        refuse(arguments, ("reward",), "an export of tasks, which are the same for each")
        refuse(arguments, (*_OF_TRANSCRIPTS, "turn_reward"), "an export without --transcripts")
    if arguments.transcripts and arguments.seed is None and arguments.task_file is None:
        arguments.seed = DEMONSTRATION_SEED
    tasks, out = chosen_tasks(arguments), arguments.out
    options = chosen(arguments, "mode", "form", *_OF_TRANSCRIPTS)
    records = transcripts(tasks, **options) if arguments.transcripts else task_records(tasks, **options)
    if out is None:
        sys.stdout.writelines(_lines(records))
    else:
        _write(out, _lines(records), len(tasks))
    return 0


def _write_minari(arguments: argparse.Namespace) -> int:
    from chemlab_gym.cli.display import progress
    from chemlab_gym.integrations.minari import export_minari
    from chemlab_gym.text.task_sets import NUM_TASKS

    refuse(arguments, ("max_turns", "turn_reward", "form", *_OF_TRANSCRIPTS), "a Minari data set")
    family, *others = arguments.family or [None]
    if arguments.transcripts or arguments.task_file is not None or others or family in ("all", *named_tasks):
        raise ChemLabError("a Minari data set is of one measurement family, with no task file and no --transcripts")
    chat = chosen_chat(arguments, [arguments.agent or ""])
    episodes = NUM_TASKS if arguments.num_tasks is None else arguments.num_tasks
    options = chosen(arguments, "agent", "split", "seed", "salt", "briefing", "reward", *DIFFICULTY)
    with progress(episodes) as show:
        options |= {"chat": chat, "root": arguments.out, "progress": lambda done: show(done, "")}
        dataset = export_minari(arguments.minari, family, episodes=episodes, **options)
    where = printable(str(dataset.storage.data_path.parent))
    print(f"{dataset.total_episodes:,} episodes of {dataset.total_steps:,} steps in all are in {where}")
    counts = dataset.storage.metadata["chemlab"]
    for name, remark in _REMARKS.items():
        if counts[name]:
            print(f"chemlab: {counts[name]:,} episodes {remark}", file=sys.stderr)
    return int(bool(counts["failed"]))


def _lines(records: Iterable[dict[str, Any]]) -> Iterator[str]:
    return (json.dumps(record, allow_nan=False) + "\n" for record in records)


def _write(path: Path, lines: Iterable[str], total: int) -> None:
    from chemlab_gym.cli.display import progress

    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        raise ChemLabError(f"{path} exists; remove it or name another file") from None
    try:
        with file, progress(total) as show:
            for done, line in enumerate(lines, 1):
                file.write(line)
                show(done, "")
    except BaseException:
        path.unlink()  # part of a set would pass for the whole
        raise
