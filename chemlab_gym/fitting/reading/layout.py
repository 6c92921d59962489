"""Finds the header and the data among a file's rows, below any title and above any log."""

import re
from collections import Counter
from itertools import accumulate, zip_longest

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.reading.cells import is_meant_as_number, is_missing, is_number, is_words
from chemlab_gym.fitting.reading.names import names_rows
from chemlab_gym.fitting.reading.rows import Row, Rows

_UNIT = re.compile(
    r"[(\[].*[)\]]|[^(\[]*[/%\xb0\u2103][^(\[]*|.*-1|-|[kmnu\xb5\u03bc]?(?:s|m|l|g|j|v|mol)|[kcfhd]|deg ?[cf]"
    r"|sec|min|hr?|(?:second|minute|hour|day|unit|count)s?|kelvin|celsius|ppm|m?a\.?u\.?",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"(?:(?:grand |sub)?totals?|sum|mean|average|avg|median|s\.?d\.?|st\.? ?dev):?", re.I)


def find_layout(split: Rows) -> tuple[list[tuple[str, ...]], list[Row], list[Row]]:
    """Each column's header and other names; the rows of readings; and the rows of words among and below those."""
    rows = _upright(split.rows)
    numeric, start = _first_row(rows)
    # The table ends where its rows of numbers most outweigh the rest, so an event does not end it and a log does.
    totals = list(accumulate(1 if _is_data(row, numeric) else -0.5 for row in rows[start:]))
    end = start + totals.index(max(totals)) + 1
    body = [row for row in rows[start:end] if _is_data(row, numeric)] or [rows[start]]
    for row in (listing := body if rows is split.rows else split.rows)[-5:]:
        for cell in filter(_SUMMARY.fullmatch, row.cells[:2]):
            if sum(cell in other.cells[:2] for other in listing) == 1:
                raise ChemLabError(f"line {row.line}: {shown(cell)} is a summary, not a reading; remove the row")
    above = [row for row in rows[:start] if not all(is_missing(row.cell(column)) for column in numeric)]
    comment = [row for row in split.comments if row.line < body[0].line][-1:]  # NumPy and gnuplot's header
    comment = [row for row in comment if len(row.cells) == len(body[0].cells) and not any(map(is_number, row.cells))]
    names = _names(above, numeric) or _names(comment, numeric)
    _refuse_misaligned(body, len(names), split.separator)
    names += [()] * (max(len(row.cells) for row in body) - len(names))
    return names, body, [row for row in rows[start:end] if not _is_data(row, numeric)] + rows[end:]


def _upright(rows: list[Row]) -> list[Row]:
    """A table is on its side if each row has a name and then numbers, and those of the first row run one way."""
    width = max((len(row.cells) for row in rows), default=0)
    wide = [row.cells for row in rows if 2 * len(row.cells) > width]
    lead = min(next((i for i, cell in enumerate(own) if is_number(cell)), width) for own in wide) if wide[1:] else 0
    axis = [(len(re.split("[.,]", cell)[0]), cell) for cell in wide[0][lead:] if is_number(cell)] if lead else []
    if len(axis) < 4 or axis not in (sorted(axis), sorted(axis)[::-1]):
        return rows
    named = [[" ".join(cells[:lead]).strip(), *cells[lead:]] for cells in wide]
    named[0][0] = "x" if names_rows(named[0][0]) else named[0][0]
    columns = zip_longest(*named, fillvalue="")
    return [Row(place, list(cells)) for place, cells in enumerate(columns, lead)]


def _first_row(rows: list[Row]) -> tuple[frozenset[int], int]:
    """The columns where a typical row has numbers, and the first row of data."""
    patterns = [frozenset(i for i, cell in enumerate(row.cells) if is_number(cell)) for row in rows]
    if not (counts := Counter(filter(None, patterns))):
        raise ChemLabError("no rows of numbers; a unit goes in the header" if rows else "the file is empty")
    # Lines such as "Temperature, 25" may outnumber the data, but hold only one number each.
    numeric = max(counts, key=lambda pattern: counts[pattern] * (1 if len(pattern) == 1 else 20))
    start = next(i for i, pattern in enumerate(patterns) if pattern >= numeric)
    for index in reversed(range(start)):  # rows with a gap or a slip, just above the first full one, are data too
        cells = [cell for column in numeric if not is_missing(cell := rows[index].cell(column))]
        over = rows[index - 1]
        headed = index > 0 and over.line == rows[index].line - 1 and sum(map(bool, over.cells)) > 1
        if any(map(is_number, cells)) and not headed and not all(re.search(r"\d", cell) for cell in cells):
            break  # a header that numbers its columns, as in "nm, 1, 2"
        if cells and not any(map(is_number, cells)) and not (headed and all(map(is_meant_as_number, cells))):
            break
        start = index if cells else start
    return numeric, start


def _is_data(row: Row, numeric: frozenset[int]) -> bool:
    count = sum(map(is_meant_as_number, row.cells))
    return count > 1 or (any(map(is_number, row.cells)) and not any(is_words(row.cell(i)) for i in numeric))


def _names(above: list[Row], numeric: frozenset[int]) -> list[tuple[str, ...]]:
    """From the last row above the data, or the last but one over a row of units; and from runs' names over that."""
    if len(above) > 1 and len(above[-1].cells) == 1 and not _UNIT.fullmatch(above[-1].cells[0]):
        above = above[:-1] if len(numeric) > 1 and all(map(above[-2].cell, numeric)) else above  # such as "Run started"
    units = Row(0, [])
    stacked = len(above) > 1 and above[-2].line == above[-1].line - 1 and all(map(above[-2].cell, numeric))
    if stacked and all(len(cell) < 50 and _UNIT.fullmatch(cell) for cell in above[-1].cells if cell):
        *above, units = above
    if not above or sum(map(bool, above[-1].cells)) < min(2, len(numeric)):
        return []
    upper = above[-2] if len(above) > 1 and above[-2].line == above[-1].line - 1 else Row(0, [])
    pairs = zip_longest(above[-1].cells, (unit.strip("()[]") for unit in units.cells), fillvalue="")
    headers = [name if is_missing(unit) else f"{name} ({unit})".strip() for name, unit in pairs]
    runs = accumulate(map(upper.cell, range(len(headers))), lambda left, own: own or left, initial="")
    counts, names = Counter(headers), []
    for header, run in zip(headers, [*runs][1:], strict=True):
        full = f"{run} {header}".strip()
        names.append(tuple(filter(None, (full if counts[header] > 1 else header, full, run, header))) if header else ())
    return names


def _refuse_misaligned(body: list[Row], named: int, separator: str) -> None:
    """A comma in a number, a gap between spaces or a short header would put values under the wrong name."""
    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    expected = named or usual
    for row in body if separator in ", " or usual > expected else ():
        if len(row.cells) > expected or (separator == " " and len(row.cells) < expected):
            fix = "separate the cells with tabs" if separator == " " else "name every column, and split no number"
            raise ChemLabError(
                f"line {row.line}: {shown(separator.join(row.cells))} has {len(row.cells)} cells where "
                f"{'the header has' if named else 'other rows have'} {expected}; {fix}"
            )
