"""What a user can say about a file, and what reading it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo

from studpred.errors import StudpredError

if TYPE_CHECKING:
    import pandas as pd

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


class EmptyFile(StudpredError):
    """A mistake in a file by itself, but usual for some of the files in a folder."""


@dataclass(frozen=True)
class Options:
    """Each field is the option of `studpred import` with that name."""

    term: str | None = None
    course: str | None = None
    as_of: date | None = None
    start: date | None = None
    end: date | None = None
    column: Mapping[str, str] = field(default_factory=dict)  # the file's heading, by our name
    ignore: tuple[str, ...] = ()
    out_of: Mapping[str, float] = field(default_factory=dict)  # by title; "" stands for all the others
    assessment: Mapping[str, str] = field(default_factory=dict)  # a title, or "", by the file's heading
    attempt: int | None = None
    code: Mapping[str, str] = field(default_factory=dict)  # a register's status, by its own code
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    time_zone: ZoneInfo | None = None
    encoding: str | None = None
    sheet: str | None = None
    id_system: str | None = None
    source: str | None = None

    @property
    def offering(self) -> dict[str, str]:
        """The columns that `--term` and `--course` stand in for."""
        codes = {"term_code": self.term, "course_code": self.course}
        return {name: code for name, code in codes.items() if code}


@dataclass(frozen=True)
class HeldAssessment:
    assessment_id: str
    title: str
    category: str | None
    weight: float | None
    max_score: float
    due_date: date | None
    position: int | None
    scores: Mapping[str, float]  # by student, where marked
    is_from_gradebook: bool
    is_from_this_file: bool


@dataclass(frozen=True)
class Held:
    """What the warehouse holds that bears on a file. A dry run knows none of it."""

    midterm: date | None = None  # a date without a year is the one nearest to this
    padded_ids: Mapping[str, str] = field(
        default_factory=dict
    )  # ids with leading zeros, by what is left without
    assessments: Sequence[HeldAssessment] = ()
    people: Mapping[str, Sequence[str]] | None = None  # the ids that a name in a log may stand for
    activity_ids: Sequence[str] = ()
    wordings: Mapping[str, str] = field(default_factory=dict)  # a survey's questions, by item code
    responses: Sequence[tuple[date, Sequence[str]]] = ()  # of each export whose responses share one date


@dataclass
class Reading:
    """Where a file leaves something open, reading goes on with a guess and adds to `needs`.

    A dry run can then show everything at once. A reading with needs is never loaded.
    """

    frames: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    wordings: dict[str, str] = field(default_factory=dict)  # a survey's questions, by item code
    superseded: list[str] = field(default_factory=list)  # responses or assessments that are to go, if held
    snapshot_date: date | None = None  # the day on which a gradebook stood like this

    def require(self, need: str) -> None:
        if need not in self.needs:
            self.needs.append(need)

    def refuse_if_open(self) -> None:
        if self.needs:
            raise StudpredError(f"Nothing was imported. {' '.join(self.needs)}")


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
