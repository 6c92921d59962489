"""The laboratory's side of the conversation."""

from typing import Any

import verifiers.v1 as vf

from chemlab_gym.errors import ChemLabError
from chemlab_gym.options import SALT_VARIABLE
from chemlab_gym.text.context import ContextWatch
from chemlab_v1.taskset import ENDINGS, REPLIES, last_call, last_ending


class ChemLabEnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())
    """The model only talks, so by default it needs no sandbox."""


class ChemLabEnv(vf.Env[ChemLabEnvConfig]):
    def __init__(self, config: ChemLabEnvConfig) -> None:
        harness = vf.load_harness(config.agent_harnesses()["agent"])
        if harness.EXECUTES_CODE and isinstance(config.agent.runtime, vf.SubprocessConfig):
            raise ChemLabError(
                f"the harness {harness.config.id} would run the model's code on this machine, where it can read the "
                "answers; choose a container with env.agent.runtime.type"
            )
        if harness.EXECUTES_CODE and getattr(config.taskset, "salt_var", None) is None:
            raise ChemLabError(
                f"the harness {harness.config.id} lets the model run code, with which it can compute the public tasks' "
                f"answers; set {SALT_VARIABLE} to a secret"
            )
        super().__init__(config)

    async def run(self, task: Any, agents: vf.Agents) -> None:
        episode, response = task.open(), None
        context = ContextWatch(task.data.prompt)
        async with agents.agent.interaction(task) as interaction:
            replies = interaction.trace.info[REPLIES] = []
            endings = interaction.trace.info[ENDINGS] = []
            while not episode.done and not (segment := await interaction.turn(response)).terminated:
                call = last_call(interaction.trace)
                context.check(call and call.usage and call.usage.input_tokens)
                replies.append(segment.last_reply)
                endings.append(last_ending(interaction.trace))
                response = episode.reply(replies[-1], endings[-1]).text
                context.add(replies[-1], "", (), [response])
