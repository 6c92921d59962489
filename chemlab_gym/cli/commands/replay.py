"""Merge results files, grade every episode again, and report any mismatch or missing episode.

Tasks and readings are also drawn again from the seed; for a private suite that takes --salt.

Example:
  chemlab replay shard-1.jsonl shard-2.jsonl --out merged.jsonl
"""

import argparse
import os
import sys

from chemlab_gym.cli.commands.eval import add_table_options, print_rows, report_failures
from chemlab_gym.cli.task_options import add_salt, chosen
from chemlab_gym.errors import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="written by chemlab eval --out")
    add_salt(parser.add_argument, "the salt of a private suite")
    parser.add_argument("--out", metavar="FILE", help="add the merged episodes to this file")
    parser.add_argument("--partial", action="store_true", help="accept missing episodes, as in one shard of several")
    add_table_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from chemlab_gym.cli.display import progress
    from chemlab_gym.evaluation import replay

    with progress(sum(map(os.path.getsize, arguments.files))) as advance:
        options = chosen(arguments, "salt", "threshold", "out", "partial")
        result = replay(*arguments.files, **options, progress=lambda done: advance(done, "grading"))
    print_rows(result.rows, arguments.json)
    episodes = sum(row["episodes"] for row in result.rows if "suite" not in row)
    summary = (
        f"{episodes:,} episodes: {result.regraded:,} graded again, {result.redrawn:,} checked against the seed, "
        f"{result.duplicates:,} duplicates dropped, {result.mismatch_count:,} mismatches"
    )
    retired = (
        f"{id} is retired: its {count:,} episodes keep their recorded scores, and were not graded again"
        for id, count in result.retired.items()
    )
    for line in (*(f"mismatch: {mismatch}" for mismatch in result.mismatches), *retired, summary):
        print(printable(line), file=sys.stderr)
    failed = report_failures(result.rows, "the chemlab eval command that made the file plays them again")
    return int(failed or result.mismatch_count > 0)
