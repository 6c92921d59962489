"""Matches a name that a user typed with those in a file, as exactly as the file allows."""

import re
import unicodedata
from collections.abc import Sequence

from chemlab_gym.errors import shown

SD_WORDS = re.compile(
    r"\b(?:sd|s d|se|sem|st ?d|(?:st|std|standard) ?(?:dev|deviation|error)|err|error|sigma|\u03c3)\b"
)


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
    things = "index|row|nr|point|pixel|cycle|run|trial|rep|replicate|tube|sample|group|dataset|exp|experiment|unnamed0"
    return re.fullmatch(f"({things})?(id|no|number)?", "".join(words(header))) is not None


def find_header(wanted: str, names: Sequence[tuple[str, ...]]) -> list[int]:
    """The columns found by the most exact comparison that finds any, as "T" and "t" may both be columns."""
    for typed, form in ((str.strip, str), (folded, folded), (words, words), (words, lambda n: words(before_unit(n)))):
        if (key := typed(wanted)) and (found := [index for index, own in enumerate(names) if key in map(form, own)]):
            return found
    return []


def role_of(header: str, x_words: str, y_words: str) -> str | None:
    """Whether a header reads as "x", "y", "sd", "temperature" or "axis", which is a second scale beside x."""
    roles = dict.fromkeys(x_words.split(), "x") | dict.fromkeys(y_words.split(), "y")
    header = re.sub(r"%\s?T\b|\bT[\s(\[]*%", " transmittance ", header)
    if (found := SD_WORDS.search(" ".join(words(header)))) and found[0] not in roles:
        return "sd"
    if "temperature" not in roles and re.search(r"\btemp(\b|_|erat)|^t ?[(\[/_ ]*(\xb0|deg|[ck]\b)", folded(header)):
        return "temperature"
    if re.match(r"wave ?number|energy|frequency|cm\^?-1", folded(header)) and "wavelength" in roles:
        return "axis"
    # A full word outweighs a symbol, and a name the unit that follows it. D1 is a well of a plate.
    name = sorted(words(before_unit(header)), key=lambda word: len(word) < 4 and word != "ph")
    unit = [] if re.search(r"[(\[].*/|-1", header) else words(header)
    stems = (word.rstrip("0123456789") for word in name + unit if not re.fullmatch(r"[b-h]\d+", word))
    return next((roles[stem] for stem in stems if stem in roles), None)


def lines(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    return f"{'lines' if len(numbers) > 1 else 'line'} {', '.join(map(str, numbers[:10]))}{more}"


def listed(names: list[str], limit: int = 12) -> str:
    return ", ".join(map(shown, names[:limit])) + (", ..." if len(names) > limit else "")
