"""`classical` and `random` spend their budget on readings that tell something, on any bench."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from laboratories import OVEN

from chemlab_gym import Condition, Lab, families, get_family
from chemlab_gym.agents import AGENTS
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.bayes import predict

PROCESS = get_family("process")
BAKE, ASSAY, RELOAD = OVEN.operations
BACKWARDS = replace(OVEN, operations=(RELOAD, ASSAY, BAKE))
BENCHES = [
    *(pytest.param(one, id=name) for name, one in families().items() if not one.apparatus.one_number_a_turn),
    pytest.param(BACKWARDS, id="oven, declared backwards"),
    *(pytest.param(PROCESS.at_level(level), id=f"process-{level}", marks=pytest.mark.slow) for level in (1, 3)),
]


@pytest.fixture
def played(monkeypatch):
    """The labs of an agent's episodes, stopped before its answer, which is the slow part."""

    def stop(*arguments):
        raise InterruptedError

    def play(family, agent, count):
        batch = first_tasks(family, "eval", count)
        with pytest.raises(InterruptedError):
            AGENTS[agent](batch)
        return batch, [Lab.in_slot(batch, slot) for slot in range(count)]

    monkeypatch.setattr("chemlab_gym.agents.baselines.bayesian_answers", stop)
    monkeypatch.setitem(AGENTS["classical"].__globals__, "count_structures", stop)
    return play


@pytest.mark.parametrize("agent", ["classical", "random"])
@pytest.mark.parametrize("family", BENCHES)
def test_most_of_the_budget_goes_into_readings_that_depend_on_what_is_hidden(family, agent, played):
    batch, labs = played(family, agent, 20)
    assert np.mean([lab.remaining for lab in labs]) < family.budget / 3
    for lab in labs:
        means = predict(family, batch.hidden, lab.given, lab.readings)[0][:, :, 0]
        is_read = ~np.isnan(means[0])
        assert is_read[-1]
        assert (np.ptp(means[:, is_read], axis=0) > 0).all()


@pytest.mark.parametrize("agent", ["classical", "random"])
def test_no_batch_of_process_is_thrown_away_unread_and_no_dose_is_idle(agent, played):
    for lab in played(PROCESS, agent, 20)[1]:
        operations = [reading["operation"] for reading in lab.readings]
        assert operations.count("sample") >= 3
        assert all(before == "sample" for before, after in pairwise(operations) if after == "charge")
        assert all(after == "heat" for before, after in pairwise(operations) if before == "dose")


def test_classical_warms_one_flask_in_even_steps_and_uses_each_instrument(played):
    [lab] = played(PROCESS, "classical", 1)[1]
    assert [row["temperature_C"] for row in lab.readings[1::2]] == pytest.approx([-7, 39, 85, 131, 177])
    [lab] = played(get_family("mechanism"), "classical", 1)[1]
    assert [row["operation"] for row in lab.readings] == ["probe", "hplc", "nmr"]


def test_a_tasks_random_runs_do_not_depend_on_its_batch(played):
    few, many = (played(PROCESS, "random", count)[1] for count in (2, 5))
    assert few[1].readings == many[1].readings != many[2].readings


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["classical", "random"])
def test_a_bench_that_needs_an_operation_twice_is_still_read(agent, played):
    late = Condition(lambda given, oven, scoop: oven.clock_h > 15.5, "a long bake")
    labs = played(replace(OVEN, operations=(BAKE, replace(ASSAY, needs=late))), agent, 10)[1]
    assert all(any(reading["operation"] == "assay" for reading in lab.readings) for lab in labs)
