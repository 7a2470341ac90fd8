"""A flag starts afresh with each term, and at no other time."""

import pytest

from tests.reporting.scores import NIGHT, TERM, enrol, on_day, publish_risks, read_column
from tests.support import query


@pytest.mark.parametrize("first_term_end", ["2025-04-30", "2025-08-01"])
def test_a_year_long_module_does_not_carry_a_flag_into_the_next_term(warehouse, first_term_end):
    students = dict.fromkeys(["both", "year-long only"], "ann")
    enrol(warehouse, students, end="2025-08-01")
    query(warehouse, "UPDATE core.terms SET end_date = %s", first_term_end)
    enrol(warehouse, {"both": "ann"}, ["ART"], term="2025-05", start="2025-05-05", end="2025-08-01")
    for day, since in [(0, 0), (83, 0), (84, 84), (85, 84)]:
        publish_risks(warehouse, on_day(day), dict.fromkeys(students, 0.6))
        # A term that overlaps their own, and in which they take nothing, is not their next.
        expected = {"both": on_day(since), "year-long only": on_day(since * (first_term_end < "2025-05"))}
        for column in ("flagged_since", "listed_since"):
            assert read_column(warehouse, "student_watchlist", column) == expected


def test_renaming_the_running_term_restarts_nothing(warehouse):
    enrol(warehouse, {"a": "ann"})
    publish_risks(warehouse, NIGHT, {"a": 0.6})
    for table in ("terms", "offerings", "enrolments"):
        query(warehouse, f"UPDATE core.{table} SET term_code = 'Spring' WHERE term_code = %s", TERM)
    publish_risks(warehouse, on_day(1), {"a": 0.6}, term="Spring")
    assert query(warehouse, "SELECT flagged_since, listed_since FROM reporting.student_watchlist") == [
        (NIGHT, NIGHT)
    ]
