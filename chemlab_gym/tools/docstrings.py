"""What a tool's docstring tells the agent at each verbosity.

A docstring is tagged as in Corral, `[BRIEF] ... [/BRIEF]`, or is plain Google style, or mixes the two.
"""

import functools
import inspect
import re
import textwrap

from chemlab_gym.errors import ChemLabError, unknown

# Each level adds its tags to those of the levels above it.
_LEVELS = {
    "minimal": ("BRIEF",),
    "brief": ("ARGS_BRIEF", "RETURNS_BRIEF"),
    "detailed": ("DETAILED", "ARGS_DETAILED", "RETURNS_DETAILED"),
    "procedural": ("PROCEDURAL",),
    "contextual": ("CONTEXTUAL",),
    "workflow": ("WORKFLOW_INTEGRATION",),
    "syntactical": ("SYNTACTICAL", "ARGS_SYNTACTICAL"),
    "comprehensive": ("RAISES", "LIMITATIONS", "EXAMPLES", "ARGS_EXAMPLES", "RETURNS_EXAMPLES"),
    "full": ("UNTAGGED",),
}
VERBOSITIES = tuple(_LEVELS)
_RANK = {tag: rank for rank, tags in enumerate(_LEVELS.values()) for tag in tags}

_SECTION = re.compile(rf"\[({'|'.join(_RANK)})\](.*?)\[/\1\]", re.DOTALL)
_TAG = re.compile(rf"\[/?(?:{'|'.join(_RANK)})\]")
_INNER_TAG = re.compile(r"\[/?(?:PREREQUISITE|CURRENT|FOLLOW_UP|ERRORS|ERROR_(?:WHEN|DETAILS|RECOVERY))\] ?")
_HEADING = re.compile(
    r"^(Args|Arguments|Parameters|Returns?|Raises|Examples?):[ \t]*\n((?:[ \t]+.*(?:\n|\Z)|\n)*)",
    re.MULTILINE,
)
_ARGUMENT = re.compile(r"^(\w+)[ \t]*(?:\(.*?\))?[ \t]*:(.*(?:\n(?!\S).*)*)", re.MULTILINE)
_MARGIN = re.compile(r"\n( *)(?:Args|Arguments|Parameters|Returns?): *(?=\n)")

Sections = list[tuple[str, str]]


@functools.lru_cache(maxsize=1024)  # every prompt asks again
def read_docstring(docstring: str) -> tuple[Sections, dict[str, Sections]]:
    """The (tag, text) sections about the tool itself, and those about each argument."""
    text = inspect.cleandoc(_with_escapes(docstring.expandtabs()))
    tagged = [section.span() for section in _SECTION.finditer(text)]
    closing: Sections = []
    arguments: dict[str, Sections] = {}

    def take(block: re.Match[str]) -> str:
        if any(start < block.start() < end for start, end in tagged):
            return block[0]
        heading, body = block[1], textwrap.dedent(block[2])
        if heading in ("Args", "Arguments", "Parameters"):
            arguments.update((name, read_sections(about, "ARGS_")) for name, about in _ARGUMENT.findall(body))
        elif heading.startswith("Return"):
            closing.extend(read_sections(body, "RETURNS_"))
        else:
            closing.append(("RAISES" if heading == "Raises" else "EXAMPLES", f"{heading}: {_tidy(body)}"))
        return ""

    return read_sections(_HEADING.sub(take, text)) + closing, arguments


def _with_escapes(text: str) -> str:
    r"""Put back each `\n` of an example, which Python made into a line left of where a written one could start."""
    margin = min(map(len, _MARGIN.findall(_SECTION.sub("", text))), default=None)
    if margin is None:
        return text

    def joined(lines: str, indent: int) -> str:
        return re.sub(rf"\n+(?! {{{indent}}})(?= *\S)", lambda breaks: r"\n" * len(breaks[0]), lines)

    text = _SECTION.sub(lambda part: joined(part[0], margin + part[1].startswith(("ARGS_", "RETURNS_"))), text)
    return joined(text, margin)


def read_sections(text: str, prefix: str = "") -> Sections:
    """The sections of one piece of text. Without a brief tag, its first untagged paragraph is the brief."""
    text = text.replace("SYNTACTIC]", "SYNTACTICAL]")
    sections = []
    for tag, body in _SECTION.findall(text):
        placed = prefix + tag.removeprefix("ARGS_").removeprefix("RETURNS_")
        sections.append((placed if placed in _RANK else tag, _tidy(body)))
    rest = _SECTION.sub("", text).strip()
    if stray := _TAG.search(rest):
        raise ChemLabError(f"the tag {stray[0]} has no partner")
    if any(tag == prefix + "BRIEF" for tag, _ in sections):
        sections.append(("UNTAGGED", "" if rest.endswith(":") else _tidy(rest)))  # `str:` only names a type
    else:
        first, _, more = rest.partition("\n\n")
        sections[:0] = [(prefix + "BRIEF", " ".join(first.split())), (prefix + "DETAILED", _tidy(more))]
    return [(tag, f"Returns: {body}" if tag == "RETURNS_BRIEF" else body) for tag, body in sections if body]


def describe(sections: Sections, verbosity: str) -> str:
    rank = rank_of(verbosity)
    return "\n".join(text for tag, text in sections if _RANK[tag] <= rank)


def rank_of(verbosity: str) -> int:
    if verbosity not in VERBOSITIES:
        raise unknown("verbosity", verbosity, VERBOSITIES)
    return VERBOSITIES.index(verbosity)


def _tidy(text: str) -> str:
    return inspect.cleandoc(_INNER_TAG.sub("", text)).strip()
