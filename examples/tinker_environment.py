"""The laboratories for Tinker's cookbook, with a reward for each turn. It needs `pip install tinker-cookbook`.

Give `ChemLabDatasetBuilder(model_name=..., renderer_name=...)` to `tinker_cookbook.rl.train.Config`, as its
`dataset_builder`. Nothing in this file calls Tinker's service.
"""

from dataclasses import dataclass

import chz
from tinker_cookbook.renderers import Renderer, get_renderer, get_text_content
from tinker_cookbook.rl.message_env import EnvFromMessageEnv, MessageEnv, MessageStepResult
from tinker_cookbook.rl.types import EnvGroupBuilder, RLDataset, RLDatasetBuilder
from tinker_cookbook.tokenizer_utils import get_tokenizer

from chemlab_gym.text import FamilyTasks


class ChemLabEnv(MessageEnv):
    def __init__(self, episode):
        self.episode, self.messages = episode, [{"role": "user", "content": episode.prompt()}]

    async def initial_observation(self):
        return self.messages

    async def step(self, message):
        turn = self.episode.reply(get_text_content(message))
        self.messages = [*self.messages, message, {"role": "user", "content": turn.text}]
        metrics = {"score": self.episode.score.score} if self.episode.done else {}
        return MessageStepResult(self.episode.collect(), self.episode.done, self.messages, metrics)


@dataclass(frozen=True)
class Group(EnvGroupBuilder):
    """Rollouts of one task, which meet the same sample and the same noise."""

    tasks: FamilyTasks
    task_id: str
    renderer: Renderer
    size: int

    async def make_envs(self):
        # A reply that is cut off or garbled ends the episode, which then earns what any other with no answer does.
        no_penalties = {"failed_parse_reward": 0.0, "context_overflow_reward": 0.0}
        episodes = (self.tasks.open(self.task_id, "text") for _ in range(self.size))
        return [EnvFromMessageEnv(self.renderer, ChemLabEnv(episode), **no_penalties) for episode in episodes]

    def logging_tags(self):
        return [self.tasks.group(self.task_id)]


@dataclass(frozen=True)
class Batches(RLDataset):
    groups: list[Group]
    size: int

    def get_batch(self, index):
        return self.groups[index * self.size : (index + 1) * self.size]

    def __len__(self):
        return len(self.groups) // self.size


@chz.chz
class ChemLabDatasetBuilder(RLDatasetBuilder):
    model_name: str
    renderer_name: str
    batch_size: int = 32
    group_size: int = 8

    async def __call__(self):
        renderer = get_renderer(self.renderer_name, get_tokenizer(self.model_name))
        training = FamilyTasks(num_tasks=10_000, reward="shaped", turn_reward=0.5)
        held_out = FamilyTasks(split="eval", num_tasks=200)
        return (
            Batches([Group(training, task_id, renderer, self.group_size) for task_id in training], self.batch_size),
            Batches([Group(held_out, task_id, renderer, 1) for task_id in held_out], len(held_out)),
        )
