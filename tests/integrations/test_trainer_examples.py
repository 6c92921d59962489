"""The examples for SkyRL and Tinker, on those libraries' own classes. A script stands in for the model."""

import asyncio
import runpy

import pytest
from tokenizing import byte_tokenizer

from chemlab_gym.integrations.export import transcripts
from chemlab_gym.text import FamilyTasks

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def records():
    return list(transcripts(FamilyTasks(num_tasks=4, reward="shaped", turn_reward=0.5), reasoning=True))


def test_skyrl_pays_each_turn(checkout, records):
    import skyrl_gym
    from skyrl_gym.metrics import aggregate_for_environment

    example, metrics = runpy.run_path(str(checkout / "examples/skyrl_environment.py")), []
    for record, row in zip(records, example["rows"](), strict=False):
        # As SkyRL's generator makes and plays it.
        prompt, name = row.pop("prompt"), row.pop("env_class")
        env = skyrl_gym.make(name, env_config={}, extras=row | {"max_turns": 1})
        chat, steps = env.init(prompt)[0], []
        for reply in record["messages"][1::2]:
            steps.append(env.step(reply["content"]))
            chat += [reply, *steps[-1]["observations"]]
        assert (chat, prompt) == (record["messages"], record["messages"][:1])
        assert [step["reward"] for step in steps] == record["turn_rewards"]
        assert [step["done"] for step in steps] == [False] * (len(steps) - 1) + [True]
        metrics.append(env.get_metrics())
        env.close()
    mean = sum(record["score"] for record in records) / 4
    assert aggregate_for_environment("chemlab", metrics) == pytest.approx({"score": mean, "refused_replies": 0})


def test_tinkers_rollouts_pay_each_turn(checkout, records, tmp_path):
    from tinker_cookbook.completers import TokenCompleter, TokensWithLogprobs
    from tinker_cookbook.rl.rollouts import do_group_rollout

    example, tokenizer = runpy.run_path(str(checkout / "examples/tinker_environment.py")), byte_tokenizer("llama3_1")
    tokenizer.save_pretrained(tmp_path)

    class Script(TokenCompleter):
        def __init__(self, messages, ending):
            self.messages, self.ending = [message["content"] for message in messages], ending

        async def __call__(self, model_input, stop, **limits):
            chat = tokenizer.decode(model_input.to_ints())
            turn = 2 * chat.count("assistant<|end_header_id|>") - 1
            assert self.messages[turn - 1] in chat
            ending = self.ending if turn + 1 == len(self.messages) else "stop"
            tokens = tokenizer.encode(self.messages[turn] + tokenizer.eos_token * (ending == "stop"))
            return TokensWithLogprobs(tokens, [0.0] * len(tokens), ending)

    async def play():
        builder = example["ChemLabDatasetBuilder"](model_name=str(tmp_path), renderer_name="llama3", group_size=2)
        training, held_out = await builder()
        assert (len(training), len(held_out), held_out.get_batch(0)[0].tasks.options.split) == (312, 1, "eval")
        for record, group in zip(records, training.get_batch(0), strict=False):
            played = await do_group_rollout(group, Script(record["messages"], "stop"))
            for trajectory in played.trajectories_G:
                assert [step.reward for step in trajectory.transitions] == record["turn_rewards"]
                assert trajectory.transitions[-1].metrics["score"] == record["score"]
            cut_off = await do_group_rollout(group, Script(record["messages"], "length"))
            assert cut_off.get_total_rewards() == pytest.approx([sum(record["turn_rewards"][:-1])] * 2)

    asyncio.run(play())
