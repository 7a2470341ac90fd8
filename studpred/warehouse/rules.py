"""Which rows and figures each reader gets, declared once and applied to whatever the catalogue holds.

A relation of `reporting` needs no grant or policy of its own. Its columns decide:

- with `student_id`, a reader gets the rows of their own students;
- else with `course_code`, those of their students' courses and of the classes that they teach;
- else every row.
"""

from collections.abc import Collection, Sequence
from typing import Any

from psycopg2 import sql

from studpred.anonymity import FEWEST_PEOPLE
from studpred.warehouse.database import Database, read_query

# A row of these says nothing beyond one course, so it may go by name to that course's lecturer.
ENROLMENT_RELATIONS = ("course_risk", "grade_forecast", "risk_history", "risks")
# Tables kept in `publishing`, with the part of sql/warehouse/withheld.sql that stands in for a column in their view.
STAND_INS = {
    "course_risk": {"rank": "course_risk__rank", "reasons": "reasons"},
    "student_overview": {"rank": "student_overview__rank", "reasons": "reasons"},
    "course_summary": {
        "high_count": "high_count",
        "medium_count": "medium_count",
        "average_risk": "class_mean",
        "week_change": "class_mean",
        "expected_failures": "class_total",
        "expected_withdrawals": "class_total",
        "failures_range_chance": "range_chance",
        "withdrawals_range_chance": "range_chance",
    },
}
# Whose students and classes a rule is about: the login's, or those in the scope of a report or an export.
LOGIN = {
    "students": sql.SQL("publishing.list_own_students()"),
    "classes": sql.SQL("publishing.own_classes"),
    "course_risk": sql.SQL("publishing.course_risk"),
}
SCOPE = {
    "students": sql.SQL("reporting.scope_students()"),
    "classes": sql.SQL("reporting.scope_classes()"),
    "course_risk": sql.SQL("reporting.course_risk"),
}


def write_row_rule(
    warehouse: Database, relation: str, columns: Collection[str], circle: dict[str, sql.SQL]
) -> sql.Composable | None:
    """The condition that picks the circle's rows, or None where rows are about no student or course."""
    if "student_id" in columns:
        parts = ["rows_by_enrolment" if relation in ENROLMENT_RELATIONS else "rows_by_student"]
    elif "course_code" in columns:
        parts = ["rows_by_course", "rows_by_class"] if "term_code" in columns else ["rows_by_course"]
    else:
        return None
    conditions = (warehouse.render(f"warehouse/rules:{part}", **circle) for part in parts)
    return sql.SQL(f"({' OR '.join(conditions)})")


def list_relations(warehouse: Database) -> set[str]:
    return {row.name for row in warehouse.fetch("warehouse/rules:relations")}


def guard_relations(warehouse: Database, new_relations: Collection[str] = ()) -> None:
    """Opens the new relations to readers, and gives every open one its rule. Safe to repeat."""
    with warehouse.transaction():
        warehouse.execute("warehouse/rules:open_relations", names=list(new_relations))
        _withhold_figures(warehouse)
        for relation in warehouse.fetch("warehouse/rules:reachable"):
            _guard(warehouse, relation)
        warehouse.execute("warehouse/rules:open_helpers")
        _open_contacts(warehouse)


def apply_rules(warehouse: Database) -> None:
    """Rebuilds every grant, as after a restore without them. Logins that this server lacks are passed over."""
    with warehouse.transaction():
        guard_relations(warehouse)
        for role in warehouse.fetch("warehouse/rules:to_admit"):
            warehouse.execute("warehouse/rules:admit", login=sql.Identifier(role.name))


def _guard(warehouse: Database, relation: Any) -> None:
    if relation.schema not in ("reporting", "publishing"):
        raise ValueError(f"A reporting view reads {relation.schema}.{relation.name} with its reader's rights")
    name = sql.Identifier(relation.schema, relation.name)
    own_rows = write_row_rule(warehouse, relation.name, relation.columns, LOGIN)
    rule = (
        _read_piece("sees_everyone") + sql.SQL(" OR ") + own_rows if own_rows else _read_piece("is_admitted")
    )
    if relation.is_table:
        warehouse.execute("warehouse/rules:guard_table", relation=name, rule=rule)
    elif relation.is_unfiltered:
        warehouse.execute(
            "warehouse/rules:guard_view", relation=name, rule=rule, definition=sql.SQL(relation.definition)
        )
    warehouse.execute("warehouse/rules:open", relation=name)


def _open_contacts(warehouse: Database) -> None:
    columns = [row.name for row in warehouse.fetch("warehouse/rules:contact_columns")]
    warehouse.execute(
        "warehouse/rules:open_contacts",
        added=_list_names(columns),
        changed=_list_names([name for name in columns if name != "student_id"]),
        sees_everyone=_read_piece("sees_everyone"),
        own_students=write_row_rule(warehouse, "contacts", columns, LOGIN),
    )


def _withhold_figures(warehouse: Database) -> None:
    warehouse.execute(
        "warehouse/withheld:helpers",
        fewest_people=FEWEST_PEOPLE,
        scope_enrolments=write_row_rule(warehouse, "course_risk", ["student_id"], SCOPE),
        scope_students=write_row_rule(warehouse, "student_overview", ["student_id"], SCOPE),
    )
    for table, stand_ins in STAND_INS.items():
        columns = warehouse.fetch("warehouse/withheld:columns", table=table)
        view = sql.Identifier("reporting", table)
        warehouse.execute(
            "warehouse/withheld:class_view" if table == "course_summary" else "warehouse/withheld:view",
            view=view,
            table=sql.Identifier("publishing", table),
            columns=sql.SQL(", ").join(
                _write_column(warehouse, column.name, stand_ins.get(column.name)) for column in columns
            ),
        )
        warehouse.execute("warehouse/withheld:describe_view", view=view, meaning=columns[0].table_meaning)
        for column in columns:
            warehouse.execute(
                "warehouse/withheld:describe_column",
                column=sql.Identifier("reporting", table, column.name),
                meaning=column.meaning,
            )


def _write_column(warehouse: Database, name: str, stand_in: str | None) -> sql.Composable:
    column = sql.Identifier(name)
    if not stand_in:
        return column
    shown = warehouse.render(f"warehouse/withheld:{stand_in}", name=column, fewest_people=FEWEST_PEOPLE)
    return sql.SQL(warehouse.render("warehouse/withheld:column", name=column, stand_in=sql.SQL(shown)))


def _read_piece(name: str) -> sql.SQL:
    return sql.SQL(read_query(f"warehouse/rules:{name}"))


def _list_names(names: Sequence[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))
