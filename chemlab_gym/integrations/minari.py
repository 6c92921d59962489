"""Any agent's episodes as a Minari data set, for offline learning. It needs the `minari` extra."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from chemlab_gym import __version__
from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, require, shown
from chemlab_gym.evaluation.entry import MAX_EPISODES
from chemlab_gym.evaluation.llm.chat import Chat
from chemlab_gym.evaluation.results.records import FilePath
from chemlab_gym.evaluation.results.settings import Settings, salt_hash
from chemlab_gym.evaluation.roster import Entrant, players_of
from chemlab_gym.evaluation.suites import FamilySuite
from chemlab_gym.evaluation.trajectories import Demonstrations
from chemlab_gym.gyms.specs import WITHHELD
from chemlab_gym.options import DEMONSTRATION_SEED, MAX_COUNT, Options, whole_number
from chemlab_gym.registry import get_family
from chemlab_gym.text.task_sets import NUM_TASKS


def export_minari(
    dataset_id: str,
    family: str | Family | None = None,
    agent: Entrant = "reference",
    episodes: int = NUM_TASKS,
    *,
    seed: int = DEMONSTRATION_SEED,
    briefing: str = "open",
    chat: Chat | None = None,
    root: FilePath | None = None,
    progress: Callable[[int], None] | None = None,
    **options: Any,
) -> Any:
    """Write a new data set, whole or not at all, and give it as a `MinariDataset`. Nothing is uploaded.

    Its metadata count, under `chemlab`, the episodes that are left out for want of a valid answer (`unanswered`) or for
    a server's error (`failed`), and those whose reward is not the agent's own, as its answer was `clipped` to the Box.

    Args:
        dataset_id: Such as `chemlab/kinetics/reference-v0`.
        family: By default the one that an `sb3:` agent was trained on.
        agent: As for `evaluate`: a name, or a function of a `Lab`. Loading an `sb3:` model runs code in it.
        episodes: So many of the seed's tasks, from its first.
        briefing: How much a language model is told.
        chat: The server for an `llm:` agent.
        root: The folder of data sets; by default Minari's own, which `MINARI_DATASETS_PATH` sets.
        progress: Is told how many episodes have been played.
        options: As for `Lab`, `reward` included. With a `salt`, the data set holds neither that nor any seed.
    """
    minari, _ = require("minari", "minari"), require("h5py", "minari")
    namespace, asked = _namespace(minari, dataset_id), Options.parse(options, also=("seed", "briefing", "chat", "root"))
    datasets = Path(minari.storage.get_dataset_path() if root is None else root).absolute()  # Minari needs that
    if (folder := datasets / dataset_id).exists():
        raise ChemLabError(f"{folder} exists; remove it or give another id")
    if not asked.salt:
        whole_number("a seed that Minari stores", seed, 0, MAX_COUNT)
    if chat and chat.mode == "single-turn":
        raise ChemLabError("in single-turn mode an agent chooses no readings; export the mode text or tools")
    [player] = players_of([agent], chat)
    with closing(player):
        if (family := family or player.family) is None:
            raise ChemLabError("a data set is of one measurement family; name it")
        family = get_family(family)
        family = family.at_level(asked.level or (player.level if family.levels else None))
        count = whole_number("episodes", episodes, 1, MAX_EPISODES)
        settings = Settings(dataclasses.replace(asked, reward="score"), seed, briefing=briefing)
        played = Demonstrations(player, FamilySuite(family, count, settings), asked.reward, progress)
        datasets.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=datasets) as scratch:
            (draft := Path(scratch, "set")).mkdir(0o700 if asked.salt else 0o777)
            _write(minari, draft / "data", dataset_id, played)
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(folder)
    if root is None and namespace and namespace not in minari.namespace.list_local_namespaces():
        minari.namespace.create_namespace(namespace)
    return minari.MinariDataset(folder / "data")


def _namespace(minari: Any, dataset_id: str) -> str | None:
    try:
        namespace: str | None = minari.dataset.minari_dataset.parse_dataset_id(dataset_id)[0]
    except (TypeError, ValueError):
        form = "a name and a version, after any namespace, as in chemlab/kinetics/reference-v0"
        raise ChemLabError(f"a Minari id is {form}; not {shown(dataset_id)}") from None
    return namespace


def _write(minari: Any, path: Path, dataset_id: str, played: Demonstrations) -> None:
    family, options, agent, layout = played.family, played.options, played.player, played.layout
    spec = _spec(family, options)
    storage = minari.dataset.minari_storage.MinariStorage.new(path, *played.spaces, env_spec=spec)
    storage.update_episodes(_buffers(minari, played))
    if not storage.total_episodes:
        raise ChemLabError(f"{agent.name} gave a valid answer in no episode, so there is nothing to export")
    ours = {"version": __version__, "agent_settings": agent.settings, "salt_hash": salt_hash(options.salt)}
    names = {"observation_names": layout.names, "action_names": layout.action_names}
    storage.update_metadata(
        {
            "dataset_id": dataset_id,
            "minari_version": minari.__version__,
            "algorithm_name": agent.name,
            "description": f"Episodes of {agent.name} in {family.id}: {family.title}.",
            "requirements": [f"chemlab-gym>={__version__}"],
            "chemlab": ours | played.counts | names,
        }
    )


def _spec(family: Family, options: Options) -> Any:
    """It is stored as JSON, so a family of the user's goes by its name."""
    if family.id not in gym.registry:
        raise ChemLabError(f"a data set names its environment, so register {family.name} first")
    defaults = vars(Options())
    kwargs = {name: value for name, value in vars(options).items() if value != defaults[name]}
    secret = {"salt": WITHHELD} if options.salt else {}
    return dataclasses.replace(gym.spec(family.id), kwargs={"family": family.name, **kwargs, **secret})


def _buffers(minari: Any, played: Demonstrations) -> Iterator[Any]:
    is_public = not played.options.salt
    for number, (index, (observations, actions, grades)) in enumerate(played):
        steps = len(actions)
        yield minari.data_collector.EpisodeBuffer(
            id=number,
            seed=played.settings.seed if is_public else None,
            options={"index": index} if is_public else None,
            observations=observations,
            actions=actions,
            rewards=grades[0, 1:],
            terminations=np.arange(steps) == steps - 1,
            truncations=np.zeros(steps, bool),
            infos=dict(zip(played.family.info_names, grades[1:], strict=True)),
        )
