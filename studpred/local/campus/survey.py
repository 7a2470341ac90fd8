"""The survey tool: the service courses ask about experiences at mid-term, and about outcomes too at the end."""

import numpy as np
import pandas as pd

from studpred.local.campus.calendar import FOUNDED
from studpred.local.campus.people import SERVICE_COURSES
from studpred.local.campus.study import Study
from studpred.local.campus.timeline import Timeline
from studpred.settings.survey import Survey

INSTRUMENT = Survey()
# Six themes of three items each.
QUESTIONS = (
    "The project interested me", "I chose part of the work myself", "The tasks stretched me",
    "Teachers were there when needed", "Feedback helped me improve", "I was well prepared",
    "My team worked well together", "Classmates supported me", "We shared the work fairly",
    "I met the people we served", "The partner valued our work", "The service met a real need",
    "I reflected regularly", "Reflection had clear guidance", "I used what the course taught",
    "The workload was too heavy", "Deadlines clashed", "Travel took too long",
)  # fmt: skip
THEMES = np.repeat(np.arange(6), 3)
# How much each theme moves each outcome.
EFFECTS = np.array(
    [
        [0.35, 0.20, 0.00, 0.05, 0.30, -0.05],
        [0.10, 0.05, 0.50, 0.15, 0.05, -0.05],
        [0.15, 0.00, 0.05, 0.45, 0.20, 0.00],
        [0.30, 0.05, 0.10, 0.15, 0.25, -0.10],
        [0.30, 0.25, 0.10, 0.20, 0.10, -0.20],
    ]
)
ITEM_CODES = [
    *INSTRUMENT.experience_items,
    *(item for items in INSTRUMENT.outcomes.values() for item in items),
]
# The first day of each wave, the share of students who answer, and how many of the items it asks.
WAVES = ((36, 0.4, len(QUESTIONS)), (92, 0.6, len(ITEM_CODES)))


def record_questions(timeline: Timeline) -> None:
    timeline.add("question", FOUNDED, id=np.arange(len(ITEM_CODES)), code=ITEM_CODES)


def record_study(timeline: Timeline, random: np.random.Generator, study: Study) -> None:
    is_surveyed = study.offerings["number"].isin(SERVICE_COURSES).to_numpy()
    asked = study.enrolments[is_surveyed[study.enrolments["offering"]]]
    count = len(asked)
    teaching = random.normal(0, 0.35, (len(study.offerings), 6))[asked["offering"]]
    mood = 0.2 * asked[["drive"]].to_numpy() + random.normal(0, 0.45, (count, 1))
    experience = teaching + mood * [1, 1, 1, 1, 1, -1] + random.normal(0, 0.6, (count, 6))
    # One bad experience weighs more than a good one.
    felt = np.where(experience < 0, 1.2, 0.8) * experience
    outcomes = felt @ EFFECTS.T + random.normal(0, 0.45, (count, len(EFFECTS)))
    sizes = [len(items) for items in INSTRUMENT.outcomes.values()]
    opinions = np.hstack([experience[:, THEMES] - 1.5 * (THEMES == 5), np.repeat(outcomes, sizes, axis=1)])

    last_day = np.fmin(asked["stop_day"], asked["gone_day"]).to_numpy()
    for first_day, share, item_count in WAVES:
        day = first_day + random.uniform(0, 10, count)
        answers = (random.random(count) < share) & ~(last_day < day)
        respondents, at = asked[answers], study.term.find_times(day[answers])
        responses = timeline.add(
            "response",
            at,
            term=study.term.code,
            course=respondents["course_code"],
            respondent=respondents["student_id"].mask(random.random(len(at)) < 0.15),
            submitted_at=at,
        )
        ratings = random.normal(5.2 + opinions[answers, :item_count], 0.6).round().clip(1, INSTRUMENT.levels)
        ratings[random.random(ratings.shape) < 0.0003] = 99  # dirt: a code for "no opinion"
        skips = (random.random((len(at), 1)) < 0.42) & (random.random(ratings.shape) < 0.08)
        response, question = np.nonzero(~skips)
        rows = {"response_id": responses["id"].to_numpy()[response], "question_id": question}
        timeline.record("answer", at[response], pd.DataFrame(rows).assign(value=ratings[~skips].astype(int)))
