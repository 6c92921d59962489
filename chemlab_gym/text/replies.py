"""Reads the actions in a language model's reply, as models really write it, and never guesses."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.text.actions import SUBMIT as SUBMIT, Action, ActionForms
from chemlab_gym.text.json_objects import Found, decode, find_objects, opening_pattern
from chemlab_gym.text.parallel import parallel_calls
from chemlab_gym.text.reasoning import without_reasoning

MAX_REPLY_CHARACTERS = 500_000

# Every branch starts with one fixed character, so that the search skips prose quickly.
_ANNOUNCEMENT = re.compile(
    r"<tool_call>|<function=|\[TOOL_CALLS\]|```json\s*+\Z"
    r"|FINAL\\?_ANSWER[*`]*+\s*+:|_(?i:(?<=final_)answer)[*`]*+\s*+:"
)
_FINAL_ANSWER = re.compile(r"(?:final\\?_answer|^[#* ]*+final answer)\**+ *+:", re.IGNORECASE | re.MULTILINE)
_FENCE = "```"
_OPENING_FENCE = re.compile(r"```(?i:json)?")


class Reply(NamedTuple):
    actions: list[Action]  # to play, in order
    loose: Sequence[Action] = ()  # those that stand earlier in its prose
    quoted: Sequence[dict[str, Any]] = ()  # what it presents as readings

    @property
    def only(self) -> Action:
        if len(self.actions) > 1:
            raise ChemLabError(f"expected one action, not {len(self.actions)}")
        return self.actions[0]


class ReplyReader:
    """Turns replies into `(name, arguments)`. Build one per task or family; it is safe to share.

    `actions` are the names that may be called, and those in `batched` also take a list of argument objects.
    An object with any of the `answer_fields` is a submission. One with only `setting_fields` is an action
    that lacks its name, and with some `result_fields` too it is a reading. With `text_answer="cif"`,
    `FINAL_ANSWER: text` gives `("submit", {"cif": text})`. The caller checks that the arguments suit the action.
    """

    def __init__(
        self,
        actions: Iterable[str],
        *,
        answer_fields: Iterable[str] = (),
        setting_fields: Iterable[str] = (),
        result_fields: Iterable[str] = (),
        batched: Iterable[str] = (),
        text_answer: str | None = None,
    ) -> None:
        self._actions, self._text_answer, settings = tuple(actions), text_answer, frozenset(setting_fields)
        self._forms = ActionForms(self._actions, answer_fields, settings, result_fields, batched, text_answer)
        self._opening = opening_pattern(self._forms.keywords | settings)

    def read(self, reply: str, *, strict: bool = False) -> Action:
        """The one action of a reply."""
        return self.read_all(reply, strict=strict).only

    def read_all(self, reply: str, *, strict: bool = False) -> Reply:
        """The last action, with any that are called in parallel with it.

        If one of those is invalid it raises `ChemLabError`, and never takes an earlier one. With `strict`, the reply
        must be exactly one JSON object after any reasoning block, bare or in a code fence.
        """
        if not isinstance(reply, str):
            raise ChemLabError(f"a reply must be text, not {type(reply).__name__}")
        if len(reply) > MAX_REPLY_CHARACTERS:
            raise ChemLabError(f"the reply has {len(reply):,} characters; the limit is {MAX_REPLY_CHARACTERS:,}")
        reply = reply.strip()
        if reply.startswith('{"') and reply.endswith("}"):
            try:
                value = decode(reply)
            except ChemLabError:
                pass  # it may be several objects; the full reading below names any fault
            else:
                return Reply(self._forms.actions(value))
        said = without_reasoning(reply).strip()
        if not said:
            raise ChemLabError("the reply is empty" + (" after its reasoning" if reply else ""))
        return self._only_object(said) if strict else self._last_actions(said)

    def _only_object(self, said: str) -> Reply:
        if (opening := _OPENING_FENCE.match(said)) and said.endswith(_FENCE):
            said = said[opening.end() : -len(_FENCE)].strip()
        try:
            if not said.startswith("{"):
                raise ChemLabError(f"it starts with {shown(said[:30])}")
            value = decode(said)
        except ChemLabError as error:
            raise ChemLabError(f"the reply must be exactly one JSON object: {error}") from None
        return Reply(self._forms.actions(value))

    def _last_actions(self, said: str) -> Reply:
        found = find_objects(said, self._opening)
        if self._text_answer is not None:
            last_call = max((item.end for item in found if self._names_action(said, item)), default=0)
            if markers := list(_FINAL_ANSWER.finditer(said, last_call)):
                earlier = [item for item in found if item.end <= last_call]
                return self._reply([(SUBMIT, {self._text_answer: _text_after(markers[-1])})], earlier)
        while len(found) > 1 and self._forms.is_remark(found[-1].value):
            found.pop()
        if not found:
            raise ChemLabError(f"the reply holds no action; {self._forms.usage}")
        _, end, value, problem = found[-1]
        if value is None:
            raise ChemLabError(problem)
        if announced := _ANNOUNCEMENT.search(said, end):
            raise ChemLabError(f"no action follows the last {shown(announced[0].strip())}; {self._forms.usage}")
        if len(found) == 1 and said.count("</tool_call>") < 2:
            return Reply(self._forms.actions(value))
        calls, actions = parallel_calls(said, found), []
        for item in calls:
            if item.value is None:
                raise ChemLabError(item.problem)
            actions += self._forms.actions(item.value)
        starts = {item.start for item in calls}
        return self._reply(actions, [item for item in found if item.start not in starts])

    def _reply(self, actions: list[Action], others: list[Found]) -> Reply:
        loose: list[Action] = []
        quoted = []
        for value in (item.value for item in others if item.value):
            if self._forms.is_reading(value):
                quoted.append(value)
            else:
                with suppress(ChemLabError):
                    loose += self._forms.actions(value)
        return Reply(actions, loose, quoted)

    def _names_action(self, said: str, item: Found) -> bool:
        """Whether an object is a call, even a broken one, rather than part of a free-text answer."""
        source = said[item.start : item.end]
        tagged = said[max(0, item.start - 40) : item.start].rstrip().endswith("<tool_call>")
        return tagged or any(f'"{name}"' in source for name in self._actions)


def _text_after(marker: re.Match[str]) -> str:
    """The free text that follows `FINAL_ANSWER:`, out of any bold or code fence."""
    said = marker.string
    text = said[marker.end() :].strip()
    if said.count("**", said.rfind("\n", 0, marker.start()) + 1, marker.end()) % 2:
        text = text.replace("**", "", 1).strip()
    if said.count(_FENCE, 0, marker.start()) % 2:
        text = f"{_FENCE}\n{text}"
    if text.startswith(_FENCE):
        text, closed, after = text.removeprefix(_FENCE).partition(_FENCE)
        if not closed:
            raise ChemLabError("the final answer is cut off: its code fence is never closed")
        if _FENCE in after:
            raise ChemLabError("FINAL_ANSWER: is followed by several code blocks; give one")
        text = re.sub(r"\A[a-z]*+[ \r]*+\n", "", text, flags=re.IGNORECASE).strip()  # the language's name
    if not text:
        raise ChemLabError("nothing follows FINAL_ANSWER:")
    return text
