"""Opens a text file or a workbook as rows of cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from os import PathLike

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineSheet, CellError, load_workbook

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.reading.cells import Stored
from chemlab_gym.fitting.reading.rows import Row, Rows, check_size, split_rows, tidy

MAX_FILE_BYTES = 10_000_000
MAX_UNPACKED_BYTES = 50_000_000
_FORMULA = re.compile(rb'<c r="(\w+)"(?![^<>]* t="[^n])[^<>]*><f[^<>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')  # of a number
File = str | PathLike[str]


def read_sheets(path: File) -> list[Rows]:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ChemLabError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        if content.startswith(b"PK\3\4"):
            _check_parts(zipfile.ZipFile(io.BytesIO(content)))
        if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):  # a zip archive, or the older .xls
            book = load_workbook(io.BytesIO(content))
            return [_rows(book.get_sheet_by_name(name, load_merged_cells=False)) for name in book.sheet_names]
    except (OSError, CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ChemLabError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    # Tables are mostly digits and punctuation, which the default threshold may take for garbled prose.
    texts = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    if (text := min(texts, key=lambda own: own.encoding != "utf_8", default=None)) is None:  # it is no accident
        raise ChemLabError(f"{path} is not text or a workbook; save it as 'CSV UTF-8'")
    return [split_rows(str(text))]


def _check_parts(archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ChemLabError(f"the workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
    parts = [archive.read(part) for part in archive.infolist()]
    for part in parts:  # a sheet is held as a full rectangle, out to its farthest cell
        if places := re.findall(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', part):
            widths = (sum((c - 64) * 26**i for i, c in enumerate(own[::-1])) for own in {own for own, _ in places})
            check_size(max(int(row) for _, row in places), max(widths))
    # A program that cannot work out its formulas stores nothing, or 0 for each and asks for a recalculation.
    formulas = [own for part in parts for own in _FORMULA.findall(part)]
    is_unworked = any(b"fullCalcOnLoad" in part for part in parts) and {value for _, value in formulas} <= {b"", b"0"}
    for cell in (cell.decode() for cell, value in formulas if is_unworked or not value):
        raise ChemLabError(f"the formula in {cell} has no stored value; recalculate and save the file in a spreadsheet")


def _rows(sheet: CalamineSheet) -> Rows:
    grid: Sequence[Sequence[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = (Row.of(line, tidy([*map(_text, cells)], "\t")) for line, cells in enumerate(grid, 1))
    return Rows("\t", [row for row in rows if row.cells and not row.cells[0].startswith("# ")], [], sheet.name)


def _text(cell: object) -> str:
    if isinstance(cell, date) and cell.year == 1900:  # a time past 24 hours is stored as a day after the first
        cell = datetime.fromisoformat(str(cell)) - datetime(1899, 12, 31 if cell.month < 3 else 30)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(cell, CellError):
        return cell.value
    return Stored(f"{cell:.15g}") if type(cell) in (int, float) else str(cell)
