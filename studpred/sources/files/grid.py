"""Turns a text file or a workbook into a grid of text, and finds its header."""

import csv
import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import chardetng_py
import charset_normalizer
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError

from studpred.errors import StudpredError
from studpred.sources.files.numbers import AMBIGUOUS_NUMBER
from studpred.sources.files.options import EmptyFile, Options

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 5_000
HEADER_ROWS = 50
SAMPLE_BYTES, SAMPLE_LINES = 1_000_000, 1_000
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", ":": "colons"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
GZIP, ZIP, OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Number formats that show something other than the number: a percentage, or an id's leading zeros.
TELLING_FORMAT = re.compile(rb'<xf [^>]*numFmtId="(9|10)"|formatCode="([^"]*%[^"]*|00+)"')


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: pd.DataFrame  # those below the header: a column for each heading, indexed by row number
    form: str  # how it was saved, in words
    separator: str | None = None


def simplify(text: str) -> str:
    """What is left of a heading or label without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def read_grid(path: Path, known: Collection[str], options: Options) -> Grid:
    """`known` holds simplified headings, by which the header is told from titles above it."""
    if not path.is_file():
        raise StudpredError(f"{path} is not a file. Give a CSV, TSV or Excel file.")
    _check_limit(path, path.stat().st_size, MAX_BYTES, "bytes")
    # Names mislead: Blackboard's .xls is text.
    try:
        content = _unpack(path, path.read_bytes())
        read = _read_workbook if content.startswith((ZIP, OLD_EXCEL)) else _read_text
        return read(path, content, known, options)
    except CalamineError, zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error:
        raise StudpredError(
            f"{path.name} is damaged, cut short or has a password. Download it again, or save it as .xlsx or CSV."
        ) from None


def _check_limit(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise StudpredError(
            f"{path.name} spans {size:,} {unit}, and the limit is {limit:,}. "
            "Remove what is not needed, or import it in parts."
        )


def _find_header(rows: list[list[str]], known: Collection[str]) -> tuple[int, int]:
    """The position of the first full row with the most known headings, and how many it has."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    hits = [len({simplify(cell) for cell in row}.intersection(known)) for row in rows]
    best = max(range(len(rows)), key=lambda row: (2 * widths[row] > max(widths), hits[row]), default=0)
    return best, hits[best] if rows else 0


