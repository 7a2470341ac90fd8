"""Which nights the retention model learns from and scores, and how its students turned out.

A night is a term and a date, which may lie after the term's end. Its students are those whose latest term that was.
"""

from datetime import date

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import TRAINING_ROWS, Cuts
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# Leavers are few, and records go back further than anything else, so it learns from more than `history_terms`.
HISTORY_YEARS, FEWEST_TERMS = 15, 4
RESULT_ROWS, OTHER_ROWS = 120_000, 100_000
SHARES_OF_TERM = (0.15, 0.45, 0.75, 1.0)
DAYS_AFTER_RESULTS = (30, 90, 180)
# Steps of this size around a circle never bunch, so neighbouring nights take different students.
GOLDEN_TURN = 0.618


def choose_scoring(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    return Cuts(read_frame(warehouse, "retention/nights:open_terms", as_of=as_of), as_of)


def choose_training(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    """A large campus gives each night a `share` of its students, and `reads_courses` only in its latest terms."""
    terms = read_frame(
        warehouse, "retention/nights:closed_terms", as_of=as_of, history_days=365 * HISTORY_YEARS
    )
    if terms.empty:
        raise NotEnoughData(
            f"by {as_of} no term's leavers were known. That takes all students' enrolments for the term, and for "
            "the 300 days after it"
        )
    students_since = terms["student_count"].cumsum() - terms["student_count"]
    terms = terms[(students_since < RESULT_ROWS) | (terms.index < FEWEST_TERMS)]
    course_rows = len(SHARES_OF_TERM) * terms["enrolment_count"]
    is_recent = terms.index < settings.training.history_terms
    terms = terms.assign(reads_courses=is_recent & (course_rows.cumsum() - course_rows < TRAINING_ROWS))

    start, end, results = terms["start_date"], terms["end_date"], terms["results_date"]
    others = [(start + share * (end - start)).dt.floor("D") for share in SHARES_OF_TERM]
    others += [results + pd.Timedelta(days=days) for days in DAYS_AFTER_RESULTS]
    student_count = terms["student_count"].sum()
    # The night on which the results were in teaches most. On the others, a student's record is much the same.
    nights = [terms.assign(as_of=results, turn=0.0, share=min(RESULT_ROWS / student_count, 1))]
    share = min(OTHER_ROWS / (len(others) * student_count), 1)
    nights += [
        terms.assign(as_of=day, turn=step * GOLDEN_TURN % 1, share=share) for step, day in enumerate(others)
    ]
    chosen = pd.concat(nights, ignore_index=True).drop_duplicates(["term_code", "as_of"])
    return Cuts(chosen[["term_code", "as_of", "turn", "share", "reads_courses"]], as_of)


def load_labels(warehouse: Database, settings: Settings, as_of: date) -> pd.DataFrame:
    return read_frame(warehouse, "retention/nights:labels", as_of=as_of)
