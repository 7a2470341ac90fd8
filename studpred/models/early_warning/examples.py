"""What the early warning knows about each enrolment on a night."""

from collections.abc import Sequence

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import CLASS_KEY, Cuts, add_other_courses, open_cohort
from studpred.features.examples import Examples
from studpred.models.early_warning.topic import Classes, Topic
from studpred.models.early_warning.topics import TOPICS
from studpred.settings import Settings
from studpred.settings.campus import Grading
from studpred.warehouse.database import Database
from studpred.warehouse.planner import join_whole_tables

# Whole nights are read together until they come to this many classes, which bounds the memory used.
BATCH_CLASSES = 2000


def load_examples(
    warehouse: Database, settings: Settings, cuts: Cuts, topics: Sequence[Topic] = TOPICS
) -> Examples:
    """A student's other courses are read too, so a row is the same whichever rows are asked for with it."""
    nights = add_other_courses(warehouse, cuts)
    sizes = nights.groupby("as_of").size()
    batches = []
    for _, batch in nights.groupby(nights["as_of"].map((sizes.cumsum() - sizes) // BATCH_CLASSES)):
        rows = load_facts(warehouse, settings, Cuts(batch, cuts.as_of), topics)
        if len(rows):
            batches.append(rows.merge(cuts.nights[CLASS_KEY]) if len(nights) > len(cuts.nights) else rows)
    if not any(map(len, batches)):
        raise NotEnoughData(f"no enrolments were found to look at by {cuts.as_of}")
    return Examples(pd.concat(batches).sort_values([*CLASS_KEY, "student_id"], ignore_index=True))


def load_facts(warehouse: Database, settings: Settings, cuts: Cuts, topics: Sequence[Topic]) -> pd.DataFrame:
    with open_cohort(warehouse, cuts) as rows, join_whole_tables(warehouse):
        if rows.empty:
            return rows
        by_class = rows.groupby(CLASS_KEY)
        classes = Classes(
            warehouse,
            settings,
            rows.assign(class_id=by_class.ngroup(), class_size=by_class["day"].transform("size")),
        )
        class_facts = classes.read(
            "topics/class",
            census_days=settings.campus.census_days,
            pass_mark=find_pass_mark(settings.grading),
        )
        classes.rows = add_facts(classes.rows, class_facts.set_index("row_id"))
        for topic in topics:
            classes.rows = add_facts(classes.rows, topic.load(classes))
        return classes.rows.drop(columns="class_id").copy()


def find_pass_mark(grading: Grading) -> float | None:
    if grading.pass_mark is not None:
        return grading.pass_mark
    lowest_scores = [grade.min_score for grade in grading.grades if grade.outcome == "passed"]
    return min(score for score in lowest_scores if score is not None) if any(lowest_scores) else None


def add_facts(rows: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    # Whole numbers become floats too, since whether they hold a NaN must not change their type.
    facts = facts.reindex(rows.index)
    numbers = facts.select_dtypes("number")
    narrow = pd.DataFrame(numbers.to_numpy("float32"), rows.index, numbers.columns, copy=False)
    return pd.concat(
        [rows, narrow, facts.drop(columns=numbers.columns)], axis="columns", verify_integrity=True
    )
