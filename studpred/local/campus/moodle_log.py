"""Moodle's standard log: students' views, among the many rows that are something else."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from studpred.local.campus.calendar import TERM_DAYS, draw_events, draw_time_of_day
from studpred.local.campus.moodle import (
    ADMIN,
    COURSE_LEVEL,
    MATERIALS,
    MODULE_LEVEL,
    MODULES,
    WEEKS,
    MoodleTerm,
)
from studpred.local.campus.study import find_daily_drive
from studpred.local.campus.timeline import Timeline

VIEWS_A_DAY = 0.27  # of an ordinary student in one course
LINK_FOLLOWERS = 14  # one account in so many
EVENTS = pd.DataFrame.from_dict(
    {
        **{kind: (f"mod_{kind}", "course_module", "viewed", kind, "r", 2) for kind in MODULES},
        "course": ("core", "course", "viewed", None, "r", 2),
        "section": ("core", "section", "viewed", "course_sections", "r", 2),
        "thread": ("mod_forum", "discussion", "viewed", "forum_discussions", "r", 2),
        "login": ("core", "user", "loggedin", "user", "r", 0),
        "status": ("mod_assign", "submission_status", "viewed", None, "r", 0),
        "assign done": ("mod_assign", "assessable", "submitted", "assign_submission", "u", 2),
        "quiz done": ("mod_quiz", "attempt", "submitted", "quiz_attempts", "u", 2),
        "graded": ("core", "user", "graded", "grade_grades", "u", 1),
        "enrolled": ("core", "user_enrolment", "created", "user_enrolments", "c", 0),
        "suspended": ("core", "user_enrolment", "updated", "user_enrolments", "u", 0),
        "unenrolled": ("core", "user_enrolment", "deleted", "user_enrolments", "d", 0),
        "role removed": ("core", "role", "unassigned", "role", "d", 0),
    },
    orient="index",
    columns=["component", "target", "action", "objecttable", "crud", "edulevel"],
).assign(eventname=lambda e: "\\" + e["component"] + "\\event\\" + e["target"] + "_" + e["action"])


def record_log(timeline: Timeline, random: np.random.Generator, site: MoodleTerm) -> None:
    views = _draw_views(random, site)
    log = pd.concat([views, *_draw_other_events(random, site, views)], ignore_index=True)
    log = log.fillna({"origin": "web", "other": "null"})
    # Some go straight to a section's page, or from a mail to a forum's thread.
    follows_links = log["userid"] % LINK_FOLLOWERS == 0
    log.loc[follows_links, "event"] = log["event"].replace({"course": "section", "forum": "thread"})
    is_course_level = log["module_id"].isna()
    events = EVENTS.take(EVENTS.index.get_indexer(log["event"])).reset_index(drop=True)
    rows = events.join(
        log[["objectid", "userid", "courseid", "relateduserid", "other", "origin", "realuserid"]]
    )
    rows = rows.assign(
        contextid=log["module_context"].fillna(log["course_context"]),
        contextlevel=np.select([log["courseid"] == 0, is_course_level], [10, COURSE_LEVEL], MODULE_LEVEL),
        contextinstanceid=log["module_id"].fillna(log["courseid"]),
        timecreated=site.study.term.find_epochs(log["day"]),
        ip=("198.51.100." + (log["userid"] % 250 + 1).astype(str)).mask(log["origin"] == "cli"),
    )
    # A row is written when its request ends, so a higher id can be older.
    delay = np.where(random.random(len(log)) < 0.01, random.uniform(0, 0.05, len(log)), 0)
    # A module that stands in for an assignment or a quiz writes none of its events.
    kinds = log["module_id"].map(site.modules.set_index("module_id")["kind"])
    is_written = kinds.isna() | (rows["component"] == "mod_" + kinds)
    times = site.study.term.find_times(log["day"] + delay)
    timeline.record("mdl_logstore_standard_log", times[is_written], rows[is_written])


def _draw_views(random: np.random.Generator, site: MoodleTerm) -> pd.DataFrame:
    enrolments, modules, days = site.enrolments, site.modules, np.arange(TERM_DAYS)
    offering = enrolments["offering"].to_numpy()
    due_days = site.study.assessments["due_day"].to_numpy().reshape(len(site.courses), -1)
    days_left = due_days[:, :, None] - days  # (offerings, assessments, days)
    pressure = 1 + 0.8 * ((days_left >= 0) & (days_left < 4)).any(axis=1)
    habit = (enrolments["online_habit"] + enrolments["online_use"]).to_numpy()[:, None]
    is_enrolled = (days > enrolments[["start_day"]].to_numpy()) & ~(
        days + 1 > enrolments[["stop_day"]].to_numpy()
    )
    rates = (
        VIEWS_A_DAY * np.exp(habit + 0.45 * find_daily_drive(enrolments)) * is_enrolled * pressure[offering]
    )
    rates *= site.study.term.build_rhythm(0.5, 0.2) * np.linspace(1.15, 0.85, TERM_DAYS)
    enrolment, day = draw_events(random, rates)

    # `modules` holds every offering's materials, and then every offering's online assessments.
    count, offering = len(day), offering[enrolment]
    online_count = due_days.shape[1] - 1
    week = np.clip(day // 7 + 1 - random.geometric(0.6, count), 0, WEEKS - 1)
    next_due = np.minimum((due_days[offering] < day[:, None]).sum(axis=1), online_count - 1)
    wish = random.choice(4, count, p=[0.3, 0.1, 0.45, 0.15])  # course page, forum, material or assessment
    module = np.where(
        wish == 3,
        len(site.courses) * len(MATERIALS) + offering * online_count + next_due,
        offering * len(MATERIALS) + (wish == 2) * (week + 1),
    )
    opened = modules[["kind", "instance", "module_id", "module_context"]].reindex(
        np.where(wish == 0, -1, module)
    )
    viewers = enrolments[["userid", "courseid", "course_context", "teacher"]].take(enrolment)
    views = viewers.reset_index(drop=True).join(opened.reset_index(drop=True))
    return views.rename(columns={"instance": "objectid"}).assign(
        event=views["kind"].fillna("course"),
        day=day + draw_time_of_day(random, count, 15, 4),
        origin=np.where(random.random(count) < 0.2, "ws", "web"),
        realuserid=np.where(random.random(count) < 0.002, ADMIN, np.nan),  # "log in as"
    )


def _draw_other_events(
    random: np.random.Generator, site: MoodleTerm, views: pd.DataFrame
) -> list[pd.DataFrame]:
    def describe(
        rows: pd.DataFrame, event: ArrayLike, day: str = "day", **columns: ArrayLike
    ) -> pd.DataFrame:
        kept = rows.filter(["userid", "courseid", "course_context", "module_id", "module_context"])
        return kept.assign(event=event, day=rows[day], **columns)

    logins = views.sample(frac=0.1, random_state=random)[["userid", "day"]]
    username = '{"username":"s' + (logins["userid"] // 2 - 100).astype(str).str.zfill(7) + '"}'
    staff = views.sample(frac=0.03, random_state=random)
    work = site.work.join(site.courses, on="offering")
    essays = views[views["module_id"].isin(work.loc[work["kind"] == "assign", "module_id"])]
    done = work.dropna(subset=["submit_day", "module_id"]).merge(
        site.modules[["module_id", "module_context"]]
    )
    marked = work.dropna(subset="mark_day").query("kind != 'quiz' and not removal_day <= mark_day")
    seats = site.enrolments
    removed = seats.dropna(subset="removal_day")
    suspended = seats[seats["stop_day"].notna() & seats["removal_day"].isna()]

    def describe_sync(rows: pd.DataFrame, event: str, day: str, **columns: ArrayLike) -> pd.DataFrame:
        """What the nightly enrolment job logs."""
        usual = {"objectid": rows["seat"], "other": '{"enrol":"database"}', "relateduserid": rows["userid"]}
        return describe(rows, event, day, userid=ADMIN, origin="cli", **usual | columns)

    created = pd.Series(site.study.term.find_epochs(removed["start_day"]), removed.index).astype(str)
    lost_seat = (
        '{"userenrolment":{"id":"' + removed["seat"].astype(str) + '","status":"0","userid":"'
        + removed["userid"].astype(str) + '","timestart":"' + created + '","timeend":"0","timecreated":"'
        + created + '","enrol":"database","lastenrol":true},"enrol":"database"}'
    )  # fmt: skip
    return [
        describe(logins, "login", courseid=0, course_context=1, objectid=logins["userid"], other=username),
        describe(staff, staff["event"], userid=staff["teacher"], objectid=staff["objectid"]),
        describe(essays, "status", other='{"assignid":"' + essays["objectid"].astype(int).astype(str) + '"}'),
        describe(done, done["kind"] + " done", "submit_day", objectid=done["instance"]),
        describe(
            marked.drop(columns="module_id"),
            "graded",
            "mark_day",
            userid=marked["teacher"],
            relateduserid=marked["userid"],
            other='{"overridden":false,"finalgrade":'
            + (marked["percent"] * marked["max_score"] / 100).astype(str)
            + "}",
        ),
        describe_sync(seats, "enrolled", "start_day"),
        describe_sync(suspended, "suspended", "stop_day"),
        describe_sync(removed, "role removed", "stop_day", objectid=5, other='{"component":"","itemid":0}'),
        describe_sync(removed, "unenrolled", "stop_day", other=lost_seat),
    ]
