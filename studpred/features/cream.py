"""One row per survey response, with its experience ratings. An unanswered item is NaN."""

from collections.abc import Sequence
from datetime import date

import pandas as pd
from psycopg2 import sql

from studpred.errors import NotEnoughData
from studpred.features.cohort import Cuts
from studpred.features.examples import Examples
from studpred.settings import Settings
from studpred.settings.survey import Survey
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# Item codes and outcome names are the institution's own, so prefixes keep them apart from other columns.
ITEM, OUTCOME = "item:", "outcome:"
REPORTED_FINISHED_TERMS = 2


def choose_training(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    return choose_terms(warehouse, as_of, settings.training.history_terms, has_running=False)


def choose_scoring(warehouse: Database, settings: Settings, as_of: date) -> Cuts:
    """Finished terms stay in the report for a while, because most surveys come at a course's end."""
    return choose_terms(warehouse, as_of, REPORTED_FINISHED_TERMS, has_running=True)


def choose_terms(warehouse: Database, as_of: date, finished_terms: int, *, has_running: bool) -> Cuts:
    nights = read_frame(
        warehouse, "features/cream:terms", as_of=as_of, finished_terms=finished_terms, has_running=has_running
    )
    return Cuts(nights, as_of)


def load_examples(warehouse: Database, settings: Settings, cuts: Cuts) -> Examples:
    """The outcomes that respondents gave are in `details`, for the report to show beside the predictions."""
    survey = settings.survey
    nights = cuts.nights[["term_code", "as_of"]].drop_duplicates()
    term_codes = [None if pd.isna(code) else code for code in nights["term_code"].unique()]
    items = [*survey.experience_items, *list_outcome_items(survey)]
    responses = read_responses(warehouse, survey, items, cuts.as_of, term_codes).merge(nights, on="term_code")
    ratings = [ITEM + item for item in survey.experience_items]
    responses = responses[responses["submitted_date"] <= responses["as_of"]].dropna(subset=ratings, how="all")
    if responses.empty:
        raise NotEnoughData(
            f"no survey response had rated an item of survey.experience_items by {cuts.as_of}"
        )
    rows = responses[["response_id", "student_id", "term_code", "course_code", "as_of", *ratings]]
    return Examples(rows, {"observed": average_outcomes(responses, survey).reset_index(names="row_id")})


def load_labels(warehouse: Database, settings: Settings, as_of: date) -> pd.DataFrame:
    responses = read_responses(warehouse, settings.survey, list_outcome_items(settings.survey), as_of, None)
    outcomes = average_outcomes(responses, settings.survey).dropna(how="all")
    return responses[["response_id"]].join(outcomes, how="inner")


def list_outcome_items(survey: Survey) -> list[str]:
    return [item for items in survey.outcomes.values() for item in items]


def read_responses(
    warehouse: Database,
    survey: Survey,
    items: Sequence[str],
    as_of: date,
    term_codes: list[str | None] | None,
) -> pd.DataFrame:
    """Oldest first. Columns are numbered in SQL, which would cut a long item code short."""
    names = {f"rating_{number}": item for number, item in enumerate(dict.fromkeys(items))}
    ratings = sql.SQL(", ").join(
        sql.SQL(warehouse.render("features/cream:rating", item_code=item, column=sql.Identifier(name)))
        for name, item in names.items()
    )
    responses = read_frame(
        warehouse,
        "features/cream:responses",
        ratings=ratings,
        as_of=as_of,
        levels=survey.levels,
        term_codes=term_codes,
    )
    return responses.rename(columns={name: ITEM + item for name, item in names.items()})


def average_outcomes(responses: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Each outcome is the mean of its items, when at least half of them were answered."""
    outcomes = {}
    for outcome, items in survey.outcomes.items():
        ratings = responses[[ITEM + item for item in items]].astype(float)
        outcomes[OUTCOME + outcome] = ratings.mean(axis=1).where(ratings.notna().mean(axis=1) >= 0.5)
    return pd.DataFrame(outcomes, index=responses.index)
