"""A dataset's rows on their way in: the tables that hold them, and the SQL that its description implies."""

import difflib
import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.description import Column, Dataset, Kind, Rule
from studpred.ingest.load import Load, LoadResult
from studpred.settings.campus import TRAILING_ZEROS
from studpred.settings.sources import MOODLE

REFERENCE_RULES = {
    "term": Rule("term_code is not in terms", "given.term_code IS NULL OR term.term_code IS NOT NULL"),
    "offering": Rule(
        "term_code and course_code are not in offerings",
        "given.course_code IS NULL OR offering.course_code IS NOT NULL",
    ),
    "student": Rule(
        "student_id matches no one in students or identities",
        "given.student_id IS NULL OR student.student_id IS NOT NULL",
    ),
    "assessment": Rule("assessment_id is not in assessments", "assessment.assessment_id IS NOT NULL"),
}


def join_sql(pieces: Iterable[str], separator: str = ", ") -> sql.SQL:
    """For pieces that come from dataset descriptions, never from users."""
    return sql.SQL(separator.join(pieces))


def list_columns(columns: Iterable[Column], table: str = "") -> sql.SQL:
    return join_sql(f"{table}.{column.name}" if table else column.name for column in columns)


def require_columns(dataset: Dataset, expected: Collection[Column], given: Sequence[str]) -> None:
    """A mistyped optional column would otherwise be dropped without a word."""
    names = [column.name for column in expected]
    problems = []
    for name in dict.fromkeys(given):
        if name not in names:
            close = difflib.get_close_matches(
                str(name).lower(), [other for other in names if other not in given], 1
            )
            problems.append(f"has no column {name}" + (f" (is it {close[0]}?)" if close else ""))
        elif given.count(name) > 1:
            problems.append(f"was given {name} twice")
    problems += [
        f"needs {column.name}" for column in expected if column.is_required and column.name not in given
    ]
    if problems:
        raise StudpredError(f"{dataset.name} {', and '.join(problems)}. Its columns are {', '.join(names)}.")


