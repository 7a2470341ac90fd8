"""Marks so far, against the pass mark and against the class."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.features.gradebook import summarise_marks
from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Source, Topic, Wording
from studpred.models.early_warning.topics.missed import WORK, weigh_evidence

# A class has marks once this share of it has any. The first few say more about the marker's pile.
MARKED_SHARE = 0.1
SMALL_CLASS = 10
# Percentage points below the class that are worth a mention.
MARK_GAP = 4
# Where no pass mark is given, marks are measured from here. No sentence quotes it.
USUAL_PASS_MARK = 50
# So many points above the pass mark are nothing to remark on.
SAFE_MARGIN = 20
CENTRED = "centred_mark:"


def load(classes: Classes) -> pd.DataFrame:
    class_ids = classes.rows["class_id"]
    marks = summarise_marks(classes.work).reindex(class_ids.index)
    has_marks = marks["mark_count"].notna().groupby(class_ids).transform("mean") >= MARKED_SHARE
    return marks.assign(
        has_marks=has_marks,
        pass_margin=marks["mean_mark"] - classes.rows["pass_mark"].fillna(USUAL_PASS_MARK),
    ).join(centre_on_class(marks, class_ids).add_prefix(CENTRED))


def centre_on_class(marks: pd.DataFrame, class_ids: pd.Series) -> pd.DataFrame:
    """These tell classmates apart, so what a large class has in common is taken out."""
    measures = {
        "standing": marks["mark_standing"],
        "low_standing": marks["mark_standing"].clip(upper=0),
        "settled_standing": marks["mark_standing"] * np.log(marks["mark_count"].clip(upper=8)),
        "latest": marks["latest_mark_standing"],
        "lowest": marks["lowest_mark_standing"],
        "gap": ((marks["mean_mark"] - marks["class_mean_mark"]) / 15).clip(-3, 3),
        "low_mean": ((marks["mean_mark"] - 60) / 15).clip(-3, 0),
        "low_lowest": ((marks["lowest_mark"] - 60) / 20).clip(-3, 0),
    }
    weighed = pd.DataFrame(measures).mul(weigh_evidence(marks["marked_weight"]), axis="index")
    by_class = weighed.groupby(class_ids)
    return weighed - by_class.transform("sum") / (by_class.transform("count") + SMALL_CLASS)


def build_inputs(rows: pd.DataFrame) -> Inputs:
    """Standing cannot see that a whole class is failing, or safe. The margin can, the more as more is marked."""
    margin, settled = rows["pass_margin"], rows["marked_share"].clip(0, 1)
    room = (100 - rows["pass_mark"].fillna(USUAL_PASS_MARK)).clip(lower=20)
    return {
        **{name.removeprefix(CENTRED): rows[name] for name in rows if name.startswith(CENTRED)},
        "margin": ((margin - SAFE_MARGIN) / 20).clip(-3, 3) * settled,
        "margin_curved": (np.tanh(1.5 * margin / room) - np.tanh(1.5 * SAFE_MARGIN / room)) * settled,
        "margin_below": (margin / 20).clip(-3, 0) * np.sqrt(settled),
    }


def describe_average(mean_mark: float, mark_count: float, lowest_title: str) -> str:
    if mark_count == 1:
        return f"Scored {mean_mark:.0f}% in {lowest_title}"
    return f"Averages {mean_mark:.0f}% over {mark_count:.0f} marked pieces"


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["mean_mark"].round() < rows["pass_mark"],
        lambda mean_mark, mark_count, lowest_title, pass_mark, class_mean_mark, fewest_class_marks: Reason(
            f"{describe_average(mean_mark, mark_count, lowest_title)}, under the pass mark of {pass_mark:g}%",
            f"the class averages {class_mean_mark:.0f}%",
            fewest_class_marks,
        ),
    )
    yield (
        (rows["mark_count"] > 1) & (rows["mean_mark"] < rows["class_mean_mark"] - MARK_GAP),
        lambda mean_mark, mark_count, class_mean_mark, fewest_class_marks: Reason(
            f"Averages {mean_mark:.0f}% over {mark_count:.0f} marked pieces",
            f"the class averages {class_mean_mark:.0f}%",
            fewest_class_marks,
        ),
    )
    yield (
        rows["lowest_mark"] < rows["lowest_class_mark"] - MARK_GAP,
        lambda lowest_mark, lowest_title, lowest_class_mark, lowest_class_mark_count: Reason(
            f"Scored {lowest_mark:.0f}% in {lowest_title}",
            f"the class averaged {lowest_class_mark:.0f}%",
            lowest_class_mark_count,
        ),
    )
    yield (
        rows["pass_margin"] < SAFE_MARGIN / 2,
        lambda mean_mark, mark_count, lowest_title: Reason(
            describe_average(mean_mark, mark_count, lowest_title)
        ),
    )


MARKS = Source(
    name="marks",
    words="marks",
    is_present=lambda rows: WORK.is_present(rows) & rows["has_marks"],
    absence="few or none are recorded for this class yet",
    part_of=WORK,  # marked work counts as handed in
)
TOPIC = Topic(
    name="marks",
    needs=MARKS,
    load=load,
    build_inputs=build_inputs,
    prior={"margin_curved": Prior(0.5, mean=-1), "margin": Prior(0.3, mean=-0.3), "": Prior(0.014)},
    wordings=list_wordings,
    watched={"mean_mark": "mean mark"},
)
