"""Compares tonight's inputs and scores with the same day of an earlier term, replayed."""

import logging
from datetime import date

import pandas as pd

from studpred.errors import NotEnoughData
from studpred.evaluation.drift import compute_stability_index, find_stability_limit
from studpred.features.cohort import Cuts
from studpred.models.family import Family, Model
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame, write_frame

# Enough for a steady histogram, and a small part of a large campus's night.
REPLAYED_OFFERINGS = 100
logger = logging.getLogger(__name__)


def check_drift(
    warehouse: Database, settings: Settings, family: Family, model: Model, tonight: pd.DataFrame, as_of: date
) -> None:
    """`tonight` holds the scored rows' inputs and their `risk`. Drift is reported; it stops nothing."""
    nights = read_frame(
        warehouse, "models/drift:comparable_nights", as_of=as_of, offering_limit=REPLAYED_OFFERINGS
    )
    if nights.empty:
        return
    try:
        examples = family.load(warehouse, settings, Cuts(nights, as_of))
    except NotEnoughData:
        return
    earlier = examples.rows.assign(risk=model.predict(examples)["risk"])
    indexes = pd.Series(
        {
            quantity: compute_stability_index(earlier[column], tonight[column])
            for column, quantity in {**family.watched, "risk": "risk score"}.items()
            # A source that was attached since, or whose old events were purged, leaves nothing to compare with.
            if earlier[column].notna().any()
        }
    )
    is_drifting = indexes > find_stability_limit(len(earlier), len(tonight))
    drift = pd.DataFrame({"stability_index": indexes, "is_drifting": is_drifting}).reset_index(
        names="quantity"
    )
    with warehouse.transaction():
        warehouse.execute("models/drift:clear", family=family.name, as_of=as_of)
        write_frame(warehouse, "model.drift", drift.assign(family=family.name, as_of=as_of))
    if is_drifting.any():
        logger.warning("Unlike the same point of an earlier term: %s.", ", ".join(indexes.index[is_drifting]))
