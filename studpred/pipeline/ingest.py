"""Extracts, validates and merges: each source, or each imported file, in one transaction."""

import logging
import os
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.settings.sources import MOODLE
from studpred.sources.connections import name_url_variable
from studpred.sources.datasets import DATASETS
from studpred.sources.load import Load, LoadResult
from studpred.warehouse.database import Database

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
REGISTER = ("terms", "offerings", "students")


def list_sources(settings: Settings) -> tuple[list[str], list[str]]:
    """Those that bring the terms, offerings and students, and then the rest, which refer to them."""
    first = [
        name
        for dataset in REGISTER
        for name, source in settings.sources.items()
        if (source.queries / f"{dataset}.sql").is_file()
    ]
    rest = [name for name in settings.sources if name not in first]
    if os.environ.get(name_url_variable(MOODLE)) or settings.moodle.connection_id:
        (rest if first else first).insert(0, MOODLE)
    return list(dict.fromkeys(first)), rest


def load_frames(
    warehouse: Database, settings: Settings, source: str, frames: Mapping[str, "pd.DataFrame"], as_of: date
) -> list[LoadResult]:
    """Imports frames, by dataset name, in place of what `source` brought of them before. All or nothing."""
    from studpred.sources.frames import load_frame

    if unknown := set(frames).difference(DATASETS):
        raise StudpredError(f"There is no dataset {min(unknown)}. The datasets are {', '.join(DATASETS)}.")
    names = [name for name in DATASETS if name in frames and len(frames[name])]
    with warehouse.transaction():
        load = Load(warehouse, settings, source, as_of, is_import=True)
        warehouse.execute("ingest/loads:hold_imports")
        warehouse.execute("ingest/loads:hold_erasures")
        load.record_start(names)
        results = []
        for name in names:
            results.append(load_frame(load, DATASETS[name], frames[name]))
            log.info("%s", results[-1])
        load.record_end(results, "loaded")
    return results
