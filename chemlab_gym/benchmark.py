"""The standard suite: the tasks behind one overall score. Any change to them makes a new version."""

from typing import NamedTuple

from chemlab_gym.errors import refuse_unknown

SIZES = ("quick", "full")
OVERALL = "overall"  # the family of the row that sums a suite up


class Entry(NamedTuple):
    """The first so many tasks of a family, so the quick ones are the start of the full ones."""

    family: str
    level: int | None
    briefing: str
    quick: int
    full: int

    def tasks(self, size: str) -> int:
        refuse_unknown("size", [size], SIZES)
        return self.quick if size == "quick" else self.full


class Benchmark(NamedTuple):
    """Each entry weighs the same in the overall score."""

    name: str
    version: int
    entries: tuple[Entry, ...]
    split: str = "eval"
    seed: int = 0

    @property
    def id(self) -> str:
        return f"{self.name}/{self.version}"


STANDARD = Benchmark(
    "standard",
    1,
    (
        Entry("kinetics-real", None, "closed", 10, 100),
        Entry("arrhenius-real", None, "closed", 10, 100),
        Entry("uvvis-real", None, "closed", 10, 100),
        Entry("titration", None, "closed", 10, 100),
        Entry("enzyme", None, "open", 10, 100),
        Entry("mechanism", 2, "closed", 10, 100),
        Entry("network", 2, "open", 10, 100),
        Entry("process", 2, "closed", 10, 100),
    ),
)
SUITES = {STANDARD.name: STANDARD}


def get_suite(name: str) -> Benchmark:
    refuse_unknown("suite", [name], SUITES)
    return SUITES[name]
