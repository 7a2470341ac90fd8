"""Survey results by offering. Students were promised privacy, so every figure rests on five or more of them."""

import numpy as np
import pandas as pd

from studpred.features.cohort import OFFERING_KEY
from studpred.features.cream import OUTCOME
from studpred.models.family import Model

MIN_GROUP_SIZE = 5
DRIVER_COUNT = 3
MIN_SLOPE = 0.02
# Added to a group's distance from the usual rating, so that an ordinary group is told what matters most anyway.
BASE_GAP = 0.25
COLUMNS = [*OFFERING_KEY, "outcome", "respondents", "responses", "predicted", "observed", "drivers"]


def summarise_offerings(
    rows: pd.DataFrame, ratings: pd.DataFrame, predicted: pd.DataFrame, observed: pd.DataFrame, model: Model
) -> pd.DataFrame:
    """All four frames have one row per response, oldest first."""
    # A student who answered twice counts once, with their latest answers. An anonymous response stands alone.
    person = [*(rows[key] for key in OFFERING_KEY), rows["student_id"]]
    person.append(rows["response_id"].where(rows["student_id"].isna()))
    figures = pd.concat({"rating": ratings, "predicted": predicted, "observed": observed}, axis=1)
    groups = figures.groupby(person, dropna=False).last().groupby(level=OFFERING_KEY, dropna=False)
    sizes, responses = groups.size(), rows.groupby(OFFERING_KEY, dropna=False).size()
    means = groups.mean().where(groups.count() >= MIN_GROUP_SIZE)
    ratings_mean, predicted_mean, observed_mean = (
        means[kind].to_numpy() for kind in figures.columns.unique(0)
    )
    records = [
        (
            *sizes.index[group],
            outcome.removeprefix(OUTCOME),
            int(sizes.iloc[group]),
            int(responses.iloc[group]),
            predicted_mean[group, number],
            observed_mean[group, number],
            describe_drivers(ratings_mean[group], model.arrays["slopes"][:, number], model),
        )
        for group in np.flatnonzero(sizes >= MIN_GROUP_SIZE)
        for number, outcome in enumerate(predicted.columns)
    ]
    return pd.DataFrame(records, columns=COLUMNS)


def describe_drivers(group_means: np.ndarray, slopes: np.ndarray, model: Model) -> list[str]:
    """The items that matter most to this group's prediction, of those that enough of the group answered."""
    usual = model.arrays["means"]
    importance = np.nan_to_num(abs(slopes) * (abs(group_means - usual) + BASE_GAP)) * (
        abs(slopes) >= MIN_SLOPE
    )
    return [
        f"“{model.meta['questions'][item]}”: a point higher goes with an outcome {abs(slopes[item]):.2f} "
        f"{'higher' if slopes[item] > 0 else 'lower'}; rated {group_means[item]:.1f} here, {usual[item]:.1f} usually"
        for item in np.argsort(-importance, kind="stable")[:DRIVER_COUNT]
        if importance[item] > 0
    ]
