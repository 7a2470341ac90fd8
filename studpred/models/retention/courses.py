"""This term's courses: what work, marks, activity and attendance add to each student's course risks.

The risks are the starter model's. It has seen none of this campus's results, so a past night's risks are as honest
as tonight's. Once a course has ended, its last day stands for it, until the results are in.
"""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cohort import CLASS_KEY, Cuts
from studpred.features.holidays import list_holiday_dates
from studpred.models.early_warning.examples import load_examples
from studpred.models.early_warning.inputs import build_inputs, compute_progress, find_topic
from studpred.models.early_warning.reasons import LEAST_CONTRIBUTION, write_reasons
from studpred.models.early_warning.starter import read_starter
from studpred.models.early_warning.topic import Inputs, Prior, Reason, Topic, Wording
from studpred.models.early_warning.topics import activity, attendance, marks, missed
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

COURSE_TOPICS = (missed.TOPIC, marks.TOPIC, activity.TOPIC, attendance.TOPIC)
OWN_NIGHT = ["own_term_code", "own_as_of"]
# A week unseen is common. Beyond five, another says no more.
USUAL_UNSEEN_DAYS, MOST_UNSEEN_DAYS = 5, 25
# Once this share of a term's results is in, the record holds what its course risks foretold.
MOSTLY_DECIDED = 0.9
FACTS = {
    "unseen_days": "float32",
    **{f"{topic.name}_lead": "float32" for topic in COURSE_TOPICS},
    **{f"{topic.name}_wording": "str" for topic in COURSE_TOPICS},
}


def load_course_facts(
    warehouse: Database, settings: Settings, rows: pd.DataFrame, as_of: date
) -> pd.DataFrame:
    """With the index of `rows`. All are missing for a student of whose courses nothing is known."""
    decided_shares = rows.groupby(["term_code", "as_of"])["decided_share"].mean()
    rows = rows[["term_code", "as_of", "student_id", "day", "length_days"]]
    nights = rows.drop_duplicates(["term_code", "as_of"])
    links = read_frame(
        warehouse,
        "retention/nights:courses",
        term_codes=nights["term_code"].tolist(),
        dates=nights["as_of"].dt.date.tolist(),
    )
    facts = pd.DataFrame(index=rows.index)
    if len(links):
        is_awaited = ~(links.join(decided_shares, on=OWN_NIGHT)["decided_share"] >= MOSTLY_DECIDED)
        facts = _weigh_courses(warehouse, settings, links[is_awaited], as_of)
        facts = rows.join(facts, on=["term_code", "as_of", "student_id"]) if len(facts) else rows
        facts = facts.assign(unseen_days=_count_unseen_days(warehouse, settings, rows, links))
    return facts.reindex(columns=list(FACTS)).astype(FACTS)


def sum_by_topic(parts: pd.DataFrame) -> pd.DataFrame:
    return parts.T.groupby(find_topic).sum().T


def _weigh_courses(warehouse: Database, settings: Settings, links: pd.DataFrame, as_of: date) -> pd.DataFrame:
    """For each topic: its mean log-odds over a student's courses, beside other students', and its worst in words."""
    if links.empty:
        return pd.DataFrame()
    try:
        cuts = Cuts(links[CLASS_KEY].drop_duplicates(), as_of)
        courses = load_examples(warehouse, settings, cuts, COURSE_TOPICS).rows
    except NotEnoughData:
        return pd.DataFrame()
    arrays, meta = read_starter()
    weights = arrays["weights"] + arrays["slopes"] * compute_progress(courses)[:, None]
    contributions = sum_by_topic(build_inputs(courses, COURSE_TOPICS, meta["inputs"]) * weights)
    taken = courses[[*CLASS_KEY, "student_id"]].reset_index(names="course").merge(links)
    students = [taken[name] for name in (*OWN_NIGHT, "student_id")]
    facts = {}
    for topic in COURSE_TOPICS:
        is_known = topic.needs.is_present(courses) if topic.needs else True
        parts = taken["course"].map(contributions[topic.name].where(is_known))
        lead = parts.groupby(students).mean()
        facts[f"{topic.name}_lead"] = lead - lead.groupby(OWN_NIGHT).transform("mean")

        raised = courses[contributions[topic.name] >= LEAST_CONTRIBUTION]
        reasons = write_reasons(raised, contributions.loc[raised.index, [topic.name]], [topic])
        texts = pd.Series([own[0].own_text if own else None for own in reasons], raised.index, "str")
        worst_first = taken["course"].map(raised["course_code"] + ": " + texts)[
            parts.sort_values().index[::-1]
        ]
        facts[f"{topic.name}_wording"] = worst_first.groupby(students).first()
    return pd.DataFrame(facts)


def _count_unseen_days(
    warehouse: Database, settings: Settings, rows: pd.DataFrame, links: pd.DataFrame
) -> pd.Series:
    """Between terms, as at the end of the student's term."""
    days_after = pd.to_timedelta((rows["day"] - rows["length_days"]).clip(lower=0), "D")
    term_codes = links.groupby("own_term_code")["term_code"].unique()
    unseen_days = pd.Series(np.nan, rows.index)
    for (term_code, night), students in rows.groupby(["term_code", rows["as_of"] - days_after]):
        if term_code in term_codes:
            sightings = read_frame(
                warehouse,
                "retention/nights:sightings",
                term_codes=list(term_codes[term_code]),
                as_of=night.date(),
                holidays=list_holiday_dates(settings),
            )
            unseen_days[students.index] = students["student_id"].map(
                sightings.set_index("student_id")["unseen_days"]
            )
    return unseen_days


def _describe_course_topic(name: str) -> Topic:
    def fade_lead(rows: pd.DataFrame) -> Inputs:
        return {"before_results": rows[f"{name}_lead"] * (1 - rows["decided_share"])}

    def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
        # "The last four weeks" and its like are true only while the course runs.
        yield rows[f"{name}_wording"].notna() & (rows["day"] <= rows["length_days"]), rows[f"{name}_wording"]

    return Topic(name=name, build_inputs=fade_lead, prior={"": Prior(0.05, mean=0.5)}, wordings=list_wordings)


def _build_unseen_inputs(rows: pd.DataFrame) -> Inputs:
    return {"days": (rows["unseen_days"].clip(USUAL_UNSEEN_DAYS, MOST_UNSEEN_DAYS) - USUAL_UNSEEN_DAYS) / 10}


def _list_unseen_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    is_unseen = rows["unseen_days"] > USUAL_UNSEEN_DAYS
    yield (
        is_unseen & (rows["day"] <= rows["length_days"]),
        lambda unseen_days: Reason(f"Has not been seen for {unseen_days:.0f} teaching days"),
    )
    yield (
        is_unseen,
        lambda unseen_days, term_code: Reason(
            f"Was not seen in the last {unseen_days:.0f} teaching days of {term_code}"
        ),
    )


# The priors' means let them count from the first night, before any leaver with such evidence is known.
TOPICS = (
    *(_describe_course_topic(topic.name) for topic in COURSE_TOPICS),
    Topic(
        name="unseen",
        build_inputs=_build_unseen_inputs,
        prior={"": Prior(0.7, mean=1.0)},
        wordings=_list_unseen_wordings,
    ),
)
