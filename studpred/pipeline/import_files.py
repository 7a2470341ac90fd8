"""Reads a file of any kind, and loads it through the same validation as a source."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.ingest.editions import FOLDER
from studpred.pipeline.contacts import import_contacts
from studpred.pipeline.import_gradebook import GRADEBOOK, fit_gradebook, is_misdated
from studpred.pipeline.import_held import read_held
from studpred.pipeline.ingest import load_frames
from studpred.pipeline.staffing import follow_staffing
from studpred.pipeline.undo import undo_import
from studpred.settings import Settings
from studpred.settings.sources import MOODLE
from studpred.sources.files.contacts import read_contacts
from studpred.sources.files.datasets import read_dataset
from studpred.sources.files.folder import read_folder
from studpred.sources.files.gradebook import read_gradebook
from studpred.sources.files.options import Held, Options, Reading, count_of
from studpred.sources.files.survey import read_survey
from studpred.sources.oulad import read_oulad
from studpred.warehouse.database import Database

log = logging.getLogger(__name__)
KINDS = (FOLDER, "oulad", GRADEBOOK, "survey", "contacts", *DATASETS)


def read_file(
    kind: str, path: Path, options: Options, settings: Settings, held: Held | None = None
) -> Reading:
    """Without `held`, this is all of a dry run: it needs no warehouse."""
    held = held or Held(midterm=options.start or options.as_of or date.today())
    if kind == "oulad":
        return read_oulad(path, options, settings)
    if kind == FOLDER:
        return read_folder(path, options, settings, held)
    if kind == GRADEBOOK:
        return read_gradebook(path, options, settings, held)
    if kind == "survey":
        return read_survey(path, options, settings, held)
    if kind == "contacts":
        return read_contacts(path, options, settings)
    if kind in DATASETS:
        return read_dataset(kind, path, options, settings, held)
    raise StudpredError(f"Cannot import {kind!r}. KIND is one of {', '.join(KINDS)}.")


def import_file(warehouse: Database, settings: Settings, kind: str, path: Path, options: Options) -> str:
    """All or nothing. Returns a closing line for the user."""
    if kind == "contacts":
        return import_contacts(warehouse, settings, path, options)
    as_of = settings.resolve_as_of(options.as_of, may_be_today=True)
    _check_options(warehouse, settings, kind, options)
    source = options.source or _name_source(kind, path, options)
    # A file is fitted to what the warehouse holds, which another import must not change meanwhile.
    with warehouse.lock("import"), warehouse.transaction():
        reading = read_file(kind, path, options, settings, read_held(warehouse, kind, source, options))
        while kind == GRADEBOOK and not reading.needs and is_misdated(warehouse, reading, source, options):
            log.info("%s", undo_import(warehouse, source))
            reading = read_file(kind, path, options, settings, read_held(warehouse, kind, source, options))
        for note in reading.notes:
            log.info("%s", note)
        _question_new_zeros(warehouse, reading)
        reading.refuse_if_open()
        if kind == GRADEBOOK:
            as_of = settings.resolve_as_of(reading.snapshot_date, may_be_today=True)
            if not fit_gradebook(warehouse, reading, source, options):
                return "This snapshot and a later one are imported already, so nothing changed."
        with _guard_first_attempts(warehouse, kind, reading, options):
            for result in load_frames(warehouse, settings, source, reading.frames, as_of, options.id_system):
                for note in result.notes:
                    log.info("%s: %s", result.dataset, note)
        if kind == GRADEBOOK:
            warehouse.execute(
                "files/imports:finish_gradebook", **options.offering, superseded=reading.superseded
            )
        if kind == "survey":
            warehouse.execute(
                "files/imports:finish_survey",
                superseded=reading.superseded,
                item_codes=list(reading.wordings),
                questions=list(reading.wordings.values()),
            )
    if reading.frames.keys() & {"students", "staff"}:
        follow_staffing(warehouse, settings)
    return f"Imported as the source {source}."


def _question_new_zeros(warehouse: Database, reading: Reading) -> None:
    """The earlier file may be the one that lost its leading zeros."""
    ids = reading.frames["students"]["student_id"].dropna().tolist() if "students" in reading.frames else []
    for (padded,) in warehouse.fetch("files/imports:held_without_zeros", student_ids=ids)[:1]:
        bare = padded.lstrip("0")
        reading.require(
            f"The id {padded} is held as {bare}, so an earlier file may have lost its leading zeros. Undo that import, "
            f"or run `studpred student merge {bare} {padded}` for each such id. If they are two people, list both."
        )


@contextmanager
def _guard_first_attempts(
    warehouse: Database, kind: str, reading: Reading, options: Options
) -> Iterator[None]:
    """Models learn from first attempts, so a resit must not pass for a correction. A whole edition may correct."""
    results = reading.frames.get("results")
    if results is not None and options.attempt:
        results["attempt"] = (
            results["attempt"].fillna(options.attempt) if "attempt" in results else options.attempt
        )
    if results is None or "attempt" in results or options.source or kind not in (GRADEBOOK, "results"):
        yield
        return
    terms = results["term_code"].dropna().unique().tolist()
    before = dict(warehouse.fetch("files/imports:first_outcomes", terms=terms))
    yield
    after = warehouse.fetch("files/imports:first_outcomes", terms=terms)
    if turned := sum(before.get(key, outcome) != outcome for key, outcome in after):
        raise StudpredError(
            f"Nothing was imported. This file would turn {count_of(turned, 'result')} between a pass and a failure. "
            "Give --attempt 2 if it is of a resit, or --attempt 1 if it corrects the first attempt."
        )


def _check_options(warehouse: Database, settings: Settings, kind: str, options: Options) -> None:
    if options.source in (MOODLE, *settings.sources):
        raise StudpredError(f"{options.source} is a database source. Give --source a name of its own.")
    if options.attempt and kind not in (GRADEBOOK, "results"):
        raise StudpredError("Only a gradebook or a file of results takes --attempt.")
    if options.source and kind == GRADEBOOK:
        # Replacing would remove students whom other gradebooks share, and the marks' history.
        raise StudpredError("A gradebook takes no --source. Its next snapshot takes over from the last.")
    if options.id_system and kind in (FOLDER, "oulad", GRADEBOOK, "students", "identities"):
        raise StudpredError(
            f"A file of {kind} must hold the student ids themselves, so it takes no --id-system."
        )
    if options.id_system and not warehouse.fetch_value("files/imports:has_system", name=options.id_system):
        raise StudpredError(f"No identities have the id_system {options.id_system}. Import those first.")


def _name_source(kind: str, path: Path, options: Options) -> str:
    """An import replaces the rows of its own source only, so one named after its contents removes no other's."""
    if kind in (FOLDER, "oulad"):
        return kind
    if not path.is_file():
        raise StudpredError(f"{path} is not a file. Give a CSV, TSV or Excel file.")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update((options.sheet or "").casefold().encode())
    if (options.attempt or 1) > 1:
        digest.update(f"attempt {options.attempt}".encode())
    return "-".join([kind, *options.offering.values(), digest.hexdigest()[:10]])
