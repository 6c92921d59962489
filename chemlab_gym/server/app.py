"""The routes. Each verb works alike on a task's shared trial and on a private one."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException, Request, Response

from chemlab_gym import __version__
from chemlab_gym.errors import shown
from chemlab_gym.server.benches import Bench, Benches
from chemlab_gym.server.limits import Limits
from chemlab_gym.server.messages import Guard, read_body, reply, verbosity_of
from chemlab_gym.server.trials import Json, Trial
from chemlab_gym.text.task_sets import TaskSet

Verb = Callable[[Bench, Request, Json], Awaitable[Json]]


class Verbs:
    """Each takes the bench, the request and its body, and gives the body of the reply."""

    def __init__(self, benches: Benches) -> None:
        self._benches = benches

    async def prompt(self, bench: Bench, request: Request, body: Json) -> Json:
        return {"prompt": self._benches.trial_at(bench).prompt()}

    async def guide(self, bench: Bench, request: Request, body: Json) -> Json:
        trial = self._benches.trial_at(bench)
        tools = trial.episode.toolbox.guide(verbosity_of(request))
        return {"prompt": f"{trial.prompt()}\n\n## Tools\n{tools}"}

    async def tools_guide(self, bench: Bench, request: Request, body: Json) -> Json:
        return {"prompt": self._benches.trial_at(bench).episode.toolbox.guide(verbosity_of(request))}

    async def tools(self, bench: Bench, request: Request, body: Json) -> Json:
        return {"tools": self._benches.trial_at(bench).episode.toolbox.schemas(verbosity_of(request))}

    async def status(self, bench: Bench, request: Request, body: Json) -> Json:
        return self._benches.trial_at(bench).state(with_calls=not bench.shared)

    async def trials(self, bench: Bench, request: Request, body: Json) -> Json:
        return {"trials": self._benches.record.finished(bench.task_id)}

    async def trial(self, bench: Bench, request: Request, body: Json) -> Json:
        trial_id, finished = request.path_params["trial_id"], self._benches.record.finished(bench.task_id)
        if trial_id not in finished:
            raise HTTPException(404, f"the task has no finished trial {shown(trial_id)}; GET trials lists them")
        return {"trial_state": finished[trial_id]}

    async def last_score(self, bench: Bench, request: Request, body: Json) -> Json:
        for summary in reversed(self._benches.record.finished(bench.task_id).values()):
            if summary["status"] in ("scored", "surrendered"):
                return summary
        raise HTTPException(404, "no trial of the task has been scored yet")

    async def configure(self, bench: Bench, request: Request, body: Json) -> Json:
        """Whatever an earlier agent left on a shared bench is abandoned. A private one has had no earlier agent."""
        if not bench.shared and bench.trial is not None and not (bench.trial.untouched or bench.trial.over):
            raise HTTPException(409, "this trial is in progress; POST submit or surrender ends it")
        return self._benches.restart(bench).summary() | {"status": "ready"}

    async def execute(self, bench: Bench, request: Request, body: Json) -> Json:
        name, arguments = body["tool_name"], body.get("arguments")
        if not isinstance(name, str):
            raise HTTPException(422, f"tool_name must be a string, not {shown(name)}")
        if others := sorted(body.keys() - {"tool_name", "arguments"}):
            raise HTTPException(422, f"put the tool's arguments under the key arguments; found {shown(others)}")
        trial = self._benches.trial_at(bench)
        _refuse_failed(trial)
        if trial.over:
            return {"result": trial.episode.call(name, arguments)._asdict()}
        result = await self._benches.play(trial, lambda: trial.episode.call(name, arguments))
        trial.note(result)
        return {"result": result._asdict()}

    async def submit(self, bench: Bench, request: Request, body: Json) -> Json:
        """A trial that has ended already, by the tool `submit` or out of turns, keeps the score that it has."""
        trial, answer = self._benches.trial_at(bench), body["answer"]
        if not trial.over:
            key = trial.episode.text_answer
            arguments = answer if key is None else {key: answer}
            await self._benches.play(trial, lambda: trial.episode.submit(arguments))
        return self._clear(bench, trial, answer)

    async def surrender(self, bench: Bench, request: Request, body: Json) -> Json:
        trial = self._benches.trial_at(bench)
        if not trial.over:
            self._benches.record.move(trial)
            trial.surrendered = True
            trial.episode.forfeit("the agent surrendered")
            self._benches.record.finish(trial)
        return self._clear(bench, trial)

    def _clear(self, bench: Bench, trial: Trial, answer: object = None) -> Json:
        _refuse_failed(trial)
        if bench.shared and trial.answer is not None and not trial.ended_with(answer):
            self._benches.vacate(bench)  # one try, or the answer could be found by guessing
            reason = "the shared trial had ended with another answer, whose score is in GET last_score"
            raise HTTPException(409, f"{reason}; POST configure starts a new one")
        bench.trial, state = None, trial.state()
        return {
            "score": state["score"],
            "reward": state["reward"],
            "state": state,
            "trial_id": state["trial_id"],
            "surrendered": trial.surrendered,
        }


def _refuse_failed(trial: Trial) -> None:
    if trial.failure is not None:
        raise HTTPException(409, f"{trial.failure}; POST configure starts a new one")


def create_app(tasks: TaskSet, limits: Limits | None = None, token: str | None = None) -> FastAPI:
    """The ASGI application. It keeps its trials in memory, so it must run as one process."""
    benches = Benches(tasks, limits or Limits())
    verbs = Verbs(benches)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        benches.close_all()  # so that the log has the trials that were still open

    # Without the schema there are no documentation pages, which would load scripts from another host.
    app = FastAPI(title="chemlab", version=__version__, openapi_url=None, lifespan=lifespan)
    app.add_middleware(Guard, token=token)

    def add(method: str, path: str, verb: Verb, required: str | None = None) -> None:
        for kind in ("trials", "tasks"):

            async def endpoint(request: Request, kind: str = kind) -> Response:
                body = await read_body(request, benches.limits.max_body, required) if required else {}
                async with benches.working_at((kind, request.path_params["name"]), method == "POST") as bench:
                    return reply(await verb(bench, request, body))

            app.add_route(f"/{kind}/{{name}}/{path}", endpoint, [method])

    add("POST", "tools/execute", verbs.execute, "tool_name")
    add("POST", "submit", verbs.submit, "answer")
    add("POST", "surrender", verbs.surrender)
    add("POST", "configure", verbs.configure)
    add("GET", "prompt", verbs.prompt)
    add("GET", "guide", verbs.guide)
    add("GET", "tools/guide", verbs.tools_guide)
    add("GET", "tools", verbs.tools)
    add("GET", "status", verbs.status)
    add("GET", "trials", verbs.trials)
    add("GET", "trials/{trial_id}", verbs.trial)
    add("GET", "last_score", verbs.last_score)

    @app.get("/tasks")
    async def list_tasks() -> Response:
        return reply(list(tasks))

    @app.get("/dependency_chain")
    async def dependency_chain() -> Response:
        return reply({"dependency_chain": False})

    @app.post("/tasks/{task_id}/trials")
    async def open_trial(task_id: str) -> Response:
        bench = benches.add_private(task_id)
        return reply({"trial_runtime_id": bench.key[1], **benches.trial_at(bench).summary()})

    @app.delete("/trials/{runtime_id}")
    async def close_trial(runtime_id: str) -> Response:
        async with benches.working_at(("trials", runtime_id), changes=True) as bench:
            benches.close(bench.key)
        return reply({"status": "closed", "trial_runtime_id": runtime_id})

    return app