class Stage:
    """Lives inside the load's transaction, so a load that dies leaves nothing behind.

    `raw` holds the rows as they came. `checked` holds them prepared, each with the `filter` that drops it
    or the `reason` that quarantines it.
    """

    def __init__(self, load: Load, dataset: Dataset, placement: str | None = None) -> None:
        self.load, self.dataset, self.placement = load, dataset, placement
        self.result = LoadResult(load.source, dataset.name)
        load.results.append(self.result)
        # Columns that were integers in the source, or absent from it, have nothing to trim.
        self.tidy_columns: set[str] = set()
        self.translates_ids = "student" in dataset.references and dataset.name != "identities"
        self.rules = (*(REFERENCE_RULES[name] for name in dataset.references), *dataset.rules)
        self.is_event_feed = dataset.kind is Kind.EVENTS and not load.is_import
        # A source's name may be a long file name, and PostgreSQL cuts identifiers short.
        prefix = f"{dataset.name}_{hashlib.sha256(load.source.encode()).hexdigest()[:12]}"
        self.raw_table = f"staging.{prefix}_raw"
        self.parameters: dict[str, Any] = {
            **{part: sql.Identifier("staging", f"{prefix}_{part}") for part in ("raw", "checked", "changed")},
            "core": dataset.core_table,
            "key": list_columns(dataset.key),
            "values": list_columns(dataset.values),
            "columns": list_columns(dataset.columns),
            "source": load.source,
            "id_system": load.id_system,
            "dataset": dataset.name,
            "as_of": load.as_of,
        }

    def __enter__(self) -> "Stage":
        definitions = [f"{column.name} {column.type}" for column in self.dataset.columns]
        if self.is_event_feed:
            definitions += ["event_id text", "event_number bigint"]
        self.execute("ingest/stage:create", definitions=join_sql(definitions))
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            self.execute("ingest/stage:drop")

    def execute(self, query: str, /, **parameters: Any) -> int:
        return self.load.warehouse.execute(query, **self.parameters | parameters)

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        return self.load.warehouse.fetch(query, **self.parameters | parameters)

    def fetch_value(self, query: str, /, **parameters: Any) -> Any:
        return self.load.warehouse.fetch_value(query, **self.parameters | parameters)

    def render(self, query: str, /, **parameters: Any) -> sql.SQL:
        return sql.SQL(self.load.warehouse.render(query, **self.parameters | parameters))

    def prepare(self) -> None:
        """Fills `checked` from `raw`."""
        dataset, settings = self.dataset, self.load.settings
        facts = {column.name: column.build_value() for column in dataset.columns}
        joins = []
        extras = [f"{rule.holds} AS rule_{number}" for number, rule in enumerate(self.rules)]
        if self.is_event_feed:
            extras.append("given.event_id IS NULL AS is_summed")
        if dataset.kind is Kind.VERSIONED:
            ends = [f"{period}.end_date" for period in ("offering", "term") if period in dataset.references]
            extras += [
                f"({dataset.presumed_known})::date AS presumed_date",
                f"{ends[0] if ends else 'NULL::date'} AS period_end",
            ]
        helpers = [
            name for name in ("graded", "submission") if f"{name}." in " ".join([*facts.values(), *extras])
        ]
        for name in (*dataset.references, *helpers):
            joins.append(
                self.render(
                    f"ingest/stage:join_{name}",
                    trailing_zeros=TRAILING_ZEROS,
                    **{
                        f"{field}s": [getattr(grade, field) for grade in settings.grading.grades]
                        for field in ("spelling", "code", "outcome", "score", "min_score")
                    },
                )
            )
        self.execute(
            "ingest/stage:prepare",
            analysed=list_columns(dataset.key[:1]),
            given=self._build_given(),
            facts=join_sql(f"{expression} AS {name}" for name, expression in facts.items()),
            extras=join_sql(extras or ["true AS has_no_rules"]),
            joins=sql.SQL("\n").join(joins),
            filter=self._build_erasure_filter(),
            latest_date=self.load.latest_date,
            levels=settings.survey.levels,
            pass_mark=settings.grading.pass_mark,
            mark_lag_days=settings.quality.mark_lag_days,
            result_lag_days=settings.quality.result_lag_days,
        )
        if dataset.name == "identities":
            self.execute("ingest/stage:erase_identities")

    def _build_given(self) -> sql.SQL:
        """The raw rows with their text trimmed, their ids translated and their offering found."""
        dataset = self.dataset
        names = [*(column.name for column in dataset.columns), "raw_id", "quarantine_id", "filter"]
        cleaned = {
            column.name: _clean(column)
            for column in dataset.columns
            if column.type == "text" and column.name not in self.tidy_columns
        }
        # Without the fence, each value is trimmed again wherever it is used.
        fence = sql.SQL("OFFSET 0" if cleaned else "")
        cleaned["raw_id"] = "ctid"
        if self.is_event_feed:
            names.append("event_id")
        if dataset.has("student_id"):
            names.append("is_matched")
            cleaned["is_matched"] = "true"
        if dataset.has("student_id") and not dataset.has("external_id"):
            names.append("external_id")
            cleaned["external_id"] = cleaned.get("student_id", "student_id")

        def select(rows: sql.Composable, changes: dict[str, str], joins: sql.Composable) -> sql.SQL:
            columns = join_sql(f"{changes.get(name, f'given.{name}')} AS {name}" for name in names)
            return self.render("ingest/stage:layer", columns=columns, rows=rows, joins=joins)

        given = select(self.parameters["raw"], cleaned, fence)
        if self.translates_ids and self.fetch_value("ingest/stage:has_identities"):
            date = next(
                (f"given.{name}" for name in ("event_date", "submitted_date") if dataset.has(name)),
                "NULL::date",
            )
            # An id with no match stays, so that it fails as unmatched and not as missing.
            translated = {
                "student_id": "coalesce(identity.student_id, given.student_id)",
                "is_matched": "identity.student_id IS NOT NULL",
            }
            given = select(given, translated, self.render("ingest/stage:join_identity", date=sql.SQL(date)))
        if self.placement:
            placed = {
                "term_code": "coalesce(placed.term_code, given.term_code, '?')",
                "course_code": "coalesce(placed.course_code, given.course_code)",
                "filter": "coalesce(given.filter, placed.filter)",
            }
            given = select(given, placed, sql.SQL(self.placement))
        return given

    def _build_erasure_filter(self) -> sql.SQL:
        if not self.dataset.has("student_id"):
            return sql.SQL("NULL")
        own_id = "given.external_id"
        if self.dataset.name == "identities":
            # A card passes to a new holder, but a Moodle account never does.
            own_id = "given.external_id" if self.load.source == MOODLE else "NULL"
        is_unknown = "student.student_id IS NULL" if "student" in self.dataset.references else "true"
        return self.render("ingest/stage:erased", is_unknown=sql.SQL(is_unknown), own_id=sql.SQL(own_id))


def _clean(column: Column) -> str:
    return f"nullif(btrim({f'lower({column.name})' if column.allowed else column.name}), '')"
