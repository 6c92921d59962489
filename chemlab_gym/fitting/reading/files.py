"""Opens a text file or a workbook as rows of cells."""

import zipfile
import zlib
from os import PathLike
from xml.etree.ElementTree import ParseError

from charset_normalizer import from_bytes
from python_calamine import CalamineError

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.reading.rows import Rows, split_rows
from chemlab_gym.fitting.reading.workbooks import sheets_of

MAX_FILE_BYTES = 10_000_000
File = str | PathLike[str]


def read_sheets(path: File) -> list[Rows]:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ChemLabError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):  # a zip archive, or the older .xls
            return sheets_of(content)
    except (OSError, CalamineError, ParseError, zipfile.BadZipFile, zlib.error) as error:
        raise ChemLabError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    # Tables are mostly digits and punctuation, which the default threshold may take for garbled prose.
    texts = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    if (text := min(texts, key=lambda own: own.encoding != "utf_8", default=None)) is None:  # it is no accident
        raise ChemLabError(f"{path} is not text or a workbook; save it as 'CSV UTF-8'")
    return [split_rows(str(text))]
