"""The forms in which models write an action as a JSON object."""

from collections.abc import Iterable
from typing import Any

from chemlab_gym.errors import ChemLabError, shown, unknown
from chemlab_gym.text.json_objects import decode

SUBMIT = "submit"

# The arguments are a dict, or for a batched action possibly a list of dicts.
Action = tuple[str, Any]

_NAME_KEYS = ("name", "tool_name", "tool", "action", "function", "operation")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "action_input", "tool_input")
_ENVELOPE_KEYS = ("tool_calls", "tool_call", "function_call", "function", "action", "actions")
_CALL_LABELS = frozenset({"type", "id", "call_id", "index"})
# Only these are passed over beside an action: any other key, such as "unit", could change its meaning.
_COMMENT_KEYS = frozenset({"thought", "thoughts", "reasoning", "reason", "rationale", "explanation", "comment"})


class ActionForms:
    """For one task; see `ReplyReader`."""

    def __init__(
        self,
        actions: Iterable[str],
        answer_fields: Iterable[str],
        setting_fields: Iterable[str],
        result_fields: Iterable[str],
        batched: Iterable[str],
        text_answer: str | None,
    ) -> None:
        self._actions, self._batched, self._text_answer = tuple(actions), frozenset(batched), text_answer
        self._answer_fields, self._setting_fields = frozenset(answer_fields), frozenset(setting_fields)
        self._result_fields = frozenset(result_fields) - self._setting_fields
        self._reading_fields = self._result_fields | self._setting_fields | {"operation"}
        self._comments = _COMMENT_KEYS.difference(self._actions, self._answer_fields)
        self._commented = frozenset((*self._actions, *_ARGUMENT_KEYS, *_ENVELOPE_KEYS))
        self.keywords = frozenset(word.lower() for word in (*self._commented, *self._answer_fields, *_NAME_KEYS))

    def is_reading(self, value: dict[str, Any]) -> bool:
        keys = value.keys()
        is_mixed = not (keys <= self._result_fields or self._result_fields.isdisjoint(keys))
        return is_mixed and keys <= self._reading_fields and not keys <= self._answer_fields

    def is_remark(self, value: dict[str, Any] | None) -> bool:
        """Whether an object is plainly no attempt at an action, as a quoted reading is."""
        if value is None or value.keys() <= self._setting_fields:
            return False
        return self.is_reading(value) or not any(
            key.lower() in self.keywords or _holds_object(member) for key, member in value.items()
        )

    def actions(self, value: dict[str, Any]) -> list[Action]:
        """One, unless the object wraps a list of calls."""
        if not self._comments.isdisjoint(value) and not self._commented.isdisjoint(value):
            value = {key: member for key, member in value.items() if key not in self._comments}
        for name in self._actions:
            if name in value:
                if len(value) == 1:
                    return [(name, self._arguments(name, value[name]))]
                if isinstance(value[name], dict | list):
                    others = shown([key for key in value if key != name])
                    raise ChemLabError(f"send one action and nothing beside it; found {others} beside {name!r}")
        for key in _NAME_KEYS:
            if key in value and isinstance(value[key], str) and key not in self._answer_fields:
                return [self._call(key, value)]
        if not self._answer_fields.isdisjoint(value):
            if self._batched and value.keys() <= self._setting_fields and value.keys() != self._answer_fields:
                raise ChemLabError(f"the object names no action; {self.usage}")
            return [(SUBMIT, value)]
        for key in _ENVELOPE_KEYS:
            inner: Any = value.get(key)
            calls = inner if isinstance(inner, list) and inner else [inner]
            if all(isinstance(call, dict) for call in calls) and value.keys() - _CALL_LABELS == {key}:
                return [action for call in calls for action in self.actions(call)]
        if len(value) == 1 and _holds_object(*value.values()):
            raise unknown("action", next(iter(value)), self._actions)
        raise ChemLabError(f"the object with keys {shown(list(value))} names no action; {self.usage}")

    def _call(self, name_key: str, value: dict[str, Any]) -> Action:
        """The form `{"name": ..., "arguments": ...}`, or the same with the arguments beside the name."""
        name = value[name_key].removeprefix("functions.")
        if name not in self._actions:
            raise unknown("action", name, self._actions)
        rest = {key: member for key, member in value.items() if key != name_key}
        for key in _ARGUMENT_KEYS:
            if key in rest:
                if others := sorted(rest.keys() - _CALL_LABELS - {key}):
                    raise ChemLabError(f"put all arguments inside {key!r}; found {shown(others)} beside it")
                return name, self._arguments(name, {} if rest[key] in (None, "") else rest[key])
        return name, rest

    def _arguments(self, name: str, arguments: Any) -> Any:
        if isinstance(arguments, str):
            if name == SUBMIT and self._text_answer is not None and f'"{self._text_answer}"' not in arguments:
                return {self._text_answer: arguments}
            if arguments.lstrip().startswith(("{", "[")):
                arguments = decode(arguments.strip())
        if isinstance(arguments, dict):
            return arguments
        expected = "a JSON object"
        if name in self._batched:
            if isinstance(arguments, list) and arguments and all(isinstance(one, dict) for one in arguments):
                return arguments
            expected += " or a list of one or more objects"
        raise ChemLabError(f"{name} takes {expected}, not {shown(arguments)}")

    @property
    def usage(self) -> str:
        forms = [f'{{"{name}": {{...}}}}' for name in self._actions]
        if self._text_answer is not None:
            forms.append("FINAL_ANSWER: <answer>")
        return "reply with " + " or ".join(forms)


def _holds_object(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(one, dict) for one in value))
