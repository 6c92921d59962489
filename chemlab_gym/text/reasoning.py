"""Separates what a model said from what it only thought, and from the tokens that frame its message."""

import re

from chemlab_gym.errors import ChemLabError

# One pattern per first character: a literal prefix lets the regex engine skip prose quickly.
_ANGLED_TAG = re.compile(
    r"<(?:(?P<slash>/?)(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)>"
    r"|\|begin_of_thought\|>|\|channel\|>analysis|\|channel>thought"
    r"|(?P<end>\|end_of_thought\|>|channel\|>"
    r"|\|channel\|>(?:final|commentary)(?:\s*+<\|constrain\|>\s*+\w*+)?+(?:\s*+(?:json)?<\|message\|>)?))",
    re.IGNORECASE,
)
_SQUARE_TAG = re.compile(r"\[(/?)THINK\]")
_END_TOKEN = re.compile(r"<(?:\|return\||\|end\||\|call\||turn\||end_of_turn)>\s*+\Z")
# Harmony, from a server that strips its special tokens: "analysisWe need...assistantfinal{...}".
_BARE_ANALYSIS = re.compile(r"analysis(?:[A-Z0-9{]|\Z)")
_BARE_CHANNEL = re.compile(r"assistant(?:final|commentary(?= to=))(?: ?json(?=\s*+\{))?")
# Harmony names a tool in the header of a message, whose text is only the arguments.
_HEADER = re.compile(
    r"to=functions\.([\w-]++)(?:[^{]{0,80}?<\|message\|>|\s*+(?:json)?)\s*+(\{.*\})\s*+(?:<\|call\|>\s*+)?\Z", re.DOTALL
)


def without_reasoning(reply: str) -> str:
    """The reply with its reasoning blocks cut out. Reasoning that never ends is refused."""
    if "[" in reply:
        reply = _SQUARE_TAG.sub(r"<\1think>", reply)
    if "assistant" in reply:
        reply = _BARE_CHANNEL.sub("</think>", reply)
    if reply.startswith("analysis") and _BARE_ANALYSIS.match(reply):
        reply = "<think>" + reply
    if "<" not in reply:
        return reply
    said: list[str] = []
    position, thinking = 0, False
    for tag in _ANGLED_TAG.finditer(reply):
        closes = bool(tag["slash"] or tag["end"])
        if closes and not thinking:  # a chat template opened the block, so all before was reasoning
            said.clear()
        elif not thinking:
            said.append(reply[position : tag.start()])
        position, thinking = tag.end(), not closes
    if thinking:
        raise ChemLabError("the reasoning block is never closed, so the reply holds no action")
    said.append(_unframed(reply[position:]))
    return "\n".join(said)


def _unframed(message: str) -> str:
    if "to=functions." in message and (call := _HEADER.match(message.lstrip())):
        return f'{{"name": "{call[1]}", "arguments": {call[2]}}}'
    return _END_TOKEN.sub("", message) if message.endswith(">") else message
