"""One run of one source: what its steps share, and its record in `core.loads`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from psycopg2.extras import Json

from studpred.errors import HeldBack, StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.ingest.journal import JOURNAL_DAYS
from studpred.ingest.renames import Renames
from studpred.settings import Settings, find_settings_file
from studpred.warehouse.database import Database


@dataclass
class LoadResult:
    """Rows read are always those merged, plus those quarantined, plus those filtered."""

    source: str
    dataset: str
    rows_read: int = 0
    rows_merged: int = 0  # valid and now in the warehouse, whether or not they were there before
    reasons: Counter[str] = field(default_factory=Counter)  # quarantined rows, by the first check they failed
    filters: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    is_sample: bool = False
    # Filters whose names came from the source's rows, and so stay out of logs.
    unvetted: set[str] = field(default_factory=set)

    @property
    def rows_quarantined(self) -> int:
        return self.reasons.total()

    @property
    def rows_filtered(self) -> int:
        return self.filters.total()

    def add(self, other: LoadResult) -> None:
        self.rows_read += other.rows_read
        self.rows_merged += other.rows_merged
        self.reasons.update(other.reasons)
        self.filters.update(other.filters)
        self.notes += other.notes

    def describe_reasons(self) -> str:
        return "; ".join(f"{reason} ({count:,})" for reason, count in (+self.reasons).most_common(3))

    def __str__(self) -> str:
        text = f"{self.dataset}: {self.rows_read:,} read, {self.rows_merged:,} merged"
        shown: Counter[str] = Counter()
        for rule, count in self.filters.items():
            shown["filtered by the query" if rule in self.unvetted else rule] += count
        text += "".join(f", {count:,} {rule}" for rule, count in (+shown).items())
        if self.rows_quarantined:
            text += f", {self.rows_quarantined:,} quarantined: {self.describe_reasons()}"
        return text


@dataclass(frozen=True)
class Repair:
    """What a load takes back before it reads the source again."""

    first_date: date = date.max  # the loads, and the days of events, from this date on
    is_from_scratch: bool = False  # all that the source ever gave


class Load:
    """Build it while holding the source's lock.

    A thorough load trusts neither fingerprints nor watermarks. An accepted one passes the checks of a load as a
    whole, on an operator's word. A quick one is a rehearsal, whose feeds may be samples.
    """

    def __init__(
        self,
        warehouse: Database,
        settings: Settings,
        source: str,
        as_of: date,
        *,
        is_import: bool = False,
        is_thorough: bool = False,
        is_accepted: bool = False,
        is_quick: bool = False,
        repair: Repair | None = None,
    ) -> None:
        self.warehouse, self.settings, self.source, self.is_import = warehouse, settings, source, is_import
        # A source shows only its present, so rerunning an earlier night must not date that present earlier.
        self.as_of: date = warehouse.fetch_value("ingest/loads:newest_date", source=source, as_of=as_of)
        # No fact that is in the source now can have become known later than this.
        self.known_by = max(self.as_of, settings.campus.find_yesterday())
        self.latest_date = self.known_by + timedelta(days=2)
        # The date of changes that the source does not date. It is later than `as_of` when catching up.
        self.change_date = self.as_of
        self.is_thorough, self.is_accepted, self.repair = is_thorough or bool(repair), is_accepted, repair
        self.is_quick = is_quick
        self.is_zone_changed = self.has_passed_doubt = self.has_lifelong_ids = False
        self.id_system = source
        # The sources that give way to all others.
        self.fallbacks: list[str] = [row.source for row in warehouse.fetch("ingest/loads:fallbacks")]
        self.renames = Renames(warehouse)
        self.run_id: int | None = None
        self.results: list[LoadResult] = []
        # Some of the rows that held the load back, whose own quarantine is rolled back with the rest of it.
        self.bad_rows: list[tuple[str, ...]] = []
        self.hashed_ahead: dict[str, list[Any]] = {}  # by dataset, the source's fingerprints
        self._load_ids: dict[str, int] = {}

    def hold_back(self, doubt: str) -> None:
        """Stops the load, unless an operator has accepted it."""
        if self.is_accepted:
            self.has_passed_doubt = True
            if self.results:
                self.results[-1].notes.append(f"accepted, though {doubt.partition('. ')[0]}")
            return
        if self.is_import:
            raise HeldBack(doubt)
        runs = self.warehouse.fetch("ingest/journal:runs", source=self.source)
        again = (
            "the repair again with --accept"
            if self.repair
            else f"`studpred ingest --source {self.source} --accept`"
        )
        advice = f"If the source is right, run {again}."
        if accepted := [run.as_of for run in runs if run.is_accepted]:
            night = accepted[-1]
            advice += f" If the load accepted for {night} was wrong, run `studpred repair --from {night}`."
        elif len(runs) == 2 and runs[0].is_first:  # the other is this one
            advice += (
                f" If its first load was wrong, run `studpred repair --source {self.source} --from-scratch`."
            )
        raise HeldBack(f"{doubt} {advice}")

    @cached_property
    def own_suites(self) -> dict[str, Path]:
        """By dataset. A mistyped folder or file name would otherwise turn its checks off without a word."""
        named = self.settings.quality.suites
        if named and not named.is_dir():
            raise StudpredError(f"There is no folder {named}. Correct `suites` in [quality].")
        folder = named or find_settings_file().parent / "expectations"
        suites = {path.stem: path for path in folder.glob("[!.]*.json")}
        for name in suites.keys() - DATASETS.keys():
            raise StudpredError(
                f"{suites[name]} is not named after a dataset. The datasets are {', '.join(DATASETS)}."
            )
        return suites

    @contextmanager
    def journalling(self) -> Iterator[bool]:
        """What the transaction changes from here on can be taken back. Yields whether it is the source's first."""
        run = {"source": self.source, "as_of": self.as_of, "is_import": self.is_import}
        first_load_id = min(self._load_ids.values(), default=0)
        (opened,) = self.warehouse.fetch("ingest/journal:open_run", first_load_id=first_load_id, **run)
        self.run_id = opened.run_id
        yield opened.is_first
        self.warehouse.execute(
            "ingest/journal:close_run",
            run_id=self.run_id,
            is_accepted=self.has_passed_doubt,
            oldest_date=self.as_of - timedelta(days=JOURNAL_DAYS),
            **run,
        )

    def record_start(self, datasets: Iterable[str]) -> None:
        rows = self.warehouse.fetch(
            "ingest/loads:start",
            source=self.source,
            datasets=list(datasets),
            as_of=self.as_of,
            is_import=self.is_import,
        )
        self._load_ids = {row.dataset: row.load_id for row in rows}

    def record_end(self, status: str, message: str | None = None) -> None:
        """Datasets that were never reached get the same status, with no counts."""
        if not self._load_ids:  # it failed before it could say what it supplies
            self.record_start(
                row.dataset for row in self.warehouse.fetch("ingest/loads:last_datasets", source=self.source)
            )
        for dataset, load_id in self._load_ids.items():
            result = LoadResult(self.source, dataset)
            for part in self.results:
                if part.dataset == dataset:
                    result.add(part)
            self.warehouse.execute(
                "ingest/loads:end",
                load_id=load_id,
                status=status,
                message=message or "; ".join(result.notes) or None,
                rows_read=result.rows_read,
                rows_merged=result.rows_merged if status == "loaded" else 0,
                rows_quarantined=result.rows_quarantined,
                rows_filtered=result.rows_filtered,
                checks=Json(
                    [{"check": check, "failed_rows": rows} for check, rows in result.reasons.items()]
                ),
                filters=Json(+result.filters),
            )
        if self.bad_rows:
            columns = map(list, zip(*self.bad_rows, strict=True))
            sample = dict(zip(("datasets", "reasons", "student_ids", "rows"), columns, strict=True))
            self.warehouse.execute("ingest/stage:keep_sample", source=self.source, as_of=self.as_of, **sample)
