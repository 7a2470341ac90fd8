"""The one reader: a file's columns by heading, as text, ids, numbers or dates."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NoReturn
from unicodedata import normalize
from zoneinfo import ZoneInfo

import pandas as pd

from studpred.errors import StudpredError
from studpred.sources.files import dates
from studpred.sources.files.grid import read_grid, simplify
from studpred.sources.files.numbers import list_decimal_marks, parse_numbers
from studpred.sources.files.options import Held, Options, Reading, count_of

MISSING = ["", "-", "--", "–", "—", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
FOOTER_ROWS = 10
SPACES = " \t\r\n\u00a0\u202f\u200b\ufeff"
SPOILED_IDS = {
    r"\d([.,]\d+)?[eE]\+\d+": "was rounded by a spreadsheet. Export that column as text.",
    r"#(N/A|NAME\?|[A-Z/0]+!)": "is a spreadsheet's error. Put the id in its place.",
}
# An East Asian keyboard may type an id in full-width digits and letters.
NARROW = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


class Sheet:
    """Columns go by position, since headings may repeat. Rows keep the numbers that a spreadsheet shows."""

    def __init__(self, path: Path, known: Iterable[str], options: Options, campus_zone: ZoneInfo) -> None:
        self.name, self.options, self.campus_zone = path.name, options, campus_zone
        grid = read_grid(path, {simplify(name) for name in (*known, *options.column.values())}, options)
        self.form, self._separator = grid.form, grid.separator
        self.reading = Reading()
        # Single spaces, and ordinary digits and brackets for full-width ones.
        self.headings = dict(enumerate(" ".join(normalize("NFKC", text).split()) for text in grid.headings))
        self.rows = grid.rows.apply(_tidy) if len(grid.rows) else grid.rows
        self.rows = self.rows[(self.rows != "").any(axis=1)]
        is_header = self.rows.eq(_tidy(pd.Series(grid.headings, dtype="str"))).all(axis=1)
        self.drop(is_header, "the header again")
        is_dashes = self.rows.isin(["", "-"]).all(axis=1)
        self.drop(is_dashes | self.rows[0].str.fullmatch(r"```\w*|[-=_*~]{4,}"), "a ruled line")
        self._drop_footer()
        # Rows that a reader takes out later still show how the file writes its dates and numbers.
        self._all_rows = self.rows
        ignored = {self.find_named(heading, "--ignore") for heading in options.ignore}
        self.ignored = {column: self.headings.pop(column) for column in ignored}

    def _drop_footer(self) -> None:
        last = self.rows.tail(FOOTER_ROWS)
        label, gaps = last[0], (last == "").sum(axis=1)
        is_total = label.str.fullmatch(r"(grand )?(totals?|average):?", case=False) & (gaps > 0)
        is_remark = label.str.contains(" ") & (gaps == max(last.shape[1] - 1, 1))
        self.drop((is_total | is_remark)[::-1].cummin()[::-1], "a total or remark below the table")

    def find_odd_ids(self, column: int) -> pd.Series:
        """Words where ids should be, such as a remark, a group's title or a summary in any language."""
        ids = self.rows[column]
        has_digit, has_space = ids.str.contains(r"\d"), ids.str.contains(r"\pL\S* +\S*\pL")
        is_odd = has_space & (has_space.mean() <= 0.5)
        return is_odd | (~has_digit & (ids.str.len() > 3) & (has_digit[~has_space].mean() > 0.5))

    def find(self, *headings: str) -> int | None:
        """The column with the first of these headings that the file has."""
        for heading in headings:
            found = [column for column, text in self.headings.items() if simplify(text) == simplify(heading)]
            if len(found) > 1:
                raise StudpredError(f"{self.name} has {len(found)} columns headed {heading!r}. Keep one.")
            if found:
                return found[0]
        return None

    def choose_all(self, headings: Mapping[str, Sequence[str]]) -> dict[str, int | None]:
        """For each name, the column that `--column NAME=...` gives, or else as `find`."""
        chosen = self.options.column
        if unknown := [name for name in chosen if name not in headings]:
            raise StudpredError(f"--column cannot set {unknown[0]!r}. It can set: {', '.join(headings)}.")
        return {
            name: self.find_named(chosen[name], "--column") if name in chosen else self.find(*texts)
            for name, texts in headings.items()
        }

    def find_named(self, heading: str, option: str) -> int:
        for tidy in (str, simplify):
            for column, text in self.headings.items():
                if tidy(text) == tidy(heading):
                    return column
        raise StudpredError(f"{self.name} has no column {heading!r}, which {option} names.")

    def translate(self, english: Sequence[str]) -> None:
        """Gives a tool's leading columns their English headings, but for any that an option names."""
        named = set(map(simplify, self.options.column.values()))
        for column, heading in enumerate(english):
            if column in self.headings and simplify(self.headings[column]) not in named:
                self.headings[column] = heading

    def drop(self, is_dropped: pd.Series, reason: str) -> None:
        if is_dropped.any():
            numbers = is_dropped.index[is_dropped]
            listed = ", ".join(map(str, numbers[:5])) + ", ..." * (len(numbers) > 5)
            self.reading.notes.append(f"Left out {count_of(len(numbers), 'row')} ({listed}): {reason}")
            self.rows = self.rows.drop(numbers)

    def list_unused(self, columns: Iterable[int], label: str) -> list[str]:
        """A note that names the columns, if there are any."""
        names = [
            self.headings[column] or f"column {column + 1}"
            for column in sorted(columns)
            if self.headings[column] or (self.rows[column] != "").any()
        ]
        return [f"{label}: {'; '.join(names)}"] if names else []

    def describe(self, cells: pd.Series, is_wrong: pd.Series) -> str:
        """Names the first wrong cell of a column."""
        row = is_wrong.idxmax()
        place = "The heading" if cells.name is None else f"Row {row}, column {self.headings[cells.name]!r}:"
        return f"{place} {cells[row][:40]!r}"

    def refuse(self, cells: pd.Series, is_wrong: pd.Series, problem: str) -> NoReturn:
        raise StudpredError(f"{self.name}: {self.describe(cells, is_wrong)} {problem}")

    def question(self, cells: pd.Series, is_open: pd.Series, problem: str) -> None:
        """Like `refuse`, but reading goes on. One example of each problem is enough."""
        if is_open.any() and not any(need.endswith(problem) for need in self.reading.needs):
            self.reading.require(f"{self.describe(cells, is_open)} {problem}")

    def read_ids(self, column: int) -> pd.Series:
        cells = self.rows[column]
        texts = pd.Series(cells.unique())[lambda texts: texts != ""]
        for pattern, problem in SPOILED_IDS.items():
            if len(spoiled := texts[texts.str.fullmatch(pattern)]):
                self.refuse(cells, cells.isin(spoiled), problem)
        # A program that took the ids for numbers has added a decimal to every one.
        if texts.str.fullmatch(r"\d+[.,]0").all():
            cells = cells.str[:-2]
        if not texts.str.isascii().all():
            cells = cells.str.translate(NARROW)
        return cells.where(cells != "")

    def restore_zeros(self, ids: pd.Series, held: Held) -> pd.Series:
        """An unknown 12345 is the known 0012345, unless the file shows that it has kept its zeros."""
        stripped = ids[ids.isin(held.padded_ids.keys())].unique()
        if not len(stripped) or ids.str.startswith("0").any():
            return ids
        self.reading.notes.append(f"Restored the leading zeros of {count_of(len(stripped), 'student id')}")
        return ids.map({text: held.padded_ids[text] for text in stripped}).astype("str").fillna(ids)

    def try_numbers(self, cells: pd.Series) -> pd.Series:
        """NaN for each cell that is not a number. A per cent sign is passed over."""
        numbers, is_open = parse_numbers(cells, lambda: self._decimal_mark)
        self.question(
            cells, is_open, "may have decimals or thousands. Give --decimal point or --decimal comma."
        )
        return numbers

    def question_fractions(self, scores: pd.Series, maximum: float = 100) -> None:
        """A cell that showed 85% may have been saved as 0.85, which would fail the whole class."""
        cells = self.rows[scores.name]
        if (is_percentage := cells.str.endswith("%")).any():
            is_fraction = ~is_percentage & scores.between(0, 1.5, "neither").reindex(
                cells.index, fill_value=False
            )
            self.question(cells, is_fraction, "may be a fraction among percentages. Add its % sign.")
        limit, fewest = (1.5, 1) if maximum >= 100 and scores.count() > 1 else (1, 2)
        if maximum >= 10 and scores.max() <= limit and (scores % 1 > 0).sum() >= fewest:
            self.reading.require(
                f"The column {self.headings[scores.name]!r} has nothing above {limit}, so it may hold fractions. "
                "Multiply it by 100, or give an assessment's maximum as --out-of TITLE=1."
            )

    @cached_property
    def _decimal_mark(self) -> str | None:
        """What the option says, or else the file's other numbers, or else its separator."""
        if self.options.decimal:
            return {"point": ".", "comma": ","}[self.options.decimal]
        shown = list_decimal_marks([cells for _, cells in self._all_rows.items()])
        if len(shown) == 1:
            return shown[0]
        # Where the comma is the decimal mark, spreadsheets do not separate with it.
        return "." if not shown and self._separator == "," else None

    def read_numbers(self, cells: pd.Series, *, is_whole: bool = False) -> pd.Series:
        numbers = self.try_numbers(cells)
        is_wrong = ~cells[numbers.isna()].str.lower().isin(MISSING)
        if is_wrong.any():
            self.refuse(cells, is_wrong, "is not a number. Correct it or leave it empty.")
        if is_whole and (is_wrong := (numbers % 1 > 0) | (numbers.abs() >= 2**31)).any():
            self.refuse(
                cells, is_wrong, "is not a whole number under two billion. Correct it or leave it empty."
            )
        return numbers

    def read_times(
        self, cells: pd.Series, zone: ZoneInfo | None = None, near: date | None = None
    ) -> pd.Series:
        """Campus-local times. `zone` is the one that the file states for times without an offset.

        With `near`, a date may lack its year.
        """
        cells = cells.mask(cells.str.lower().isin(MISSING), "")
        order = self.options.date_order
        if not order and (is_open := dates.find_ambiguous(cells)).any():
            order = self._date_order or dates.infer_order([cells])
            problem = "may have the day or the month first. Give --date-order dmy or --date-order mdy."
            self.question(cells, is_open & (not order), problem)
        zone = self.options.time_zone or zone or self.campus_zone
        times, is_foreign = dates.parse_times(cells, order, zone, self.campus_zone, near)
        if (is_wrong := times.isna() & (cells != "")).any():
            in_order = f" in {order} order" if order else ""
            self.refuse(cells, is_wrong, f"is not a date{in_order}. Write it as YYYY-MM-DD.")
        problem = f"is not in the time zone {zone}. Name its zone, as in --time-zone America/Denver."
        self.question(cells, is_foreign, problem)
        return times

    @cached_property
    def _date_order(self) -> dates.DateOrder | None:
        return dates.infer_order(cells for _, cells in self._all_rows.items())


def simplify_cells(cells: pd.Series) -> pd.Series:
    positions, texts = pd.factorize(cells)
    return pd.Series(pd.array([*map(simplify, texts)], "str").take(positions), cells.index, name=cells.name)


def _tidy(cells: pd.Series) -> pd.Series:
    """Takes off stray spaces, and the wrapping by which exports keep a cell text: ="007" and '=1+1."""
    cells = cells.str.strip(SPACES)
    # macOS writes an accent as a character of its own, and a web page's spaces may be no-break ones.
    if not cells.str.isascii().all():
        cells = cells.str.normalize("NFC").str.replace("\u00a0", " ")
    if cells.str.startswith(("=", "'")).any():
        cells = cells.str.replace(r"""(?s)^(?:="(.*)"|'('*\s*[-=+@].*|\d+))$""", r"\1\2", regex=True)
    return cells
