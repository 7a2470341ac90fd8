"""No figure tells a reader about a student whom they may not see."""

import pytest

from studpred.reporting.tables import Scope, select_rows
from studpred.warehouse.database import Database
from tests.reporting.scores import NIGHT, TERM, enrol, on_day, publish_risks, read_column, read_everything
from tests.support import insert, query

OWN_RISKS = {"a": 0.9, "b": 0.701, "c": 0.699, "d": 0.3, "e": 0.1}
CLASS_REASON = "Was last online 9 days ago"  # in these tests' scores, the one that `own_reasons` leaves out


def read_for(warehouse, scope):
    with warehouse.transaction():
        tables = select_rows(warehouse, scope)
        return {
            table: query(warehouse, f"SELECT * FROM ({rows.string}) AS whole ORDER BY whole::text")
            for table, rows in tables.items()
        }


def read_summary(reader):
    (row,) = query(reader, "SELECT * FROM reporting.course_summary")
    return row


def test_nothing_that_an_adviser_of_five_reads_depends_on_the_sixth(warehouse, connect_as):
    enrol(warehouse, dict.fromkeys(OWN_RISKS, "ann") | {"f": "bob"})
    query(warehouse, "UPDATE core.profiles SET programme = 'Arts' WHERE student_id = 'f'")
    ann, seen = connect_as(warehouse, "ann"), []
    for risk in (0.7, 0.95, 0.01):
        publish_risks(warehouse, NIGHT, OWN_RISKS | {"f": risk})
        seen += [
            read_everything(ann),
            *(read_for(warehouse, s) for s in (Scope("ann"), Scope(programme="Science"))),
        ]
    assert all(tables == seen[0] for tables in seen)
    assert [row.rank for row in seen[0]["course_risk"]] == [1, 2, 3, 4, 5]
    assert CLASS_REASON not in str(seen[0]) and "Has not handed in" in seen[0]["student_watchlist"][0].reasons

    # Naming a narrower scope must not bring the class's figures back.
    query(warehouse, "INSERT INTO core.staff (staff_id, student_id) VALUES ('tutor', 'a')")
    narrowed = read_for(ann, Scope("tutor"))
    assert not narrowed["course_summary"] and CLASS_REASON not in str(narrowed)

    for others in (["bob"], ["ann", "bob"], ["registry"]):
        tables = read_everything(connect_as(warehouse, *others))
        assert tables["course_summary"] and CLASS_REASON in tables["course_risk"][0].reasons


@pytest.mark.parametrize(
    ("high", "medium", "low", "shown"),
    [
        (1, 0, 5, (None, None)),
        (6, 0, 0, (None, None)),
        (0, 0, 6, (0, 0)),
        (5, 5, 1, (5, None)),
        (2, 8, 20, (None, 8)),
        (5, 6, 7, (5, 6)),
    ],
)
def test_a_count_that_picks_out_a_few_goes_only_to_those_who_may_see_them(
    warehouse, connect_as, high, medium, low, shown
):
    risks = {f"s{number}": risk for number, risk in enumerate([0.8] * high + [0.3] * medium + [0.1] * low)}
    enrol(warehouse, dict.fromkeys(risks, "ann") | {"own": "bob"})
    publish_risks(warehouse, NIGHT, risks | {"own": 0.1})
    query(
        warehouse,
        "INSERT INTO core.staff (staff_id, term_code, course_code) VALUES ('lee', %s, 'MATH')",
        TERM,
    )
    lecturer, figures = (
        connect_as(warehouse, "lee"),
        "SELECT high_count, medium_count FROM reporting.course_summary",
    )
    assert query(connect_as(warehouse, "bob"), figures) == query(lecturer, figures) == [shown]
    for entitled in (["registry"], ["ann", "bob"]):
        assert query(connect_as(warehouse, *entitled), figures) == [(high, medium)]
    assert query(lecturer, "SELECT student_count FROM reporting.course_summary WHERE average_risk > 0") == [
        (len(risks) + 1,)
    ]
    assert not read_column(lecturer, "course_risk", "risk")


def test_a_class_figure_does_not_step_by_the_risk_of_whoever_joins(create_database, connect_as):
    risks = {f"s{number}": risk for number, risk in enumerate([0.8] * 6 + [0.3] * 6 + [0.09] * 12)}
    seen = []
    for risk in (0.2, 0.55):
        with Database(create_database("migrated")) as warehouse:
            enrol(warehouse, dict.fromkeys(risks, "ann"))
            insert(warehouse, "core.staff", [{"staff_id": "lee", "term_code": TERM, "course_code": "MATH"}])
            lecturer, ann = connect_as(warehouse, "lee"), connect_as(warehouse, "ann")
            publish_risks(warehouse, NIGHT, risks)
            assert read_summary(lecturer) == read_summary(warehouse)
            enrol(warehouse, {"joiner": "ann"})
            # The second night has no change of its own, but could be set against the first.
            for day in (7, 8):
                publish_risks(warehouse, on_day(day), risks | {"joiner": risk})
            assert read_summary(ann) == read_summary(warehouse)
            seen.append(read_summary(lecturer))
    for name in ("average_risk", "week_change", "high_count", "medium_count"):
        assert getattr(seen[0], name) == getattr(seen[1], name)
    assert (seen[0].high_count, seen[0].medium_count, seen[0].average_risk) == (5, 5, 8 / 25)
    assert all(row.expected_failures.is_integer() and row.expected_withdrawals.is_integer() for row in seen)
