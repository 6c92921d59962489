import asyncio
import json
import os
import re
import subprocess
import sys

import httpx
import pytest

from chemlab_gym.server.app import create_app
from chemlab_gym.server.limits import Limits


class Client:
    def __init__(self, tasks, token=None, **limits):
        self.transport = httpx.ASGITransport(create_app(tasks, Limits(**limits), token))
        self.seen = []

    def __call__(self, method, path, body=None, **options):
        async def send():
            async with httpx.AsyncClient(transport=self.transport, base_url="http://127.0.0.1") as client:
                return await client.request(method, path, **{"content": body and json.dumps(body)} | options)

        response = asyncio.run(send())
        self.seen.append(response.text)
        return response

    def get(self, path):
        return self("GET", path).raise_for_status().json()

    def post(self, path, **body):
        return self("POST", path, body or None).raise_for_status().json()

    def private(self, task_id):
        return "/trials/" + self.post(f"/tasks/{task_id}/trials")["trial_runtime_id"]

    def call(self, base, name, **arguments):
        return self.post(f"{base}/tools/execute", tool_name=name, arguments=arguments)["result"]


@pytest.fixture(scope="session")
def connect():
    """Gives a client of an application in this process."""
    return Client


@pytest.fixture
def start_server(tmp_path):
    """Starts `chemlab serve` on a free loopback port. Gives the process, with its `port` and `url`."""
    processes = []

    def start(*arguments, token=""):
        command = [sys.executable, "-m", "chemlab_gym.cli", "serve", *map(str, arguments), "--port", "0"]
        environment = os.environ | {"CHEMLAB_TOKEN": token, "MP_API_KEY": ""}
        with (tmp_path / "server.log").open("a") as log:
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment)
        processes.append(process)
        address = re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())
        assert address, (tmp_path / "server.log").read_text()
        process.url, process.port = address[0], int(address[1])
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()
