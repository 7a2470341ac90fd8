"""The early warning's nightly features the usual way: `read_sql` of raw events, pandas, then `to_sql`.

    python -m benchmarks.pandas_features AS_OF

checks that they agree with ours, on the simulated campus that STUDPRED_DATABASE_URL and STUDPRED_MOODLE_URL name.
The usual way is given every fair advantage: it reads only the running term's events and only the columns that it
needs, takes its other tables ready cleaned from the warehouse, and shares the steps that we too do in pandas.
"""

import os
import sys
from datetime import date

import numpy as np
import pandas as pd
from sqlalchemy import Engine, create_engine, make_url
from studpred.features.early_warning import RECORD_DAYS, assemble, load_examples
from studpred.features.early_warning_activity import summarise_activity
from studpred.features.early_warning_work import summarise_work

from studpred.features.cohort import ENROLMENT_KEY, OFFERING_KEY, choose_running
from studpred.settings import Settings, load_settings
from studpred.warehouse.database import Database, read_query

PIECE_KEY = [*OFFERING_KEY, "assessment_id"]


def connect(url: str) -> Engine:
    return create_engine(make_url(url).set(drivername="postgresql+psycopg2"))


def write_pandas_features(
    warehouse_url: str, moodle_url: str, settings: Settings, as_of: date
) -> pd.DataFrame:
    """Replaces the table `public.pandas_features`. For a night on which one term is running."""
    warehouse, moodle = connect(warehouse_url), connect(moodle_url)
    night = pd.Timestamp(as_of)

    def read(part: str, engine: Engine = warehouse, **parameters: object) -> pd.DataFrame:
        rows = pd.read_sql(
            read_query(f"../benchmarks/pandas_features:{part}"), engine, params={"as_of": as_of, **parameters}
        )
        return rows.assign(**{name: pd.to_datetime(rows[name]) for name in rows if name.endswith("_date")})

    taken = read("enrolments", record_days=RECORD_DAYS)
    taken["has_left"] = taken["withdrawn_date"] <= night
    taken["has_swapped"] = taken["has_left"] & (
        (taken["withdrawn_date"] - taken["start_date"]).dt.days <= settings.campus.census_days
    )
    running = taken[(taken["end_date"] >= night) & ~(taken["enrolled_date"] > night)]
    is_studying = (
        ~running["has_left"] & ~(running["left_date"] <= night) & (running["outcome"] != "withdrawn")
    )
    cohort = running[is_studying].sort_values(ENROLMENT_KEY, ignore_index=True).rename_axis("row_id")
    (term_code,) = cohort["term_code"].unique()
    rows = cohort[ENROLMENT_KEY].assign(
        as_of=night,
        day=(night - cohort["start_date"]).dt.days,
        length_days=(cohort["end_date"] - cohort["start_date"]).dt.days,
        class_id=cohort.groupby(OFFERING_KEY).ngroup(),
        gradebook_lag_days=0,
    )
    background = cohort[
        ["previous_attempts", "year_of_study", "term_credits", "prior_education", "study_mode"]
    ]
    stayers = running[~running["has_swapped"]].groupby("course_code")["has_left"]
    elapsed = (rows["day"] - settings.campus.census_days).clip(0) / rows["length_days"]

    gradebook = {
        name: read(name, term_code=term_code)
        for name in ("assessments", "submissions", "marks", "extensions")
    }
    runs = read("runs", term_code=term_code)
    zone = settings.campus.time_zone
    since, until = (
        day.tz_localize(zone).timestamp() for day in (runs["from_date"].min(), night + pd.Timedelta(days=1))
    )
    log = read("log", moodle, since=int(since), until=int(until)).merge(runs).merge(read("users"))
    times = pd.to_datetime(log["timecreated"], unit="s", utc=True).dt.tz_convert(zone).dt.tz_localize(None)
    log["age"] = (night - times.dt.normalize()).dt.days

    features = assemble(
        rows,
        [
            background.assign(
                enrolled_day=(cohort["enrolled_date"] - cohort["start_date"]).dt.days,
                class_withdrawals=rows["course_code"].map(stayers.sum()),
                class_exposure=rows["course_code"].map(stayers.size()) * elapsed,
            ),
            rows[["student_id"]].join(count_record(taken, night), on="student_id").drop(columns="student_id"),
            summarise_work(*list_work(rows, night, **gradebook), rows),
            summarise_activity(
                count_events(log, read("activities", term_code=term_code), rows), rows, rows["day"] * 0
            ),
        ],
    )
    features.to_sql("pandas_features", warehouse, schema="public", if_exists="replace", index=False)
    warehouse.dispose()
    moodle.dispose()
    return features


