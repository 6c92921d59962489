"""Rows of results as tables for a terminal."""

from collections.abc import Iterator
from typing import NamedTuple

from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.evaluation.results.settings import heading
from chemlab_gym.evaluation.results.tally import Row

_GUTTER = 2
_FLAG = "!"
_KNEW = f"{_FLAG} The reward is far above what the readings supported: this agent knew more, such as the answer."


class Listing(NamedTuple):
    headers: list[str]  # after "family" and "agent"
    lines: list[list[str]]
    note: str = ""

    def within(self, width: int) -> Iterator["Listing"]:
        """The table in as many parts as fit a terminal, each with the family and the agent."""
        rows = [["family", "agent", *self.headers], *self.lines]
        widths = [max(map(len, column)) + _GUTTER for column in zip(*rows, strict=True)]
        room, start = width + _GUTTER - sum(widths[:2]), 2
        for stop in range(3, len(widths) + 1):
            if stop == len(widths) or sum(widths[start : stop + 1]) > room:
                lines = [line[:2] + line[start:stop] for line in self.lines]
                yield Listing(rows[0][start:stop], lines, self.note if stop == len(widths) else "")
                start = stop


def tables_of(all_rows: list[Row]) -> Iterator[Listing]:
    """The scores, then what only some runs have, and last a suite's overall scores. An empty column is left out."""
    rows = [row for row in all_rows if "suite" not in row]
    # With failures, the means are of the episodes that survived.
    scores = {"n": "episodes"} | ({"failed": "failures"} if any(row["failures"] for row in rows) else {})
    scores |= {"reward": "reward", "expected": "expected"}
    others = {part: part for part in PARTS} | {"used": "readings_used", "spent": "spent"}
    yield _table(rows, scores | others | {"gap": "gap", "achievable": "achievable"})
    for names in dict.fromkeys(tuple(row["parts"]) for row in rows if "parts" in row):
        owners = [row for row in rows if tuple(row.get("parts", ())) == names]
        scored = [row | {f"part {name}": score for name, score in row["parts"].items()} for row in owners]
        yield _table(scored, {name: f"part {name}" for name in names} | {"regret": "regret"})
    if informed := [row for row in rows if "spce" in row]:
        note = "Bounds on the information gained, in nats, from {contrastive:,} contrastive draws.".format(
            **informed[0]
        )
        yield _table(informed, {"sPCE (lower)": "spce", "sNMC (upper)": "snmc"}, note)
    if models := [row for row in rows if "unanswered" in row]:
        counts = {"refused turns": "format_failures", "cut off": "cut_off_replies", "no answer": "unanswered"}
        yield _table(models, counts | {"tokens in": "prompt_tokens", "tokens out": "completion_tokens"})
    if repeated := [row for row in rows if "threshold" in row]:
        most = list(repeated[0]["pass_at_k"])[-1]
        rates = [
            row | {"@1": row["pass_at_k"]["1"], "@k": row["pass_at_k"][most], "^k": row["pass_hat_k"][most]}
            for row in repeated
        ]
        columns = {"pass@1": "@1"} | ({} if most == "1" else {f"pass@{most}": "@k", f"pass^{most}": "^k"})
        yield _table(rates, columns, f"A pass is a reward of at least {repeated[0]['threshold']:g}.")
    if overall := [row for row in all_rows if "suite" in row]:
        note = f"The suite {overall[0]['suite']}. The share is of the way from blind (0) to reference (1)."
        yield _table(overall, {"size": "size"} | scores | {"gap": "gap", "share": "share"}, note)


def _table(rows: list[Row], columns: dict[str, str], note: str = "") -> Listing:
    filled = {header: key for header, key in columns.items() if any(row.get(key) is not None for row in rows)}
    lines = [[heading(row["family"], row), row["agent"], *(_cell(row, key) for key in filled.values())] for row in rows]
    if "reward" in filled.values() and any(row["knew_answer"] for row in rows):
        note = f"{note}\n{_KNEW}".lstrip()
    return Listing(list(filled), lines, note)


def _cell(row: Row, key: str) -> str:
    value, error = row.get(key), row.get(f"{key}_se")
    if value is None or isinstance(value, str):
        return value or "-"
    if isinstance(value, int):
        return f"{value:,}"
    counted = key in ("readings_used", "spent")
    form = "+.3f" if key == "gap" else ".1f" if counted else ".3f" if abs(value) < 1e4 else ".2e"
    flag = _FLAG if key == "reward" and row["knew_answer"] else ""
    return flag + format(value, form) + ("" if error is None else f"±{error:{form.lstrip('+')}}")
