"""A seeded, simulated campus, written into four source databases shaped like real ones."""

import json
import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from studpred.errors import StudpredError
from studpred.local.campus import (
    cards,
    moodle,
    moodle_groups,
    moodle_log,
    people,
    records,
    registers,
    staff,
    survey,
)
from studpred.local.campus.calendar import FOUNDED, MID_TERM_DAY, TIME_ZONE, Term, list_terms
from studpred.local.campus.study import PASS_MARK, simulate_terms
from studpred.local.campus.timeline import Timeline
from studpred.paths import find_bundled
from studpred.warehouse.database import Database

SOURCES = ("records", "moodle", "cards", "survey")
# A larger campus has more programmes of this size, so its classes are no larger.
STUDENTS_PER_PROGRAMME = 300
PROGRAMMES_IN_MEMORY = 8
FEWEST_STUDENTS, MOST_TERMS = 30, 40

logger = logging.getLogger(__name__)


@dataclass
class SimulatedCampus:
    settings_file: Path
    urls: dict[str, str]  # by source
    terms: list[Term]
    as_of: date  # the sources hold what existed by the end of this day
    timelines: dict[str, Timeline]

    @property
    def environment(self) -> dict[str, str]:
        urls = {f"STUDPRED_{source.upper()}_URL": url for source, url in self.urls.items()}
        return {"STUDPRED_CONFIG": str(self.settings_file), **urls}

    def advance_to(self, as_of: date) -> None:
        """Adds, changes and deletes the sources' rows as the days up to `as_of` did."""
        if as_of < self.as_of:
            raise StudpredError(f"The simulated campus is at {self.as_of}, and cannot go back to {as_of}.")
        for source, url in self.urls.items():
            with Database(url, f"the simulated {source} database") as database:
                self.timelines[source].play(database, np.datetime64(self.as_of), np.datetime64(as_of))
        self.as_of = as_of


def simulate(
    create_database: Callable[[str], str],
    folder: Path,
    students: int = 600,
    seed: int = 0,
    terms: int = 4,
    as_of: date | None = None,
    mid_term: date | None = None,
) -> SimulatedCampus:
    """About `students` study at any one time. `as_of` is by default the middle of the last term.

    `mid_term` moves the calendar, so that this date is the middle of the last term.
    `create_database` is given each source's name, and returns the URL of an empty database for it.
    """
    if students < FEWEST_STUDENTS or not 1 <= terms <= MOST_TERMS:
        raise StudpredError(
            f"A simulated campus needs at least {FEWEST_STUDENTS} students, and from 1 to {MOST_TERMS} terms."
        )
    calendar = list_terms(terms, mid_term)
    urls = {source: create_database(source) for source in SOURCES}
    _prepare_sources(urls, "tables")
    shutil.rmtree(folder / "timeline", ignore_errors=True)
    timelines = {source: Timeline(folder / "timeline" / source) for source in SOURCES}
    _simulate_history(timelines, students, seed, calendar)
    before_founding = FOUNDED.astype("datetime64[D]").item() - timedelta(days=1)
    campus = SimulatedCampus(_write_settings(folder, calendar), urls, calendar, before_founding, timelines)
    logger.info("Writing the simulated source databases")
    campus.advance_to(as_of or mid_term or calendar[-1].find_date(MID_TERM_DAY))
    _prepare_sources(urls, "indexes")
    return campus


def _prepare_sources(urls: dict[str, str], step: str) -> None:
    for source, url in urls.items():
        with Database(url, f"the simulated {source} database") as database:
            if step == "tables" and database.fetch_value("campus/timeline:has_tables"):
                raise StudpredError(f"The database for the simulated {source} is not empty. Use a new one.")
            database.execute(f"campus/{source}:{step}")
            database.execute("campus/timeline:vacuum")


def _simulate_history(timelines: dict[str, Timeline], students: int, seed: int, terms: list[Term]) -> None:
    records.record_terms(timelines["records"], terms)
    cards.record_gates(timelines["cards"])
    survey.record_questions(timelines["survey"])
    programme_count = max(1, round(students / STUDENTS_PER_PROGRAMME))
    intake = round(students / programme_count / people.YEARS_OF_STUDY)
    for first in range(0, programme_count, PROGRAMMES_IN_MEMORY):
        programmes = range(first, min(first + PROGRAMMES_IN_MEMORY, programme_count))
        logger.info("Simulating programmes %d to %d of %d", first + 1, programmes.stop, programme_count)
        random = np.random.default_rng([seed, first])
        # A stream of its own for admissions, registers, staff and leaving, so that they move fewer other draws.
        office = np.random.default_rng([seed, first, 1])
        everybody = people.admit(office, people.draw_students(random, programmes, intake, terms))
        courses = registers.plan_sessions(office, people.draw_courses(random, programmes))
        staff.record_posts(timelines["records"], everybody)
        card_office = cards.CardOffice(timelines["cards"])
        for study in simulate_terms(random, office, everybody, courses, terms):
            records.record_study(timelines["records"], random, study)
            registers.record_study(timelines["records"], office, study)
            staff.record_study(timelines["records"], study)
            site = moodle.record_study(timelines["moodle"], random, study)
            moodle_groups.record_groups(timelines["moodle"], random, site)
            moodle_log.record_log(timelines["moodle"], random, site)
            card_office.record_study(random, study)
            survey.record_study(timelines["survey"], random, study)


def _write_settings(folder: Path, terms: list[Term]) -> Path:
    bundled = find_bundled("sql") / "campus"
    shutil.copytree(bundled / "queries", folder / "queries", dirs_exist_ok=True)
    holidays = (
        f'{{ name = "Mid-term break", start_date = {term.find_date(term.holiday[0])}, '
        f"end_date = {term.find_date(term.holiday[-1])} }},"
        for term in terms
    )
    grades = (
        f'{{ code = "{code}", outcome = "{"passed" if lowest >= PASS_MARK else "failed"}", min_score = {lowest} }},'
        for code, lowest in reversed(records.LOWEST_SCORES.items())
    )
    questions = zip(survey.INSTRUMENT.experience_items, survey.QUESTIONS, strict=True)
    text = (bundled / "studpred.toml.template").read_text(encoding="utf-8")
    path = (folder / "studpred.toml").absolute()
    path.write_text(
        text.format(
            time_zone=TIME_ZONE,
            holidays="\n    ".join(holidays),
            pass_mark=PASS_MARK,
            grades="\n    ".join(grades),
            questions="\n".join(f"{code} = {json.dumps(question)}" for code, question in questions),
        ),
        encoding="utf-8",
    )
    return path
