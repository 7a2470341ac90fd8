"""What a university could build instead, straight from a campus's files: one model for each day, on raw figures.

Nothing here goes through studpred, so the rows and labels are also an independent check on its own.
"""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

OFFERING = ["term_code", "course_code"]
ENROLMENT = [*OFFERING, "student_id"]
KEY = [*ENROLMENT, "day"]
LOGISTIC, BOOSTED = "Logistic regression", "Boosted trees"
RECENT_DAYS = 14


def read_campus(folder: Path) -> dict[str, pd.DataFrame]:
    """Each file, with its term's `start_date` and `end_date` where it names a term."""
    tables = {
        path.stem: pd.read_csv(path, dtype=dict.fromkeys(ENROLMENT, str)) for path in folder.glob("*.csv")
    }
    for name, table in tables.items():
        if "term_code" in table and name != "terms":
            table = table.merge(tables["terms"])
        dates = {
            column: pd.to_datetime(table[column]) for column in table if column.endswith(("_date", "_at"))
        }
        tables[name] = table.assign(**dates)
    return tables


def build_table(campus: dict[str, pd.DataFrame], day: int) -> pd.DataFrame:
    """A row for each enrolment, with what was known on that day of its term."""

    def cut(name: str, column: str) -> pd.DataFrame:
        age = day - (campus[name][column] - campus[name]["start_date"]).dt.days
        return campus[name].assign(age=age)[age >= 0]

    rows = campus["results"].set_index(ENROLMENT)
    table = (rows["outcome"] != "passed").astype(int).to_frame("is_at_risk")
    if "activity" in campus:
        events = cut("activity", "occurred_at").merge(campus["activities"])
        events["event_count"] = events.get("event_count", 1)
        counts = events.pivot_table("event_count", ENROLMENT, "activity_type", "sum").assign(
            total=events.groupby(ENROLMENT)["event_count"].sum(),
            recent=events[events["age"] < RECENT_DAYS].groupby(ENROLMENT)["event_count"].sum(),
            active_days=events.groupby(ENROLMENT)["age"].nunique(),
        )
        table = table.join(counts.reindex(table.index).fillna(0))
    if "submissions" in campus:
        table["submissions"] = cut("submissions", "submitted_date").groupby(ENROLMENT).size()
        table["submissions"] = table["submissions"].fillna(0)
    if "marks" in campus:
        marks = cut("marks", "known_date").merge(campus["assessments"])
        shares = marks.assign(share=marks["score"] / marks["max_score"]).groupby(ENROLMENT)["share"]
        table = table.join(shares.agg(["count", "mean", "min"]).add_prefix("mark_"))
        by_student = table["mark_mean"].groupby(["term_code", "student_id"])
        others = by_student.transform("count") - table["mark_mean"].notna()
        table["other_marks"] = (by_student.transform("sum") - table["mark_mean"].fillna(0)) / others.where(
            others > 0
        )
        # As a gradebook's running total has it: by weight, with a zero for what classmates have a mark for.
        pieces = (
            marks.drop_duplicates([*OFFERING, "assessment_id"])
            .groupby(OFFERING)["weight"]
            .agg(["size", "sum"])
        )
        pieces = table[[]].join(pieces, on=OFFERING)
        points = marks.assign(points=marks["weight"] * marks["score"] / marks["max_score"]).groupby(ENROLMENT)
        table["running_total"] = points["points"].sum().reindex(table.index, fill_value=0) / pieces["sum"]
        table["missing_marks"] = pieces["size"] - table.pop("mark_count").fillna(0)
    return table.join(summarise_records(campus["results"]), on=["term_code", "student_id"])


def summarise_records(results: pd.DataFrame) -> pd.DataFrame:
    """For each term and student, their results of all earlier terms and of the last one."""
    past = results.reindex(columns=["student_id", "known_date", "score"]).assign(
        failed=results["outcome"] != "passed"
    )
    pairs = results[["term_code", "student_id", "start_date"]].drop_duplicates().merge(past)
    pairs = pairs[pairs["known_date"] < pairs["start_date"]]
    key = ["term_code", "student_id"]
    last = pairs[pairs["known_date"] == pairs.groupby(key)["known_date"].transform("max")]
    figures = {"courses": ("failed", "size"), "failed": ("failed", "mean"), "score": ("score", "mean")}
    return (
        pairs.groupby(key)
        .agg(**figures)
        .join(last.groupby(key).agg(**figures), rsuffix="_last")
        .astype(float)
    )


def predict_baselines(folder: Path, term_codes: list[str], days: list[int]) -> pd.DataFrame:
    """By `KEY`: `is_at_risk`, and a column for each baseline."""
    campus, cells = read_campus(folder), []
    terms = campus["terms"].set_index("term_code")
    methods = {
        LOGISTIC: make_pipeline(
            SimpleImputer(add_indicator=True), StandardScaler(), LogisticRegression(max_iter=1000)
        ),
        BOOSTED: GridSearchCV(
            HistGradientBoostingClassifier(
                learning_rate=0.05, min_samples_leaf=10, early_stopping=False, random_state=0
            ),
            {"max_depth": [1, 2, 3], "max_iter": [40, 120]},
            scoring="neg_log_loss",
            cv=StratifiedKFold(3, shuffle=True, random_state=0),
        ),
    }
    for day in days:
        table = build_table(campus, day)
        is_at_risk, row_terms = table.pop("is_at_risk"), table.index.get_level_values("term_code")
        for term_code in term_codes:
            training = row_terms.isin(terms.index[terms["end_date"] < terms.loc[term_code, "start_date"]])
            inputs = table.loc[:, table[training].notna().any()]
            # Before the first mark or result there may be nothing to go on, and the usual rate is all it can say.
            inputs = inputs.assign(constant=0)
            cell = is_at_risk[row_terms == term_code].to_frame().assign(day=day)
            for name, model in methods.items():
                model.fit(inputs[training], is_at_risk[training])
                cell[name] = model.predict_proba(inputs[row_terms == term_code])[:, 1]
            cells.append(cell.reset_index())
    return pd.concat(cells).set_index(KEY)
