import inspect
import json
from functools import partial
from itertools import chain, compress, cycle, repeat
from statistics import fmean

import pytest
from laboratories import PLATEAU
from scripts import every_family, script
from tokenizing import ON_THE_CPU, byte_tokenizer, small_model

from chemlab_gym import ChemLabError, Lab
from chemlab_gym.integrations.export import task_records, transcripts
from chemlab_gym.integrations.token_chats import OUT_OF_TOKENS, play_in_tokens
from chemlab_gym.integrations.trl import environments, log_score, pay, rollouts, rows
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
def test_an_export_has_the_very_schemas_that_transformers_reads_from_the_methods(family):
    from transformers.utils import get_json_schema

    environment = environments(FamilyTasks(family))[family.name]()
    tools = [name for name, _ in inspect.getmembers(type(environment), inspect.isfunction)]
    theirs = [
        get_json_schema(getattr(environment, name))
        for name in tools
        if name in {"submit", *family.apparatus.operations}
    ]
    [record] = task_records(FamilyTasks(family, num_tasks=1), "tools")
    assert json.dumps(record["tools"]) == json.dumps(theirs)


@every_family
def test_what_those_schemas_leave_out_is_in_the_prompt(family):
    episode = LabEpisode(Lab(family, 0), "tools", briefing="closed")
    for schema in episode.toolbox.schemas():
        for name, field in schema["function"]["parameters"]["properties"].items():
            assert f"- {name}: {field['description']}\n" in episode.prompt()


def trained(folder, tokenizer, reply_to, dataset, max_completion_length=3072, **arguments):
    """After one step. The model's sampling is scripted; the chat template, the loop and the update are real."""
    from trl import GRPOConfig, GRPOTrainer

    sizes = {"per_device_train_batch_size": 4, "num_generations": 2, "max_completion_length": max_completion_length}
    config = GRPOConfig(folder, max_steps=1, shuffle_dataset=False, **sizes, **ON_THE_CPU)
    model = small_model(tokenizer, reply_to)
    trainer = GRPOTrainer(model, args=config, processing_class=tokenizer, train_dataset=dataset, **arguments)
    trainer.train()
    return trainer


def data_set(tasks, mode="tools"):
    from datasets import Dataset, IterableDataset

    if tasks.num_tasks:
        return Dataset.from_list(list(rows(tasks, mode)))
    return IterableDataset.from_generator(rows, gen_kwargs={"tasks": tasks, "mode": mode})


@pytest.mark.slow
@pytest.mark.parametrize("num_tasks", [2, None])
def test_the_real_trainer_gets_the_labs_rewards(tmp_path, num_tasks):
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

    arguments = {"reward_funcs": log_score, "environment_factory": environments(tasks)}
    log = trained(tmp_path, tokenizer, reply_to, data_set(tasks), **arguments).state.log_history[0]
    assert {name: log[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert (log["tools/call_frequency"], log["tools/failure_frequency"]) == pytest.approx((5, 1 / 5))


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "template"), [("tools", "qwen2_5"), ("text", "qwen2_5"), ("text", "llama3_1")])
def test_a_model_that_plays_as_its_warm_start_did_sees_the_same_text(tmp_path, mode, template):
    tasks, tokenizer = FamilyTasks("kinetics", num_tasks=2, reward="shaped", turn_reward=0.5), byte_tokenizer(template)
    records, replies, seen = list(transcripts(tasks, mode, reasoning=True)), {}, set()
    for record in records:
        for turn in range(1, len(record["messages"]), 2):
            render = partial(tokenizer.apply_chat_template, tools=record.get("tools"), tokenize=False)
            before = render(record["messages"][:turn], add_generation_prompt=True)
            replies[before] = render(record["messages"][: turn + 1]).removeprefix(before).rstrip()

    def reply_to(chat):
        seen.add(chat)
        return replies.get(chat, "Done." + tokenizer.eos_token)

    arguments = {"reward_funcs": pay, "rollout_func": rollouts(tasks)}
    if mode == "tools":
        arguments = {"reward_funcs": log_score, "environment_factory": environments(tasks)}
    log = trained(tmp_path, tokenizer, reply_to, data_set(tasks, mode), 6000, **arguments).state.log_history[0]
    assert seen >= replies.keys()
    assert log["reward"] == pytest.approx(fmean(sum(record["turn_rewards"]) for record in records))
    assert (log["score"], log["answered"]) == pytest.approx((fmean(record["score"] for record in records), 1))
    if mode == "text":  # it learns from its own tokens alone
        assert log["completions/mean_length"] == sum(len(tokenizer.encode(reply)) for reply in replies.values()) / 2


@pytest.mark.slow
@pytest.mark.parametrize("num_tasks", [2, None])
def test_a_template_without_tools_plays_a_single_turn(tmp_path, num_tasks):
    """Of the two rollouts of each task, the second is cut off after a right answer."""
    tasks, tokenizer = FamilyTasks("kinetics", num_tasks=num_tasks), byte_tokenizer("smollm2")
    records = list(transcripts(FamilyTasks("kinetics", num_tasks=2), "single-turn"))
    endings = cycle([tokenizer.eos_token, ""])

    def reply_to(chat):
        [reply] = [reply for prompt, reply in (record["messages"] for record in records) if prompt["content"] in chat]
        return reply["content"] + next(endings)

    arguments = {"reward_funcs": pay, "rollout_func": rollouts(tasks, "single-turn")}
    log = trained(tmp_path, tokenizer, reply_to, data_set(tasks, "single-turn"), **arguments).state.log_history[0]
    assert log["reward"] == pytest.approx(sum(record["shaped"] for record in records) / 4)
    assert (log["score/KineticsLab"], log["answered"]) == pytest.approx((sum(r["score"] for r in records) / 4, 0.5))
    assert log["grad_norm"] > 0


@pytest.mark.slow
def test_a_chat_in_tokens_keeps_to_its_length_and_masks_the_laboratory():
    tokenizer, episode = byte_tokenizer("qwen2_5"), FamilyTasks("kinetics").open("kinetics-0")
    measure = '{"measure": {"time_min": 3}}'
    replies = chain([measure], repeat(measure + tokenizer.eos_token))

    def generate(chats):
        reply = tokenizer.encode(next(replies))
        return [reply], [[-1.0] * len(reply)]

    [chat] = play_in_tokens([episode], tokenizer, generate, [tokenizer.eos_token_id], 400)
    assert (episode.refusals, len(episode.lab.readings), episode.score.error) == (1, 3, OUT_OF_TOKENS)
    assert len(chat.completion) <= 400
    assert tokenizer.decode(list(compress(chat.completion, chat.mask))) == measure + 3 * (measure + tokenizer.eos_token)
    assert chat.logprobs == [-mask for mask in chat.mask]
    assert tokenizer.decode(chat.completion).startswith(
        f"{measure}<|im_end|>\n<|im_start|>user\nError: the reply was cut"
    )


def test_rollouts_refuse_what_they_cannot_play():
    tasks = FamilyTasks("kinetics")
    with pytest.raises(ChemLabError, match="mode of rollouts"):
        rollouts(tasks, "tools")
    with pytest.raises(ChemLabError, match=r"rows\(tasks, 'text'\)"):
        rollouts(tasks)([next(rows(tasks))["prompt"]], None)
    with pytest.raises(ChemLabError, match="give noise to the task set"):
        pay([], [], print, noise=[2.0])
