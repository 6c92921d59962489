"""The lengths of each family's prompts and transcripts, for the manual. It downloads the model's tokenizer.

python -m benchmarks.tokens [MODEL]
"""

import sys
from collections.abc import Iterable
from typing import Any

import chemlab_gym
from chemlab_gym.integrations.export import Record, transcripts
from chemlab_gym.text import FamilyTasks

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASKS = 3
KINDS = [("text", False), ("text", True), ("tools", False), ("single-turn", True)]


def longest(tokenizer: Any, records: Iterable[Record]) -> tuple[int, int]:
    """Of the prompts, and of all that follows one."""
    prompts, completions = [], []
    for record in records:
        options = {"tools": record.get("tools"), "return_dict": False}
        prompts.append(
            len(tokenizer.apply_chat_template(record["messages"][:1], add_generation_prompt=True, **options))
        )
        completions.append(len(tokenizer.apply_chat_template(record["messages"], **options)) - prompts[-1])
    return max(prompts), max(completions)


if __name__ == "__main__":
    from transformers import AutoTokenizer
    from trl.chat_template_utils import qwen2_5_chat_template

    tokenizer = AutoTokenizer.from_pretrained(sys.argv[1] if sys.argv[1:] else MODEL)
    tokenizer.chat_template = qwen2_5_chat_template  # one that has tools
    print("| Family | `text` | with reasoning | `tools` | `single-turn`, with reasoning |\n|---|---|---|---|---|")
    for name in chemlab_gym.families():
        tasks = FamilyTasks(name, num_tasks=TASKS)
        lengths = (longest(tokenizer, transcripts(tasks, mode, reasoning=reasoning)) for mode, reasoning in KINDS)
        print(f"| `{name}` | {' | '.join(f'{prompt:,} + {rest:,}' for prompt, rest in lengths)} |", flush=True)
