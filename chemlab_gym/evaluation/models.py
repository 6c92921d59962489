"""A language model as an agent: one conversation for each episode, several at a time."""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from queue import SimpleQueue

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.chat import Chat, Client, Message, Reply, RequestError
from chemlab_gym.evaluation.players import Played, Player, blamed
from chemlab_gym.evaluation.recording import Attempt
from chemlab_gym.evaluation.suites import Suite
from chemlab_gym.text.episode import Episode

MAX_FAILURES_IN_A_ROW = 20
CUT_OFF = "the reply was cut off at the token limit; write less"
NO_CALL = "the reply called no tool"
_HOPELESS = (401, 402, 404)  # a wrong key, no credit, or a wrong model or path
_OF_ONE_EPISODE = (400, 413, 422)  # such as a conversation that outgrew the context

Finished = tuple[Attempt, Played | BaseException]


class ChatPlayer(Player):
    def __init__(self, name: str, model: str, chat: Chat) -> None:
        # Not the address, which may hold a password, and may change before a run is resumed.
        sampling = {"mode": chat.mode, "max_tokens": chat.max_tokens, "temperature": chat.temperature}
        super().__init__(name, {"model": model, **sampling})
        self._chat, self._client = chat, Client(model, chat)
        self._reached, self._failures = False, 0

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
                    self._failures = 0
                    yield outcome
                elif isinstance(outcome, RequestError):
                    fatal = fatal or self._reason_to_stop(outcome)
                    yield Played.failure(attempt, str(outcome))
                else:
                    fatal = fatal or blamed(outcome, self, suite, attempt)
                    yield Played.failure(attempt, type(outcome).__name__)
        finally:
            abandoned.set()
        if fatal is not None:
            raise fatal

    def _reason_to_stop(self, error: RequestError) -> ChemLabError | None:
        self._failures += error.status not in _OF_ONE_EPISODE
        if error.status in _HOPELESS or (not self._reached and (error.unreachable or error.status == 403)):
            return ChemLabError(f"{self.name}: {error}; check the model's name, the base URL and the key")
        if self._failures >= MAX_FAILURES_IN_A_ROW:
            return ChemLabError(f"{self.name}: {self._failures} episodes failed in a row, the last with: {error}")
        return None

    def _converse(self, suite: Suite, attempt: Attempt, abandoned: threading.Event) -> Played:
        episode = suite.open(attempt, self._chat.mode)
        tools = episode.toolbox.schemas() if episode.mode == "tools" else None
        messages: list[Message] = [{"role": "user", "content": episode.prompt()}]
        counts = Counter(cut_off_replies=0)
        while not episode.done:
            if abandoned.is_set():
                raise RequestError("the run was stopped")
            reply = self._client.ask(messages, tools)
            self._reached = True
            counts.update(reply.usage, cut_off_replies=reply.cut_off)
            messages += [reply.message, *_responses(episode, reply)]
        played = Played.of(attempt, episode, format_failures=episode.refusals, **counts, transcript=messages)
        return played._replace(notes=self._client.without_key(played.notes))


def _responses(episode: Episode, reply: Reply) -> list[Message]:
    """Play a reply. One that was cut off is refused whole, since its last action is the one that counts."""
    calls = reply.message.get("tool_calls", [])
    if episode.mode == "tools" and calls and not reply.cut_off:
        texts = [episode.call(call["function"]["name"], call["function"]["arguments"]).text for call in calls]
    elif reply.cut_off or calls or episode.mode == "tools":
        reason = CUT_OFF if reply.cut_off else "reply in text, not with a tool call" if calls else NO_CALL
        texts = [episode.refuse(reason).text] * max(len(calls), 1)
    else:
        texts = [episode.reply(reply.message["content"]).text]
    if not calls:
        return [{"role": "user", "content": texts[0]}]
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": text} for call, text in zip(calls, texts, strict=True)
    ]
