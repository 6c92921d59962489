"""Which laboratory a record is of. An id that is retired has given way to a later version, with another grader."""

from chemlab_gym.declaration.family import Family
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.registry import families, get_family, is_earlier_version


def family_of(record: Record) -> Family:
    """Today's family of that name, at the record's level."""
    return get_family(record["family"]).at_level(record["settings"].get("level"))


def is_retired(record: Record) -> bool:
    family = families().get(record["family"])
    return family is not None and is_earlier_version(record.get("id", family.id), family.id)
