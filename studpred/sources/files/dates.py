"""Dates and times in the many ways that people and programs spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
from dateutil import parser
from dateutil.relativedelta import relativedelta
from pyarrow import compute

from studpred.sources.files.options import DateOrder

# A million timestamps have few distinct days and clock times, so each part is parsed apart, once.
PARTS = (
    r"(?i)^(?P<day>.*?)(?:(?:T|,?\s+(?:(?:at|um|à|klo?\.?)\s+)?)(?P<early>오[전후]|[上下]午)? ?"
    r"(?P<clock>\d\d?[:.]\d\d(?:[:.]\d\d)?)(?:[.,]\d+)?[\s\x{202f}\x{a0}]*"
    r"(?P<half>[ap]\.?[\s\x{202f}\x{a0}]?m\b\.?|午[前後]|오[전후]|[上下]午|da (?:manhã|tarde)|(?:vor|nach)m\.)?"
    r"\s*(?:Uhr)?(?P<zone>.*))?$"
)
AFTERNOON = r"(?i)^p|午後|오후|下午|tarde|nachm"
ISO = r"(\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?)?"
YEAR_LAST = r"^(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)(?:[-/.] ?(?:\d\d|\d{4})(?:[ ,T.]|$)|\.?$)"
LANGUAGES = ("ca", "cs", "da", "de", "es", "fi", "fr", "it", "nb", "nl", "pl", "pt", "ru", "sv", "tr")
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
    if zone == campus_zone and cells.str.fullmatch(ISO).all():
        with suppress(pa.ArrowInvalid):  # such as 30 February, which is found below
            times = compute.cast(pa.array(cells.where(cells != "")), pa.timestamp("s"))
            return times.to_pandas().set_axis(cells.index), pd.Series(False, cells.index)
    parts = _split(cells.str.replace(r"[\r\n]+", " ", regex=True), PARTS)
    days = parts["day"].map({text: _parse_day(text, order, near) for text in parts["day"].unique()})
    halves = parts["early"] + parts["half"]
    letters = {text: "p" if re.search(AFTERNOON, text) else "a" if text else "" for text in halves.unique()}
    clock = parts["clock"] + halves.map(letters).astype("str")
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


def translate_months(text: str) -> str:
    """Puts English for a month's name. A weekday may be spelled like a month, but comes before it."""
    months = _list_months()
    for word in reversed(list(re.finditer(r"[^\W\d]{3,}", text))):
        if month := months.get(word[0].lower()):
            return text[: word.start()] + month + text[word.end() :]
    return text


@cache
def _list_months() -> dict[str, str]:
    from babel.dates import get_month_names

    english = get_month_names("abbreviated", locale="en")
    return {
        name.lower().split()[-1].removeprefix("d’").rstrip("."): english[number]
        for language in (*LANGUAGES, "en")
        for width in ("abbreviated", "wide")
        for number, name in get_month_names(width, locale=language).items()
    }


def _parse_day(text: str, order: DateOrder | None, near: date | None) -> datetime | None:
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if numbers := re.fullmatch(r"(\d+)[-/.年] ?(\d\d?)(?:[-/.月] ?(\d+))?[.日]?", text):
        # dateutil would quietly swap a day and month that do not fit the order.
        letters = "ymd" if len(numbers[1]) == 4 else order or "dmy"
        given = dict(zip(letters if numbers[3] else letters.replace("y", ""), numbers.groups(), strict=False))
        codes = " ".join(
            "%Y" if len(given[letter]) == 4 and letter == "y" else f"%{letter}" for letter in given
        )
        try:
            if "y" in given:
                return datetime.strptime(" ".join(given.values()), codes)
            return _choose_year(datetime(2000, int(given["m"]), int(given["d"])), near)
        except ValueError:
            return None
    if not re.search(r"^\d{8}$|[^\W\d]{3}", text):
        return None
    if day := _parse_words(text, order, near):
        return day
    # What is left once the month is in English is a weekday, or a word such as "de".
    words = re.findall(r"\d+|[^\W\d]+", translate_months(text))
    kept = [word for word in words if word.isdigit() or word in _list_months().values()]
    return _parse_words(" ".join(kept), order, near) if not "".join(kept).isdigit() else None


def _parse_words(text: str, order: DateOrder | None, near: date | None) -> datetime | None:
    """dateutil fills in what is missing, so a whole date is one that two different fillings agree on."""
    try:
        first, second = (
            parser.parse(text, default=filling, yearfirst=order == "ymd", ignoretz=True)
            for filling in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except ValueError, OverflowError:
        return None
    if first == second:
        return first
    return _choose_year(first, near) if first.replace(year=second.year) == second else None


def _choose_year(day: datetime, near: date | None) -> datetime | None:
    if not near:
        return None
    days = (day + relativedelta(year=near.year + step) for step in (-1, 0, 1))
    return min(days, key=lambda day: abs(day.date() - near))


def spell_clock(text: str) -> str | None:
    """A time by itself, such as 8:30, 08.30, 0830, 8h30, 9 pm, 21 or a spreadsheet's share of a day, with colons."""
    if re.fullmatch(r"0[.,](\d{3,}|25|5|75)", text):
        return str(timedelta(seconds=round(float(text.replace(",", ".")) * 86_400)))
    if match := re.fullmatch(r"(?:\S{8,10}[ T])?(\d\d?:\d\d.*)", text):
        return match[1]
    match = re.fullmatch(r"(?i)(\d\d??)(?:[.h]?(\d\d)(?:\.?(\d\d))?|h|\.0)?( ?[ap]\.?m\.?)?", text)
    return match and f"{match[1]}:{match[2] or '00'}:{match[3] or '00'}{match[4] or ''}"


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
