"""Which laboratory a record is of. An id that is retired has given way to a later version, with another grader."""

from chemlab_gym.declaration.family import Family
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.gyms.registration import is_built_in
from chemlab_gym.registry import families, get_family, is_earlier_version


def family_of(record: Record) -> Family:
    """Today's family of that name, at the record's level."""
    return get_family(record["family"]).at_level(record["settings"].get("level"))


def id_of(record: Record) -> str | None:
    """None where there is no laboratory. The first format names no id, and every built-in one was then at version 0."""
    if "id" in record or (family := families().get(record["family"])) is None or "truth" not in record:
        return record.get("id")
    return f"{family.id.rpartition('-v')[0]}-v0" if is_built_in(family) else family.id


def is_retired(record: Record) -> bool:
    if (family := families().get(record["family"])) is None:
        return False
    return is_earlier_version(id_of(record) or family.id, family.id)
