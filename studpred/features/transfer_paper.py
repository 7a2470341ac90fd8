"""The paper's own inputs (its Table 2): raw views of each activity, each mark, two totals and gender."""

import numpy as np
import pandas as pd

from studpred.features.cohort import OFFERING_KEY, Cuts, open_cohort
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame
from studpred.warehouse.planner import join_whole_tables


def load_raw_counts(warehouse: Database, cuts: Cuts) -> dict[tuple[str, str], pd.DataFrame]:
    """By term and course, each cut on one night: students × (type, k), for the k-th feature of each type."""
    with open_cohort(warehouse, cuts) as cohort, join_whole_tables(warehouse):
        views, marks, people = (
            read_frame(warehouse, f"features/transfer_paper:{part}") for part in ("views", "marks", "people")
        )
    total_views = np.bincount(views["row_id"], views["value"], len(cohort))
    common = {
        "total views": total_views,
        "total activity": total_views + people["submission_count"],
        "gender": people["is_female"],
    }
    totals = (
        pd.DataFrame(common, dtype=np.float32).reset_index(names="row_id").melt("row_id", var_name="type")
    )
    facts = pd.concat([views, marks, totals.assign(place=0)]).join(cohort[OFFERING_KEY], on="row_id")
    tables = {}
    for key, own in facts.groupby(OFFERING_KEY):
        table = (
            own.pivot(index="row_id", columns=["type", "place"], values="value").fillna(0).sort_index(axis=1)
        )
        types = table.columns.get_level_values("type").to_series()
        table.columns = pd.MultiIndex.from_arrays(
            [types, types.groupby(level=0).cumcount()], names=["type", "k"]
        )
        tables[key] = table.set_axis(cohort.loc[table.index, "student_id"])
    return tables
