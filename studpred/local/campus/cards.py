"""The card system: cards that get replaced, the library and dormitory gates, and loans."""

import numpy as np
import pandas as pd

from studpred.local.campus.calendar import FOUNDED, TERM_DAYS, draw_events, draw_time_of_day
from studpred.local.campus.records import OPENING_DAY
from studpred.local.campus.study import Study, find_daily_drive
from studpred.local.campus.timeline import Timeline

GATES = {1: "library", 2: "library", 3: "dormitory", 4: "dormitory", 5: "sports hall"}


class CardOffice:
    """Remembers each student's card from one term to the next."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.cards = pd.DataFrame()

    def record_study(self, random: np.random.Generator, study: Study) -> None:
        term, students = study.term, study.students
        self._issue(students.loc[students["is_new"], "student_id"], term.find_times(OPENING_DAY))
        old = self.cards.loc[students["student_id"]]
        is_lost = random.random(len(students)) < 0.04
        lost_day = np.where(is_lost, random.integers(1, TERM_DAYS, len(students)), np.nan)
        lost_at = term.find_times(lost_day[is_lost])
        self.timeline.record("card", lost_at, old[is_lost].assign(cancelled_on=lost_at), "update")
        self._issue(students.loc[is_lost, "student_id"], lost_at)
        new = self.cards.loc[students["student_id"]]

        def find_cards(student: np.ndarray, day: np.ndarray) -> np.ndarray:
            return np.where(
                day >= lost_day[student], new["number"].array[student], old["number"].array[student]
            )

        is_here = ~(np.arange(TERM_DAYS) + 1 > students[["gone_day"]].to_numpy())
        is_commuter = students[["is_commuter"]].to_numpy()
        before_exams = np.linspace(0.8, 1.3, TERM_DAYS)
        reading = is_here * np.exp(students[["library_habit"]].to_numpy() + 0.3 * find_daily_drive(students))
        reading *= np.where(is_commuter, 0.7, 1) * term.build_rhythm(0.45, 0.25) * before_exams
        at_home = is_here * ~is_commuter * term.build_rhythm(0.8, 0.3)
        for rates, gates, hour, spread in (
            (0.14 * reading, (1, 2), 14.5, 3.0),
            (0.5 * at_home, (3, 4), 20.0, 2.5),
            (0.02 * is_here, (5,), 17.0, 2.0),
        ):
            student, day = draw_events(random, rates)
            usual_hour = hour - 0.4 * students["drive"].to_numpy()[student]
            moment = day + draw_time_of_day(random, len(day), usual_hour, spread)
            swipes = pd.DataFrame(
                {
                    "card_number": find_cards(student, day),
                    "gate_id": random.choice(gates, len(day)),
                    "swiped_at": term.find_times(moment),
                }
            )
            # Dirt: a visitor's card, and a gate whose clock is wrong. A gate that was offline uploads late.
            fate = random.random(len(day))
            swipes.loc[fate < 0.0005, "card_number"] = "VISITOR"
            swipes.loc[fate > 0.9999, "swiped_at"] = np.datetime64("2099-01-01T12:00:00")
            delay = np.where(abs(fate - 0.5) < 0.003, 1.5, 0)
            self.timeline.record("swipe", term.find_times(moment + delay), swipes)

        student, day = draw_events(random, 0.06 * reading)
        lent_at = term.find_times(day + random.uniform(9, 21, len(day)) / 24)
        loans = {"card_number": find_cards(student, day), "item": random.integers(1, 90_000, len(day))}
        self.timeline.record("loan", lent_at, pd.DataFrame(loans).assign(lent_at=lent_at))

    def _issue(self, student_ids: pd.Series, at: np.ndarray) -> None:
        ids = self.timeline.take_ids("card", len(student_ids))
        cards = self.timeline.add(
            "card",
            at,
            id=ids,
            number=pd.array([f"C{card:09}" for card in ids], dtype=str),
            holder=student_ids,
            issued_on=np.broadcast_to(at, len(ids)),
            cancelled_on=np.full(len(ids), "NaT", dtype="datetime64[s]"),
        )
        self.cards = pd.concat([self.cards, cards.set_index("holder", drop=False)])
        self.cards = self.cards.drop_duplicates("holder", keep="last")


def record_gates(timeline: Timeline) -> None:
    timeline.add("gate", FOUNDED, id=list(GATES), building=list(GATES.values()))
