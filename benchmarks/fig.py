"""The production grade forecast on OULAD and the Western gradebook, beside the paper's matchers and regression.

    python -m benchmarks.fig DATA_FOLDER

The baselines are built straight from the published files, so they also check the rows and grades of production.
"""

import argparse
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import load_public_data
from benchmarks.support import open_scratch_warehouse, print_markdown
from studpred.features.cohort import Cuts, choose_running
from studpred.features.examples import Examples
from studpred.models.fig import FAMILY, compute_log_losses
from studpred.models.fig.matching import average_by_category, retrieve_best
from studpred.pipeline.examples import load_training
from studpred.pipeline.import_files import import_file
from studpred.settings import Settings, load_settings
from studpred.sources.files.options import Options
from studpred.sources.oulad import MARKING_DAYS
from studpred.warehouse.database import Database
from tests.support import query

# Each course's earlier offering, and the later one that is forecast.
PAIRS = {
    "AAA": ("2013J", "2014J"),
    "BBB": ("2013B", "2014B"),
    "DDD": ("2013J", "2014J"),
    "FFF": ("2013J", "2014J"),
}
STARTS = {"2014B": date(2014, 2, 1), "2014J": date(2014, 10, 1)}
DAYS = (34, 64, 94, 124)
HEADLINE_DAY = 94
PRODUCTION, REGRESSION = "production", "logistic regression"
# Each method's `distribution` over grades, by student.
Forecasts = dict[str, pd.Series]


def forecast_with_baselines(
    past: pd.DataFrame, grades: pd.Series, marks: pd.DataFrame, kinds: list[str]
) -> Forecasts:
    """Both tables are students × assessments, from 0 to 1, with NaN for no mark."""
    one_hot, weights = pd.get_dummies(grades), np.ones(len(kinds))
    tables = [table.fillna(0).to_numpy() for table in (marks, past)]
    means = [average_by_category(table, np.array(kinds), weights) for table in tables]
    found = {
        "the paper's item matcher": retrieve_best(tables[0], tables[1], one_hot.to_numpy(), weights)[0],
        "the paper's category matcher": retrieve_best(
            means[0][0], means[1][0], one_hot.to_numpy(), means[0][1]
        )[0],
        "the commonest grade": np.tile(one_hot.mean(), (len(marks), 1)),
    }
    flagged = [np.hstack([table.fillna(0), table.isna()]) for table in (marks, past)]
    for name, (inputs, past_inputs) in (
        (REGRESSION, tables),
        (f"{REGRESSION}, with flags for no mark", flagged),
    ):
        regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        found[name] = regression.fit(past_inputs, grades).predict_proba(inputs)
    return {
        name: pd.Series(pd.DataFrame(shares, columns=one_hot.columns).to_dict("records"), marks.index)
        for name, shares in found.items()
    }


def forecast_with_production(
    training: Examples, labels: pd.DataFrame, test: Examples, settings: Settings, key: list[str]
) -> Forecasts:
    methods = {PRODUCTION: FAMILY.model, "production without neighbours": FAMILY.baseline}
    return {
        name: method.fit(training.select(labels.index), labels, settings)
        .report(test)
        .join(test.rows["day"])
        .set_index(key)["distribution"]
        for name, method in methods.items()
    }


def measure(forecasts: pd.DataFrame, grades: pd.Series) -> pd.DataFrame:
    """Each method's means, and the standard error of its gap to production, student by student."""
    truth, hits, losses = grades.to_frame("grade"), {}, {}
    for name, distributions in forecasts.loc[grades.index].items():
        hits[name] = distributions.map(lambda shares: max(shares, key=shares.get)) == grades
        losses[name] = compute_log_losses(distributions.to_frame("distribution"), truth)
    columns = {}
    for title, scores in (
        ("share correct", pd.DataFrame(hits, dtype=float)),
        ("log loss", pd.DataFrame(losses)),
    ):
        columns[title] = scores.mean()
        columns[f"± of the gap in {title}"] = scores.sub(scores[PRODUCTION], axis=0).sem().drop(PRODUCTION)
    return pd.DataFrame(columns, forecasts.columns).rename_axis("method")


def read_tutor_marks(files: dict[str, pd.DataFrame], code: str, term_code: str, day: int) -> pd.DataFrame:
    """Students registered on that day: `grade`, then the marks they had for each tutor-marked piece then due."""
    people, plan = (
        files[name].groupby(["code_module", "code_presentation"]).get_group((code, term_code))
        for name in ("people", "plan")
    )
    people = people[~(people["date_registration"] > day) & ~(people["date_unregistration"] <= day)]
    items = plan[(plan["assessment_type"] == "TMA") & (plan["date"] <= day)].sort_values("date")[
        "id_assessment"
    ]
    work = files["work"][files["work"]["id_assessment"].isin(items)]
    work = work[work["date_submitted"] + MARKING_DAYS * (1 - work["is_banked"]) <= day]
    marks = work.pivot(index="id_student", columns="id_assessment", values="score").reindex(
        people["id_student"], columns=items
    )
    table = pd.concat([people.set_index("id_student")["final_result"].rename("grade"), marks / 100], axis=1)
    return table.set_axis(pd.MultiIndex.from_product([[day], [code], table.index.astype(str)]))


