"""Ends a statement that has waited too long for a lock, and says who holds it.

PostgreSQL's `lock_timeout` cannot tell a long training, which is worth queueing behind, from a transaction that
someone left open, and it forgets who was in the way. So a thread looks, from a second connection.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

import psycopg2
from psycopg2.errors import QueryCanceled

from studpred.errors import StudpredError

SECONDS_BETWEEN_LOOKS = 3
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Patience:
    """How long to wait behind one of our own steps, and behind anyone else."""

    step_seconds: float = 6 * 3600
    outsider_seconds: float = 30


def describe_holder(holder: Any) -> str:
    """For a row of `warehouse/waits:holders`. Never its query, which may quote students."""
    who = f"the login {holder.login}" if holder.login else "PostgreSQL itself"
    # PostgreSQL shows when another login's transaction began only to members of pg_read_all_stats.
    since = (
        f"{'' if holder.is_since_exact else 'at least '}{holder.since.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    )
    return f"{who} (application {holder.application or 'unnamed'}, process {holder.pid}), since {since}"


def advise_on_holder(holder: Any) -> str:
    first = "Let that step end" if holder.is_step else "Have them end their transaction"
    return f"{first}, or have an administrator run SELECT pg_terminate_backend({holder.pid})."


@dataclass
class _Statement:
    cancel: Callable[[], None]
    verdict: str | None = None
    # When each process that is now in its way was first seen there.
    first_seen: dict[int, float] = field(default_factory=dict)


class LockWatch:
    """Watches one connection. Its thread lives only while statements keep coming."""

    def __init__(self, list_holders: Callable[[], list[Any]]) -> None:
        self.patience = Patience()
        self._list_holders = list_holders
        self._mutex = threading.Lock()
        self._is_watching = False
        self._statement: _Statement | None = None

    @contextmanager
    def watching(self, cancel: Callable[[], None]) -> Iterator[None]:
        """Around one statement."""
        with self._mutex:
            statement = self._statement = _Statement(cancel)
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="lock watch", daemon=True).start()
        try:
            yield
        except QueryCanceled as error:
            if statement.verdict:
                raise StudpredError(statement.verdict) from error
            raise
        finally:
            with self._mutex:
                self._statement = None

    def _watch(self) -> None:
        while True:
            with self._mutex:
                statement = self._statement
                if statement is None:
                    self._is_watching = False
                    return
            time.sleep(min(SECONDS_BETWEEN_LOOKS, self.patience.outsider_seconds))
            if self._statement is statement:
                # If there is no second connection to be had, the session's own lock_timeout is what remains.
                with suppress(StudpredError, psycopg2.Error):
                    self._look(statement)

    def _look(self, statement: _Statement) -> None:
        holders, now = self._list_holders(), time.monotonic()
        for holder in holders:
            if holder.pid not in statement.first_seen:
                logger.info("Waiting for a lock held by %s", describe_holder(holder))
        statement.first_seen = {holder.pid: statement.first_seen.get(holder.pid, now) for holder in holders}
        for holder in holders:
            limit = self.patience.step_seconds if holder.is_step else self.patience.outsider_seconds
            with self._mutex:  # so that the next statement is never cancelled in its place
                if now - statement.first_seen[holder.pid] >= limit and self._statement is statement:
                    statement.verdict = (
                        f"Gave up after {limit:,.0f} seconds of waiting for a lock in the warehouse, held by "
                        f"{describe_holder(holder)}. {advise_on_holder(holder)}"
                    )
                    statement.cancel()
                    return
