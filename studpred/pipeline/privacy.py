"""Data-protection requests: to see what is held, to be left out of the models, and to be erased."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.tables import list_tables
from studpred.models import MODEL_NAMES
from studpred.pipeline.publish import PUBLISH_LOCK
from studpred.pipeline.versions import repack_without
from studpred.warehouse.database import Database

PREDICTION_SCHEMAS = ("model.", "publishing.", "reporting.")
CONTACTS = "reporting.contacts"  # advisers' own record, and no prediction


def collect_student(warehouse: Database, student_id: str) -> dict[str, list[Any]]:
    """Every row held on the student, by table, and the stored models that hold them as a past case."""
    with warehouse.transaction(is_snapshot=True):
        student_id = _find_present_id(warehouse, student_id)
        held = {
            table: [found.row for found in warehouse.fetch("privacy/student:read", **rows)]
            for table, rows in _locate(warehouse, student_id).items()
        }
        ids = _list_ids(warehouse, student_id)
        version_ids = {number for name in ids for number in repack_without(warehouse, name)}
        held["model.versions"] = [{"version_id": number} for number in sorted(version_ids)]
        if not any(held.values()):
            raise _describe_absence(warehouse, student_id)
    return {table: rows for table, rows in held.items() if rows}


def opt_out(warehouse: Database, student_id: str) -> str:
    with pausing_pipeline(warehouse):
        student_id = _find_present_id(warehouse, student_id)
        if not warehouse.fetch_value("privacy/student:is_known", student_id=student_id):
            raise _describe_absence(warehouse, student_id)
        warehouse.execute("privacy/student:opt_out", student_id=student_id)
        drop_predictions(warehouse, student_id)
    return "Their predictions are deleted. They will be neither scored nor learned from."


def drop_predictions(warehouse: Database, student_id: str) -> None:
    for table, rows in _locate(warehouse, student_id).items():
        if table.startswith(PREDICTION_SCHEMAS) and table != CONTACTS:
            warehouse.execute("privacy/student:delete", **rows)
    _rewrite_models(warehouse, student_id)


def opt_in(warehouse: Database, student_id: str) -> str:
    if not warehouse.execute("privacy/student:opt_in", student_id=_find_present_id(warehouse, student_id)):
        raise StudpredError("Nobody with that id has opted out.")
    return "They will be scored again from the next night."


def erase(warehouse: Database, student_id: str) -> str:
    """All or nothing. Only digests of their ids remain, so that no extract brings them back."""
    with pausing_pipeline(warehouse):
        student_id = _find_present_id(warehouse, student_id)
        if warehouse.fetch_value("privacy/student:is_erased", student_id=student_id):
            return "They had been erased already."
        warehouse.execute("privacy/student:record_erasure", student_id=student_id)
        model_count = _rewrite_models(warehouse, student_id)
        row_count = sum(
            warehouse.execute("privacy/student:delete", **rows)
            for rows in _locate(warehouse, student_id).values()
        )
        if not row_count + model_count:
            # Most likely a mistyped id, which must not shut out a future student. This undoes the record.
            raise StudpredError("Nothing is held on anyone with that id. Check it, leading zeros included.")
    return f"Erased {row_count:,} rows, and their case in {model_count} stored models. They will not be loaded again."


def _find_present_id(warehouse: Database, student_id: str) -> str:
    """A request made under a former id is about the same person."""
    if not student_id.strip():
        raise StudpredError("Give a student's id.")
    return str(warehouse.fetch_value("privacy/student:present_id", student_id=student_id))


def _list_ids(warehouse: Database, student_id: str) -> list[str]:
    """Quarantine and stored models keep the id that the student had at the time."""
    return [row[0] for row in warehouse.fetch("privacy/student:all_ids", student_id=student_id)]


def _locate(warehouse: Database, student_id: str) -> dict[str, dict[str, sql.Composable]]:
    """For each table that names students, the query parameters that pick out this student's rows.

    Quarantine comes first, since it is searched through `core.identities`.
    """
    ids = {"student_id": student_id, "all_ids": _list_ids(warehouse, student_id)}
    located: dict[str, dict[str, sql.Composable]] = {}
    for table in list_tables(warehouse, "student_id"):
        condition = "is_theirs_in_quarantine" if table.schema == "quarantine" else "is_theirs"
        located[f"{table.schema}.{table.name}"] = {
            "table": table.identifier,
            "is_theirs": sql.SQL(warehouse.render(f"privacy/student:{condition}", **ids)),
        }
    return located


@contextmanager
def pausing_pipeline(warehouse: Database) -> Iterator[None]:
    """One transaction, once every step that may have the student in memory has ended."""
    with ExitStack() as stack:
        for name in [f"{step} {family}" for step in ("train", "score") for family in MODEL_NAMES]:
            stack.enter_context(warehouse.lock(name))
        with warehouse.lock(PUBLISH_LOCK), warehouse.transaction():
            yield


def _rewrite_models(warehouse: Database, student_id: str) -> int:
    rewritten = set()
    for name in _list_ids(warehouse, student_id):
        for version_id, packed in repack_without(warehouse, name).items():
            warehouse.execute("models/store:rewrite", version_id=version_id, **packed)
            rewritten.add(version_id)
    return len(rewritten)


def _describe_absence(warehouse: Database, student_id: str) -> StudpredError:
    if warehouse.fetch_value("privacy/student:is_erased", student_id=student_id):
        return StudpredError("That student was erased, and nothing is held on them.")
    return StudpredError("There is no student with that id. Check it, leading zeros included.")