def forecast_oulad_baselines(folder: Path) -> pd.DataFrame:
    """By day, course and student: the true `grade`, and each baseline's forecast."""
    names = {
        "info": "studentInfo",
        "dates": "studentRegistration",
        "plan": "assessments",
        "work": "studentAssessment",
    }
    files = {
        key: pd.read_csv(next(folder.glob(f"{name}.csv*")), na_values="?") for key, name in names.items()
    }
    files["people"], pieces = files["info"].merge(files["dates"]), []
    for day in DAYS:
        for code, terms in PAIRS.items():
            past, later = (read_tutor_marks(files, code, term_code, day) for term_code in terms)
            count = min(past.shape[1], later.shape[1]) - 1
            tables = past.iloc[:, 1 : count + 1], past["grade"], later.iloc[:, 1 : count + 1]
            pieces.append(
                pd.DataFrame(forecast_with_baselines(*tables, ["TMA"] * count)).assign(grade=later["grade"])
            )
    return pd.concat(pieces)


def forecast_oulad(warehouse: Database, *, is_restricted: bool) -> pd.DataFrame:
    """If restricted, production learns from no offering that the baselines do not."""
    settings, pieces = Settings(), []
    for term_code, start in STARTS.items():
        pairs = {code: earlier for code, (earlier, later) in PAIRS.items() if later == term_code}
        training, labels = load_training(warehouse, settings, FAMILY, start)
        if is_restricted:
            labels = labels[labels["term_code"] == labels["course_code"].map(pairs)]
        nights = pd.concat(choose_running(warehouse, settings, start + timedelta(day)).nights for day in DAYS)
        nights = nights[(nights["term_code"] == term_code) & nights["course_code"].isin(list(pairs))]
        test = FAMILY.load(warehouse, settings, Cuts(nights, start + timedelta(DAYS[-1])))
        key = ["day", "course_code", "student_id"]
        pieces.append(pd.DataFrame(forecast_with_production(training, labels, test, settings, key)))
    return pd.concat(pieces)


def report_oulad(warehouse: Database, folder: Path) -> None:
    baselines = forecast_oulad_baselines(folder)
    grades = baselines.pop("grade")
    as_served = forecast_oulad(warehouse, is_restricted=False)[PRODUCTION].rename(
        "production, all marks and history"
    )
    query(warehouse, "DELETE FROM core.assessments WHERE category <> 'TMA'")
    ours = forecast_oulad(warehouse, is_restricted=True)
    if set(ours.index) != set(grades.index):
        raise SystemExit("Production and the baselines did not forecast the same students.")
    forecasts = pd.concat([table.reindex(grades.index) for table in (ours, as_served, baselines)], axis=1)
    by_day = {day: measure(forecasts, own) for day, own in grades.groupby(level=0)}
    print_markdown(f"OULAD, day {HEADLINE_DAY}, {len(grades[HEADLINE_DAY]):,} students", by_day[HEADLINE_DAY])
    print_by_stage("OULAD, by day: share correct / log loss", by_day)


def report_western(warehouse: Database, settings: Settings, folder: Path) -> None:
    """There is one offering, so the split is by student: eight folds, one for each student who failed."""
    sheet = pd.read_csv(folder / "marks.csv", index_col="Student ID")
    grades, dates = sheet["Class"], load_public_data.WESTERN_DATES
    training, labels = load_training(warehouse, settings, FAMILY, date(2020, 1, 1))
    stages = {}
    for count in (2, 3, 4):
        titles = list(dates)[:count]
        night, marks = date.fromisoformat(dates[titles[-1]]) + timedelta(1), sheet[titles] / 100
        test = FAMILY.load(warehouse, settings, choose_running(warehouse, settings, night))
        kinds, pieces = [title.split("0")[0] for title in titles], []
        for known, unseen in StratifiedKFold(8, shuffle=True, random_state=0).split(sheet, grades):
            own = labels[labels["student_id"].isin(sheet.index[known])]
            found = forecast_with_production(training, own, test, settings, ["student_id"])
            found |= forecast_with_baselines(marks.iloc[known], grades.iloc[known], marks.iloc[unseen], kinds)
            pieces.append(pd.DataFrame(found, sheet.index[unseen]))
        stages[f"{count} of {len(dates)} marks"] = measure(pd.concat(pieces), grades)
    print_by_stage(f"Western, {len(sheet)} students: share correct / log loss", stages)


def print_by_stage(title: str, stages: dict) -> None:
    cell = "{0[share correct]:.1%} / {0[log loss]:.3f}".format
    print_markdown(title, pd.DataFrame({stage: table.apply(cell, axis=1) for stage, table in stages.items()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_folder", type=Path, help="holds oulad/ and western-gradebook/")
    data = parser.parse_args().data_folder
    with open_scratch_warehouse() as warehouse:
        import_file(warehouse, Settings(), "oulad", data / "oulad", Options())
        report_oulad(warehouse, data / "oulad")
    with open_scratch_warehouse() as warehouse, tempfile.TemporaryDirectory() as folder:
        variables = load_public_data.load("western-gradebook", data, Path(folder), warehouse.url)
        report_western(
            warehouse, load_settings(Path(variables["STUDPRED_CONFIG"])), data / "western-gradebook"
        )


if __name__ == "__main__":
    main()
