"""A source that is a folder of queries, one for each dataset."""

import difflib
from pathlib import Path

from studpred.errors import StudpredError
from studpred.ingest.connector import Connector
from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Kind
from studpred.ingest.feed import Feed

PLACEHOLDER = "FROM your_table"


def build_connector(name: str, folder: Path) -> Connector:
    feeds = _read_feeds(folder)
    events = [feed.select for feed in feeds if DATASETS[feed.dataset].kind is Kind.EVENTS]
    return Connector(
        name,
        datasets=[feed.dataset for feed in feeds],
        list_feeds=lambda *_: feeds,
        select_events=(lambda _: events[0]) if events else None,
    )


def is_starter(path: Path) -> bool:
    """Whether a query is still as `studpred init` wrote it."""
    return path.is_file() and PLACEHOLDER.encode() in path.read_bytes().splitlines()


def list_queries(folder: Path) -> dict[str, Path]:
    """By dataset. Editors and archivers leave hidden copies."""
    return {path.stem: path for path in folder.glob("[!.]*.sql") if not is_starter(path)}


def _read_feeds(folder: Path) -> list[Feed]:
    """A folder's `<dataset>.sql` files, in the order in which they load."""
    paths = list_queries(folder)
    if not paths:
        raise StudpredError(f"{folder} holds no <dataset>.sql query. Correct `queries` in the settings.")
    for name in paths.keys() - DATASETS.keys():
        close = difflib.get_close_matches(name.lower(), DATASETS, 1)
        raise StudpredError(
            f"{paths[name]} is not named after a dataset. "
            + (f"Is it {close[0]}.sql?" if close else f"The datasets are {', '.join(DATASETS)}.")
        )
    return [Feed(name, read_select(paths[name])) for name in DATASETS if name in paths]


def read_select(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError, UnicodeError:
        raise StudpredError(f"Cannot read {path} as UTF-8 text.") from None
