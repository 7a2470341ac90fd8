"""Reads the models that the first release stored: one regression for each combination of three sources."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from studpred.models.trees import Arrays

# The inputs, by the start of their names, that each source provided.
SOURCE_INPUTS = {
    "activity": ("activity/", "elsewhere/activity"),
    "work": ("missed/", "lateness/", "elsewhere/missed"),
    "marks": ("marks/", "elsewhere/marks"),
}


def split_model(
    arrays: Arrays, meta: dict[str, Any], present: pd.DataFrame
) -> Iterator[tuple[np.ndarray, Arrays, dict[str, Any]]]:
    """Each regression in today's form, with the rows for which it is the richest whose sources they have."""
    chosen = np.argmax([present[sources].all(axis="columns") for sources in meta["combinations"]], axis=0)
    for number in np.unique(chosen):
        sources = meta["combinations"][number]
        absent = tuple(
            start for name, starts in SOURCE_INPUTS.items() if name not in sources for start in starts
        )
        inputs = [name for name in meta["inputs"] if not name.startswith(absent)]
        prefix = f"{number}."
        own = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        own |= {"gains": np.zeros((0, 0)), "absence_levels": np.zeros((0, 2))}
        names = {"inputs": inputs, "courses": meta["courses"], "signals": meta["signals"]}
        yield chosen == number, own, names | {"topics": [], "sources": []}


def apply_signals(
    arrays: Arrays, meta: dict[str, Any], rows: pd.DataFrame, log_odds: np.ndarray
) -> np.ndarray:
    """Adds the part of the other families' risks that the regression did not foresee. A missing one adds nothing."""
    if not meta.get("signals"):
        return log_odds
    intercepts, slopes, weights = arrays["signals"]
    signals = logit(rows.reindex(columns=meta["signals"]).to_numpy(float).clip(0.01, 0.99))
    return log_odds + np.nan_to_num(signals - intercepts - slopes * log_odds[:, None]) @ weights
