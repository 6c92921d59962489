"""A language model as an agent: one conversation for each episode, several at a time."""

import json
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from queue import SimpleQueue

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.llm.apis import Message, Reply, mended
from chemlab_gym.evaluation.llm.chat import Chat, Client, RequestError
from chemlab_gym.evaluation.players import Played, Player, blamed
from chemlab_gym.evaluation.results.recording import Attempt
from chemlab_gym.evaluation.results.records import MAX_LINE_BYTES
from chemlab_gym.evaluation.suites import Suite, heading_for
from chemlab_gym.text.chat_turns import play_message
from chemlab_gym.text.context import ContextWatch, FullContextError
from chemlab_gym.text.endings import is_cut_off
from chemlab_gym.text.episode import Episode

MAX_FAILURES_IN_A_ROW = 20
MAX_REFUSED_AT_FIRST = 5  # in a row, before any episode has a score
MAX_TRANSCRIPT_BYTES = MAX_LINE_BYTES // 2
_EXCERPT = 1000  # characters
_HOPELESS = (401, 402, 404)  # a wrong key, no credit, or a wrong model or path
_TOO_LARGE = 413  # what a server that drops messages should have answered
_REFUSED = (400, _TOO_LARGE, 422)  # a wrong field, or only one conversation that outgrew the context

Finished = tuple[Attempt, Played | BaseException]


class ChatPlayer(Player):
    is_concurrent = True

    def __init__(self, name: str, model: str, chat: Chat) -> None:
        # Not the address, which may hold a password, and may change before a run is resumed.
        sampling = {"mode": chat.mode, "max_tokens": chat.max_tokens, "temperature": chat.temperature}
        self._chat, self._client = chat, Client(model, chat)
        asked = {
            "api": chat.api != "chat" and chat.api,
            "reasoning_effort": chat.reasoning_effort,
            "extra_body": self._client.without_key(chat.extra_body),
        }
        super().__init__(name, {"model": model, **sampling} | {key: value for key, value in asked.items() if value})
        self._reached, self._scored, self._failures = False, False, 0

    def close(self) -> None:
        self._client.close()

    def play(self, suite: Suite, attempts: Sequence[Attempt]) -> Iterator[Played]:
        """After an error that ends the run, the episodes under way are still finished and kept."""
        waiting, outcomes, abandoned = deque(attempts), SimpleQueue[Finished](), threading.Event()
        running = 0
        fatal: BaseException | None = None

        def work(attempt: Attempt) -> None:
            try:
                outcomes.put((attempt, self._converse(suite, attempt, abandoned)))
            except BaseException as error:
                outcomes.put((attempt, error))

        try:
            while running or (waiting and fatal is None):
                while waiting and fatal is None and running < self._chat.concurrency:
                    # Daemons, so that Ctrl-C does not wait for a slow server.
                    threading.Thread(target=work, args=(waiting.popleft(),), daemon=True).start()
                    running += 1
                attempt, outcome = outcomes.get()
                running -= 1
                if isinstance(outcome, Played):
                    self._scored, self._failures = True, 0
                    yield outcome
                elif isinstance(outcome, RequestError):
                    fatal = fatal or self._reason_to_stop(outcome, (heading_for(suite), *attempt) in self.failed)
                    yield Played.failure(attempt, str(outcome))
                else:
                    fatal = fatal or blamed(outcome, self, suite, attempt)
                    yield Played.failure(attempt, type(outcome).__name__)
        finally:
            abandoned.set()
        if fatal is not None:
            raise fatal

    def _reason_to_stop(self, error: RequestError, failed_before: bool) -> ChemLabError | None:
        """An episode that is refused again does not count, or a resumed run might never get past it."""
        refused = error.status in _REFUSED
        self._failures += not (refused and failed_before)
        if error.status in _HOPELESS or (not self._reached and (error.unreachable or error.status == 403)):
            return ChemLabError(f"{self.name}: {error}; check the model's name, the base URL and the key")
        if error.outlasts_run:
            return ChemLabError(f"{self.name}: {error}; the server asks for a pause of {error.wait:,.0f} s")
        if self._failures >= (MAX_REFUSED_AT_FIRST if refused and not self._scored else MAX_FAILURES_IN_A_ROW):
            return ChemLabError(f"{self.name}: {self._failures} episodes failed in a row, the last with: {error}")
        return None

    def _converse(self, suite: Suite, attempt: Attempt, abandoned: threading.Event) -> Played:
        episode = suite.open(attempt, self._chat.mode)
        tools = episode.toolbox.schemas() if episode.mode == "tools" else []
        transcript: list[Message] = [{"role": "user", "content": episode.prompt()}]
        history, counts = transcript.copy(), Counter(cut_off_replies=0)
        context = ContextWatch(transcript[0]["content"])
        while not episode.done:
            if abandoned.is_set():
                raise RequestError("the run was stopped")
            reply = self._client.ask(history, tools)
            self._reached = True
            counts.update(reply.usage, cut_off_replies=is_cut_off(reply.finish_reason))
            responses = _responses(episode, reply, context)
            transcript += [reply.message, *responses]
            history += [*reply.echo, *map(self._client.api.item, responses)]
        played = Played.of(attempt, episode, format_failures=episode.refusals, **counts, transcript=transcript)
        notes = self._client.without_key(played.notes)
        return played._replace(notes=notes | {"transcript": list(_abridged(notes["transcript"]))})


def _responses(episode: Episode, reply: Reply, context: ContextWatch) -> list[Message]:
    try:
        context.check(reply.usage.get("prompt_tokens"))
    except FullContextError as error:
        raise RequestError(str(error), _TOO_LARGE) from None
    text, calls = reply.message["content"], reply.message.get("tool_calls", [])
    named = [(call["function"]["name"], call["function"]["arguments"]) for call in calls]
    texts = play_message(episode, text, named, reply.finish_reason)
    context.add(text, reply.message.get("reasoning", ""), [mended(call)["arguments"] for call in calls], texts)
    if not calls:
        return [{"role": "user", "content": texts[0]}]
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": text} for call, text in zip(calls, texts, strict=True)
    ]


def _abridged(transcript: list[Message]) -> Iterator[Message]:
    """To fit a line of the results file. No message takes more than half of the room that is left."""
    room = MAX_TRANSCRIPT_BYTES
    for number, message in enumerate(transcript):
        if (size := len(json.dumps(message))) > room // 2:
            note = f"[cut short: this message took {size:,} bytes]"
            message = {"role": message["role"], "content": f"{message['content'][:_EXCERPT]}\n{note}"}
            size = len(json.dumps(message))
        if (room := room - size) < 0:
            yield {"role": "user", "content": f"[{len(transcript) - number:,} more messages are left out]"}
            return
        yield message
