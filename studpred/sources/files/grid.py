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

import pandas as pd
from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from studpred.errors import StudpredError
from studpred.sources.files.options import Options

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 5_000
HEADER_ROWS = 50
SAMPLE_BYTES = 1_000_000
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", ":": "colons"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# 1.234 is a thousand and more in Berlin, and little more than one in Boston.
AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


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
    read = _read_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else _read_text
    return read(path, known, options)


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


def _read_bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            content = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise StudpredError(f"{path.name} is damaged or cut short. Download it again.") from None
    _check_limit(path, len(content), MAX_BYTES, "bytes or more unpacked")
    return content


def _read_utf8(path: Path, encoding: str | None) -> bytes:
    decoded = UnicodeDammit(_read_bytes(path), user_encodings=[encoding or "utf-8", "windows-1252"])
    return (decoded.unicode_markup or "").encode()


def _read_text(path: Path, known: Collection[str], options: Options) -> Grid:
    text = _read_utf8(path, options.encoding)
    if b"\0" in text:
        raise StudpredError(
            f"{path.name} holds a null character, which cannot be stored. Save it again as CSV UTF-8 or .xlsx."
        )
    try:
        samples = {separator: _split_sample(text, separator) for separator in SEPARATORS}
        separator = max(samples, key=lambda separator: _rate_split(samples[separator], known))
        sample = samples[separator]
        if not any(sample):
            raise StudpredError(f"{path.name} is empty.")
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
    form = f"text with {SEPARATORS[separator]}"
    return Grid(sample[header], rows.iloc[:, :width], form, separator)


def _split_sample(text: bytes, separator: str) -> list[list[str]]:
    lines = io.StringIO(text[:SAMPLE_BYTES].decode(errors="ignore"), newline="")
    return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEADER_ROWS))


def _rate_split(rows: list[list[str]], known: Collection[str]) -> tuple[int, int]:
    """The right separator shows known headings, and splits the rows below the header as it does that."""
    header, hits = _find_header(rows, known)
    return hits, sum(len(row) - 1 for row in rows[header:] if row and len(row) == len(rows[header]))


def _read_workbook(path: Path, known: Collection[str], options: Options) -> Grid:
    try:
        _check_extent(path)
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in names
                if options.sheet is None or simplify(name) == simplify(options.sheet)
            }
    except (CalamineError, zipfile.BadZipFile):
        raise StudpredError(
            f"{path.name} is damaged, has a password, or is not a workbook. Save it again as .xlsx or CSV."
        ) from None
    if not sheets:
        raise StudpredError(f"{path.name} has no sheet {options.sheet!r}. It has: {', '.join(names)}.")
    headers = {
        name: _find_header([list(map(_spell, row)) for row in rows[:HEADER_ROWS]], known)
        for name, rows in sheets.items()
        if any(rows)
    }
    if not headers:
        raise StudpredError(f"{path.name} is empty.")
    most_hits = max(hits for _, hits in headers.values())
    name, *rivals = (name for name, (_, hits) in headers.items() if hits == most_hits)
    if rivals:
        raise StudpredError(
            f"{path.name} has several sheets that could be meant: {', '.join([name, *rivals])}. "
            "Choose one with --sheet."
        )
    _check_limit(path, len(sheets[name][0]), MAX_COLUMNS, "columns")
    cells = pd.DataFrame([list(map(_spell, row)) for row in sheets[name]], dtype="str")
    cells.index += 1
    header, _ = headers[name]
    return Grid(cells.iloc[header].tolist(), cells.iloc[header + 1 :], f"sheet {name!r}")


def _check_extent(path: Path) -> None:
    """A small workbook can unpack into a huge one, and one stray cell far out makes a huge grid."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        _check_limit(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes unpacked")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                _check_limit(path, width * int(corner[2]), MAX_CELLS, "cells")


def _spell(value: object) -> str:
    """A typed cell, as text that can be read in one way only."""
    if not isinstance(value, float):
        return str(value)
    text = f"{value:.15g}"
    return f"{text}0" if AMBIGUOUS_NUMBER.fullmatch(text) else text
