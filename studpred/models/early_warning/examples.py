"""What the early warning knows about each enrolment on a night."""

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import OFFERING_KEY, Cuts, open_cohort
from studpred.features.examples import Examples
from studpred.models.early_warning.topic import Classes
from studpred.models.early_warning.topics import TOPICS
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.planner import join_whole_tables


def load_examples(warehouse: Database, settings: Settings, cuts: Cuts) -> Examples:
    batches = [
        load_facts(warehouse, settings, Cuts(nights, cuts.as_of))
        for _, nights in cuts.nights.groupby("term_code")
    ]
    if not any(map(len, batches)):
        raise NotEnoughData(f"no enrolments were found to look at by {cuts.as_of}")
    return Examples(pd.concat([rows for rows in batches if len(rows)], ignore_index=True))


def load_facts(warehouse: Database, settings: Settings, cuts: Cuts) -> pd.DataFrame:
    with open_cohort(warehouse, cuts) as rows, join_whole_tables(warehouse):
        if rows.empty:
            return rows
        by_class = rows.groupby([*OFFERING_KEY, "as_of"])
        classes = Classes(
            warehouse,
            settings,
            rows.assign(class_id=by_class.ngroup(), class_size=by_class["day"].transform("size")),
        )
        withdrawals = classes.read("topics/withdrawals", census_days=settings.campus.census_days)
        classes.rows = add_facts(classes.rows, withdrawals.set_index("row_id"))
        for topic in TOPICS:
            classes.rows = add_facts(classes.rows, topic.load(classes))
        return classes.rows.drop(columns="class_id").copy()


def add_facts(rows: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    # Whole numbers become floats too, since whether they hold a NaN must not change their type.
    facts = facts.reindex(rows.index)
    narrow = facts.astype(dict.fromkeys(facts.select_dtypes("number"), "float32"))
    return pd.concat([rows, narrow.copy()], axis="columns", verify_integrity=True)
