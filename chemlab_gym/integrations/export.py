"""Tasks, and the reference agent's episodes, as records for other programs."""

import json
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.evaluation.results.settings import salt_hash
from chemlab_gym.integrations.signatures import training_schemas
from chemlab_gym.integrations.teaching.commentary import commentary
from chemlab_gym.integrations.teaching.moves import Move, reference_moves
from chemlab_gym.options import ranged, whole_number
from chemlab_gym.strict_json import parse
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.task_sets import FamilyTasks, TaskSet

FORMAT_VERSION = 2  # 1 had only the form `openai`
FORMS = ("template", "openai")
Record = dict[str, Any]


def task_records(tasks: TaskSet, mode: str = "single-turn", *, form: str = "template") -> Iterator[Record]:
    """Each task's `prompt`, as chat messages. No record holds an answer; the task set grades one."""
    refuse_unknown("form", [form], FORMS)
    origin = _origin(tasks)
    for task_id in tasks:
        episode = tasks.open(task_id, mode)
        yield _about(tasks, task_id, episode, form) | origin | {"prompt": [_message("user", episode.prompt())]}


def transcripts(
    tasks: TaskSet, mode: str = "text", *, form: str = "template", reasoning: bool = False, figures: int | None = None
) -> Iterator[Record]:
    """The `messages` of the reference agent's play, which end with its answer, and the `reward` that this got.

    Args:
        tasks: Of measurement families. If they have a `turn_reward`, each record has the `turn_rewards`.
        mode: `text`, `tools` or `single-turn`.
        form: Of tools and their calls: as chat templates and TRL take them, or as OpenAI's API does (`openai`).
        reasoning: Whether a few sentences come before each action.
        figures: The significant figures of each setting and answer; by default about three, and four.
    """
    if not isinstance(tasks, FamilyTasks):
        raise ChemLabError("transcripts need the reference agent, which plays only sets of measurement families")
    refuse_unknown("form", [form], FORMS)
    figures = None if figures is None else whole_number("figures", figures, 1, 17)
    origin = _origin(tasks)
    for task_id in tasks:
        episode = tasks.open(task_id, mode)
        messages, rewards = [_message("user", episode.prompt())], []
        moves = list(reference_moves(episode, figures, reasoning))
        thoughts = [""] * len(moves)
        if reasoning:
            thoughts = commentary(episode.lab.family, episode.lab.given, episode.stated, episode.briefing, moves)
        for move, thought in zip(moves, thoughts, strict=True):
            messages += _exchange(episode, move, thought, form)
            rewards.append(episode.collect())
        if episode.refusals or (score := episode.score) is None:
            raise RuntimeError(f"{task_id}: the laboratory refused a reply of the reference agent")
        outcome: Record = {"reward": score.reward, "score": score.score, "shaped": score.shaped, **score.parts}
        outcome |= {"turn_rewards": rewards} if episode.turn_reward else {}
        yield _about(tasks, task_id, episode, form) | origin | outcome | {"messages": messages[:-1]}


def read_export(path: str | PathLike[str]) -> Iterator[Record]:
    """The records of a file from any release, with each tool call as chat templates take it."""
    with Path(path).open(encoding="utf-8") as file:
        for number, line in enumerate(file, 1):
            try:
                yield _for_templates(parse(line.strip()))
            except (ChemLabError, LookupError, TypeError, AttributeError) as error:
                cause = error if isinstance(error, ChemLabError) else "it is no exported task or transcript"
                raise ChemLabError(f"{path}, line {number}: {cause}") from None


def _for_templates(record: Any) -> Record:
    if record["format"] not in range(1, FORMAT_VERSION + 1):
        raise ChemLabError(f"this release reads the formats 1 to {FORMAT_VERSION}, not {shown(record['format'])}")
    names = {}
    for message in record.get("messages") or record["prompt"]:
        for call in message.get("tool_calls", ()):
            function = call["function"]
            names[call["id"]] = function["name"]
            if isinstance(function["arguments"], str):
                function["arguments"] = parse(function["arguments"])
        if message["role"] == "tool":
            message["name"] = names[message["tool_call_id"]]
    return dict(record)


def _about(tasks: TaskSet, task_id: str, episode: Episode, form: str) -> Record:
    record = {"format": FORMAT_VERSION, "task_id": task_id, "group": tasks.group(task_id), "mode": episode.mode}
    if isinstance(episode, LabEpisode):
        family = episode.lab.family
        record |= {"level": family.level if family.levels else None, "briefing": episode.briefing}
        if episode.mode == "tools" and form == "template":
            return record | {"tools": training_schemas(family)}
    return record | {"tools": episode.toolbox.schemas()} if episode.mode == "tools" else record


def _origin(tasks: TaskSet) -> Record:
    if not isinstance(tasks, FamilyTasks):
        return {}
    options = {name: getattr(tasks.options, name) for name in ("split", "budget", "noise", "tolerance")}
    options |= {name: ranges for name in ("given", "hidden") if (ranges := ranged(getattr(tasks.options, name)))}
    return {"seed": tasks.seed, **options, "salt_hash": salt_hash(tasks.options.salt)}


def _exchange(episode: Episode, move: Move, thought: str, form: str) -> list[Record]:
    if episode.mode == "tools":
        call_id, is_template = f"call{episode.turns:05}", form == "template"
        function = {"name": move.name, "arguments": move.arguments if is_template else json.dumps(move.arguments)}
        result = _message("tool", episode.call(move.name, move.arguments).text, tool_call_id=call_id)
        return [
            _message("assistant", thought, tool_calls=[{"id": call_id, "type": "function", "function": function}]),
            result | {"name": move.name} if is_template else result,
        ]
    if episode.mode == "text":
        reply = f"{thought}\n{json.dumps({move.name: move.arguments})}".lstrip()
    else:  # only a reasoning block may stand before the one object
        reply = (thought and f"<think>\n{thought}\n</think>\n\n") + json.dumps(move.arguments)
    return [_message("assistant", reply), _message("user", episode.reply(reply).text)]


def _message(role: str, content: str, **rest: Any) -> Record:
    return {"role": role, "content": content, **rest}
