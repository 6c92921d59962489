"""The sheets of a workbook as rows of cells, each of which keeps its type."""

import io
import re
import zipfile
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from xml.etree.ElementTree import fromstring

from python_calamine import CellError, load_workbook

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.reading.cells import Formula, Stored
from chemlab_gym.fitting.reading.rows import Row, Rows, check_size, tidy

MAX_UNPACKED_BYTES = 50_000_000
_CELL = re.compile(r'<c r="([A-Z]{1,3})(\d{1,9})"([^<>/]*)>(?:<f[^<>]*?(?:/>|>([^<]*)</f>)())?(?:<v>([^<]*))?')
Marks = dict[tuple[int, int], str]  # by row and column, from 1


def sheets_of(content: bytes) -> list[Rows]:
    marks = _marks_in(zipfile.ZipFile(io.BytesIO(content))) if content.startswith(b"PK") else {}
    book, sheets = load_workbook(io.BytesIO(content)), []
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        grid: Sequence[Sequence[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        texts = {line: [*map(_text, cells)] for line, cells in enumerate(grid, 1)}
        for (line, column), text in marks.get(name, {}).items():
            cells = texts.setdefault(line, [])
            cells[column - 1 : column] = [""] * (column - 1 - len(cells)) + [text]
        rows = (Row.of(line, tidy(cells, "\t")) for line, cells in sorted(texts.items()))
        sheets.append(Rows("\t", [row for row in rows if row.cells and not row.cells[0].startswith("# ")], [], name))
    return sheets


def _text(cell: object) -> str:
    if isinstance(cell, date) and cell.year == 1900:  # a time past 24 hours is stored as a day after the first
        cell = datetime.fromisoformat(str(cell)) - datetime(1899, 12, 31 if cell.month < 3 else 30)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(cell, CellError):
        return cell.value
    return Stored(f"{cell:.15g}") if type(cell) in (int, float) else str(cell)


def _marks_in(archive: zipfile.ZipFile) -> dict[str, Marks]:
    """For each sheet, what Calamine does not tell: its percentages, and its formulas that have no value."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ChemLabError(f"the workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
    parts = {name.rpartition("/")[2]: archive.read(name) for name in archive.namelist()}
    names = ("workbook.xml", "workbook.xml.rels", "styles.xml")
    book, links, styles = (fromstring(parts.get(name, "<none/>")) for name in names)
    codes = {own.get("numFmtId"): own.get("formatCode", "") for own in styles.iterfind("{*}numFmts/*")}
    percent = {"9", "10", *(number for number, code in codes.items() if "%" in re.sub(r'".*?"|\\.', "", code))}
    styled = [f' s="{i}"' for i, own in enumerate(styles.iterfind("{*}cellXfs/*")) if own.get("numFmtId") in percent]
    is_stale = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
    marks = {name: _marks(part.decode(errors="replace"), styled, is_stale) for name, part in parts.items()}
    linked = {link.get("Id"): marks.get(link.get("Target", "").rpartition("/")[2], {}) for link in links}
    sheets = book.iterfind("{*}sheets/*")
    return {own.get("name", ""): linked.get(link, {}) for own in sheets for key, link in own.items() if "}id" in key}


def _marks(sheet: str, percent_styles: list[str], is_stale: bool) -> Marks:
    letters = set(re.findall(r' r="([A-Z]{1,3})\d{1,9}"[^<>/]*>', sheet))
    columns = {own: sum((ord(letter) - 64) * 26**i for i, letter in enumerate(own[::-1])) for own in letters}
    lines = map(int, re.findall(r' r="[A-Z]{1,3}(\d{1,9})"[^<>/]*>', sheet))
    check_size(max(lines, default=0), max(columns.values(), default=0))  # a sheet is held as a full rectangle
    cells = [own.groups() for own in _CELL.finditer(sheet)] if percent_styles or "<f" in sheet else []
    numbers = [own for own in cells if not re.search(' t="[^n]', own[2])]
    # A program that cannot work out its formulas stores nothing, or 0 for each and asks for a recalculation.
    is_unworked = is_stale and all(value in (None, "", "0") for *_, mark, value in numbers if mark is not None)
    marks: Marks = {}
    for column, line, attributes, formula, mark, value in numbers:
        if mark is not None and (is_unworked or not value):
            marks[int(line), columns[column]] = Formula(f"={formula or '...'}")
        elif value and any(style in attributes for style in percent_styles):
            marks[int(line), columns[column]] = Stored(f"{value}%")
    return marks
