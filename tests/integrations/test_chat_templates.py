"""Exports through the real chat templates of three model families, and back through TRL's parser."""

import json
from functools import cache

import pytest
from scripts import every_family
from tokenizing import ON_THE_CPU, byte_tokenizer, small_model

from chemlab_gym.integrations.export import read_export, transcripts
from chemlab_gym.text import MODES, FamilyTasks

pytestmark = pytest.mark.slow

TEMPLATES = ("qwen2_5", "llama3_1", "qwen3_5_nothink")


@cache
def tokenizer_of(template):
    from trl.chat_template_utils import add_response_schema

    return add_response_schema(byte_tokenizer(template))


def as_a_server_returns_them(record, tokenizer):
    """Each reply, written as the template would train it and then parsed."""
    from trl.chat_template_utils import parse_response

    messages, options = record["messages"], {"tools": record.get("tools"), "return_dict": False}
    for turn in range(1, len(messages), 2):
        before = tokenizer.apply_chat_template(messages[:turn], add_generation_prompt=True, **options)
        whole = tokenizer.apply_chat_template(messages[: turn + 1], **options)
        start = next((place for place, token in enumerate(before) if whole[place] != token), len(before))
        yield parse_response(tokenizer, whole[start:], prefix=whole[:start], tools=record.get("tools"))


@every_family
@pytest.mark.parametrize("mode", MODES)
def test_a_transcript_parses_back_to_its_actions_and_its_reward(family, mode):
    tasks = FamilyTasks(family, num_tasks=1, level=1 if family.levels else None)
    [record] = json.loads(json.dumps(list(transcripts(tasks, mode, reasoning=True))))
    for template in TEMPLATES:
        episode = tasks.open(record["task_id"], mode)
        replies = as_a_server_returns_them(record, tokenizer_of(template))
        for written, parsed in zip(record["messages"][1::2], replies, strict=True):
            if mode == "tools":
                [call] = parsed["tool_calls"]
                assert call["function"] == written["tool_calls"][0]["function"], template
                episode.call(**call["function"])
            else:
                assert episode.reader.read(parsed["content"]) == episode.reader.read(written["content"]), template
                episode.reply(parsed["content"])
        assert (episode.score.reward, episode.refusals) == (record["reward"], 0), template


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_real_sft_trainer_learns_the_calls_of_a_file_as_they_were_written(tmp_path, template):
    """Streamed, as the manual has it: in a table, `datasets` turns an argument of 0.4195 into 0.41950000000000004."""
    from datasets import IterableDataset
    from trl import SFTConfig, SFTTrainer

    records = list(transcripts(FamilyTasks(["kinetics", "buffer", "mechanism"], num_tasks=3, level=1), "tools"))
    (path := tmp_path / "transcripts.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    dataset = IterableDataset.from_generator(read_export, gen_kwargs={"path": path})
    tokenizer = byte_tokenizer(template)
    config = SFTConfig(tmp_path, max_steps=1, max_length=None, assistant_only_loss=True, **ON_THE_CPU)
    trainer = SFTTrainer(small_model(tokenizer), config, train_dataset=dataset, processing_class=tokenizer)
    for record, row in zip(records, trainer.train_dataset, strict=True):
        text = tokenizer.apply_chat_template(record["messages"], tools=record["tools"], tokenize=False)
        assert tokenizer.decode(row["input_ids"]) == text
