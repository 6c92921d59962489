"""From the agents that a user names to their players."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from chemlab_gym.agents import AGENTS
from chemlab_gym.errors import ChemLabError, unknown
from chemlab_gym.evaluation.llm.chat import Chat
from chemlab_gym.evaluation.llm.models import ChatPlayer
from chemlab_gym.evaluation.players import BuiltIn, Function, Player, Policy

Entrant = str | Callable[[Any], Any]
Agents = Entrant | Iterable[Entrant] | Mapping[str, Entrant]


def players_of(agents: Agents, chat: Chat | None) -> list[Player]:
    """A mapping gives agents the names that you choose."""
    if isinstance(agents, Mapping):
        players = [_player(agent, chat) for agent in agents.values()]
        for name, player in zip(agents, players, strict=True):
            if (name in AGENTS or isinstance(player, BuiltIn)) and name != player.name:
                raise ChemLabError(f"{player.name} cannot be called {name}: the built-in agents keep their names")
            player.name = str(name)
    else:
        chosen = [agents] if isinstance(agents, str) or callable(agents) else list(agents)
        players = [_player(agent, chat) for place, agent in enumerate(chosen) if agent not in chosen[:place]]
    for player in players:
        player.name += player.caveat
    if not players:
        raise ChemLabError("there is no agent to evaluate")
    if len({player.name for player in players}) < len(players):
        raise ChemLabError("two agents have the same name; pass a dict of agents by name")
    return players


def _player(agent: Entrant, chat: Chat | None) -> Player:
    if not isinstance(agent, str):
        named = agent if hasattr(agent, "__name__") else type(agent)
        return Function(f"{named.__module__}:{named.__name__}", agent)
    kind, _, rest = agent.partition(":")
    if agent in AGENTS:
        return BuiltIn(agent)
    if not (kind and rest):
        raise unknown("agent", agent, [*AGENTS, "sb3:PATH", "llm:MODEL", "MODULE:FUNCTION"])
    if kind == "sb3":
        return Policy(agent, rest)
    if kind != "llm":
        return Function.named(agent)
    if chat is None:
        raise ChemLabError(f"{agent} needs a server: pass --base-url, or from Python chat=Chat(base_url)")
    return ChatPlayer(agent, rest, chat)
