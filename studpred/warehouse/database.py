"""One PostgreSQL connection that runs the queries kept under `sql/`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Self

import psycopg2
from psycopg2 import sql
from psycopg2.extras import NamedTupleCursor

from studpred.errors import StudpredError
from studpred.paths import find_bundled

# Without these, a peer that vanishes leaves a task waiting for hours.
CONNECTION_OPTIONS: dict[str, Any] = {"connect_timeout": 15, "keepalives_idle": 60, "keepalives_interval": 10}


@cache
def read_query(name: str) -> str:
    """`folder/file` is all of `sql/folder/file.sql`; `folder/file:part` is what follows `-- name: part`."""
    file, _, part = name.partition(":")
    text = (find_bundled("sql") / f"{file}.sql").read_text(encoding="utf-8")
    pieces = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))[part] if part else text


def describe_error(error: psycopg2.Error) -> str:
    """The first line only: PostgreSQL's detail and context lines quote row values."""
    return error.diag.message_primary or str(error).strip().partition("\n")[0]


class Database:
    """Each statement commits at once, unless it is inside `transaction()`.

    Keyword arguments are bound to a query's `%(name)s` marks. Those that are `psycopg2.sql` objects, such as
    identifiers, fill its `{name}` marks.
    """

    def __init__(self, url: str, label: str = "the warehouse") -> None:
        # Airflow and SQLAlchemy name a driver in the scheme, which libpq does not know.
        self.url = re.sub(r"^postgres(ql)?(\+\w+)?://", "postgresql://", url)
        try:
            self.connection = psycopg2.connect(
                self.url, application_name="studpred", client_encoding="UTF8", **CONNECTION_OPTIONS
            )
        except psycopg2.ProgrammingError:
            # libpq's message repeats the URL, password included.
            raise StudpredError(
                f"The URL of {label} is malformed. Write postgresql://user:password@host:port/database."
            ) from None
        except psycopg2.OperationalError as error:
            raise StudpredError(f"Cannot connect to {label}: {describe_error(error)}") from None
        self.connection.autocommit = True
        self._is_in_transaction = False
        self.execute("warehouse/session:prepare")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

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
        with self.connection.cursor(cursor_factory=NamedTupleCursor) as cursor:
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
        self.execute("warehouse/session:lock", name=name)
        try:
            yield
        finally:
            if not self.connection.closed:
                self.execute("warehouse/session:unlock", name=name)
