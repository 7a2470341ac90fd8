"""A student's standing among classmates, which carries between courses where raw counts do not."""

import pandas as pd
from scipy.special import ndtri


def compute_standing(values: pd.Series, classes: pd.Series) -> pd.Series:
    """Rank within the class as a normal score. The extremes of a small class stay close to 0."""
    groups = values.groupby(classes)
    return ndtri(groups.rank() / (groups.transform("count") + 1))


def compute_deviation(values: pd.Series, classes: pd.Series) -> pd.Series:
    return values - values.groupby(classes).transform("mean")
