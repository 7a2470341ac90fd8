"""A student's standing among classmates, which carries between courses where raw counts do not."""

import numpy as np
import pandas as pd
from scipy.special import ndtri


def compute_standing(values: pd.Series, classes: pd.Series) -> pd.Series:
    """Rank within the class as a normal score. The extremes of a small class stay close to 0.

    `classes` are numbers from 0. Many students tie, so each tie is ranked once, which `groupby.rank` cannot do.
    """
    codes, distinct = pd.factorize(values.to_numpy(float), sort=True)
    is_known = codes >= 0
    class_ids = classes.reindex(values.index).to_numpy(np.int64)[is_known]
    ties, keys = pd.factorize(class_ids * len(distinct) + codes[is_known], sort=True)
    tie_sizes, tie_classes, class_sizes = np.bincount(ties), keys // len(distinct), np.bincount(class_ids)
    highest_ranks = tie_sizes.cumsum() - (class_sizes.cumsum() - class_sizes)[tie_classes]
    mean_ranks = highest_ranks - (tie_sizes - 1) / 2
    standings = np.full(len(values), np.nan)
    standings[is_known] = ndtri(mean_ranks / (class_sizes[tie_classes] + 1))[ties]
    return pd.Series(standings, values.index)


def compute_deviation(values: pd.DataFrame, classes: pd.Series) -> pd.DataFrame:
    return values - values.groupby(classes).transform("mean")
