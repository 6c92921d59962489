"""Serve tasks to an MCP host, over standard input and output.

The model calls get_task, then the task's tools, and then get_task again for the next one.
Each reward is written to standard error.

Example:
  chemlab mcp --family kinetics
"""

import argparse
import logging

from chemlab_gym.cli.task_options import PRIVATE_SEED, add_task_options, served_tasks
from chemlab_gym.errors import require
from chemlab_gym.tools import VERBOSITIES


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser, PRIVATE_SEED)
    parser.add_argument("--verbosity", choices=VERBOSITIES, default="brief", help="of the tools' descriptions")
    parser.set_defaults(lazy=True)  # a host waits only seconds for the handshake, so nothing is compiled before it


def run(arguments: argparse.Namespace) -> None:
    require("mcp", "mcp")
    from chemlab_gym.integrations import mcp

    logging.basicConfig(format="%(message)s")
    logging.getLogger(mcp.__name__).setLevel(logging.INFO)
    mcp.serve(served_tasks(arguments), arguments.verbosity)
