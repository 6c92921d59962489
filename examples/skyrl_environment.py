"""The laboratories as a SkyRL environment, with a reward for each turn. It needs `pip install skyrl-gym`.

    python examples/skyrl_environment.py train.jsonl

writes the data set. Import this module in SkyRL's entry point, and train with `environment.env_class=chemlab`.
"""

import json
import sys

import skyrl_gym
from skyrl_gym.envs.base_text_env import BaseTextEnv, BaseTextEnvStepOutput

from chemlab_gym.text import FamilyTasks

TASKS = FamilyTasks(num_tasks=10_000, reward="shaped", turn_reward=0.5)


class ChemLabEnv(BaseTextEnv):
    def __init__(self, env_config, extras):
        """The `extras` are a row's other columns. The episode keeps to its own limit of turns, and not to SkyRL's."""
        super().__init__()
        self.episode = TASKS.open(extras["task_id"], "text")
        self.max_turns = self.episode.max_turns

    def init(self, prompt):
        return [{"role": "user", "content": self.episode.prompt()}], {}

    def step(self, action):
        turn, self.turns = self.episode.reply(action), self.turns + 1
        observations = [] if self.episode.done else [{"role": "user", "content": turn.text}]
        return BaseTextEnvStepOutput(
            observations=observations, reward=self.episode.collect(), done=self.episode.done, metadata={}
        )

    def get_metrics(self):
        score = self.episode.score
        return {"score": score.score if score else 0.0, "refused_replies": self.episode.refusals}


def rows():
    """SkyRL drops the rows whose prompt is too long, so they hold the real one."""
    for task_id in TASKS:
        prompt = [{"role": "user", "content": TASKS.open(task_id, "text").prompt()}]
        yield {"prompt": prompt, "env_class": "chemlab", "task_id": task_id, "data_source": TASKS.group(task_id)}


skyrl_gym.register("chemlab", entry_point=ChemLabEnv)

if __name__ == "__main__":
    with open(sys.argv[1], "x", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows())
