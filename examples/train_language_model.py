"""Train a language model from end to end: export, fine-tune, GRPO, then evaluate on held-out tasks.

    pip install '.[rl]' trl
    python examples/train_language_model.py --out runs/tiny
    python examples/train_language_model.py --out runs/mine --model HuggingFaceTB/SmolLM2-135M-Instruct

With no --model it trains the transformer of tiny_language_model.py from scratch, in minutes on one core.
See docs/training-language-models.md.
"""

import argparse
import json
import os
import time
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from statistics import fmean

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")

import torch
from datasets import Dataset
from tiny_language_model import FIGURES, tiny_model, tiny_optimizer, tiny_tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, TrainerCallback, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from chemlab_gym.evaluation import evaluate
from chemlab_gym.integrations.export import transcripts
from chemlab_gym.integrations.token_chats import play_in_tokens
from chemlab_gym.integrations.trl import pay, rollouts, rows
from chemlab_gym.text import FamilyTasks, LabEpisode

ON_GPU = torch.cuda.is_available()
ROLLOUTS_A_TASK = 4
POINTS = 4  # of a curve, after its first
FIRST_SEED = 1_000_000_000  # of the training tasks; no evaluation uses it
USES = ("transcripts", "GRPO")  # each has tasks of its own


@dataclass(frozen=True)
class Settings:
    """Each is an option too. These suit the tiny model on kinetics."""

    transcripts: int = 4000
    warm_steps: int = 550
    warm_batch: int = 16
    warm_rate: float = 6e-3
    grpo_steps: int = 260
    grpo_batch: int = 128
    grpo_rate: float = 5e-4
    reply_tokens: int = 12
    episode_tokens: int = 120
    episodes: int = 400  # to evaluate on
    episodes_at_once: int = 400


# A starting point for one GPU, and not tuned.
PRETRAINED = Settings(
    transcripts=1000,
    warm_steps=250,
    warm_batch=4,
    warm_rate=2e-5,
    grpo_steps=200,
    grpo_batch=8,
    grpo_rate=1e-6,
    reply_tokens=512,
    episode_tokens=6144,
    episodes=100,
    episodes_at_once=16,
)


def main():
    arguments, settings = parse_arguments()
    set_seed(arguments.seed)
    arguments.out.mkdir(parents=True)
    model, tokenizer, chats = prepare(arguments, settings)
    curves = {"untrained": measure(model, tokenizer, arguments, settings, "untrained")}
    warm_start(model, tokenizer, chats, arguments, settings)
    for reward in arguments.reward:
        model = load(arguments.out / "warm")
        curves[reward] = reinforce(model, tokenizer, reward, arguments, settings)
        (arguments.out / "curves.json").write_text(json.dumps(curves, indent=1))
        agents = {reward: partial(play_lab, model, tokenizer, settings), "random": "random", "reference": "reference"}
        results = arguments.out / f"{reward}.jsonl"
        for row in evaluate(arguments.family, agents, split=arguments.split, episodes=settings.episodes, out=results):
            error = "" if row["reward_se"] is None else f" ± {row['reward_se']:.3f}"
            print(f"chemlab eval: {row['agent']:<10} {row['reward']:.3f}{error}", flush=True)


def prepare(arguments, settings):
    """A model, its tokenizer, and the transcripts to start it on."""
    tasks = training_tasks(arguments, "transcripts", settings.transcripts)
    if arguments.model:
        chats = [record["messages"] for record in transcripts(tasks, reasoning=True)]
        tokenizer = AutoTokenizer.from_pretrained(arguments.model)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return load(arguments.model), tokenizer, chats
    chats = [record["messages"] for record in transcripts(tasks, figures=FIGURES)]
    tokenizer = tiny_tokenizer(chats)
    return tiny_model(tokenizer), tokenizer, chats


def load(name):
    """In single precision, since half would round small updates away."""
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to("cuda" if ON_GPU else "cpu")


def training_tasks(arguments, use, count, **options):
    seed = FIRST_SEED + len(USES) * arguments.seed + USES.index(use)
    return FamilyTasks(arguments.family, seed=seed, num_tasks=count, **options)


def warm_start(model, tokenizer, chats, arguments, settings):
    options = schedule(arguments, "warm", settings.warm_steps, settings.warm_batch, settings.warm_rate)
    config = SFTConfig(max_length=None, assistant_only_loss=True, **options)
    data = {"train_dataset": Dataset.from_dict({"messages": chats}), "processing_class": tokenizer}
    train(SFTTrainer, model, config, arguments, **data)


