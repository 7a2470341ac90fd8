"""Reads the models that the first release stored: one regression for each combination of three sources."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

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
        yield (
            chosen == number,
            own,
            {"inputs": inputs, "courses": meta["courses"], "topics": [], "sources": []},
        )
