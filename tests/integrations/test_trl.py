import inspect
import json
from statistics import fmean

import pytest
from laboratories import PLATEAU
from scripts import every_family, script

from chemlab_gym import ChemLabError, Lab
from chemlab_gym.integrations.trl import environments, log_score, rows
from chemlab_gym.text import FamilyTasks, LabEpisode


def kinetics(**row):
    environment = environments(FamilyTasks("kinetics", seed=3))["kinetics"]()
    return environment, environment.reset(task_id="kinetics-0", prompt=[], **row)


@every_family
def test_the_only_public_methods_are_the_tools(family):
    [environment] = environments(FamilyTasks(family)).values()
    public = [name for name, _ in inspect.getmembers(environment, inspect.isfunction) if not name.startswith("_")]
    assert public == sorted(["get_reward", "reset", "submit", *family.apparatus.operations])


@every_family
def test_its_methods_earn_the_labs_reward(family):
    environment, lab = environments(FamilyTasks(family))[family.name](), Lab(family, 0)
    environment.reset(task_id=f"{family.name}-0")
    calls, answer = script(lab)
    for name, arguments in [*calls, ("submit", answer)]:
        getattr(environment, name)(**arguments)
    grade = lab.submit(**answer)
    assert (environment.get_reward(), environment.score) == (grade.shaped, grade.score)
    assert grade.score > 0


def test_the_set_chooses_the_level_and_a_row_the_briefing():
    environment = environments(FamilyTasks(PLATEAU, level=3))["plateau"]()
    expected = LabEpisode(Lab(PLATEAU, 0, level=3), "tools", briefing="closed").prompt()
    assert environment.reset(task_id="plateau-0", briefing="closed", level=3) == expected
    with pytest.raises(ChemLabError, match="give the level to FamilyTasks"):
        environment.reset(task_id="plateau-0", level=1)


def test_a_row_sets_the_noise_and_the_tolerance():
    environment, prompt = kinetics(noise=2, tolerance=4, replicate=1, difficulty="hard")
    episode = LabEpisode(Lab("kinetics", 3, noise=2, tolerance=4, replicate=1), "tools")
    assert prompt == episode.prompt()
    assert environment.measure(time_min=30) == episode.call("measure", {"time_min": 30}).text
    assert environment.get_reward() == 0


@pytest.mark.parametrize(("row", "cause"), [({}, "task_id"), ({"task_id": "buffer-0"}, "environment of kinetics")])
def test_a_wrong_row_is_refused(row, cause):
    with pytest.raises(ChemLabError, match=cause):
        environments(FamilyTasks())["kinetics"]().reset(**row)


def test_our_own_fault_is_never_a_reward(monkeypatch):
    environment, _ = kinetics()
    monkeypatch.setattr(Lab, "measure_all", lambda *_: 1 / 0)
    with pytest.raises(ChemLabError, match=r"^the laboratory failed$"):
        environment.measure(time_min=30)
    with pytest.raises(ZeroDivisionError):
        environment.get_reward()


@pytest.mark.slow
@every_family
def test_transformers_reads_our_schemas_from_the_methods(family):
    from transformers.utils import get_json_schema

    environment = environments(FamilyTasks(family))[family.name]()
    for ours in LabEpisode(Lab(family, 0), "tools").toolbox.schemas():
        ours = ours["function"]
        theirs = get_json_schema(getattr(environment, ours["name"]))["function"]
        assert theirs["parameters"].get("required", []) == ours["parameters"]["required"]
        for name, field in ours["parameters"]["properties"].items():
            expected = {key: field[key] for key in ("type", "enum", "description") if key in field}
            found = theirs["parameters"]["properties"][name]
            assert {key: found[key] for key in found if key not in ("items", "additionalProperties")} == expected


def byte_tokenizer():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast
    from trl.chat_template_utils import qwen3_chat_template

    core = Tokenizer(models.BPE({byte: n for n, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=qwen3_chat_template
    )
    tokenizer.add_tokens(["<|im_start|>"], special_tokens=True)
    return tokenizer


@pytest.mark.slow
@pytest.mark.parametrize("num_tasks", [2, None])
def test_the_real_trainer_gets_the_labs_rewards(tmp_path, monkeypatch, num_tasks):
    """A tiny untrained model whose sampling is scripted; the chat template, tool loop and update are TRL's."""
    monkeypatch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
    monkeypatch.setenv("CI", "1")  # or TRL sends telemetry
    import torch
    from datasets import Dataset, IterableDataset
    from transformers import Qwen3Config, Qwen3ForCausalLM
    from trl import GRPOConfig, GRPOTrainer

    tasks, tokenizer = FamilyTasks(["kinetics", "mechanism"], seed=3, num_tasks=num_tasks), byte_tokenizer()
    scripts, expected, grades = {}, {}, []
    for name in tasks.families:
        calls, answer = script(lab := Lab(name, 3), 3)
        grades.append(grade := lab.submit(**answer))
        expected |= {f"rewards/{name.title()}Lab/mean": grade.shaped, f"score/{name.title()}Lab": grade.score}
        scripts[lab.family.title] = [(calls[0][0], {"wrong": 1}), *calls, ("submit", answer)]
    expected |= {"reward": fmean(one.shaped for one in grades), "score": fmean(one.score for one in grades)}

    def reply_to(chat):
        [steps] = [steps for title, steps in scripts.items() if f"# {title}\n" in chat]
        if not (left := steps[chat.count("<tool_response>") :]):
            return "Done.<|im_end|>"
        return f"<tool_call>\n{json.dumps({'name': left[0][0], 'arguments': left[0][1]})}\n</tool_call><|im_end|>"

    class Scripted(Qwen3ForCausalLM):
        def generate(self, input_ids, **options):
            replies = [reply_to(chat) for chat in tokenizer.batch_decode(input_ids)]
            new = tokenizer(replies, padding=True, padding_side="right", return_tensors="pt")["input_ids"]
            return torch.cat([input_ids, new], dim=1)

    sizes = dict.fromkeys(["hidden_size", "intermediate_size", "head_dim"], 8)
    sizes |= dict.fromkeys(["num_hidden_layers", "num_attention_heads", "num_key_value_heads"], 1)
    model = Scripted(Qwen3Config(vocab_size=len(tokenizer), **sizes))
    endless = IterableDataset.from_generator(rows, gen_kwargs={"tasks": tasks}) if num_tasks is None else None
    trainer = GRPOTrainer(
        model=model,
        processing_class=tokenizer,
        train_dataset=Dataset.from_list(list(rows(tasks))) if num_tasks else endless,
        reward_funcs=log_score,
        environment_factory=environments(tasks),
        args=GRPOConfig(
            tmp_path,
            max_steps=1,
            per_device_train_batch_size=4,
            num_generations=2,
            max_completion_length=3072,
            shuffle_dataset=False,
            logging_steps=1,
            report_to="none",
            save_strategy="no",
            use_cpu=True,
            bf16=False,
        ),
    )
    trainer.train()
    log = trainer.state.log_history[0]
    assert {name: log[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert (log["tools/call_frequency"], log["tools/failure_frequency"]) == pytest.approx((5, 1 / 5))
