"""`evaluate`: from what a user asks for to a run."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from chemlab_gym.benchmark import get_suite
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.fingerprints import while_playing
from chemlab_gym.evaluation.llm.chat import Chat
from chemlab_gym.evaluation.llm.models import ChatPlayer
from chemlab_gym.evaluation.players import Player
from chemlab_gym.evaluation.results.records import FilePath
from chemlab_gym.evaluation.results.settings import Settings
from chemlab_gym.evaluation.results.store import appending
from chemlab_gym.evaluation.results.tally import THRESHOLD, Row, Tallies
from chemlab_gym.evaluation.roster import Agents, players_of
from chemlab_gym.evaluation.run import Progress, Run
from chemlab_gym.evaluation.suites import Families, Suite, family_hash, heading_for, suites_for, suites_in, suites_of
from chemlab_gym.options import Options, whole_number
from chemlab_gym.tasks import TaskFile

MODEL_EPISODES = 20
CONTRASTIVE = 10_000
MAX_EPISODES = 10**9


def evaluate(
    families: Families = None,
    agents: Agents | None = None,
    episodes: int | None = None,
    *,
    tasks: TaskFile | None = None,
    suite: str | None = None,
    size: str | None = None,
    split: str = "eval",
    seed: int = 0,
    salt: str = "",
    level: int | None = None,
    briefing: str = "open",
    budget: int | None = None,
    noise: float = 1.0,
    tolerance: float = 1.0,
    given: Mapping[str, Any] | None = None,
    hidden: Mapping[str, Any] | None = None,
    repeats: int = 1,
    threshold: float = THRESHOLD,
    effort: float = 1.0,
    reference: bool = True,
    information: bool = False,
    contrastive: int = CONTRASTIVE,
    out: FilePath | None = None,
    shard: tuple[int, int] = (1, 1),
    chat: Chat | None = None,
    progress: Progress | None = None,
    announce: Callable[[int, int], None] | None = None,
) -> list[Row]:
    """Play every agent on the same tasks, and give one row for each family and agent. Its `reward` is the score.

    Args:
        families: By default the four core ones, or those that the `sb3:` agents were trained on; "all" for every one.
        agents: Names, as on the command line, or functions of a `Lab`; or a dict of them by name. Loading an
            `sb3:` model runs code in it, so load only files that you trust.
        episodes: Tasks for each family: by default 200, or 50 where the laboratory is more than one number to
            `measure`, or 20 with a language model.
        tasks: What `load_tasks` gives, in place of families. By default all of its tasks are played.
        suite: "standard", in place of families. The last rows are then each agent's, with the family "overall".
        size: Of the suite: "quick", which is the default, or "full".
        level: For those of the families that have levels; by default 2, or the one that an `sb3:` agent was trained at.
        briefing: How much a language model is told: "open" or "closed".
        given: As for `Lab`: ranges to draw from, or values to pin. Each family must have these fields.
        hidden: Likewise. The built-in agents are told the ranges. With a pin there is no `expected`.
        repeats: Attempts at each task, each with fresh noise.
        threshold: The least reward that counts as a pass.
        effort: Multiplies the work of the Bayesian engine, for the built-in agents, `expected` and `achievable`.
        reference: False leaves out `reference` and all that is found by the Bayesian engine, which is quicker.
        information: Also bound the information gained, from `contrastive` draws for each episode.
        out: A results file. Episodes that it holds already are not played again.
        shard: (I, N) plays every Nth task from the Ith, counting from 1.
        chat: The server and the mode for `llm:` agents.
        progress: Is told the episodes done, the episodes in all, and what is being played.
        announce: Is told, before any play, the episodes to be played and the most requests to a model that they take.
    """
    options = Options(split, salt, budget, noise, tolerance, given=given, hidden=hidden, level=level)
    if tasks is not None and (families is not None or not isinstance(tasks, TaskFile)):
        raise ChemLabError("give either families or a task file, which from Python comes from load_tasks")
    if tasks is not None and (level, briefing) != (None, "open"):
        raise ChemLabError("a task file sets its own levels, and its briefing is given to load_tasks")
    tasks = None if tasks is None else tasks.paying("score")
    tasks_hash, benchmark = None if tasks is None else tasks.digest, None if suite is None else get_suite(suite)
    contrasts = contrastive if information else None
    suite_id = benchmark.id if benchmark else None
    settings = Settings(options, seed, repeats, contrasts, tasks_hash, briefing, suite_id, effort, reference)
    if agents is None:
        agents = ("blind", "random", "reference") if reference else ("blind", "random")
    if benchmark:
        fixed = None, None, Options(benchmark.split, salt), benchmark.seed, "open"
        if (families, tasks, options, seed, briefing) != fixed:
            raise ChemLabError("a suite sets its own tasks, levels, briefings, ranges, budget, noise and tolerance")
    if size is not None and (benchmark is None or episodes is not None):
        raise ChemLabError("a size is that of a suite, and stands in place of a number of episodes")
    if episodes is not None:
        episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    with ExitStack() as stack:
        players = [stack.enter_context(closing(player)) for player in players_of(agents, chat)]
        if benchmark:
            suites = suites_for(benchmark, size or "quick", episodes, settings)
        elif tasks is not None:
            suites = suites_in(tasks, episodes, settings)
        else:
            suites = _suites_to_suit(players, families, episodes, settings)
        family_hashes = {}
        if out is not None:
            for player in players:
                if player.source is not None:
                    player.settings["source_hash"] = stack.enter_context(while_playing(player.source, out))
            if tasks is not None:  # with its tools and its scorer
                settings = replace(settings, tasks_hash=stack.enter_context(while_playing(tasks, out)))
                suites = suites_in(tasks, episodes, settings)
            family_hashes = {heading_for(one): family_hash(one.family) for one in suites}
        run = Run(suites, players, settings, shard, Tallies(threshold), progress, family_hashes)
        if out is not None:
            run.save = stack.enter_context(appending(out, run.recall, private=bool(salt)))
        if announce:
            announce(*_outlook(run, players, chat))
        return run.play()


def _suites_to_suit(players: list[Player], families: Families, episodes: int | None, settings: Settings) -> list[Suite]:
    """What the user left open follows from the agents."""
    trained_on = [player.family for player in players if player.family] or None
    levels = {settings.options.level or player.level for player in players} - {None}
    if len(levels) > 1:
        raise ChemLabError("these models were trained at different levels; name the level to play")
    if episodes is None and any(isinstance(player, ChatPlayer) for player in players):
        episodes = MODEL_EPISODES
    level = next(iter(levels), None)
    return suites_of(trained_on if families is None else families, episodes, settings.at_level(level))


def _outlook(run: Run, players: list[Player], chat: Chat | None) -> tuple[int, int]:
    """The episodes to be played, and the most requests that they take, which is one for each turn."""
    episodes = requests = 0
    for player in players:
        for suite, attempts in run.unplayed(player):
            episodes += len(attempts)
            if chat and attempts and isinstance(player, ChatPlayer):
                requests += len(attempts) * suite.open(attempts[0], chat.mode).max_turns
    return episodes, requests
