"""What the early warning knows about each enrolment on a night: plain facts, in their own units."""

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import OFFERING_KEY, Cuts, load_cohort
from studpred.features.coursework import join_whole_tables
from studpred.features.early_warning_activity import load_activity
from studpred.features.early_warning_standing import compute_standing
from studpred.features.early_warning_work import load_work
from studpred.features.examples import Examples
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

RECORD_DAYS = 730
# A class has marks once this share of it has any. The first few say more about the marker's pile.
MARKED_SHARE = 0.1
# A reason quotes a figure for the class only if this many other students are behind it.
FEWEST_QUOTED = 5


def load_examples(warehouse: Database, settings: Settings, cuts: Cuts) -> Examples:
    """`class_id` numbers each offering on each night. A missing value is NaN, never zero."""
    cohort = load_cohort(warehouse, cuts)
    if cohort.empty:
        raise NotEnoughData(f"no enrolments were found to look at by {cuts.as_of}")
    cohort["class_id"] = cohort.groupby([*OFFERING_KEY, "as_of"]).ngroup()
    gradebook_date = warehouse.fetch_value("features/early_warning:gradebook_date", as_of=cuts.as_of)
    lag = cohort["as_of"] - pd.Timestamp(gradebook_date or cuts.as_of)
    cohort["gradebook_lag_days"] = lag.dt.days.clip(lower=0)
    with join_whole_tables(warehouse):
        terms = [
            load_term(warehouse, settings, str(code), rows) for code, rows in cohort.groupby("term_code")
        ]
    return Examples(pd.concat(terms).sort_index())


def load_term(warehouse: Database, settings: Settings, term_code: str, rows: pd.DataFrame) -> pd.DataFrame:
    recent_terms = warehouse.fetch_value(
        "features/early_warning:recent_terms",
        first_night=rows["as_of"].min().date(),
        last_night=rows["as_of"].max().date(),
        record_days=RECORD_DAYS,
    )
    background = read_frame(warehouse, "features/early_warning:background", term_code=term_code)
    record = read_frame(
        warehouse,
        "features/early_warning:record",
        term_code=term_code,
        recent_terms=recent_terms,
        record_days=RECORD_DAYS,
        census_days=settings.campus.census_days,
    )
    class_key = ["course_code", "as_of"]
    withdrawals = read_frame(
        warehouse,
        "features/early_warning:withdrawals",
        term_code=term_code,
        census_days=settings.campus.census_days,
    )
    parts = [
        rows[class_key].join(withdrawals.set_index(class_key), on=class_key).drop(columns=class_key),
        background.set_index("row_id"),
        record.set_index("row_id"),
        load_work(warehouse, term_code, rows),
        load_activity(warehouse, term_code, rows),
    ]
    return assemble(rows, parts)


def assemble(rows: pd.DataFrame, parts: list[pd.DataFrame]) -> pd.DataFrame:
    # Whole numbers become floats too, since whether they hold a NaN must not change their type.
    rows = pd.concat([rows, *(narrow(part.reindex(rows.index)) for part in parts)], axis="columns").copy()
    classes = rows["class_id"]
    return rows.assign(
        class_credits=rows["term_credits"].groupby(classes).transform("median"),
        has_marks=rows["mark_count"].notna().groupby(classes).transform("mean") >= MARKED_SHARE,
        enrolled_standing=compute_standing(rows["enrolled_day"], classes).astype("float32"),
        **summarise_other_courses(rows),
    )


def narrow(part: pd.DataFrame) -> pd.DataFrame:
    return part.astype(dict.fromkeys(part.select_dtypes("number"), "float32"))


def summarise_other_courses(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Means, and the count of missed work, over the student's other courses on the same night."""
    own = rows[["missed_share", "missed_count", "mark_standing", "month_events_standing"]]
    gap = rows["mean_mark"] - rows["class_mean_mark"]
    own = own.assign(mark_gap=gap.where(rows["fewest_class_marks"] > FEWEST_QUOTED))
    by_student = own.groupby(rows.groupby(["student_id", "as_of"]).ngroup())
    others = by_student.transform("count") - own.notna()
    sums = (by_student.transform("sum") - own.fillna(0)).where(others > 0)
    summary = narrow((sums / others).assign(missed_count=sums["missed_count"]))
    return {f"other_{name}": summary[name] for name in own}
