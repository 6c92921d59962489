"""Turn results into one self-contained web page.

It shows each agent against the ladder, where its points went, and single episodes with their plots and transcripts.

Example:
  chemlab eval --family kinetics --out results.jsonl
  chemlab report results.jsonl --out report.html
"""

import argparse

from chemlab_gym.cli.task_options import chosen
from chemlab_gym.errors import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", metavar="RESULTS", help="files written by chemlab eval --out")
    parser.add_argument("--out", default="report.html", metavar="FILE", help="default: report.html")
    parser.add_argument("--title", help="the page's heading")
    parser.add_argument(
        "--episodes", type=int, metavar="N", help="how many can be opened (default: 10,000; none of a private suite)"
    )


def run(arguments: argparse.Namespace) -> None:
    from chemlab_gym.cli.display import progress
    from chemlab_gym.report import write_report

    options = chosen(arguments, "title", "episodes")
    with progress(1000) as advance:
        write_report(
            *arguments.results, out=arguments.out, progress=lambda done: advance(int(1000 * done), "drawing"), **options
        )
    print(printable(f"Wrote {arguments.out}"))
