"""Matches a name that a user typed with those in a file, as exactly as the file allows."""

import re
import unicodedata


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def _words(name: str) -> str:
    return " ".join(re.sub(r"[_()\[\]]", " ", _folded(name)).split())


def _words_before_unit(name: str) -> str:
    return _words(re.split(r"[(\[]| /", name)[0])


def label_key(label: str) -> str:
    """The same for the spellings of one label, such as "parent", "Parent" and "parent."."""
    return _folded(label).rstrip(".")


def spelt_alike(labels: list[str]) -> list[str]:
    """Each label in its first spelling. Short ones stay as they are, since "A" and "a" may be two groups."""
    first: dict[str, str] = {}
    spelling = {label: first.setdefault(label_key(label), label) for label in dict.fromkeys(labels)}
    return [spelling[label] if len(label) > 2 else label for label in labels]


def find_header(wanted: str, names: list[tuple[str, ...]]) -> list[int]:
    """The columns found by the most exact comparison that finds any, as "T" and "t" may both be columns."""
    for typed, form in ((_composed, _composed), (_folded, _folded), (_words, _words), (_words, _words_before_unit)):
        key = typed(wanted)
        if key and (found := [index for index, own in enumerate(names) if key in map(form, own)]):
            return found
    return []


def words(header: str) -> list[str]:
    return re.findall(r"[^\W_]+", _folded(header))


def role_of(header: str, x_words: str, y_words: str) -> str | None:
    """Whether a header reads as "x" or as "y". Its first telling word decides, since a unit follows the name."""
    roles = dict.fromkeys(x_words.split(), "x") | dict.fromkeys(y_words.split(), "y")
    return next((roles[word] for word in words(header) if word in roles), None)
