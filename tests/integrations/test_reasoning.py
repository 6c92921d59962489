"""Transcripts that reason."""

import re

import numpy as np
import pytest
from laboratories import CATALYST, FLAME, OVEN, PLATEAU

from chemlab_gym import Lab, families
from chemlab_gym.integrations.export import transcripts
from chemlab_gym.integrations.teaching.rounding import about, within
from chemlab_gym.lab import slot_of
from chemlab_gym.text import FamilyTasks

QUICK = ("kinetics", "buffer", "enzyme", OVEN.name, PLATEAU.name)
EVERY = [
    pytest.param(family, id=family.name, marks=() if family.name in QUICK else pytest.mark.slow)
    for family in (*families().values(), OVEN, FLAME, PLATEAU, CATALYST)
]


def one_task(family, **options):
    return FamilyTasks(family, num_tasks=1, level=1 if family.levels else None, **options)


def replies(tasks, mode="tools", reasoning=True):
    [record] = transcripts(tasks, mode, reasoning=reasoning)
    return record["messages"][1::2]


@pytest.mark.parametrize("family", EVERY)
def test_the_same_readings_give_the_same_reasoning_whatever_is_hidden(family, monkeypatch):
    """The second task has another sample, and instruments that show what those of the first did."""
    tasks, rows, perform = one_task(family), {}, Lab._perform
    task_id = next(iter(tasks))
    lab = tasks.open(task_id).lab
    other = one_task(family, seed=1, given={name: lab.given[name] for name in family.given})
    assert other.open(task_id).lab.given == lab.given
    assert slot_of(other.open(task_id).lab).hidden != slot_of(lab).hidden

    def rigged(self, setting):
        perform(self, setting)
        slot, results = slot_of(self), slice(len(self.family.settings), None)
        slot.rows[-1, results] = rows.setdefault(slot.taken, slot.rows[-1, results].copy())
        return self.readings[-1]

    monkeypatch.setattr(Lab, "_perform", rigged)
    first = replies(tasks)
    assert replies(other) == first
    assert all(reply["content"].endswith(".") for reply in first)
    assert not re.search(r"\b(nan|inf|None)\b|[1-9]\d*\.\d{5}", " ".join(reply["content"] for reply in first))


@pytest.mark.parametrize("family", EVERY)
def test_the_closed_book_names_nothing_that_its_prompt_withholds(family):
    tasks = one_task(family, briefing="closed")
    prompt, said = tasks.open(next(iter(tasks)), "tools").prompt(), [reply["content"] for reply in replies(tasks)]
    names = {*family.given, *family.hidden.declared, *family.draws.declared}
    words = set(re.findall(r"\w+", " ".join(said)))
    assert not words & (names - set(re.findall(r"\w+", prompt)))
    assert "noise" not in words
    assert not re.search(r"\b\d", said[0])  # any number before a reading could come only from the prior


def test_reasoning_changes_no_action():
    tasks = one_task(OVEN)
    assert [one["tool_calls"] for one in replies(tasks)] == [
        one["tool_calls"] for one in replies(tasks, reasoning=False)
    ]


def test_what_it_says_of_kinetics_is_true():
    tasks, inside, forecasts = FamilyTasks("kinetics", num_tasks=200), [], []
    for record in transcripts(tasks, reasoning=True):
        lab = tasks.open(record["task_id"]).lab
        [k], given = slot_of(lab).hidden, lab.given
        for message in record["messages"][1::2]:
            text = message["content"]
            assert "a higher result would mean a higher" not in text  # a faster reaction leaves less colour
            if interval := re.search(r"90% sure of (\S+) to (\S+)\)", text):
                inside.append(float(interval[1]) <= k <= float(interval[2]))
            if forecast := re.search(
                r'between (\S+) and (\S+), against noise of 0.025.*"time_min": (.*?)}', text, re.S
            ):
                low, high, time = map(float, forecast.groups())
                forecasts.append(low <= given["baseline"] + given["amplitude"] * np.exp(-k * time) <= high)
    assert min(len(inside), len(forecasts)) > 1000
    assert (np.mean(inside), np.mean(forecasts)) == pytest.approx((0.9, 0.9), abs=0.05)


def test_it_says_when_nothing_explains_the_readings():
    tasks = FamilyTasks("kinetics", num_tasks=1, hidden={"rate_constant_per_min": 1e-6})
    assert "cannot trust my estimates" in replies(tasks)[-1]["content"]


def test_a_single_turn_reasons_in_a_block_and_uses_what_it_is_told():
    [reply] = replies(one_task(families()["buffer"]), "single-turn")
    assert re.fullmatch(r"<think>\nI am told that pKa is [\d.]+\. .*\n</think>\n\n\{.*\}", reply["content"])


@pytest.mark.parametrize(
    ("numbers", "written"),
    [
        ((7.0312, 7.1049, 7.1987), ["7.03", "7.1", "7.2"]),
        ((0.001234, 0.02345, 0.3456), ["0.0012", "0.023", "0.35"]),
        ((-0.4321, 0.0004, 0.5678), ["-0.4", "0", "0.6"]),
        ((91234.5, 95678.9), ["91000", "96000"]),
    ],
)
def test_a_number_has_only_the_digits_that_its_spread_leaves(numbers, written):
    assert within(*numbers) == written


def test_a_large_number_has_an_exponent():
    assert about(1.8765e12, 2) == "1.9e12"