def count_record(taken: pd.DataFrame, night: pd.Timestamp) -> pd.DataFrame:
    has_ended = taken["end_date"] < night
    outcome = taken["outcome"].where(has_ended & (taken["outcome"] != "pending"))
    outcome = outcome.mask(outcome.isna() & taken["has_left"], "withdrawn")
    counts = pd.DataFrame(
        {
            "earlier_courses": has_ended,
            "earlier_failures": has_ended & (outcome != "passed"),
            "courses_left": ~has_ended,
            "earlier_score": taken["score"].where(has_ended),
        }
    )
    by_student = counts[outcome.notna() & ~taken["has_swapped"]].groupby(taken["student_id"])
    return by_student.sum().assign(earlier_score=by_student["earlier_score"].mean())


def list_work(
    rows: pd.DataFrame,
    night: pd.Timestamp,
    assessments: pd.DataFrame,
    submissions: pd.DataFrame,
    marks: pd.DataFrame,
    extensions: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pieces of work in play, and a row for each student and piece."""
    assessments["weight"] /= assessments.groupby(OFFERING_KEY)["weight"].transform("sum")
    in_play = pd.concat(
        [submissions[PIECE_KEY], marks.loc[marks["status"] == "marked", PIECE_KEY]]
    ).drop_duplicates()
    pieces = assessments.merge(in_play).sort_values(
        ["course_code", "due_date", "position"], ignore_index=True
    )
    work = rows[ENROLMENT_KEY].reset_index().merge(pieces.reset_index(names="piece_id"))
    for facts in (submissions, marks, extensions.assign(is_extended=1)):
        work = work.merge(facts, how="left", on=[*PIECE_KEY, "student_id"])
    work = work[~work["status"].isin(["excused", "not_assigned"])]
    has_extension, is_marked = work["is_extended"].notna(), work["status"] == "marked"
    return pieces.assign(as_of=night, source=""), work[["row_id", "piece_id"]].assign(
        due_day=(work["own_due_date"].where(has_extension, work["due_date"]) - night).dt.days,
        has_extension=has_extension,
        submitted_day=(work["submitted_date"] - night).dt.days,
        known_day=(work[["submitted_date", "marked_date"]].max(axis="columns") - night).dt.days,
        mark=(100 * work["score"] / work["max_score"]).where(is_marked).astype("float32"),
        is_done=work["submitted_date"].notna() | is_marked,
    )


def count_events(log: pd.DataFrame, activities: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """For each student and type of activity."""
    age = log["age"]
    windows = {
        "events": 1,
        "month_events": age < 28,
        "previous_month_events": age.between(28, 55),
        "week_events": age < 7,
    }
    items = (
        log.assign(**windows)
        .groupby(["course_id", "userid", "activity_id"], as_index=False)[list(windows)]
        .sum()
    )
    items = items.assign(
        items=1, month_items=items["month_events"] > 0, earlier=items["events"] > items["month_events"]
    )
    now, before = (
        items.groupby(["course_id", "activity_id"])[name].transform("sum")
        for name in ("month_items", "earlier")
    )
    items["freshness"] = items["month_items"] * now / (now + before)
    seats = log.drop_duplicates(["course_id", "userid"])[["course_id", "userid", *ENROLMENT_KEY]]
    seats = seats.merge(rows[ENROLMENT_KEY].reset_index())
    items = items.merge(seats).merge(activities, how="left")
    found = items.groupby(["row_id", "activity_type"], dropna=False, as_index=False)[
        [*windows, "items", "month_items", "freshness"]
    ].sum()
    days = log.loc[age < 63, ["course_id", "userid", "age"]].drop_duplicates().merge(seats)
    day_bits = pd.Series(np.left_shift(1, days["age"].to_numpy())).groupby(days["row_id"]).sum()
    return found.assign(day_bits=day_bits.reindex(found["row_id"], fill_value=0).to_numpy())


def main() -> None:
    url, settings, as_of = (
        os.environ["STUDPRED_DATABASE_URL"],
        load_settings(),
        date.fromisoformat(sys.argv[1]),
    )
    usual = write_pandas_features(url, os.environ["STUDPRED_MOODLE_URL"], settings, as_of)
    with Database(url) as warehouse:
        ours = load_examples(warehouse, settings, choose_running(warehouse, settings, as_of)).rows
    pd.testing.assert_frame_equal(
        usual, ours, check_like=True, check_dtype=False, check_index_type=False, atol=1e-3
    )
    print(f"All {ours.shape[1]} features of {len(ours):,} enrolments agree.")


if __name__ == "__main__":
    main()
