"""Which students are looked at, on which nights.

A training example is a past night replayed. An offering that ran from 1 October, cut at 4 November, gives
one row per student still enrolled on day 34, holding what was known by the end of that day. Tonight's
scoring is the same query with tonight's date.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame
from studpred.warehouse.planner import join_whole_tables

OFFERING_KEY = ["term_code", "course_code"]
ENROLMENT_KEY = [*OFFERING_KEY, "student_id"]
CLASS_KEY = [*OFFERING_KEY, "as_of"]
NIGHTS_PER_TERM = 10
FEWEST_NIGHTS = 6
TRAINING_ROWS = 200_000


@dataclass(frozen=True)
class Cuts:
    nights: pd.DataFrame  # term_code, course_code, as_of
    as_of: date  # no night is later than this


def choose_running(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    return Cuts(read_frame(warehouse, "features/cohort:running", as_of=as_of), as_of)


def choose_past_nights(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    """Nights of finished offerings. A large campus gets fewer for each offering, but always at least one."""
    nights = _list_past_nights(warehouse, settings, as_of)
    share = TRAINING_ROWS / max(nights.pop("student_count").sum(), 1)
    draws = nights.assign(draw=np.random.default_rng(settings.training.seed).random(len(nights)))
    is_first = draws.groupby(OFFERING_KEY)["draw"].rank() == 1
    return Cuts(nights[is_first | (draws["draw"] < share)], as_of)


def choose_whole_nights(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    """For models that read a student's courses together. A large campus gets fewer nights of each term."""
    nights = _list_past_nights(warehouse, settings, as_of)
    share = TRAINING_ROWS / max(nights.pop("student_count").sum(), 1)
    dates = nights[["term_code", "as_of"]].drop_duplicates().sort_values("as_of")
    share = min(max(share, FEWEST_NIGHTS / max(len(dates), 1), 1 / NIGHTS_PER_TERM), 1)
    # Evenly spaced within a term, and staggered between terms, so that every part of a term is seen.
    stagger = (pd.factorize(dates["term_code"])[0] * 0.618 + 0.5) % 1
    reached = dates.groupby("term_code").cumcount() * share + stagger
    is_chosen = np.floor(reached + share) > np.floor(reached)
    is_chosen |= ~is_chosen.groupby(dates["term_code"]).transform("any") & ~dates["term_code"].duplicated(
        "last"
    )
    return Cuts(nights.merge(dates[is_chosen]), as_of)


def _list_past_nights(warehouse: Database, settings: Settings, as_of: date) -> pd.DataFrame:
    return read_frame(
        warehouse,
        "features/cohort:past_nights",
        as_of=as_of,
        history_terms=settings.training.history_terms,
        nights_per_term=NIGHTS_PER_TERM,
    )


def add_other_courses(warehouse: Database, cuts: Cuts) -> pd.DataFrame:
    """The nights, and the running offerings that their students take beside them."""
    with join_whole_tables(warehouse):
        others = read_frame(warehouse, "features/cohort:other_courses", **_list_columns(cuts))
    return pd.concat([cuts.nights[CLASS_KEY], others], ignore_index=True) if len(others) else cuts.nights


def _list_columns(cuts: Cuts) -> dict[str, list]:
    return {
        "term_codes": cuts.nights["term_code"].tolist(),
        "terms": cuts.nights["term_code"].unique().tolist(),
        "course_codes": cuts.nights["course_code"].tolist(),
        "dates": cuts.nights["as_of"].dt.date.tolist(),
    }


@contextmanager
def open_cohort(warehouse: Database, cuts: Cuts) -> Iterator[pd.DataFrame]:
    """The rows, indexed by `row_id`. Queries inside the block can join them, as the table `cohort`."""
    with warehouse.transaction():
        with join_whole_tables(warehouse):
            warehouse.execute("features/cohort:create", **_list_columns(cuts))
        yield read_frame(warehouse, "features/cohort:read").set_index("row_id")
        warehouse.execute("features/cohort:drop")


def count_lag_days(warehouse: Database, dataset: str, cohort: pd.DataFrame) -> pd.Series:
    """How long before each row's night a feed of events ends. NaN if it is too stale to use."""
    lags = read_frame(warehouse, "features/cohort:coverage_lag", dataset=dataset)
    return cohort["as_of"].map(lags.set_index("as_of")["lag_days"])


def load_outcomes(warehouse: Database, settings: Settings, as_of: date) -> pd.DataFrame:
    """Each finished enrolment's `outcome`, `grade`, `score` and `is_at_risk` (failed or withdrew)."""
    return read_frame(warehouse, "features/cohort:outcomes", as_of=as_of)
