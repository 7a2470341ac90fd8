"""Karamouzis's experiment: the final grade from the first third of the marks, as the case library grows."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from studpred.errors import NotEnoughData
from studpred.evaluation.experiments.output import plot_lines, track
from studpred.features.cohort import ENROLMENT_KEY, OFFERING_KEY, Cuts
from studpred.features.fig import load_examples, load_grades
from studpred.models.fig.library import Cases, build_library
from studpred.models.fig.matching import average_by_category, retrieve_best
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# The paper held out 20 of 105 cases once, and compared 4 of their 12 marks.
HELD_OUT_SHARE, KNOWN_SHARE = 20 / 105, 1 / 3
HOLD_OUTS = 10
LIBRARY_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
MIN_CASES = 20
MATCHERS = ("item by item", "category means")
COMMONEST = "commonest grade"


def run(warehouse: Database, settings: Settings, as_of: date, folder: Path) -> dict[str, pd.DataFrame]:
    with warehouse.transaction(is_snapshot=True):
        library = load_library(warehouse, settings, as_of)
    random = np.random.default_rng(settings.training.seed)
    trials = pd.DataFrame(
        {"offering": name} | trial
        for name, cases in track(sorted(library.items()), "Matching each offering's students")
        for trial in hold_out(cases, random)
    )
    if trials.empty:
        raise NotEnoughData(
            f"The fig experiment needs an offering that had finished by {as_of} with marks and {MIN_CASES} grades."
        )
    measures, methods = ["prediction rate", "matching confidence"], [*MATCHERS, COMMONEST]
    by_size = trials.groupby(["share of the library", "method"])[measures].mean().unstack()
    for measure in measures:
        curves = by_size[measure][methods].dropna(axis=1)
        path = folder / f"{measure.replace(' ', '-')}.png"
        plot_lines(curves, path, "Performance as the case library grows", measure)

    def spread(rows: pd.DataFrame, key: str) -> pd.DataFrame:
        groups = rows.groupby([key, "method"])
        rates, confidences = (groups[measure].mean().unstack() for measure in measures)
        sizes = rows.groupby(key)["cases"].mean().round().astype(int)
        return pd.concat(
            [sizes, rates[methods], confidences[list(MATCHERS)].add_prefix("confidence, ")], axis=1
        )

    whole = trials[trials["share of the library"] == 1]
    return {
        "Both matchers, over all offerings": whole.groupby("method", sort=False)[measures].mean(),
        "Prediction rate by offering": spread(whole, "offering"),
        "Prediction rate as the library grows (Figure 2)": spread(trials, "share of the library"),
    }


def load_library(warehouse: Database, settings: Settings, as_of: date) -> dict[str, Cases]:
    grades = load_grades(warehouse, settings, as_of)
    if grades.empty:
        return {}
    nights = read_frame(warehouse, "features/fig:last_days").merge(grades[OFFERING_KEY].drop_duplicates())
    examples = load_examples(warehouse, settings, Cuts(nights, as_of))
    numbers = grades.assign(grade=pd.factorize(grades["grade"], sort=True)[0]).set_index(ENROLMENT_KEY)[
        "grade"
    ]
    cases = examples.details["cases"].join(numbers, on=ENROLMENT_KEY).dropna(subset="grade")
    # Term by term, because a library keeps only a course's latest offerings.
    return {
        f"{course_code} {term_code}": offering
        for term_code, own in cases.groupby("term_code")
        for course_code, [offering] in build_library(examples, own).items()
    }


def hold_out(cases: Cases, random: np.random.Generator) -> Iterator[dict[str, Any]]:
    """Each method's measures, for each random hold-out and size of library. Work not handed in scores zero."""
    marked = np.flatnonzero(~np.isnan(cases.scores).all(0))
    items = marked[: int(np.ceil(KNOWN_SHARE * len(marked)))]
    # Whoever had withdrawn by then needs no forecast.
    is_present = cases.left_days > np.nanmax(cases.plan.due_days[items], initial=0)
    if not len(items) or is_present.sum() < MIN_CASES:
        return
    marks = np.where(np.isinf(cases.handed_in_days) & np.isnan(cases.scores), 0, cases.scores)[is_present][
        :, items
    ]
    weights, grades = cases.plan.weights[items], cases.grades[is_present]
    features = (marks, weights), average_by_category(marks, cases.plan.categories[items], weights)
    one_hot = grades[:, None] == np.arange(grades.max() + 1)
    for _ in range(HOLD_OUTS):
        tested, stock = np.split(random.permutation(len(grades)), [round(HELD_OUT_SHARE * len(grades))])
        for share in LIBRARY_SHARES:
            held = stock[: int(np.ceil(share * len(stock)))]
            trial = {"share of the library": share, "cases": len(held)}
            for method, (values, importance) in zip(MATCHERS, features, strict=True):
                votes, confidences = retrieve_best(values[tested], values[held], one_hot[held], importance)
                rate = votes[one_hot[tested]].mean()
                yield trial | {
                    "method": method,
                    "prediction rate": rate,
                    "matching confidence": confidences.mean(),
                }
            rate = np.mean(grades[tested] == one_hot[held].sum(0).argmax())
            yield trial | {"method": COMMONEST, "prediction rate": rate}
