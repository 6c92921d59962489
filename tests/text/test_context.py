"""Conversations with a server that counts a token for each four characters, under each rule for asides."""

import pytest
from hypothesis import given, strategies as st

from chemlab_gym.text.context import ContextWatch, FullContextError

PROSE = "Temperature changes everything, including equilibrium. "
TASK = PROSE * 80
TURNS = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60), st.booleans()), max_size=12)
RULES = st.sampled_from(["never", "always", "until the user speaks"])


def counts(turns, for_prose, for_reasoning):
    """Each turn is some prose, some reasoning, and whether it calls a tool."""
    for done in range(len(turns) + 1):
        spoke = max((place for place, (*_, calls) in enumerate(turns[:done]) if not calls), default=-1)
        sentences = 80
        for place, (prose, reasoning, calls) in enumerate(turns[:done]):
            keeps = {"never": False, "always": True, "until the user speaks": place > spoke}
            sentences += prose * (keeps[for_prose] or not calls) + reasoning * keeps[for_reasoning] + 2
        yield sentences * len(PROSE) // 4


def play(turns, counted):
    watch = ContextWatch(TASK)
    watch.check(next(counted))
    for (prose, reasoning, calls), count in zip(turns, counted, strict=True):
        watch.add(PROSE * prose, PROSE * reasoning, ["{}"] * calls, [PROSE])
        watch.check(count)


@given(TURNS, RULES, RULES)
def test_a_server_that_keeps_the_task_is_never_blamed(turns, for_prose, for_reasoning):
    play(turns, counts(turns, for_prose, for_reasoning))


@given(st.integers(0, 40), st.integers(0, 40), st.booleans(), st.integers(1, 6), RULES, RULES)
def test_the_loss_of_the_task_is_seen_at_once(prose, reasoning, calls, length, for_prose, for_reasoning):
    turns = [(prose // 2, reasoning // 2, calls)] * length
    *before, last = counts(turns, for_prose, for_reasoning)
    with pytest.raises(FullContextError):
        play(turns, iter([*before, last - len(TASK) // 4]))


def test_reasoning_within_a_reply_may_be_left_out():
    watch = ContextWatch(TASK)
    watch.check(1100)
    watch.add(f"<think>{PROSE * 500}</think>Hm.", "", [], ["Error"])
    watch.check(1110)
    watch.add(PROSE * 500, "", [], ["Error"])
    with pytest.raises(FullContextError):
        watch.check(1120)


@pytest.mark.parametrize("count", [None, 0, 1])
def test_a_server_that_does_not_count(count):
    play([(30, 0, False)] * 3, iter([count] * 4))
