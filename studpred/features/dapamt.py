"""One row per student, term and night: profile, courses, earlier terms, and the term's days so far."""

from datetime import date

import numpy as np
import pandas as pd
from psycopg2 import sql

from studpred.errors import NotEnoughData
from studpred.features.cohort import Cuts, open_cohort
from studpred.features.examples import Examples
from studpred.features.streams import RECENT_DAYS, Streams
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame
from studpred.warehouse.planner import join_whole_tables

STUDENT_TERM_KEY = ["term_code", "student_id"]
TASKS = ["average", "loans", "failed_courses"]  # in the paper's order
NIGHTS_PER_TERM = 8
TRAINING_ENROLMENTS = 60_000


def choose_training(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    """Nights of finished terms. On a large campus, a sample of the offerings stands for its students."""
    nights = read_frame(
        warehouse,
        "features/dapamt:past_nights",
        as_of=as_of,
        history_terms=settings.training.history_terms,
        nights_per_term=NIGHTS_PER_TERM,
    ).sample(frac=1, random_state=settings.training.seed)
    sizes = nights.pop("student_count")
    return Cuts(nights[sizes.cumsum() - sizes < TRAINING_ENROLMENTS].sort_index(), as_of)


def choose_day(warehouse: Database, term_codes: list[str], day: int, as_of: date) -> Cuts:
    return Cuts(read_frame(warehouse, "features/dapamt:term_nights", term_codes=term_codes, day=day), as_of)


def load_examples(warehouse: Database, settings: Settings, cuts: Cuts) -> Examples:
    streams, term_codes = list(settings.outlook.streams), cuts.nights["term_code"].unique().tolist()
    with open_cohort(warehouse, cuts) as cohort, join_whole_tables(warehouse):
        if cohort.empty:
            raise NotEnoughData(f"there is no term with students to learn from or to score on {cuts.as_of}")
        warehouse.execute("features/dapamt:create", term_codes=term_codes)
        rows = read_frame(
            warehouse,
            "features/dapamt:rows",
            has_moodle="moodle" in streams,
            recent_days=RECENT_DAYS,
            term_codes=term_codes,
        ).set_index("row_id")
        dates = {
            "first_date": (rows["as_of"] - pd.to_timedelta(rows["day"], "D")).min().date(),
            "last_date": rows["as_of"].max().date(),
        }
        events = read_frame(
            warehouse, "features/dapamt:events", streams=streams, term_codes=term_codes, **dates
        )
        coverage = read_frame(warehouse, "features/dapamt:coverage", **dates)
        history = read_totals(warehouse, warehouse.render("features/dapamt:ask_history"))
        warehouse.execute("features/dapamt:drop")
    details = {
        "events": events.sort_values(["series_id", "day", "channel"], ignore_index=True),
        "coverage": coverage,
        "history": history[["row_id", *TASKS]],  # oldest term first
    }
    return Examples(rows.join(Streams(Examples(rows, details)).summarise()), details)


def load_labels(warehouse: Database, settings: Settings, as_of: date) -> pd.DataFrame:
    """Each task is null where it is not known. So is `is_on_probation`, when neither of its causes is."""
    labels = read_totals(warehouse, warehouse.render("features/dapamt:ask_labels", as_of=as_of))
    labels = labels.dropna(subset=TASKS, how="all").drop(columns="row_id")
    rule = settings.probation
    is_met = (labels["average"] < rule.average_below) | (labels["failed_courses"] >= rule.failed_courses)
    is_known = labels[["average", "failed_courses"]].notna().any(axis=1)
    return labels.assign(is_on_probation=np.where(is_known, is_met, np.nan))


def read_totals(warehouse: Database, asked: str) -> pd.DataFrame:
    with join_whole_tables(warehouse):
        return read_frame(warehouse, "features/dapamt:totals", asked=sql.SQL(asked))
