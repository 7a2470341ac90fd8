"""One run of one source: what its steps share, and its record in `core.loads`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta

from psycopg2.extras import Json

from studpred.settings import Settings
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

    @property
    def rows_quarantined(self) -> int:
        return self.reasons.total()

    @property
    def rows_filtered(self) -> int:
        return self.filters.total()

    def add(self, other: "LoadResult") -> None:
        self.rows_read += other.rows_read
        self.rows_merged += other.rows_merged
        self.reasons.update(other.reasons)
        self.filters.update(other.filters)
        self.notes += other.notes

    def describe_reasons(self) -> str:
        return "; ".join(f"{reason} ({count:,})" for reason, count in (+self.reasons).most_common(3))

    def __str__(self) -> str:
        text = f"{self.dataset}: {self.rows_read:,} read, {self.rows_merged:,} merged"
        text += "".join(f", {count:,} {rule}" for rule, count in (+self.filters).items())
        if self.rows_quarantined:
            text += f", {self.rows_quarantined:,} quarantined: {self.describe_reasons()}"
        return text


class Load:
    """Build it while holding the source's lock."""

    def __init__(
        self,
        warehouse: Database,
        settings: Settings,
        source: str,
        as_of: date,
        *,
        is_import: bool = False,
        is_thorough: bool = False,
    ) -> None:
        self.warehouse, self.settings, self.source, self.is_import = warehouse, settings, source, is_import
        # A source shows only its present, so rerunning an earlier night must not date that present earlier.
        self.as_of: date = warehouse.fetch_value("ingest/loads:newest_date", source=source, as_of=as_of)
        # No fact that is in the source now can have become known later than this.
        self.known_by = max(self.as_of, settings.campus.find_yesterday())
        self.latest_date = self.known_by + timedelta(days=2)
        self.is_thorough = is_thorough
        self.id_system = source
        self.results: list[LoadResult] = []
        # Some of the rows that held the load back, whose own quarantine is rolled back with the rest of it.
        self.bad_rows: list[tuple[str, ...]] = []
        self._load_ids: dict[str, int] = {}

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
