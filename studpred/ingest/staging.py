"""A dataset's rows on their way in: the tables that hold them, and the names that their queries use."""

import difflib
import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.description import Column, Dataset, Kind, Rule
from studpred.ingest.load import Load, LoadResult
from studpred.warehouse.planner import avoid_merge_joins

# The datasets to which all the others refer.
REGISTER = ("terms", "offerings", "students")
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


def _describe_dataset(dataset: Dataset) -> dict[str, Any]:
    """For a query that compares two tables, `held_key` is the key's columns under the alias `held`, and so on."""
    names = {
        "dataset": dataset.name,
        "core": dataset.core_table,
        "key": list_columns(dataset.key),
        "values": list_columns(dataset.values),
        "columns": list_columns(dataset.columns),
        "is_open": sql.SQL("held.known_until = 'infinity'" if dataset.kind is Kind.VERSIONED else "true"),
    }
    for alias in ("held", "checked", "history"):
        names[f"{alias}_key"] = list_columns(dataset.key, alias)
        names[f"{alias}_values"] = list_columns(dataset.values, alias)
    return names


def _describe_load(load: Load) -> dict[str, Any]:
    return {
        "source": load.source,
        "id_system": load.id_system,
        "as_of": load.as_of,
        "change_date": load.change_date,
        "fallbacks": load.fallbacks,
        "is_fallback": load.source in load.fallbacks,
    }


class Stage:
    """Lives inside the load's transaction, so a load that dies leaves nothing behind.

    `raw` holds the rows as they came. `checked` holds them prepared, each with the `filter` that drops it
    or the `reason` that quarantines it.
    """

    def __init__(
        self, load: Load, dataset: Dataset, placement: str | None = None, *, is_trial: bool = False
    ) -> None:
        """A trial stands beside the real stage, to judge rows that are neither counted nor merged."""
        self.load, self.dataset, self.placement = load, dataset, placement
        self.result = LoadResult(load.source, dataset.name)
        if not is_trial:
            load.results.append(self.result)
        self.is_event_feed = dataset.kind is Kind.EVENTS and not load.is_import
        self.is_snapshot_feed = dataset.kind is not Kind.EVENTS and not load.is_import
        self.translates_ids = "student" in dataset.references and dataset.name != "identities"
        self.rules = (*(REFERENCE_RULES[name] for name in dataset.references), *dataset.rules)
        self.own_suite = load.own_suites.get(dataset.name)

        # What one step finds out for a later one.
        self.query_text = (
            ""  # a filter's name that is not spelled out here came from a row, and may be a student's
        )
        self.tidy_columns: set[str] = (
            set()
        )  # integers in the source, or absent from it: there is nothing to trim
        self.still_bad_ids: list[int] = []  # they stay in quarantine, though their part is not copied again
        self.has_unique_keys = False

        # A source's name may be a long file name, and PostgreSQL cuts identifiers short.
        source_digest = hashlib.sha256(load.source.encode()).hexdigest()[:12]
        prefix = f"{dataset.name}_{source_digest}{'_trial' if is_trial else ''}"
        self.raw_table = f"staging.{prefix}_raw"
        tables = {
            name: sql.Identifier("staging", f"{prefix}_{name}") for name in ("raw", "checked", "changed")
        }
        # Every query that runs through the stage may use these.
        self.parameters: dict[str, Any] = tables | _describe_dataset(dataset) | _describe_load(load)

    def __enter__(self) -> Stage:
        definitions = [f"{column.name} {column.type}" for column in self.dataset.columns]
        if self.is_event_feed:
            definitions += ["event_id text", "event_number bigint", "event_moment float8"]
        avoid_merge_joins(self.load.warehouse)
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
