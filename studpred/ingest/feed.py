"""What a source supplies for each of its datasets."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

from psycopg2 import sql

from studpred.ingest.staging import Stage


@dataclass
class Taken:
    counts: Counter[date] = field(default_factory=Counter)  # of the events that went straight into `core`
    highest_id: int | None = None  # of all that were read


class Archive(Protocol):
    def count_days(self, first: date, last: date) -> dict[date, int]: ...

    def load(self, stage: Stage, days: Collection[date], last: date, last_id: int | None) -> Taken:
        """Takes `days`, or else all, up to the day `last` and the id `last_id`. What it cannot vouch for, it stages."""


@dataclass(frozen=True)
class Feed:
    dataset: str
    # Runs in the source. It gives the dataset's `input_columns`, of which the optional ones may be left out,
    # and perhaps `filter`: the name of the rule that drops the row.
    select: str
    # Events whose offering only the warehouse knows: joins, run there, that follow `FROM ... AS given` and give
    # each row at most one `placed (term_code, course_code, filter)`.
    placement: str | None = None
    # Events: a faster way to whole days of `select`.
    archive: Archive | None = None
    # Runs in the source: `term_code, course_code, fingerprint`, where the fingerprint changes whenever that
    # offering's rows do. Worth giving only where it is much cheaper than hashing the rows of `select`.
    fingerprints: str | None = None
    # Where `select` gives only some offerings: their term and course codes. The others are left as they are.
    offerings: Collection[tuple[str, str]] | None = None
    # Gives `select` for some offerings alone, where a condition on its result would mislead the source's planner.
    narrow: Callable[[Sequence[tuple[str, str]]], str] | None = None
    # Where `select` gives only part of a snapshot: the condition on a `held` row for its absence to remove it.
    removable: sql.Composable | None = None
    # `select` runs in the warehouse, on what the connector has put there.
    is_local: bool = False
    # Events that an earlier feed has accounted for, but whose rows the connector has deleted to file them anew.
    is_refill: bool = False
    # `select` gives only some of the rows, for a quick check.
    is_sample: bool = False
    # For the load's summary and `reporting.data_quality`, so nothing about a student.
    notes: Sequence[str] = ()
