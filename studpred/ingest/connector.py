"""What a database source tells the ingest machinery about itself."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from studpred.ingest.feed import Feed
from studpred.ingest.load import Load
from studpred.ingest.source import SourceDatabase


@dataclass(frozen=True)
class Connector:
    name: str
    # Those that it supplies under these settings. A failed load holds back only the families that need them.
    datasets: Sequence[str]
    # Each feed is merged before the next is asked for.
    list_feeds: Callable[[Load, SourceDatabase], Iterable[Feed]]
    # Its rows stand only where no other source or file has one.
    is_fallback: bool = False
    # Its ids for people never pass to a new holder, as a card's number may.
    has_lifelong_ids: bool = False
    # A SELECT with `occurred_at`, one row for each event, which shows how far the source's own days have run.
    select_events: Callable[[SourceDatabase], str] | None = None
