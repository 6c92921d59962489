"""Serve tasks to OpenEnv's clients, many at once.

It listens on loopback. Any other --host needs a bearer token, in the environment variable CHEMLAB_TOKEN.
Each reward is written to standard error.

Example:
  chemlab openenv --family mechanism --level 1 --mode tools
"""

import argparse
import logging
import os

from chemlab_gym.cli.task_options import PRIVATE_SEED, add_task_options, add_turn_reward, served_tasks
from chemlab_gym.errors import require
from chemlab_gym.server.access import TOKEN_VARIABLE, check_exposure
from chemlab_gym.server.limits import Limits

MAX_MESSAGE_BYTES = 2**22  # holds the longest reply that an episode reads


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser, PRIVATE_SEED)
    add = parser.add_argument_group("server").add_argument
    add("--mode", default="text", help="text (the default), tools or single-turn")
    add_turn_reward(add)
    add("--host", default="127.0.0.1", help="default: 127.0.0.1")
    add("--port", type=int, default=8000, metavar="P", help="0 takes a free one (default: 8000)")
    add("--max-trials", type=int, default=Limits.max_trials, metavar="N", help="clients at once (default: 2,000)")
    add("--idle-seconds", type=float, default=Limits.idle_seconds, metavar="S", help="of a client (default: 1,800)")


def run(arguments: argparse.Namespace) -> None:
    token = os.environ.get(TOKEN_VARIABLE) or None
    check_exposure(arguments.host, token)
    limits = Limits(arguments.max_trials, arguments.idle_seconds)
    require("openenv", "openenv")
    from chemlab_gym.integrations import openenv
    from chemlab_gym.server.running import run_app

    log = logging.getLogger(openenv.__name__)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    tasks = served_tasks(arguments)
    app = openenv.create_app(tasks, arguments.mode, limits, token)
    run_app(app, tasks, arguments.host, arguments.port, ws="auto", ws_max_size=MAX_MESSAGE_BYTES)
