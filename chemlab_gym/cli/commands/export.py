"""Write tasks, or the reference agent's episodes, as JSON Lines.

Examples:
  chemlab export --split eval --seed 2026 --out tasks.jsonl
  chemlab export --transcripts --mode tools --num-tasks 1000 --out fine-tuning.jsonl
"""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from chemlab_gym.cli.task_options import add_task_options, chosen_tasks
from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.episode import MODES

# Transcripts hold answers, so by default they are of tasks that nothing else deals by default.
TRANSCRIPT_SEED = 10**9


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser, f"0, and {TRANSCRIPT_SEED} for transcripts")
    parser.add_argument("--transcripts", action="store_true", help="the reference agent's episodes, as chats")
    parser.add_argument("--mode", choices=MODES, help="default: single-turn for tasks, and text for transcripts")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new file (default: standard output)")


def run(arguments: argparse.Namespace) -> None:
    from chemlab_gym.integrations.export import task_records, transcripts

    if arguments.transcripts and arguments.seed is None and arguments.task_file is None:
        arguments.seed = TRANSCRIPT_SEED
    tasks, out = chosen_tasks(arguments), arguments.out
    make = transcripts if arguments.transcripts else task_records
    records = make(tasks, arguments.mode) if arguments.mode else make(tasks)
    if out is None:
        sys.stdout.writelines(_lines(records))
    else:
        _write(out, _lines(records), len(tasks))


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
