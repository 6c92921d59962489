"""Finds the tables among a file's rows, and the header and data of each, below any title and above any log."""

import re
from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise, zip_longest

from chemlab_gym.errors import shown
from chemlab_gym.fitting.model import Header
from chemlab_gym.fitting.reading.cells import is_meant_as_number, is_missing, is_number, is_words
from chemlab_gym.fitting.reading.names import names_rows, words
from chemlab_gym.fitting.reading.rows import Row, Rows
from chemlab_gym.fitting.reading.units import UNIT

_UNIT = re.compile(rf"[(\[].*[)\]]|-|{UNIT.pattern}", re.IGNORECASE)
_SUMMARY = re.compile(r"(?:(?:grand |sub)?totals?|sum|mean|average|avg|median|s\.?d\.?|st\.? ?dev):?", re.I)


def blocks_of(rows: list[Row]) -> list[list[Row]]:
    """The rows of each table, with its title and any notes below it."""
    full, cuts = [i for i, row in enumerate(rows) if len(row.numbers) > 1], [0]
    step = min((below.line - above.line for above, below in pairwise(rows)), default=1)  # lines may be double-spaced
    for above, below in pairwise(full):
        end, before, columns = above + 1, rows[above].numbers, rows[below].numbers
        while end < below and rows[end].line == rows[end - 1].line + step and _is_data(rows[end], before):
            end += 1
        if not (gap := (rows[below].line - rows[end - 1].line) // step - 1):
            continue
        heads = [row for row in rows[end:below] if sum(not is_missing(row.cell(i)) for i in columns - row.numbers) > 1]
        # One line of words may be an event, or the same header on a new page.
        old, new = rows[max(full[bisect_left(full, cuts[-1])] - 1, 0)].cells, rows[below - 1].cells
        is_changed = new != old and words(new[0])[:1] == words(old[0])[:1]
        if min(columns) != min(before) or (heads and (gap > 1 or is_changed or columns != before)):
            cuts.append(end)
    return [rows[start:end] for start, end in pairwise([*cuts, len(rows)])]


def find_layout(split: Rows) -> tuple[list[Header | None], list[Row], list[Row], str]:
    """Each column's header; the rows of readings; the rows that are neither; and what is wrong, if anything is."""
    rows = _upright(split.rows)
    numeric, start = _first_row(rows)
    # The table ends where its rows of numbers most outweigh the rest, so an event does not end it and a log does.
    is_data = [_is_data(row, numeric) for row in rows[start:]]
    worth = (min(len(row.numbers) ** 2 / 4, 1) if own else -0.5 for row, own in zip(rows[start:], is_data, strict=True))
    totals = list(accumulate(worth))
    end = totals.index(max(totals)) + 1
    body = [row for row, own in zip(rows[start:], is_data[:end], strict=False) if own] or [rows[start]]
    above = [row for row in rows[:start] if not all(is_missing(row.cell(column)) for column in numeric)]
    comment = [row for row in split.comments if row.line < body[0].line][-1:]  # NumPy and gnuplot's header
    comment = [row for row in comment if len(row.cells) == len(body[0].cells) and not row.numbers]
    names, header_line = _names(above, numeric) or _names(comment, numeric) or ([], 0)
    fault = _summary(body if rows is split.rows else split.rows) or _misaligned(body, len(names), split.separator)
    names += [None] * (max(len(row.cells) for row in body) - len(names))
    taken = {header_line, *(row.line for row in body)}
    return names, body, [row for row in rows if row.line not in taken], fault


def _summary(rows: list[Row]) -> str:
    for row in rows[-5:]:
        for cell in filter(_SUMMARY.fullmatch, row.cells[:2]):
            if sum(cell in other.cells[:2] for other in rows) == 1:
                return f"line {row.line}: {shown(cell)} is a summary, not a reading; remove the row"
    return ""


def _upright(rows: list[Row]) -> list[Row]:
    """A table is on its side if each row has a name and then numbers, and those of the first row run one way."""
    width = max((len(row.cells) for row in rows), default=0)
    wide = [row for row in rows if 2 * len(row.cells) > width or len(row.numbers) > 2]
    lead = min(min(row.numbers, default=width) for row in wide) if wide[1:] else 0
    axis = [(len(re.split("[.,]", cell)[0]), cell) for cell in wide[0].cells[lead:] if is_number(cell)] if lead else []
    if len(axis) < 4 or axis not in (sorted(axis), sorted(axis)[::-1]):
        return rows
    named = [[" ".join(row.cells[:lead]).strip(), *row.cells[lead:]] for row in wide]
    named[0][0] = "top row" if names_rows(named[0][0]) else named[0][0]
    columns = zip_longest(*named, fillvalue="")
    return [Row.of(place, list(cells)) for place, cells in enumerate(columns, lead)]


def _first_row(rows: list[Row]) -> tuple[frozenset[int], int]:
    """The columns where a typical row has numbers, and the first row of data."""
    counts = Counter(row.numbers for row in rows if row.numbers)
    # Lines such as "Temperature, 25" may outnumber the data, but hold only one number each.
    numeric = max(counts, key=lambda pattern: counts[pattern] * (1 if len(pattern) == 1 else 20))
    start = next(i for i, row in enumerate(rows) if row.numbers >= numeric)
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
    if len(row.numbers) > 1 or (row.numbers and not any(is_words(row.cell(i)) for i in numeric)):
        return True
    return sum(map(is_meant_as_number, row.cells)) > 1 and is_meant_as_number(row.cell(min(row.numbers or numeric)))


def _names(above: list[Row], numeric: frozenset[int]) -> tuple[list[Header | None], int] | None:
    """From the last row above the data, or the last but one over a row of units; and from runs' names over that."""
    if len(above) > 1 and len(above[-1].cells) == 1 and not _UNIT.fullmatch(above[-1].cells[0]):
        above = above[:-1] if len(numeric) > 1 and all(map(above[-2].cell, numeric)) else above  # such as "Run started"
    units = Row.of(0, [])
    stacked = len(above) > 1 and above[-2].line == above[-1].line - 1 and all(map(above[-2].cell, numeric))
    if stacked and all(len(cell) < 50 and _UNIT.fullmatch(cell) for cell in above[-1].cells if cell):
        *above, units = above
    if not above or sum(map(bool, above[-1].cells)) < min(2, len(numeric)):
        return None
    upper = above[-2] if len(above) > 1 and above[-2].line == above[-1].line - 1 else Row.of(0, [])
    pairs = zip_longest(above[-1].cells, (unit.strip("()[]") for unit in units.cells), fillvalue="")
    headers = [name if is_missing(unit) else f"{name} ({unit})".strip() for name, unit in pairs]
    carried = accumulate(map(upper.cell, range(len(headers))), lambda left, own: own or left, initial="")
    counts, names, runs = Counter(headers), list[Header | None](), [*carried][1:]
    for own, run in zip(headers, runs, strict=True):
        full, run = f"{run} {own}".strip(), run if len(set(runs)) > 1 else ""  # one name over all is a title
        names.append(Header(full if counts[own] > 1 else own, full, Header.of(own).run or run, own) if own else None)
    return names, above[-1].line


def _misaligned(body: list[Row], named: int, separator: str) -> str:
    """A comma in a number, a gap between spaces or a short header would put values under the wrong name."""
    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    expected = named or usual
    for row in body if separator in ", " or usual > expected else ():
        if len(row.cells) > expected or (separator == " " and len(row.cells) < expected):
            fix = "separate the cells with tabs" if separator == " " else "name every column, and split no number"
            return (
                f"line {row.line}: {shown(separator.join(row.cells))} has {len(row.cells)} cells where "
                f"{'the header has' if named else 'other rows have'} {expected}; {fix}"
            )
    return ""
