"""`evaluate`: from what a user asks for to a run."""

from contextlib import ExitStack, closing
from dataclasses import replace

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.chat import Chat
from chemlab_gym.evaluation.fingerprints import while_playing
from chemlab_gym.evaluation.models import ChatPlayer
from chemlab_gym.evaluation.records import FilePath
from chemlab_gym.evaluation.roster import Agents, players_of
from chemlab_gym.evaluation.run import Progress, Run
from chemlab_gym.evaluation.settings import Settings
from chemlab_gym.evaluation.store import appending
from chemlab_gym.evaluation.suites import Families, family_hash, suites_in, suites_of
from chemlab_gym.evaluation.tally import THRESHOLD, Row, Tallies
from chemlab_gym.options import Options, whole_number
from chemlab_gym.tasks import TaskFile

DEFAULT_AGENTS = ("blind", "random", "reference")
EPISODES, MODEL_EPISODES = 200, 20
CONTRASTIVE = 10_000
MAX_EPISODES = 10**9


def evaluate(
    families: Families = None,
    agents: Agents = DEFAULT_AGENTS,
    episodes: int | None = None,
    *,
    tasks: TaskFile | None = None,
    split: str = "eval",
    seed: int = 0,
    salt: str = "",
    level: int | None = None,
    budget: int | None = None,
    noise: float = 1.0,
    tolerance: float = 1.0,
    repeats: int = 1,
    threshold: float = THRESHOLD,
    information: bool = False,
    contrastive: int = CONTRASTIVE,
    out: FilePath | None = None,
    shard: tuple[int, int] = (1, 1),
    chat: Chat | None = None,
    progress: Progress | None = None,
) -> list[Row]:
    """Play every agent on the same tasks, and give one row for each family and agent.

    Args:
        families: By default the four core ones, or those that the `sb3:` agents were trained on; "all" for every one.
        agents: Names, as on the command line, or functions of a `Lab`; or a dict of them by name.
        episodes: Tasks for each family: 200 by default, and 20 with a language model.
        tasks: What `load_tasks` gives, in place of families. By default all of its tasks are played.
        repeats: Attempts at each task, each with fresh noise.
        threshold: The least reward that counts as a pass.
        information: Also give the sPCE and sNMC bounds, from `contrastive` prior draws for each episode.
        out: A results file. Episodes that it holds already are not played again.
        shard: (I, N) plays every Nth task from the Ith, counting from 1.
        chat: The server and the mode for `llm:` agents.
    """
    options = Options(split, salt, budget, noise, tolerance, level=level)
    if tasks is not None and (families is not None or not isinstance(tasks, TaskFile)):
        raise ChemLabError("give either families or a task file, which from Python comes from load_tasks")
    tasks_hash = None if tasks is None else tasks.digest
    settings = Settings(options, seed, repeats, contrastive if information else None, tasks_hash)
    if episodes is not None:
        episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    with ExitStack() as stack:
        players = [stack.enter_context(closing(player)) for player in players_of(agents, chat)]
        if tasks is not None:
            suites = suites_in(tasks, episodes)
        else:
            default = MODEL_EPISODES if any(isinstance(player, ChatPlayer) for player in players) else EPISODES
            trained_on = [player.family for player in players if player.family] or None
            suites = suites_of(trained_on if families is None else families, episodes or default, settings)
        family_hashes = {}
        if out is not None:
            for player in players:
                if player.source is not None:
                    player.settings["source_hash"] = stack.enter_context(while_playing(player.source, out))
            if tasks is not None:  # with its tools and its scorer
                settings = replace(settings, tasks_hash=stack.enter_context(while_playing(tasks, out)))
            family_hashes = {suite.name: family_hash(suite.family) for suite in suites}
        run = Run(suites, players, settings, shard, Tallies(threshold), progress, family_hashes)
        if out is not None:
            run.save = stack.enter_context(appending(out, run.recall, private=bool(salt)))
        return run.play()
