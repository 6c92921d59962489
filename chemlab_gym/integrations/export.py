"""Tasks, and the reference agent's episodes, as records for other programs."""

import copy
import json
import math
from collections.abc import Iterator
from typing import Any

from chemlab_gym.bayes import Belief
from chemlab_gym.declaration.apparatus import OPERATION
from chemlab_gym.declaration.fields import Limits, Values
from chemlab_gym.errors import ChemLabError, EpisodeError
from chemlab_gym.evaluation.results.settings import salt_hash
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.options import ranged
from chemlab_gym.scoring import clip
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.replies import SUBMIT
from chemlab_gym.text.task_sets import FamilyTasks, TaskSet

FORMAT_VERSION = 1
Record = dict[str, Any]


def task_records(tasks: TaskSet, mode: str = "single-turn") -> Iterator[Record]:
    """Each task's `prompt`, as chat messages. No record holds an answer; the task set grades one."""
    origin = _origin(tasks)
    for task_id in tasks:
        episode = tasks.open(task_id, mode)
        yield _about(tasks, task_id, episode) | origin | {"prompt": [_message("user", episode.prompt())]}


def transcripts(tasks: TaskSet, mode: str = "text") -> Iterator[Record]:
    """The `messages` of the reference agent's play, which end with its answer, and the `reward` that this got."""
    if not isinstance(tasks, FamilyTasks):
        raise ChemLabError("transcripts need the reference agent, which plays only sets of measurement families")
    origin = _origin(tasks)
    for task_id in tasks:
        episode = tasks.open(task_id, mode)
        messages = [_message("user", episode.prompt())]
        belief = Belief(episode.lab.family, 1)  # kept, since each reading only adds to it
        while episode.score is None:
            may_measure = episode.turns + 1 < episode.max_turns
            messages += _exchange(episode, *_reference_move(episode.lab, belief, episode.stated, may_measure))
        score = episode.score
        outcome = {"reward": score.reward, "score": score.score, "shaped": score.shaped, **score.parts}
        yield _about(tasks, task_id, episode) | origin | outcome | {"messages": messages[:-1]}


def _about(tasks: TaskSet, task_id: str, episode: Episode) -> Record:
    record = {"format": FORMAT_VERSION, "task_id": task_id, "group": tasks.group(task_id), "mode": episode.mode}
    if isinstance(episode, LabEpisode):
        family = episode.lab.family
        record |= {"level": family.level if family.levels else None, "briefing": episode.briefing}
    return record | {"tools": episode.toolbox.schemas()} if episode.mode == "tools" else record


def _origin(tasks: TaskSet) -> Record:
    if not isinstance(tasks, FamilyTasks):
        return {}
    options = {name: getattr(tasks.options, name) for name in ("split", "budget", "noise", "tolerance")}
    options |= {name: ranges for name in ("given", "hidden") if (ranges := ranged(getattr(tasks.options, name)))}
    return {"seed": tasks.seed, **options, "salt_hash": salt_hash(tasks.options.salt)}


def _reference_move(lab: Lab, belief: Belief, stated: Values, may_measure: bool) -> tuple[str, Values]:
    family = lab.family
    if stated.keys() == family.hidden.declared.keys():  # the prompt left nothing to infer
        told = Lab(family, 0, hidden=stated, given=lab.given, budget=lab.budget)
        told.measure_all(list(map(family.apparatus.without_result, lab.readings)))
        return SUBMIT, _rounded(told.submit().solution, family.answer_limits)
    belief.update(slot_of(lab).batch.evidence())
    if lab.remaining and may_measure and not math.isnan((row := belief.next_settings()[0].tolist())[0]):
        best = family.apparatus.setting_in(row)
        # Rounding up may cost more than is left.
        for setting in (_rounded(best, lab.limits), best):
            if _is_allowed(lab, setting):
                return setting.pop(OPERATION, next(iter(family.apparatus.operations))), setting
    return SUBMIT, _rounded(family.answers.to_values(belief.answers()[0][0].tolist()), family.answer_limits)


def _is_allowed(lab: Lab, setting: Values) -> bool:
    try:
        if lab.family.apparatus.may_refuse:
            copy.deepcopy(lab).measure(**setting)
    except EpisodeError:
        return False
    return True


def _rounded(values: Values, limits: Limits) -> Values:
    """To five figures, so that a model is not taught to write seventeen."""
    short = {name: _five_figures(value) for name, value in values.items()}
    return short | {name: clip(short[name], *limits[name]) for name in short if name in limits}


def _five_figures(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _five_figures(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_five_figures, value))
    return value if isinstance(value, str) else float(f"{value:.5g}")


def _exchange(episode: Episode, name: str, arguments: Values) -> list[Record]:
    if episode.mode != "tools":
        reply = json.dumps(arguments if episode.mode == "single-turn" else {name: arguments})
        return [_message("assistant", reply), _message("user", episode.reply(reply).text)]
    call_id, function = f"call{episode.turns:05}", {"name": name, "arguments": json.dumps(arguments)}
    return [
        _message("assistant", "", tool_calls=[{"id": call_id, "type": "function", "function": function}]),
        _message("tool", episode.call(name, arguments).text, tool_call_id=call_id),
    ]


def _message(role: str, content: str, **rest: Any) -> Record:
    return {"role": role, "content": content, **rest}
