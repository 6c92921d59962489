"""Matches a name that a user typed with those in a file, as exactly as the file allows."""

import re
import unicodedata

from chemlab_gym.errors import shown


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def words(header: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(header))


def before_unit(header: str) -> str:
    return re.split(r"(?<=.)[(\[]|/", header)[0].strip()


def label_key(label: str) -> str:
    """The same for the spellings of one label, such as "Parent" and "parent.", or "1" and "1.0"."""
    return re.sub(r"^(-?\d+)(?:[.,]0{0,2}|[.,](\d*[1-9])0*)$", r"\1.\2", folded(label)).rstrip(".")


def names_rows(header: str) -> bool:
    """Whole numbers under such a header count rows or name groups; they are not measurements."""
    things = "index|row|nr|point|run|trial|rep|replicate|tube|sample|group|dataset|exp|experiment|unnamed0"
    return re.fullmatch(f"({things})?(id|no|number)?", "".join(words(header))) is not None


def find_header(wanted: str, names: list[tuple[str, ...]]) -> list[int]:
    """The columns found by the most exact comparison that finds any, as "T" and "t" may both be columns."""
    for typed, form in ((str.strip, str), (folded, folded), (words, words), (words, lambda n: words(before_unit(n)))):
        if (key := typed(wanted)) and (found := [index for index, own in enumerate(names) if key in map(form, own)]):
            return found
    return []


def role_of(header: str, x_words: str, y_words: str) -> str | None:
    """Whether a header reads as "x" or as "y". A full word outweighs a symbol, and a name the unit that follows it."""
    roles = dict.fromkeys(x_words.split(), "x") | dict.fromkeys(y_words.split(), "y")
    header = re.sub(r"%\s?T\b|\bT[\s(\[]*%", " transmittance ", header)
    parts = (words(before_unit(header)), words(header))
    telling = (word for own in parts for word in sorted(own, key=lambda word: len(word) < 4 and word != "ph"))
    return next((roles[stem] for word in telling if (stem := word.rstrip("0123456789")) in roles), None)


def listed(names: list[str], limit: int = 12) -> str:
    return ", ".join(map(shown, names[:limit])) + (", ..." if len(names) > limit else "")
