"""Each student's marks so far, the whole records of past students, and final grades."""

from datetime import date

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import Cuts, choose_past_nights, load_outcomes, open_cohort
from studpred.features.coursework import load_coursework
from studpred.features.examples import Examples
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame
from studpred.warehouse.planner import join_whole_tables


class TrainingCuts(Cuts):
    """Nights to learn from. Only these may show undated marks early, so scoring and backtests never do."""


def choose_training(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    return TrainingCuts(choose_past_nights(warehouse, settings, as_of).nights, as_of)


def load_examples(warehouse: Database, settings: Settings, cuts: Cuts) -> Examples:
    """Beside each night's coursework, the details hold the records of offerings that had ended by the cut-off.

    Those are what a case library is made of. Only fitting reads them, and only for the students it was given.
    """
    undated_as_of = cuts.as_of if isinstance(cuts, TrainingCuts) else None
    if not warehouse.fetch_value("features/fig:has_marks", as_of=cuts.as_of):
        raise NotEnoughData(f"no marks had been given by {cuts.as_of}")
    with open_cohort(warehouse, cuts) as cohort:
        if cohort.empty:
            raise NotEnoughData(f"there is no course with students to learn from or to score on {cuts.as_of}")
        examples = load_coursework(warehouse, cohort, undated_as_of)
        with join_whole_tables(warehouse):
            warehouse.execute("features/fig:create_cases", as_of=cuts.as_of)
            cases = read_frame(warehouse, "features/fig:cases")
            work = read_frame(warehouse, "features/fig:case_work", as_of=cuts.as_of)
        plan = read_frame(warehouse, "features/fig:case_plan")
        warehouse.execute("features/fig:drop_cases")
    records = {
        "cases": cases.assign(has_rows=cases["student_id"].isin(examples.rows["student_id"].unique())),
        "case_plan": plan,
        "case_work": work.sort_values("case_id", ignore_index=True),
    }
    return Examples(examples.rows, examples.details | records)


def name_withdrawal(warehouse: Database, settings: Settings, as_of: date) -> str:
    codes = [grade.code for grade in settings.grading.grades if grade.outcome == "withdrawn"]
    return warehouse.fetch_value("features/fig:withdrawal_grade", as_of=as_of) or [*codes, "withdrawn"][0]


def load_grades(warehouse: Database, settings: Settings, as_of: date) -> pd.DataFrame:
    """The outcomes, each with a `grade`. Where the institution gave none, the outcome stands for it."""
    outcomes = load_outcomes(warehouse, settings, as_of)
    names = outcomes["outcome"].replace("withdrawn", name_withdrawal(warehouse, settings, as_of))
    return outcomes.assign(grade=outcomes["grade"].fillna(names))
