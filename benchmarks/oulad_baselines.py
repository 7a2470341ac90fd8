"""What a university could pick instead of the early warning, built straight from OULAD's files.

Nothing here goes through studpred, so the rows and labels are also an independent check on its own.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

OFFERING = ["code_presentation", "code_module"]
ENROLMENT = [*OFFERING, "id_student"]
KEY = ["term_code", "course_code", "student_id", "day"]
ATTRIBUTES = ["module", "gender", "region", "highest_education", "imd_band", "age_band", "disability"]
START_MONTHS = {"B": 2, "J": 10}
MARKING_DAYS, RECENT_DAYS, EARLY_DAY = 14, 30, 4
TUNED = {
    "n_estimators": 400,
    "learning_rate": 0.02,
    "num_leaves": 10,
    "min_child_samples": 50,
    "colsample_bytree": 0.4,
    "subsample": 0.8,
    "subsample_freq": 1,
}


def read_file(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(next(folder.glob(f"{name}.csv*")), na_values="?")


def list_training_terms(folder: Path) -> dict[str, list[str]]:
    """For each term that has any, the terms that had ended before it began."""
    lengths = read_file(folder, "courses").groupby("code_presentation")["module_presentation_length"].max()
    starts = pd.Series(
        {code: pd.Timestamp(int(code[:4]), START_MONTHS[code[4]], 1) for code in lengths.index}
    )
    ends = starts + pd.to_timedelta(lengths, unit="D")
    return {code: list(ends.index[ends < start]) for code, start in starts.items() if (ends < start).any()}


def build_tables(folder: Path, days: list[int]) -> Iterator[tuple[int, pd.DataFrame]]:
    """For each day, a row for every student still registered."""
    people = read_file(folder, "studentInfo").merge(read_file(folder, "studentRegistration"))
    people = people.assign(module=people["code_module"]).astype(dict.fromkeys(ATTRIBUTES, "category"))
    people["is_at_risk"] = people.pop("final_result").isin(["Fail", "Withdrawn"]).astype(int)
    sites = read_file(folder, "vle")[[*OFFERING, "id_site", "activity_type"]]
    clicks = read_file(folder, "studentVle").merge(sites)
    work = read_file(folder, "studentAssessment").merge(read_file(folder, "assessments"))
    is_marked_at_once = (work["assessment_type"] == "CMA") | (work["is_banked"] == 1)
    work["date_marked"] = work["date_submitted"] + MARKING_DAYS * ~is_marked_at_once
    work["lateness"] = work["date_submitted"] - work["date"]
    for day in days:
        rows = people[~(people["date_registration"] > day) & ~(people["date_unregistration"] <= day)]
        rows = rows.drop(columns="date_unregistration").set_index(ENROLMENT)
        seen = clicks[clicks["date"] <= day]
        handed = work[work["date_submitted"] <= day].groupby(ENROLMENT)
        marks = work[work["date_marked"] <= day].groupby(ENROLMENT)["score"]
        by_type = seen.groupby([*ENROLMENT, "activity_type"])["sum_click"].sum().unstack().add_prefix("type_")
        counts = by_type.reindex(rows.index).assign(
            total=seen.groupby(ENROLMENT)["sum_click"].sum(),
            recent=seen[seen["date"] > day - RECENT_DAYS].groupby(ENROLMENT)["sum_click"].sum(),
            early=seen[seen["date"] <= EARLY_DAY].groupby(ENROLMENT)["sum_click"].sum(),
            distinct=seen.groupby(ENROLMENT)["id_site"].nunique(),
            submissions=handed.size(),
        )
        yield (
            day,
            rows.join(counts.fillna(0)).assign(
                mean_mark=marks.mean(), lowest_mark=marks.min(), lateness=handed["lateness"].mean()
            ),
        )


def predict_baselines(folder: Path, days: list[int]) -> pd.DataFrame:
    """By `KEY`: `is_at_risk`, and a column for each baseline. One model is fitted for each term and day."""
    cells = []
    for day, table in build_tables(folder, days):
        is_at_risk = table.pop("is_at_risk")
        percentiles = table.filter(like="type_").groupby(OFFERING).rank(pct=True)
        methods = {
            "Logistic regression on activity": (LogisticRegression(max_iter=1000), percentiles),
            "Default LightGBM": (LGBMClassifier(verbose=-1, random_state=0, n_jobs=1), table),
            "Tuned LightGBM": (LGBMClassifier(verbose=-1, random_state=0, n_jobs=1, **TUNED), table),
        }
        terms = table.index.get_level_values("code_presentation")
        for term_code, earlier in list_training_terms(folder).items():
            training, test = np.isin(terms, earlier), terms == term_code
            cell = is_at_risk[test].to_frame().assign(day=day)
            for name, (model, inputs) in methods.items():
                cell[name] = model.fit(inputs[training], is_at_risk[training]).predict_proba(inputs[test])[
                    :, 1
                ]
            cells.append(cell.rename_axis(KEY[:3]).reset_index())
    return pd.concat(cells).astype({"student_id": str}).set_index(KEY)
