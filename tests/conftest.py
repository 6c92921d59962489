import math
import os
import shutil
import signal
import threading
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("CHEMLAB_SALT", None)

import pytest
from chat_server import KEY, Server
from hypothesis import settings

import chemlab_gym
from chemlab_gym.cli import display

display.LOG_SECONDS = math.inf  # or what a command prints would depend on how busy the machine is

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

BUILT_IN = chemlab_gym.families()
CORE = ("uvvis", "kinetics", "arrhenius", "buffer")


@pytest.fixture(params=BUILT_IN, scope="session")
def family(request):
    """Each built-in measurement family."""
    return BUILT_IN[request.param]


LEVELS = [
    pytest.param((name, level), id=f"{name}-{level}", marks=pytest.mark.slow)
    for name, declared in BUILT_IN.items()
    for level in declared.levels
]


@pytest.fixture(params=[*(pytest.param((name, None), id=name) for name in BUILT_IN), *LEVELS], scope="session")
def any_level(request):
    """Each built-in family, and in the slow tests its other levels."""
    name, level = request.param
    return BUILT_IN[name].at_level(level)


@pytest.fixture(params=CORE, scope="session")
def core_family(request):
    return BUILT_IN[request.param]


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[1]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def chat_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
