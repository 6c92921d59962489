"""A server that limits requests, on a clock that only sleeping moves."""

import json
import time
from email.utils import formatdate

import pytest
from chat_server import ANSWER, responds, says

from chemlab_gym import ChemLabError
from chemlab_gym.evaluation import Chat, evaluate

pytest.importorskip("openai")


@pytest.fixture
def run(chat_server, monkeypatch):
    slept, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(slept))

    def run(seconds, header, episodes=25, **chat):
        def serve(request):
            if sum(slept) < seconds - 2:
                return 429, {"error": {"message": "slow down"}}, header
            return (responds if "input" in request else says)(json.dumps(ANSWER))

        chat_server.default = serve
        return evaluate("kinetics", "llm:m", episodes, chat=Chat(chat_server.url, concurrency=1, **chat))[0]

    return run


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("form", ["seconds", "milliseconds", "date"])
def test_a_long_pause_is_waited_out(run, chat_server, caplog, api, form):
    date = formatdate(time.time() + 155, usegmt=True)
    header = {"seconds": ("Retry-After", "150"), "milliseconds": ("Retry-After-Ms", "150000")}.get(form)
    row = run(150, header or ("Retry-After", date), api=api)
    assert (row["episodes"], row["failures"], len(chat_server.requests)) == (25, 0, 26)
    assert "asks for a pause of 1" in caplog.text


def test_the_pause_holds_for_the_next_episodes_too(run):
    row = run(150, ("Retry-After", "150"), retries=0)
    assert (row["episodes"], row["failures"]) == (24, 1)


@pytest.mark.parametrize("asked", ["soon", "nan", "inf", "-1", "0", ""])
def test_with_no_usable_time_the_retries_outlast_a_minute(run, asked):
    assert run(60, ("Retry-After", asked))["failures"] == 0


def test_a_pause_of_a_day_stops_the_run(run, chat_server):
    with pytest.raises(ChemLabError, match="a pause of 86,400 s"):
        run(86400, ("Retry-After", "86400"))
    assert len(chat_server.requests) == 1
