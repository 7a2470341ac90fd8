"""One PostgreSQL connection that runs the queries kept under `sql/`."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, Self, cast

import psycopg2
from psycopg2 import sql
from psycopg2.extensions import TRANSACTION_STATUS_IDLE, TRANSACTION_STATUS_INTRANS
from psycopg2.extensions import connection as Connection
from psycopg2.extensions import cursor as Cursor
from psycopg2.extras import NamedTupleCursor

from studpred.errors import StudpredError
from studpred.paths import find_bundled
from studpred.warehouse.connecting import connect
from studpred.warehouse.waits import LockWatch, Patience

WAREHOUSE = "the warehouse"
# The one lock that can be taken in a database whose schema is missing or old.
SCHEMA_LOCK = "migrate"


@cache
def read_query(name: str) -> str:
    """`folder/file` is all of `sql/folder/file.sql`; `folder/file:part` is what follows `-- name: part`."""
    file, _, part = name.partition(":")
    text = (find_bundled("sql") / f"{file}.sql").read_text(encoding="utf-8")
    pieces = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))[part] if part else text


def describe_error(error: psycopg2.Error) -> str:
    """The server's first line only: its detail and context lines quote row values, and libpq's own may quote a URL."""
    if error.diag.message_primary:
        return error.diag.message_primary
    if isinstance(error, psycopg2.ProgrammingError | psycopg2.DataError):
        return f"the driver raised {type(error).__name__}"
    return "the connection was lost"


class _WatchedConnection(Connection):
    watch: LockWatch | None = None


class _WatchedCursor(Cursor):
    def execute(self, *arguments: Any, **options: Any) -> None:
        with self._watching():
            super().execute(*arguments, **options)

    def copy_expert(self, *arguments: Any, **options: Any) -> None:
        with self._watching():
            super().copy_expert(*arguments, **options)

    def _watching(self) -> Any:
        assert isinstance(self.connection, _WatchedConnection)
        return (
            self.connection.watch.watching(self.connection.cancel) if self.connection.watch else nullcontext()
        )


class _NamedCursor(_WatchedCursor, NamedTupleCursor):
    pass


def _list_holders(url: str, pid: int) -> list[Any]:
    with closing(connect(url, WAREHOUSE)) as second, second.cursor(cursor_factory=NamedTupleCursor) as cursor:
        cursor.execute(read_query("warehouse/waits:holders"), {"pid": pid})
        return cursor.fetchall()


def _find_process(connection: Connection) -> int:
    with connection.cursor() as cursor:
        cursor.execute(read_query("warehouse/session:process"))
        return cursor.fetchall()[0][0]


class Database:
    """Each statement commits at once, unless it is inside `transaction()`.

    Keyword arguments are bound to a query's `%(name)s` marks. Those that are `psycopg2.sql` objects, such as
    identifiers, fill its `{name}` marks.
    """

    def __init__(self, url: str, label: str = WAREHOUSE) -> None:
        # Airflow and SQLAlchemy name a driver in the scheme, which libpq does not know.
        self.url = re.sub(r"^postgres(ql)?(\+\w+)?://", "postgresql://", url)
        self.connection: Any = connect(
            self.url, label, connection_factory=_WatchedConnection, cursor_factory=_WatchedCursor
        )
        self._is_in_transaction = False
        self._is_session_checked = False
        self._locks: list[str] = []
        self.prepare_session()
        if label == WAREHOUSE:
            list_holders = partial(_list_holders, self.url, _find_process(self.connection))
            cast(_WatchedConnection, self.connection).watch = LockWatch(list_holders)
            self.limit_waits(Patience())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def reconnect(self) -> Database:
        """Another connection to the same warehouse, with the same patience."""
        other = Database(self.url)
        other.limit_waits(self.connection.watch.patience)
        return other

    def prepare_session(self) -> None:
        self.execute("warehouse/session:prepare")

    def limit_waits(self, patience: Patience) -> None:
        """Any statement that waits longer for a lock raises a `StudpredError` that names its holder."""
        self.connection.watch.patience = patience
        longest_seconds = max(patience.step_seconds, patience.outsider_seconds) + 60
        self.execute("warehouse/session:limit_waits", milliseconds=int(longest_seconds * 1000))

    def render(self, query: str, /, **parameters: Any) -> str:
        """The named query with its parameters safely quoted in, since COPY takes no bound ones."""
        parts = {key: value for key, value in parameters.items() if isinstance(value, sql.Composable)}
        values = {key: value for key, value in parameters.items() if key not in parts}
        text = read_query(query)
        with self.connection.cursor() as cursor:
            if parts:
                quoted = {key: part.as_string(cursor) for key, part in parts.items()}
                escaped = {key: part.replace("%", "%%") if values else part for key, part in quoted.items()}
                text = re.sub(r"\{(\w+)\}", lambda mark: escaped.get(mark[1], mark[0]), text)
            return cursor.mogrify(text, values or None).decode()

    def execute(self, query: str, /, **parameters: Any) -> int:
        """Returns how many rows the last statement touched."""
        with self.connection.cursor() as cursor:
            cursor.execute(self.render(query, **parameters))
            return cursor.rowcount

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        """A small result, as named tuples. Large ones go through `frames.read_frame`."""
        with self.connection.cursor(cursor_factory=_NamedCursor) as cursor:
            cursor.execute(self.render(query, **parameters))
            return cursor.fetchall()

    def fetch_value(self, query: str, /, **parameters: Any) -> Any:
        """The first column of the first row, or None when there is no row."""
        rows = self.fetch(query, **parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, is_snapshot: bool = False) -> Iterator[None]:
        """An inner block joins the outer one. A snapshot sees one state of the database throughout."""
        if self._is_in_transaction:
            yield
            return
        self._is_in_transaction = True
        self.execute("warehouse/session:begin_snapshot" if is_snapshot else "warehouse/session:begin")
        try:
            yield
            self.execute("warehouse/session:commit")
        except BaseException:
            if not self.connection.closed:
                self.execute("warehouse/session:rollback")
            raise
        finally:
            self._is_in_transaction = False

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Waits for others who hold this name. Take it outside `transaction()`. A killed holder frees it."""
        self._require_own_session()
        suffix = "_database" if name == SCHEMA_LOCK else ""
        with self._described_as(name):
            self.execute(f"warehouse/session:lock{suffix}", name=name)
            try:
                yield
            finally:
                if not self.connection.closed:
                    self.execute(f"warehouse/session:unlock{suffix}", name=name)

    @contextmanager
    def _described_as(self, name: str) -> Iterator[None]:
        """Whoever waits for this connection is told its application name, such as "studpred train fig"."""
        self._locks.append(name)
        try:
            self.execute("warehouse/session:describe", application=f"studpred {name}")
            yield
        finally:
            self._locks.pop()
            if self.connection.info.transaction_status in (
                TRANSACTION_STATUS_IDLE,
                TRANSACTION_STATUS_INTRANS,
            ):
                self.execute(
                    "warehouse/session:describe", application=" ".join(["studpred", *self._locks[-1:]])
                )

    def _require_own_session(self) -> None:
        """Locks and temporary tables belong to a server process, which a pooler may hand round among clients."""
        if self._is_session_checked:
            return
        # A pooler makes up the process id that it tells its clients.
        if _find_process(self.connection) != self.connection.info.backend_pid:
            with closing(connect(self.url, WAREHOUSE)) as other:
                first, *others, last = map(_find_process, (self.connection, other, other, self.connection))
            if first != last or first in others or len(set(others)) > 1:
                raise StudpredError(
                    "The warehouse is behind a pooler that shares sessions, such as PgBouncer in transaction mode, "
                    "where two steps could hold one lock. Connect directly, or set pool_mode = session for it."
                )
        self._is_session_checked = True
