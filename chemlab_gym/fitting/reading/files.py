"""Opens a text file or a workbook as rows of cells."""

import io
import re
import zipfile
import zlib
from datetime import timedelta
from os import PathLike

from charset_normalizer import from_bytes
from python_calamine import CalamineError, load_workbook

from chemlab_gym.errors import ChemLabError, unknown
from chemlab_gym.fitting.reading.cells import is_number
from chemlab_gym.fitting.reading.rows import Row, Rows, check_size, split_rows, tidy

MAX_FILE_BYTES = 10_000_000
MAX_UNPACKED_BYTES = 50_000_000


def read_rows(path: str | PathLike[str], sheet: str | None = None) -> Rows:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ChemLabError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):  # a zip archive, or the older .xls
            return _sheet(content, sheet)
    except (OSError, CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ChemLabError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    # Tables are mostly digits and punctuation, which the default threshold may take for garbled prose.
    if (text := from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()) is None:
        raise ChemLabError(f"{path} is not text or a workbook; save it as 'CSV UTF-8'")
    return split_rows(str(text))


def _sheet(content: bytes, name: str | None) -> Rows:
    if content.startswith(b"PK"):
        _check_unpacked(zipfile.ZipFile(io.BytesIO(content)))
    book = load_workbook(io.BytesIO(content))
    if name is not None and name not in book.sheet_names:
        raise unknown("sheet", name, book.sheet_names)
    sheets = (book.get_sheet_by_name(own, load_merged_cells=False) for own in ([name] if name else book.sheet_names))
    grids = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    tables = [own for own, grid in grids.items() if sum(is_number(_text(c)) for row in grid[:500] for c in row) > 5]
    if len(tables := tables or [*grids]) != 1:
        raise ChemLabError(f"the workbook has the sheets {', '.join(tables)}; choose one with --sheet")
    rows = (Row(line, tidy([*map(_text, cells)], "\t")) for line, cells in enumerate(grids[tables[0]], 1))
    return Rows("\t", [row for row in rows if row.cells and not row.cells[0].startswith("# ")], [])


def _check_unpacked(archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ChemLabError(f"the workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
    for part in archive.infolist():  # a sheet is held as a full rectangle, out to its farthest cell
        if places := re.findall(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', archive.read(part)):
            widths = (sum((c - 64) * 26**i for i, c in enumerate(own[::-1])) for own in {own for own, _ in places})
            check_size(max(int(row) for _, row in places), max(widths))


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)
