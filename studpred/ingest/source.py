"""An open connection to a source's database, and what may be said when it fails."""

import os
import socket
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any
from zoneinfo import ZoneInfo

import psycopg2
from psycopg2 import errorcodes

from studpred.errors import StudpredError
from studpred.warehouse.database import Database, describe_error

# The server is given this long to report its own timeout, before the line is taken to be dead.
GRACE_SECONDS = 2
OLDEST_VERSION = 12
BATCHES_AHEAD = 4
SUPPORTED = f"A source must be PostgreSQL {OLDEST_VERSION} or later"
BRIDGE = "docs/other-databases.md shows how to read any other database through one, or through files."
STANDBY_FIX = "Set hot_standby_feedback = on there, or raise its max_standby_streaming_delay."


class SourceError(StudpredError):
    """The message is ours throughout. `answer` is the server's own, which may name a student."""

    def __init__(self, message: str, answer: str = "") -> None:
        super().__init__(message)
        self.answer = answer


def find_answer(error: BaseException | None) -> str:
    """The server's words behind a failure, for someone at a terminal only."""
    while error and not isinstance(error, SourceError):
        error = error.__cause__
    return error.answer if isinstance(error, SourceError) else ""


def name_condition(error: psycopg2.Error) -> str:
    """PostgreSQL's fixed name for the kind of error, which no row can have shaped."""
    try:
        return errorcodes.lookup(error.pgcode or "").replace("_", " ").lower()
    except KeyError:
        return "an error of its own"


def _quotes_only_query(error: psycopg2.Error) -> bool:
    """Whether the server refused the statement before it had read any row."""
    details = error.diag
    is_refusal = details.statement_position or details.source_function == "aclcheck_error"
    return bool((error.pgcode or "").startswith("42") and is_refusal and not details.context)


class SourceDatabase(Database):
    """Read only, on campus time, and seeing one state throughout. Any failure is one SourceError."""

    def __init__(self, name: str, url: str, time_zone: ZoneInfo, timeout_seconds: int) -> None:
        self.name, self.timeout_seconds, self.is_standby = name, timeout_seconds, False
        super().__init__(url, f"the source {name}")
        self.execute("ingest/source:begin", time_zone=time_zone.key, timeout=f"{timeout_seconds}s")
        self.is_standby = self.fetch_value("ingest/source:is_standby")

    def prepare_session(self) -> None:
        """Every setting is the transaction's own, since a pooler may pass the session on to others."""

    def execute(self, query: str, /, **parameters: Any) -> int:
        with self.watch():
            return super().execute(query, **parameters)

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        with self.watch():
            return super().fetch(query, **parameters)

    def sever(self) -> None:
        """Frees a thread that is waiting on this connection."""
        with (
            suppress(OSError, psycopg2.Error),
            socket.socket(fileno=os.dup(self.connection.fileno())) as line,
        ):
            line.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def reading_ahead[Batch](self, batches: Iterator[Batch]) -> Iterator[Iterator[Batch]]:
        """Another thread draws a few of `batches` from this source, while the block works on earlier ones."""
        thread = ThreadPoolExecutor(1)
        waiting = deque(thread.submit(next, batches, None) for _ in range(BATCHES_AHEAD))

        def take() -> Iterator[Batch]:
            while (batch := waiting.popleft().result()) is not None:
                waiting.append(thread.submit(next, batches, None))
                yield batch

        try:
            yield take()
        except BaseException as error:
            if not isinstance(error, Exception):  # Ctrl-C, or Airflow's timeout
                self.sever()
            raise
        finally:
            thread.shutdown(cancel_futures=True)

    @contextmanager
    def watch(self) -> Iterator[None]:
        """A frozen server or network cannot enforce the statement timeout, so this end does as well."""
        is_late = threading.Event()

        def give_up() -> None:
            is_late.set()
            self.sever()

        version = self.connection.server_version // 10_000
        timer = threading.Timer(self.timeout_seconds + GRACE_SECONDS, give_up)
        timer.start()
        try:
            yield
        except psycopg2.Error as error:
            # Retries go by the cause's class, and psycopg2 gives a line that breaks during COPY none of its own.
            is_passing = not error.pgcode or isinstance(error, psycopg2.OperationalError)
            cause = ConnectionError(name_condition(error)) if is_passing else None
            raise self._explain(error, version, is_late.is_set()) from cause
        finally:
            timer.cancel()

    def _explain(self, error: psycopg2.Error, version: int, is_late: bool) -> SourceError:
        answer, code, source = describe_error(error), error.pgcode or "", f"The source {self.name}"
        if is_late or "statement timeout" in answer:
            return SourceError(
                f"{source} did not finish answering within {self.timeout_seconds} seconds. "
                "See whether it is locked or overloaded, or raise its timeout_seconds."
            )
        # A transaction that only reads can fail to serialize for no other reason.
        if self.is_standby and (code.startswith("40") or "conflict with recovery" in str(error)):
            return SourceError(
                f"{source} is a standby, and ended the read because of a conflict with recovery. {STANDBY_FIX}"
            )
        if not code or code.startswith(("08", "57")):
            doubt = f" It is a standby, so a conflict with recovery may be the cause. {STANDBY_FIX}"
            return SourceError(
                f"The connection to the source {self.name} was lost. Run the load again once it is back."
                + (doubt if self.is_standby else "")
            )
        if code == "42501":
            fix = f"Grant SELECT on it to the user {self.connection.info.user}."
        elif code == "25006":
            fix = "A source's query may only read."
        elif version < OLDEST_VERSION:
            fix = f"It runs PostgreSQL {version}. {SUPPORTED}: upgrade it. Until then, {BRIDGE}"
        elif _quotes_only_query(error):
            fix = error.diag.message_hint or "Correct the query."
        else:
            fix = "`studpred check` shows its own words, which may name a student."
        if _quotes_only_query(error):
            return SourceError(f"{source} answered: {answer}. {fix}")
        return SourceError(f"{source} reported {name_condition(error)}. {fix}", answer)
