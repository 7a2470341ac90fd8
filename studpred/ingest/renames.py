"""Moves what is held under a student's, course's or term's former name to the present one."""

from collections.abc import Mapping, Sequence
from typing import Any

from psycopg2 import sql
from psycopg2.extras import Json

from studpred.ingest.journal import pausing
from studpred.ingest.tables import Table, list_tables
from studpred.warehouse.database import Database

OfferingKey = tuple[str, str]
EVERY_TERM = ""


class Renames:
    """The former codes that a source may still give. `ingest/stage:join_former_*` do the same in SQL."""

    def __init__(self, warehouse: Database) -> None:
        self.warehouse = warehouse
        self.refresh()

    def refresh(self) -> None:
        self._terms = dict(self.warehouse.fetch("ingest/renames:former_terms"))
        self._courses = {
            (row.in_term, row.former_code): row.new_code
            for row in self.warehouse.fetch("ingest/renames:former_courses")
        }
        self.has_any = bool(
            self._terms or self._courses or self.warehouse.fetch_value("ingest/renames:has_ids")
        )

    def translate(self, term_code: str, course_code: str) -> OfferingKey:
        term_code = self._terms.get(term_code, term_code)
        everywhere = self._courses.get((EVERY_TERM, course_code), course_code)
        return term_code, self._courses.get((term_code, course_code), everywhere)


def rename_students(warehouse: Database, new_ids: Mapping[str, str], *, is_stated: bool) -> int:
    """Like the others here, it returns how many rows moved, and needs a transaction."""
    pairs = {"olds": list(new_ids), "news": list(new_ids.values())}
    warehouse.execute("ingest/renames:keep_flags", **pairs)
    moved = _move(warehouse, ["student_id"], {(old,): (new,) for old, new in new_ids.items()})
    warehouse.execute("ingest/renames:record_ids", is_stated=is_stated, **pairs)
    return moved


def rename_term(warehouse: Database, old: str, new: str, *, is_stated: bool) -> int:
    warehouse.execute("ingest/renames:record_term", old=old, new=new, is_stated=is_stated)
    warehouse.execute("ingest/renames:add_term", term_code=new)
    return _move(warehouse, ["term_code"], {(old,): (new,)})


def rename_courses(warehouse: Database, new_codes: Mapping[OfferingKey, str], *, is_stated: bool) -> int:
    """In place of a term's code, `EVERY_TERM` renames the course throughout."""
    for (term, old), new in new_codes.items():
        warehouse.execute("ingest/renames:record_course", term=term, old=old, new=new, is_stated=is_stated)
    throughout = {(old,): (new,) for (term, old), new in new_codes.items() if term == EVERY_TERM}
    in_terms = {(term, old): (term, new) for (term, old), new in new_codes.items() if term != EVERY_TERM}
    return _move(warehouse, ["course_code"], throughout) + move_offerings(warehouse, in_terms)


def move_offerings(warehouse: Database, new_keys: Mapping[OfferingKey, OfferingKey]) -> int:
    """Records no former name, so it suits a connector that names its offerings itself."""
    for term_code in {new[0] for old, new in new_keys.items() if new[0] != old[0]}:
        warehouse.execute("ingest/renames:add_term", term_code=term_code)
    return _move(warehouse, ["term_code", "course_code"], new_keys)


def _move(warehouse: Database, columns: Sequence[str], moves: Mapping[Any, Sequence[str]]) -> int:
    """Where both names have a row, the new name's stands, but the old one's earlier versions stay."""
    if not moves:
        return 0
    olds, news = ([f"{side}_{name}" for name in columns] for side in ("old", "new"))
    names = {
        "moved": Table.list_columns(columns),
        "held_moved": Table.list_columns(columns, "held"),
        "other_moved": Table.list_columns(columns, "other"),
        "olds": Table.list_columns(olds),
        "news": Table.list_columns(news),
    }
    rows = [dict(zip((*olds, *news), (*old, *new), strict=True)) for old, new in moves.items()]
    definitions = sql.SQL(", ".join(f"{name} text" for name in (*olds, *news)))
    warehouse.execute("ingest/renames:begin_move", rows=Json(rows), definitions=definitions)
    moved = 0
    with pausing(warehouse):
        # Quarantine holds rows as their source gave them, and they are translated when taken in.
        for table in list_tables(warehouse, *columns):
            if table.schema != "quarantine":
                moved += _move_table(warehouse, table, columns, names)
    if "student_id" not in columns:
        warehouse.execute("ingest/renames:reread", **names)
    warehouse.execute(
        "ingest/renames:end_move",
        journalled=sql.SQL(", ".join(f"row_values ->> '{name}'" for name in columns)),
        changes=sql.SQL(", ".join(f"'{name}', new_{name}" for name in columns)),
        **names,
    )
    return moved


def _move_table(warehouse: Database, table: Table, columns: Sequence[str], names: dict[str, Any]) -> int:
    names = names | {"table": table.identifier}
    if table.is_versioned:
        fact = [name for name in table.unique_keys[0] if name != "known_from"]
        rest = [name for name in fact if name not in columns]
        names |= {
            "rest": Table.list_columns(rest),
            "held_rest": Table.list_columns(rest, "held"),
            "clash_rest": Table.list_columns(rest, "clash"),
            "held_fact": Table.list_columns(fact, "held"),
            "other_fact": Table.list_columns(fact, "other"),
        }
        warehouse.execute("ingest/renames:part_versions", **names)
        moved = warehouse.execute("ingest/renames:move", **names)
        warehouse.execute("ingest/renames:join_versions", **names)
        return moved
    for key in _list_keys(table, columns):
        is_same = [
            sql.SQL("held.{0} IS NOT DISTINCT FROM other.{0}").format(sql.Identifier(name))
            for name in key
            if name not in columns
        ]
        warehouse.execute(
            "ingest/renames:drop_doubles",
            is_same=sql.SQL(" AND ").join(is_same or [sql.SQL("true")]),
            **names,
        )
    return warehouse.execute("ingest/renames:move", **names)


def _list_keys(table: Table, columns: Sequence[str]) -> list[list[str]]:
    """The sets of columns in which the move could make two rows alike."""
    if table.unique_keys or table.schema == "core":
        return [key for key in table.unique_keys if set(columns) & set(key)]
    # The large tables of predictions declare no key, but hold one row for each night and student or enrolment.
    subject = ["student_id", "term_code", "course_code"] if "course_code" in table.columns else ["student_id"]
    key = [name for name in ("as_of", "run_id", *subject) if name in table.columns]
    return [key] if {"as_of", "run_id"} & set(key) else []
