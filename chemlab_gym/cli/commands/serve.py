"""Serve tasks to agents over HTTP, with Corral's routes.

It listens on loopback. Any other --host needs a bearer token, in the environment variable CHEMLAB_TOKEN.

Examples:
  chemlab serve --split eval
  chemlab serve tasks.json --load my_tools.py --port 8001
"""

import argparse
import logging
import os

from chemlab_gym.cli.task_options import PRIVATE_SEED, add_task_options, served_tasks
from chemlab_gym.errors import require
from chemlab_gym.server.access import TOKEN_VARIABLE, check_exposure
from chemlab_gym.server.limits import Limits

_LIMITS = (
    ("max_trials", int, "N", "trials open at once"),
    ("idle_seconds", float, "S", "abandon a trial that gets no request for so long"),
    ("tool_seconds", float, "S", "time for one call of a tool or the scorer"),
    ("max_body", int, "BYTES", "size of a request"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser, PRIVATE_SEED)
    add = parser.add_argument_group("server").add_argument
    add("--host", default="127.0.0.1", help="default: 127.0.0.1")
    add("--port", type=int, default=8000, metavar="P", help="0 takes a free one (default: 8000)")
    for name, kind, metavar, about in _LIMITS:
        flag, default = f"--{name.replace('_', '-')}", getattr(Limits, name)
        add(flag, type=kind, default=default, metavar=metavar, help=f"{about} (default: {default:,})")


def run(arguments: argparse.Namespace) -> None:
    token = os.environ.get(TOKEN_VARIABLE) or None
    check_exposure(arguments.host, token)
    limits = Limits(**{name: getattr(arguments, name) for name, *_ in _LIMITS})
    require("fastapi", "server")
    require("uvicorn", "server")
    from chemlab_gym.server.record import log
    from chemlab_gym.server.running import serve

    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    serve(served_tasks(arguments), arguments.host, arguments.port, limits, token)
