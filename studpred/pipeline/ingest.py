"""Extracts, validates and merges: each source, or each imported file, in one transaction."""

import logging
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.sources.datasets import DATASETS
from studpred.sources.load import Load, LoadResult
from studpred.warehouse.database import Database

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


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
