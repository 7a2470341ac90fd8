"""Reads a file of any kind, and loads it through the same validation as a source."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.ingest.editions import FOLDER
from studpred.pipeline.import_gradebook import GRADEBOOK, fit_gradebook
from studpred.pipeline.ingest import load_frames
from studpred.pipeline.publish import record_contacts
from studpred.settings import Settings
from studpred.settings.sources import MOODLE
from studpred.sources.files.contacts import read_contacts
from studpred.sources.files.datasets import read_dataset
from studpred.sources.files.folder import read_folder
from studpred.sources.files.gradebook import read_gradebook
from studpred.sources.files.options import Options, Reading, count_of
from studpred.sources.files.survey import read_survey
from studpred.sources.oulad import read_oulad
from studpred.warehouse.database import Database

log = logging.getLogger(__name__)
KINDS = (FOLDER, "oulad", GRADEBOOK, "survey", "contacts", *DATASETS)


def read_file(
    kind: str, path: Path, options: Options, settings: Settings, wordings: Mapping[str, str] | None = None
) -> Reading:
    """All of a dry run: it needs no warehouse."""
    if kind == "oulad":
        return read_oulad(path, options, settings)
    if kind == FOLDER:
        return read_folder(path, options, settings)
    if kind == GRADEBOOK:
        return read_gradebook(path, options, settings)
    if kind == "survey":
        return read_survey(path, options, settings, wordings or {})
    if kind == "contacts":
        return read_contacts(path, options, settings)
    if kind in DATASETS:
        return read_dataset(kind, path, options, settings)
    raise StudpredError(f"Cannot import {kind!r}. KIND is one of {', '.join(KINDS)}.")


def import_file(warehouse: Database, settings: Settings, kind: str, path: Path, options: Options) -> str:
    """All or nothing. Returns a closing line for the user."""
    as_of = settings.resolve_as_of(options.as_of)
    _check_options(warehouse, settings, kind, options)
    wordings = dict(warehouse.fetch("files/imports:wordings")) if kind == "survey" else None
    reading = read_file(kind, path, options, settings, wordings)
    for note in reading.notes:
        log.info("%s", note)
    reading.refuse_if_open()
    if kind == "contacts":
        return f"Recorded {count_of(record_contacts(warehouse, reading.frames[kind]), 'new or changed contact')}."

    source = options.source or _name_source(kind, path, options)
    # A gradebook is fitted to what the warehouse holds, which another import must not change meanwhile.
    with warehouse.lock("import"), warehouse.transaction():
        if kind == GRADEBOOK:
            as_of = settings.resolve_as_of(reading.snapshot_date)
            if not fit_gradebook(warehouse, reading, source, options):
                return "This snapshot and a later one are imported already, so nothing changed."
        for result in load_frames(warehouse, settings, source, reading.frames, as_of, options.id_system):
            for note in result.notes:
                log.info("%s: %s", result.dataset, note)
        if kind == "survey":
            warehouse.execute(
                "files/imports:finish_survey",
                superseded=reading.superseded,
                item_codes=list(reading.wordings),
                questions=list(reading.wordings.values()),
            )
    return f"Imported as the source {source}."


def _check_options(warehouse: Database, settings: Settings, kind: str, options: Options) -> None:
    if options.source in (MOODLE, *settings.sources):
        raise StudpredError(f"{options.source} is a database source. Give --source a name of its own.")
    if options.source and kind == GRADEBOOK:
        # Replacing would remove students whom other gradebooks share, and the marks' history.
        raise StudpredError("A gradebook takes no --source. Its next snapshot takes over from the last.")
    if options.id_system and kind in (FOLDER, "oulad", GRADEBOOK, "contacts", "students", "identities"):
        raise StudpredError(
            f"A file of {kind} must hold the student ids themselves, so it takes no --id-system."
        )
    if options.id_system and not warehouse.fetch_value("files/imports:has_system", name=options.id_system):
        raise StudpredError(f"No identities have the id_system {options.id_system}. Import those first.")


def _name_source(kind: str, path: Path, options: Options) -> str:
    """An import replaces the rows of its own source only, so one named after its contents removes no other's."""
    if kind in (FOLDER, "oulad"):
        return kind
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update((options.sheet or "").casefold().encode())
    return "-".join([kind, *options.offering.values(), digest.hexdigest()[:10]])
