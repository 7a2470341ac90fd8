"""Survey results by offering. Students were promised privacy, so every figure rests on five or more of them."""

from hashlib import blake2b

import numpy as np
import pandas as pd

from studpred.anonymity import FEWEST_PEOPLE
from studpred.features.cohort import OFFERING_KEY
from studpred.features.cream import OUTCOME
from studpred.models.family import Model

DRIVER_COUNT = 3
MIN_SLOPE = 0.02
# Added to a group's distance from the usual rating, so that an ordinary group is told what matters most anyway.
BASE_GAP = 0.25
COLUMNS = [
    *OFFERING_KEY,
    "outcome",
    "respondents",
    "responses",
    "predicted",
    "observed",
    "drivers",
    "experience_digests",
    "outcome_digests",
]


def gather_people(rows: pd.DataFrame, answers: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From a row for each response, oldest first, to a row for each person and offering, with their latest answers.

    An anonymous response has to be taken for a person of its own.
    """
    anonymous = rows["response_id"].where(rows["student_id"].isna())
    person = rows.groupby([*OFFERING_KEY, "student_id", anonymous], dropna=False).ngroup().to_numpy()
    people = rows.groupby(person)[[*OFFERING_KEY, "response_id"]].first()
    return people.assign(responses=np.bincount(person)), answers.groupby(person).last()


def digest_answers(people: pd.DataFrame, answers: np.ndarray) -> np.ndarray:
    """A number for each person that changes when their answers do. Publishing counts those that have."""
    pairs = zip(people["response_id"].tolist(), np.nan_to_num(answers).round(4), strict=True)
    digests = (blake2b(first.encode() + own.tobytes(), digest_size=6).digest() for first, own in pairs)
    return np.array([int.from_bytes(digest) for digest in digests], np.int64)


def summarise_offerings(
    people: pd.DataFrame,
    ratings: np.ndarray,
    filled: np.ndarray,
    predicted: np.ndarray,
    observed: np.ndarray,
    model: Model,
) -> pd.DataFrame:
    """Each array has a row for each of `people`. `filled` is `ratings` with a likely value in each gap."""
    experience_digests = digest_answers(people, ratings)
    outcome_digests = [digest_answers(people, column[:, None]) for column in observed.T]
    offerings, responses, records = people[OFFERING_KEY].to_numpy(), people["responses"].to_numpy(), []
    for members in people.groupby(people.groupby(OFFERING_KEY, dropna=False).ngroup()).indices.values():
        if len(members) < FEWEST_PEOPLE:
            continue
        # Everyone counts towards an item's mean. Otherwise, of five who came since the last figure, it might
        # show the one who rated that item.
        is_rated = (~np.isnan(ratings[members])).sum(0) >= max(FEWEST_PEOPLE, len(members) / 2)
        item_means = np.where(is_rated, filled[members].mean(0), np.nan)
        for number, outcome in enumerate(model.meta["outcomes"]):
            raters = members[~np.isnan(observed[members, number])]
            raters = raters if len(raters) >= FEWEST_PEOPLE else raters[:0]
            records.append(
                (
                    *offerings[members[0]],
                    outcome.removeprefix(OUTCOME),
                    len(members),
                    int(responses[members].sum()),
                    predicted[members, number].mean(),
                    observed[raters, number].mean() if len(raters) else np.nan,
                    describe_drivers(item_means, model.arrays["slopes"][:, number], model),
                    sorted(experience_digests[members].tolist()),
                    sorted(outcome_digests[number][raters].tolist()),
                )
            )
    return pd.DataFrame(records, columns=COLUMNS)


def describe_drivers(group_means: np.ndarray, slopes: np.ndarray, model: Model) -> list[str]:
    """The items that matter most to this group's prediction, of those that enough of the group answered."""
    usual = model.arrays["means"]
    importance = np.nan_to_num(abs(slopes) * (abs(group_means - usual) + BASE_GAP)) * (
        abs(slopes) >= MIN_SLOPE
    )
    return [
        describe_driver(model.meta["questions"][item], slopes[item], group_means[item], usual[item])
        for item in np.argsort(-importance, kind="stable")[:DRIVER_COUNT]
        if importance[item] > 0
    ]


def describe_driver(question: str, slope: float, rating: float, usual: float) -> str:
    gap = round(rating, 1) - round(usual, 1)  # so that the words agree with the figures shown
    if gap == 0:
        verdict = f"matters, and {'higher' if slope > 0 else 'lower'} is better"
    else:
        verdict = "lifts this" if gap * slope > 0 else "holds this back"
    return f"“{question}” {verdict}: rated {round(rating, 1)} here, {round(usual, 1)} usually"
