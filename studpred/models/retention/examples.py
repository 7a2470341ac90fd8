"""What the retention model knows about each student on a night."""

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import Cuts
from studpred.features.examples import Examples
from studpred.models.early_warning.examples import add_facts
from studpred.models.early_warning.topic import Classes
from studpred.models.retention.courses import load_course_facts
from studpred.models.retention.topics import TOPICS
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame
from studpred.warehouse.planner import join_whole_tables

STUDENT_KEY = ["term_code", "student_id"]
# What a night is without the limits that training sets.
WHOLE_NIGHT = {"share": 1.0, "turn": 0.0, "reads_courses": True}


def load_examples(warehouse: Database, settings: Settings, cuts: Cuts) -> Examples:
    nights = cuts.nights.drop_duplicates(["term_code", "as_of"])
    nights = nights.assign(**{name: value for name, value in WHOLE_NIGHT.items() if name not in nights})
    # Tonight's terms are read together. Training reads a term at a time, which bounds the memory used.
    batch = "as_of" if nights["as_of"].nunique() == 1 else "term_code"
    found = [_load_facts(warehouse, settings, own, cuts) for _, own in nights.groupby(batch)]
    if not any(map(len, found)):
        raise NotEnoughData(f"no students were found to look at by {cuts.as_of}")
    return Examples(pd.concat([rows for rows in found if len(rows)], ignore_index=True))


def _load_facts(warehouse: Database, settings: Settings, nights: pd.DataFrame, cuts: Cuts) -> pd.DataFrame:
    with warehouse.transaction():
        warehouse.execute(
            "retention/nights:create_cohort",
            term_codes=nights["term_code"].tolist(),
            dates=nights["as_of"].dt.date.tolist(),
            shares=nights["share"].tolist(),
            turns=nights["turn"].tolist(),
            seed=settings.training.seed,
        )
        students = Classes(
            warehouse, settings, read_frame(warehouse, "features/cohort:read").set_index("row_id")
        )
        for topic in TOPICS if len(students.rows) else ():
            with join_whole_tables(warehouse):
                students.rows = add_facts(students.rows, topic.load(students))
        warehouse.execute("features/cohort:drop")
    if students.rows.empty:
        return students.rows
    is_read = students.rows["as_of"].isin(nights.loc[nights["reads_courses"], "as_of"])
    return add_facts(
        students.rows, load_course_facts(warehouse, settings, students.rows[is_read], cuts.as_of)
    )