def _unpack(path: Path, content: bytes) -> bytes:
    """The one file inside a .gz or .zip. A workbook is a zip too, and stays whole."""
    if content.startswith(GZIP):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        _check_limit(path, len(content), MAX_BYTES, "bytes or more unpacked")
    if not content.startswith(ZIP):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_limit(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes unpacked")
        if {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
            return content
        parts = [part for part in archive.infolist() if not part.is_dir() and "__MACOSX" not in part.filename]
        try:
            (part,) = parts
            return archive.read(part)
        except ValueError, RuntimeError:
            raise StudpredError(
                f"{path.name} holds several files or has a password. Unzip it, and import one file."
            ) from None


def _decode(path: Path, content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it was in."""
    if encoding:
        try:
            return content.decode(encoding).encode(), encoding
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise StudpredError(
                f"{path.name}, line {line}: this is not {encoding}. Mend it, or give another --encoding."
            ) from None
    allowed = ["utf_8", "utf_16", "utf_32"]
    # A code page would garble whatever is in UTF-8, so none is allowed where anything is.
    if content.decode(errors="ignore").isascii():
        accented = (line for line in io.BytesIO(content) if not line.isascii())
        allowed.append(chardetng_py.detect(b"".join(islice(accented, SAMPLE_LINES))))
    if (match := charset_normalizer.from_bytes(content, cp_isolation=allowed).best()) is None:
        raise StudpredError(
            f"{path.name} mixes encodings, or is in one that is not clear. "
            "Save it again as CSV UTF-8, or name it, as in --encoding cp1251."
        )
    return str(match).encode(), match.encoding.replace("_", "-")


def _read_text(path: Path, content: bytes, known: Collection[str], options: Options) -> Grid:
    text, encoding = _decode(path, content, options.encoding)
    if b"\0" in text:
        raise StudpredError(
            f"{path.name} holds a null character, which cannot be stored. Save it again as CSV UTF-8 or .xlsx, "
            "or name its --encoding."
        )
    if re.match(rb"\s*<(!doctype|html|table|\?xml)", text, re.IGNORECASE):
        raise StudpredError(
            f"{path.name} is a web page or XML. Open it in a spreadsheet, and save it as .xlsx."
        )
    try:
        samples = {separator: _split_sample(text, separator) for separator in SEPARATORS}
        separator = max(samples, key=lambda separator: _rate_split(samples[separator], known))
        sample = samples[separator]
        if not any(sample):
            raise EmptyFile(f"{path.name} is empty.")
        width = max(map(len, sample))
        _check_limit(path, width, MAX_COLUMNS, "columns")
        _check_limit(path, width * max(text.count(b"\n"), text.count(b"\r")), MAX_CELLS, "cells")
        cells = pd.read_csv(
            io.BytesIO(text),
            sep=separator,
            names=range(width),
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise StudpredError(
            f"{path.name} has an unclosed quotation mark or a row with too many cells ({cause}). "
            "Mend that row, or export the file again."
        ) from None
    header, _ = _find_header(sample, known)
    cells.index += 1
    rows, width = cells.iloc[header + 1 :], len(sample[header])
    is_too_long = rows.iloc[:, width:].apply(lambda column: column.str.strip() != "").any(axis=1)
    if is_too_long.any():
        raise StudpredError(
            f"{path.name}, row {is_too_long.idxmax()}: there are more cells than the header in row "
            f"{header + 1} has. Put quotation marks around any cell that contains {SEPARATORS[separator]}."
        )
    form = f"{encoding} text with {SEPARATORS[separator]}"
    return Grid(sample[header], rows.iloc[:, :width], form, separator)


def _split_sample(text: bytes, separator: str) -> list[list[str]]:
    lines = io.StringIO(text[:SAMPLE_BYTES].decode(errors="ignore"), newline="")
    return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEADER_ROWS))


def _rate_split(rows: list[list[str]], known: Collection[str]) -> tuple[int, int]:
    """The right separator shows known headings, and splits the rows below the header as it does that."""
    header, hits = _find_header(rows, known)
    return hits, sum(len(row) - 1 for row in rows[header:] if row and len(row) == len(rows[header]))


def _read_workbook(path: Path, content: bytes, known: Collection[str], options: Options) -> Grid:
    has_formats = content.startswith(ZIP) and _inspect_parts(path, content)
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        names = workbook.sheet_names
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for name in names
            if options.sheet is None or simplify(name) == simplify(options.sheet)
        }
    if not sheets:
        raise StudpredError(f"{path.name} has no sheet {options.sheet!r}. It has: {', '.join(names)}.")
    headers = {
        name: _find_header([list(map(_spell, row)) for row in rows[:HEADER_ROWS]], known)
        for name, rows in sheets.items()
        if any(rows)
    }
    if not headers:
        raise EmptyFile(f"{path.name} is empty.")
    most_hits = max(hits for _, hits in headers.values())
    name, *rivals = (name for name, (_, hits) in headers.items() if hits == most_hits)
    if rivals:
        raise StudpredError(
            f"{path.name} has several sheets that could be meant: {', '.join([name, *rivals])}. "
            "Choose one with --sheet."
        )
    _check_limit(path, len(sheets[name][0]), MAX_COLUMNS, "columns")
    if has_formats:
        _apply_formats(content, name, sheets[name])
    cells = pd.DataFrame([list(map(_spell, row)) for row in sheets[name]], dtype="str")
    cells.index += 1
    header, _ = headers[name]
    return Grid(cells.iloc[header].tolist(), cells.iloc[header + 1 :], f"sheet {name!r}")


def _inspect_parts(path: Path, content: bytes) -> bool:
    """Whether number formats matter. Refuses the huge grid that one stray cell far out would make."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_limit(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes unpacked")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                _check_limit(path, width * int(corner[2]), MAX_CELLS, "cells")
        return "xl/styles.xml" in archive.namelist() and bool(
            TELLING_FORMAT.search(archive.read("xl/styles.xml"))
        )


def _apply_formats(content: bytes, name: str, rows: list[list[Any]]) -> None:
    """Makes 0.85 the 85% that it shows, and 7 the 007. Only this far slower reader sees formats."""
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[name]
    sheet.reset_dimensions()
    for values, cells in zip(rows, sheet.iter_rows(), strict=False):
        for column, (value, cell) in enumerate(zip(values, cells, strict=False)):
            if type(value) not in (int, float):
                continue
            # A quoted or escaped sign is only a suffix.
            form = re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
            if "%" in form:
                values[column] = f"{_spell(100.0 * value)}%"
            elif re.fullmatch("00+", form) and value % 1 == 0:
                values[column] = _spell(value).zfill(len(form))


def _spell(value: object) -> str:
    """A typed cell, as text that can be read in one way only."""
    if isinstance(value, CellError):
        return value.value
    if not isinstance(value, float):
        return str(value)
    text = f"{value:.15g}"
    return f"{text}0" if AMBIGUOUS_NUMBER.fullmatch(text) else text