def reinforce(model, tokenizer, reward, arguments, settings):
    """GRPO on fresh tasks. Gives its curve."""
    count = settings.grpo_steps * settings.grpo_batch // ROLLOUTS_A_TASK
    tasks = training_tasks(arguments, "GRPO", count, reward=reward)
    config = GRPOConfig(
        num_generations=ROLLOUTS_A_TASK,
        scale_rewards="batch",
        max_completion_length=settings.episode_tokens,
        generation_kwargs={"max_new_tokens": settings.reply_tokens},
        **schedule(arguments, reward, settings.grpo_steps, settings.grpo_batch, settings.grpo_rate),
    )
    curve = [{"step": 0} | measure(model, tokenizer, arguments, settings, "warm start")]

    class Curve(TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            if (step := state.global_step) * POINTS >= len(curve) * settings.grpo_steps:
                curve.append({"step": step} | measure(model, tokenizer, arguments, settings, f"{reward}, step {step}"))

    data = {"train_dataset": Dataset.from_list(list(rows(tasks, "text"))), "processing_class": tokenizer}
    train(
        GRPOTrainer,
        model,
        config,
        arguments,
        rollout_func=rollouts(tasks),
        reward_funcs=pay,
        callbacks=[Curve()],
        **data,
    )
    return curve


def schedule(arguments, stage, steps, batch, rate):
    return {
        "output_dir": arguments.out / stage,
        "max_steps": steps,
        "warmup_steps": min(steps // 10, 20),
        "per_device_train_batch_size": batch,
        "learning_rate": rate,
        "seed": arguments.seed,
        "use_cpu": not ON_GPU,
        "bf16": ON_GPU,
        "activation_checkpointing": bool(arguments.model),
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def train(kind, model, config, arguments, **others):
    optimizer = None if arguments.model else tiny_optimizer(model, config.learning_rate)
    trainer = kind(model, args=config, optimizers=(optimizer, None), **others)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    trainer.save_model()
    trainer.save_state()  # with all that it logged


def play(model, tokenizer, settings, episodes, sampled):
    """The model writes every reply: by sampling, as it does in GRPO, or else with its likeliest token each time."""
    stops = [tokenizer.eos_token_id]
    options = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0} if sampled else {"do_sample": False}
    options |= {"max_new_tokens": settings.reply_tokens, "eos_token_id": stops, "pad_token_id": tokenizer.pad_token_id}

    def generate(chats):
        inputs = tokenizer.pad({"input_ids": chats}, padding_side="left", return_tensors="pt").to(model.device)
        replies = model.generate(**inputs, use_cache=True, **options)[:, inputs["input_ids"].shape[1] :].tolist()
        return [reply[: reply.index(stops[0]) + 1] if stops[0] in reply else reply for reply in replies], None

    was_training = model.training
    model.eval()
    for first in range(0, len(episodes), settings.episodes_at_once):
        some = episodes[first : first + settings.episodes_at_once]
        play_in_tokens(some, tokenizer, generate, stops, settings.episode_tokens)
    model.train(was_training)


def play_lab(model, tokenizer, settings, lab):
    """As an agent of `chemlab eval`."""
    play(model, tokenizer, settings, [LabEpisode(lab)], sampled=False)


def mean_score(model, tokenizer, settings, tasks, sampled=False):
    episodes = [tasks.open(task_id, "text") for task_id in tasks]
    play(model, tokenizer, settings, episodes, sampled)
    return fmean(episode.score.score for episode in episodes)


def measure(model, tokenizer, arguments, settings, name):
    """The mean score on the tasks of `chemlab eval`, played side by side, which is far quicker."""
    tasks = FamilyTasks(arguments.family, split=arguments.split, num_tasks=settings.episodes)
    point = {way: mean_score(model, tokenizer, settings, tasks, way == "sampled") for way in ("sampled", "greedy")}
    point["seconds"] = time.process_time()
    print(
        "{name:<20} sampled {sampled:.3f}  greedy {greedy:.3f}  after {seconds:.0f} CPU s".format(name=name, **point),
        flush=True,
    )
    return point


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="a new folder, for the models, curves and results")
    parser.add_argument("--model", help="a chat model's name on Hugging Face, or its folder")
    parser.add_argument("--family", default="kinetics")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--reward", nargs="+", choices=("shaped", "score"), default=["shaped"], help="a GRPO run for each"
    )
    parser.add_argument("--split", choices=("eval", "train"), default="eval", help="to score on; tune on train")
    for field in fields(Settings):
        about = f"default: {field.default}, and with --model {getattr(PRETRAINED, field.name)}"
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=field.type, metavar="N", help=about)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists; name a new folder")
    typed = {field.name: value for field in fields(Settings) if (value := getattr(arguments, field.name)) is not None}
    return arguments, replace(PRETRAINED if arguments.model else Settings(), **typed)


if __name__ == "__main__":
    main()
