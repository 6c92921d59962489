"""A set's tasks behind OpenEnv's server. Each WebSocket connection has episodes of its own."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, islice
from typing import Any

from fastapi import FastAPI, Request, Response
from openenv.core.env_server import Action, ConcurrencyConfig, Environment, Observation, State, create_fastapi_app
from openenv.core.env_server.types import EnvironmentMetadata
from pydantic import BaseModel, ConfigDict
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chemlab_gym import __version__
from chemlab_gym.errors import ChemLabError, EpisodeError, refuse_unknown, shown
from chemlab_gym.options import MAX_COUNT, whole_number
from chemlab_gym.server.limits import Limits
from chemlab_gym.server.messages import Guard, reply
from chemlab_gym.text.chat_turns import play_message
from chemlab_gym.text.endings import InterruptedReplyError
from chemlab_gym.text.episode import MODES, OVER, Episode
from chemlab_gym.text.task_sets import MAX_TASKS, TaskSet

_log = logging.getLogger(__name__)


class Call(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    arguments: Any = None  # an object, or its JSON text as the model wrote it


class LabAction(Action):
    """One message of a model."""

    text: str = ""
    tool_calls: list[Call] = []  # noqa: RUF012
    finish_reason: str | None = None


class LabObservation(Observation):
    text: str  # the prompt, or the response
    tool_results: list[str] = []  # noqa: RUF012
    tools: list[dict[str, Any]] = []  # noqa: RUF012
    task_id: str
    attempt: int
    score: float | None = None  # at the end, whichever reward is paid
    parts: dict[str, float] = {}  # noqa: RUF012
    error: str | None = None  # why no valid answer was graded


class Dealer:
    """What all connections share. Episode n is of the nth task, and after the last task come the next attempts."""

    def __init__(self, tasks: TaskSet, mode: str) -> None:
        refuse_unknown("mode", [mode], MODES)
        self.tasks, self.mode, self.ids, self._numbers = tasks, mode, list(islice(tasks, MAX_TASKS)), count()

    def choose(self, seed: Any, task_id: Any, attempt: Any) -> tuple[str, int]:
        if task_id is None and attempt is None:
            attempt, place = divmod(next(self._numbers) if seed is None else whole_number("seed", seed), len(self.ids))
            task_id = self.ids[place]
        elif seed is not None:
            raise ChemLabError("give a seed or a task_id, not both")
        if task_id not in self.tasks:
            raise ChemLabError(f"unknown task {shown(task_id)}; the ids are {shown(self.ids[:5], 200)}, ...")
        return task_id, whole_number("attempt", 0 if attempt is None else attempt, 0, MAX_COUNT)


class LabEnvironment(Environment[LabAction, LabObservation, State]):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, dealer: Dealer) -> None:
        super().__init__()
        self._dealer, self._state = dealer, State()
        self._episode: Episode | None = None
        self._dealt, self._is_closed = ("", 0), False

    def reset(self, seed: int | None = None, episode_id: str | None = None, **options: Any) -> LabObservation:
        if self._is_closed:  # OpenEnv has given its place to another client, but leaves the connection open
            raise EpisodeError("this connection has expired, as it played nothing for too long; connect again")
        refuse_unknown("option", options, ("seed", "episode_id", "task_id", "attempt"))
        dealer, state = self._dealer, State(episode_id=episode_id)
        dealt = dealer.choose(seed, options.get("task_id"), options.get("attempt"))
        self._abandon()
        with self._guarded():
            episode = self._episode = dealer.tasks.deal(*dealt, dealer.mode)
            self._dealt, self._state = dealt, state
            return self._observe(episode.prompt(), tools=episode.toolbox.schemas() if dealer.mode == "tools" else [])

    def step(self, action: LabAction, timeout_s: float | None = None, **options: Any) -> LabObservation:
        if (episode := self._episode) is None:
            raise EpisodeError("no episode is in progress; reset first, and use the WebSocket, as HTTP keeps none")
        if episode.done:
            raise EpisodeError(OVER)
        calls = [(call.name, call.arguments) for call in action.tool_calls]
        with self._guarded():
            texts = play_message(episode, action.text, calls, action.finish_reason)
            reward = episode.collect()
        self._state.step_count += 1
        results = texts if calls else []
        if (score := episode.score) is None:
            return self._observe("\n".join(texts), tool_results=results, reward=reward)
        _log.info("%s, attempt %d: %s", *self._dealt, score.logged)
        outcome = {"reward": reward, "score": score.score, "parts": score.parts, "error": score.error}
        return self._observe(score.text, tool_results=results, done=True, **outcome)

    @property
    def state(self) -> State:
        return self._state

    def close(self) -> None:
        self._is_closed = True
        self._abandon()

    def _abandon(self) -> None:
        if self._episode is not None and not self._episode.done:
            _log.info("%s, attempt %d: abandoned, reward 0.0", *self._dealt)
        self._episode = None

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(name="chemlab", description="A chemistry laboratory", version=__version__)

    def _observe(self, text: str, **more: Any) -> LabObservation:
        return LabObservation(text=text, task_id=self._dealt[0], attempt=self._dealt[1], **more)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """OpenEnv sends any exception's message to the client, and that of a tool or a scorer may hold the answer."""
        try:
            yield
        except InterruptedReplyError:
            raise
        except Exception:
            _log.exception("%s, attempt %d: failed", *self._dealt)
            self._episode = None
            raise RuntimeError("the laboratory failed; the server's log has the cause") from None


class HangUp:
    """Ends the WebSocket of a silent client. Its next call connects again, if there is room."""

    def __init__(self, app: ASGIApp, idle_seconds: float) -> None:
        self._app, self._idle_seconds = app, idle_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_in_time() -> Message:
            try:
                async with asyncio.timeout(self._idle_seconds):
                    return await receive()
            except TimeoutError:
                return {"type": "websocket.disconnect", "code": 1000}  # OpenEnv then frees its place, and closes it

        await self._app(scope, receive_in_time if scope["type"] == "websocket" else receive, send)


def create_app(tasks: TaskSet, mode: str = "text", limits: Limits | None = None, token: str | None = None) -> FastAPI:
    """The ASGI application. Of the `limits`, it keeps to `max_trials` and `idle_seconds`."""
    limits = limits or Limits()
    sessions = ConcurrencyConfig(max_concurrent_envs=limits.max_trials, session_timeout=limits.idle_seconds)
    factory = partial(LabEnvironment, Dealer(tasks, mode))
    app: FastAPI = create_fastapi_app(factory, LabAction, LabObservation, None, sessions, env_name="chemlab")
    app.add_middleware(HangUp, idle_seconds=limits.idle_seconds)
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(ChemLabError, _refusal)
    return app


def _refusal(request: Request, error: Exception) -> Response:
    return reply({"detail": str(error)}, 422)
