"""An institution's own suites, and values that are in range but wrong."""

import json
from datetime import date

import pandas as pd
import pytest

from studpred.errors import HeldBack, StudpredError
from studpred.pipeline.ingest import load_frames
from tests.ingest.college import day


@pytest.fixture
def write_suite(college, tmp_path):
    college.enrol_class()
    college.options["quality"] = {"suites": str(tmp_path / "expectations")}
    (tmp_path / "expectations").mkdir()

    def write(dataset, *expectations):
        (tmp_path / "expectations" / f"{dataset}.json").write_text(json.dumps({"expectations": expectations}))

    return write


def test_a_suite_saved_by_the_library_holds_a_load_back_and_quotes_no_value(college, write_suite, tmp_path):
    import great_expectations as gx

    expect = gx.expectations
    suite = gx.ExpectationSuite(
        "ours",
        expectations=[
            expect.ExpectTableRowCountToBeBetween(min_value=80),
            expect.ExpectColumnValuesToBeBetween(column="enrolled_date", min_value=date(2025, 1, 1)),
            expect.ExpectColumnValuesToMatchRegex(column="student_id", regex=r"^s\d+$"),
            expect.ExpectColumnDistinctValuesToBeInSet(
                column="student_id", value_set=["s1"], severity="warning"
            ),
        ],
    )
    write_suite("enrolments", *suite.to_json_dict()["expectations"])
    del college.options["quality"]  # the folder beside the settings is the default
    assert "expect_column_distinct_values_to_be_in_set (student_id)" in college.succeed("ingest", night=0)

    college.run("INSERT INTO enrolments VALUES ('2025-01', 'ART', '007')")
    output = college.fail("ingest", night=1)
    assert (
        "expect_column_values_to_match_regex (student_id) in enrolments.json is not met by 1 of 81 rows"
        in output
    )
    assert "row_count" not in output
    shown = output + str(college.read("SELECT message, checks FROM core.loads"))
    assert "007" not in shown and "s17" not in shown


@pytest.mark.parametrize(
    ("name", "kind", "arguments", "message"),
    [
        (
            "students",
            "expect_column_values_to_not_be_null",
            {"column": "name"},
            "column name, which students does not",
        ),
        (
            "students",
            "expect_column_mean_to_be_between",
            {"column": "full_name", "min_value": 0},
            "could not run",
        ),
        ("students", "expect_the_unexpected", {}, "is not a Great Expectations suite"),
        ("pupils", "expect_table_row_count_to_equal", {"value": 1}, "not named after a dataset"),
    ],
)
def test_a_check_that_cannot_run_is_not_bad_data(college, write_suite, name, kind, arguments, message):
    write_suite(name, {"type": kind, "kwargs": arguments})
    with pytest.raises(StudpredError, match=message) as failure:
        college.load()
    assert not isinstance(failure.value, HeldBack)


def test_a_suite_applies_to_imports_too(college, write_suite):
    write_suite(
        "students", {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "full_name"}}
    )
    with pytest.raises(HeldBack, match="not met by 1 of 1 rows"):
        load_frames(
            college.warehouse,
            college.settings,
            "file",
            {"students": pd.DataFrame({"student_id": ["1"]})},
            day(0),
        )


def test_results_given_as_fractions_are_named_and_not_loaded(college):
    college.enrol_class()
    college.offer("results")
    college.run("INSERT INTO results SELECT term_code, course_code, student_id, NULL, 0.62 FROM enrolments")
    assert "score is a fraction of 1, but grades and pass marks are out of 100, such as 0.62" in college.fail(
        "check"
    )
    with pytest.raises(HeldBack, match="fraction"):
        college.load()

    # One such score among percentages is one of them, and so is a class's best of 1.
    college.run("UPDATE results SET score = CASE course_code WHEN 'ART' THEN 62 ELSE 1 END")
    college.run("UPDATE results SET score = 0.62 WHERE (course_code, student_id) = ('ART', 's1')")
    college.load()
    assert college.read("SELECT count(*) FROM core.results") == [80]
