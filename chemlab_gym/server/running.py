"""Runs the application on a socket, until the process is told to stop."""

import socket
import sys
from typing import Any

import numpy as np
import uvicorn
from fastapi import FastAPI

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.lab import slot_of
from chemlab_gym.options import whole_number
from chemlab_gym.server.access import check_exposure
from chemlab_gym.server.app import create_app
from chemlab_gym.server.connections import TimedProtocol
from chemlab_gym.server.limits import Limits
from chemlab_gym.tasks.pinned import grade_of_solution
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.task_sets import TaskSet

KEEP_ALIVE_SECONDS = 120  # a model thinks for a while between calls
SHUTDOWN_SECONDS = 3
# A request needs the interpreter many times. Beside a tool that computes, each wait is 5 ms by default.
SWITCH_SECONDS = 2e-4


def serve(
    tasks: TaskSet, host: str = "127.0.0.1", port: int = 8000, limits: Limits | None = None, token: str | None = None
) -> None:
    """Prints its address when it is ready. Port 0 takes any free one."""
    check_exposure(host, token)
    run_app(create_app(tasks, limits, token), tasks, host, port, ws="none")


def run_app(app: FastAPI, tasks: TaskSet, host: str, port: int, **websockets: Any) -> None:
    """The keywords are uvicorn's."""
    with _listen(host, port) as listener:
        _warm_up(tasks)
        sys.setswitchinterval(SWITCH_SECONDS)
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,  # a private trial's URL is its secret
            http=TimedProtocol,
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            **websockets,
        )
        name = f"[{host}]" if ":" in host else host
        print(f"Serving {len(tasks):,} tasks at http://{name}:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    address = host, whole_number("port", port, 0, 65535)
    try:
        listener = socket.create_server(address, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ChemLabError(f"cannot listen on {shown(host)}, port {port}: {error.strerror}") from None
    # asyncio sets this only on sockets that it makes. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm_up(tasks: TaskSet) -> None:
    """Compile each family's kernels now, rather than within some agent's tool time."""
    for task_id in tasks.samples():
        episode = tasks.open(task_id, "tools")
        if isinstance(episode, LabEpisode):
            slot = slot_of(episode.lab)
            lowest = [float(quantity.low) for quantity in episode.lab.family.settings.values()]
            slot.measure(np.array([lowest]))  # it is passed over if the bench does not allow it yet
            if episode.lab.family.apparatus.has_costs:
                slot.cost(lowest)
            grade_of_solution(episode.lab)
