"""Dates and times in the many ways that people and programs spell them."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
from dateutil import parser
from dateutil.relativedelta import relativedelta
from pyarrow import compute

from studpred.sources.files.options import DateOrder

# A million timestamps have few distinct days and clock times, so each part is parsed apart, once.
PARTS = (
    r"(?i)^(?P<day>.*?)(?:(?:T|,?\s+(?:at\s+)?)(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?"
    r"[\s\x{202f}\x{a0}]*(?P<half>[ap]\.?[\s\x{202f}\x{a0}]?m\b\.?)?\s*(?P<zone>.*))?$"
)
YEAR_LAST = r"^(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?(?:\d\d|\d{4})(?:[ ,T]|$)"
CLOCK = r"(?i)\d\d?:\d\d(:\d\d([.,]\d+)?)?(\D.*)?"
OFFSET = re.compile(r"(?:Z|UTC|GMT)? ?(?:([-+])(\d\d?):?(\d\d)?)?", re.IGNORECASE)
SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def infer_order(columns: Iterable[pd.Series]) -> DateOrder | None:
    """A 13 or more in the first or second place settles it for the whole file."""
    for cells in columns:
        parts = _split_year_last(cells)
        if (parts["first"].between(13, 31) & (parts["second"] <= 12)).any():
            return "dmy"
        if (parts["second"].between(13, 31) & (parts["first"] <= 12)).any():
            return "mdy"
    return None


def find_ambiguous(cells: pd.Series) -> pd.Series:
    parts = _split_year_last(cells)
    return (parts["first"] != parts["second"]).reindex(cells.index, fill_value=False)


def _split_year_last(cells: pd.Series) -> pd.DataFrame:
    return _split(cells, YEAR_LAST).astype(int)


def _split(cells: pd.Series, pattern: str) -> pd.DataFrame:
    """The named groups of the cells that match. This is many times quicker than `str.extract`."""
    parts = compute.extract_regex(pa.array(cells), pattern)
    is_match = parts.is_valid().to_numpy(zero_copy_only=False)
    return pa.Table.from_struct_array(parts.drop_null()).to_pandas().set_axis(cells.index[is_match])


def parse_times(
    cells: pd.Series, order: DateOrder | None, zone: ZoneInfo, campus_zone: ZoneInfo, near: date | None
) -> tuple[pd.Series, pd.Series]:
    """Campus-local times, NaT where there is none; and which cells abbreviate a zone other than `zone`.

    A day and month without a year are those nearest to `near`.
    """
    parts = _split(cells.str.replace(r"[\r\n]+", " ", regex=True), PARTS)
    days = parts["day"].map({text: _parse_day(text, order, near) for text in parts["day"].unique()})
    clock = parts["clock"] + parts["half"].str.lower().str[:1]
    clocks = clock.map({text: _parse_clock(text) for text in clock.unique()})
    times = days.astype("datetime64[s]") + clocks.astype("timedelta64[s]")

    is_epoch = parts["day"].str.fullmatch(r"\d{9,10}(\.0+)?")
    times[is_epoch] = pd.to_datetime(parts["day"][is_epoch].astype(float).astype("int64"), unit="s")
    offsets = parts["zone"].map({text: _parse_offset(text) for text in parts["zone"].unique()})
    offsets = offsets.astype("timedelta64[s]").mask(is_epoch, pd.Timedelta(0))

    has_offset = offsets.notna()
    is_local = ~has_offset & ((clock != "") | (days != times.dt.normalize())) & times.notna()
    # The hour that repeats when the clocks go back lies within one day, so either reading will do.
    local = times[is_local].dt.tz_localize(zone, ambiguous=False, nonexistent="shift_forward")
    stated = (times - offsets)[has_offset].dt.tz_localize("UTC")
    if zone != campus_zone:
        times[is_local] = local.dt.tz_convert(campus_zone).dt.tz_localize(None)
    times[has_offset] = stated.dt.tz_convert(campus_zone).dt.tz_localize(None)

    years = local.dt.year.unique()
    abbreviations = {zone.tzname(datetime(year, month, 1)) for year in years for month in (1, 7)}
    return times, is_local & ~parts["zone"].str.upper().isin({"", *abbreviations})


def _parse_day(text: str, order: DateOrder | None, near: date | None) -> datetime | None:
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    try:
        if numbers := re.fullmatch(r"(\d+)[-/.] ?(\d\d?)[-/.] ?(\d+)", text):
            # dateutil would quietly swap a day and month that do not fit the order.
            letters = "ymd" if len(numbers[1]) == 4 else order or "dmy"
            codes = {"d": "%d", "m": "%m", "y": "%Y" if len(numbers[letters.index("y") + 1]) == 4 else "%y"}
            return datetime.strptime(
                " ".join(numbers.groups()), " ".join(codes[letter] for letter in letters)
            )
        if not re.search(r"^\d{8}$|[A-Za-z]{3}", text):
            return None
        # It also fills in what is missing, so a whole date is one that two different fillings agree on.
        first, second = (
            parser.parse(text, default=filling, yearfirst=order == "ymd", ignoretz=True)
            for filling in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except ValueError, OverflowError:
        return None
    if near and first != second and first.replace(year=second.year) == second:
        days = (first + relativedelta(year=near.year + step) for step in (-1, 0, 1))
        return min(days, key=lambda day: abs(day.date() - near))
    return first if first == second else None


def _parse_clock(text: str) -> timedelta | None:
    """Such as 14:05, 14:05:11 or 2:05p. No time at all is midnight."""
    hours, minutes, seconds = [*map(int, re.findall(r"\d+", text)), 0, 0, 0][:3]
    if text.endswith(("a", "p")) and hours <= 12:
        hours = hours % 12 + 12 * text.endswith("p")
    is_valid = hours < 24 and minutes < 60 and seconds <= 60
    return timedelta(hours=hours, minutes=minutes, seconds=seconds) if is_valid else None


def _parse_offset(text: str) -> timedelta | None:
    """GMT+8 is eight hours ahead, as forms mean it. dateutil reads it the POSIX way, as behind."""
    if not text or not (offset := OFFSET.fullmatch(text)):
        return None
    size = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
    return -size if offset[1] == "-" else size
