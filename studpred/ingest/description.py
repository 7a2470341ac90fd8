"""The terms in which `datasets.py` describes a dataset.

SQL expressions in a description may use `given` (the row as it came), `setting`, and whatever the dataset
refers to: `term`, `offering`, `student` or `assessment`. Rules also see `fact`, the row with its defaults.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from psycopg2 import sql

ColumnType = Literal["text", "date", "integer", "float8", "timestamptz"]
Reference = Literal["term", "offering", "student", "assessment"]


class Kind(Enum):
    CURRENT = "current"  # the newest snapshot is all that is kept
    VERSIONED = "versioned"  # each change is kept, with the date it became known
    EVENTS = "events"  # only ever added to, and kept as counts


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType = "text"
    is_required: bool = False
    default: str | None = None
    bounds: tuple[int, int] | None = None
    allowed: tuple[str, ...] = ()
    note: str = ""
    canonical: str | None = None  # stands in place of the given value, unless it is NULL
    # Once given, it seldom changes. A source that changes it in many rows at once is held back.
    is_settled: bool = False

    def build_value(self) -> str:
        choices = [choice for choice in (self.canonical, f"given.{self.name}", self.default) if choice]
        return f"coalesce({', '.join(choices)})" if len(choices) > 1 else choices[0]


@dataclass(frozen=True)
class Rule:
    reason: str  # what is wrong with a row for which `holds` is false
    holds: str


@dataclass(frozen=True)
class Expiry:
    period: str  # which of the periods in [retention] applies
    is_past: str  # of `fact`, against `setting.first_kept_date`


@dataclass(frozen=True)
class Dataset:
    name: str
    kind: Kind
    summary: str
    key: tuple[Column, ...]
    values: tuple[Column, ...] = ()
    references: tuple[Reference, ...] = ()
    # Further joins that its expressions use: `graded` settles a result, and `submission` finds a mark's.
    joins: tuple[Literal["graded", "submission"], ...] = ()
    rules: tuple[Rule, ...] = ()
    # Versioned: when a row of history that has no `known_date` is taken to have been known.
    presumed_known: str = "'-infinity'"
    # Whether that date also holds for a row that turns up later, as the day of a submission does.
    is_self_dating: bool = False
    # An ordering that picks one of several rows with the same key. Without it, they are quarantined.
    preference: str | None = None
    # Versioned: whether several sources may each give some columns of one row, as they may of any current one.
    is_combined: bool = False
    # The `held` rows whose loss or change counts against a source. The rest are placeholders, which come and go.
    is_substantial: str = "true"
    expiry: Expiry | None = None  # without one, its rows follow their source
    table: str | None = None  # in `core`, where it is not the dataset's name

    @property
    def columns(self) -> tuple[Column, ...]:
        """What is staged."""
        return (*self.key, *self.values, *([KNOWN_DATE] if self.kind is Kind.VERSIONED else []))

    @property
    def input_columns(self) -> tuple[Column, ...]:
        """What a source's SELECT gives. A file may give `event_count` in place of `event_id`."""
        if self.kind is not Kind.EVENTS:
            return self.columns
        return (
            EVENT_ID,
            OCCURRED_AT,
            *(column for column in self.key if not column.name.startswith("event_")),
        )

    @property
    def core_table(self) -> sql.Identifier:
        return sql.Identifier("core", self.table or self.name)

    def has(self, name: str) -> bool:
        return any(column.name == name for column in self.columns)


KNOWN_DATE = Column(
    "known_date", "date", note="the day it became true; several rows of one key are its history"
)
FILTER = Column("filter", note="the name of the rule that drops the row")
EVENT_ID = Column("event_id", is_required=True, note="unique; an integer that grows lets very late events in")
OCCURRED_AT = Column(
    "occurred_at", "timestamptz", is_required=True, note="or a campus-local timestamp, or Unix seconds"
)
