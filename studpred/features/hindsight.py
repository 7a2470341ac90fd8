"""Keeps a model from learning profile values that were written after the event.

Records often set a leaver's study mode to "withdrawn", or their credits to 0. Versions hide that from the nights
before it, but only from the first load on: history comes with the change already made.
"""

import logging
from dataclasses import replace

import pandas as pd
from scipy.special import bdtrc

from studpred.features.examples import Examples
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# No honest fact about a student makes leaving this sure.
LEAVING_SHARE = 0.95
CHANCE = 0.01
logger = logging.getLogger(__name__)


def drop_hindsight(warehouse: Database, examples: Examples) -> Examples:
    """Empties each column in which some value gives leavers away. The lack of that value would give away the rest."""
    rows = examples.rows
    values = read_frame(
        warehouse, "features/hindsight", term_codes=rows["term_code"].dropna().unique().tolist()
    )
    is_telling = _is_telling(values, "withdrawn") | _is_telling(values, "departed")
    columns = rows.columns.intersection(values.loc[is_telling, "name"].unique())
    for column in columns:
        logger.warning("  %s is not learned from, because it has a value that only leavers have.", column)
    return replace(
        examples, rows=rows.assign(**{name: rows[name].mask(rows[name].notna()) for name in columns})
    )


def _is_telling(values: pd.DataFrame, leavers: str) -> pd.Series:
    by_column = values.groupby("name")
    usual_share = by_column[leavers].transform("sum") / by_column["holders"].transform("sum")
    # Among many values, the few holders of one may all leave by chance.
    chance = bdtrc(values[leavers] - 1, values["holders"], usual_share) * by_column["holders"].transform(
        "size"
    )
    return (values[leavers] >= LEAVING_SHARE * values["holders"]) & (chance < CHANCE)
