"""The rule of every harness for how a reply ended."""

from chemlab_gym.errors import shown

CUT_OFF = "the reply was cut off at the token limit; write less"
UNKNOWN = "a reason that the harness does not pass on"

# Finish reasons, as the chat servers and harnesses spell them.
_ENDED = frozenset({"stop", "stop_sequence", "end", "end_turn", "eos", "eos_token", "completed"})
_CALLED = frozenset({"tool_calls", "tool_call", "tool_use", "function_call"})
_TOO_LONG = frozenset({"length", "max_tokens", "max_output_tokens", "model_length"})


class InterruptedReplyError(RuntimeError):
    """The server filtered or aborted a reply. That is not the model's doing, so the attempt fails and has no score."""


def is_cut_off(finish_reason: object) -> bool:
    """Only a reply that the model is known to have ended, or that comes with no reason, may be played.

    One that reached its token limit is refused whole, tool calls included, with `Episode.refuse(CUT_OFF)`: its last
    action may be only a draft. Any other raises `InterruptedReplyError`, since servers keep adding ways to stop one.
    """
    reason = "" if finish_reason is None else str(finish_reason).lower()
    if not reason or reason in _ENDED or reason in _CALLED:
        return False
    if reason in _TOO_LONG:
        return True
    raise InterruptedReplyError(f"the server ended the reply with {shown(finish_reason, 200)}")
