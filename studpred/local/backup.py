"""Runs pg_dump and pg_restore with no secret in their arguments, which any user of the machine can list."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from psycopg2.extensions import make_dsn, parse_dsn

from studpred.errors import StudpredError
from studpred.local.postgres import find_programs
from studpred.warehouse.database import SCHEMA_LOCK, Database
from studpred.warehouse.migrations import migrate
from studpred.warehouse.rules import apply_rules


def back_up(warehouse: Database, path: Path) -> None:
    """Only its owner can read the file. A backup that fails leaves an earlier one at `path` as it was."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        wait = f"--lock-wait-timeout={warehouse.connection.watch.patience.outsider_seconds * 1000:.0f}"
        _run("pg_dump", warehouse, "--format=custom", wait, f"--file={draft}")
        draft.replace(path)


def restore(warehouse: Database, path: Path) -> None:
    """All of the dump or none, and never over a warehouse. One from an older studpred is then upgraded."""
    with path.open("rb") as dump, warehouse.lock(SCHEMA_LOCK):
        if warehouse.fetch_value("warehouse/migrations:exists"):
            raise StudpredError("That database already holds a warehouse. Restore into an empty one.")
        _run("pg_restore", warehouse, "--no-owner", "--no-acl", "--single-transaction", given=dump)
        migrate(warehouse)
        # Made afresh, since the dump's own grants would fail on a server that lacks one of their logins.
        apply_rules(warehouse)


def _run(program: str, warehouse: Database, *arguments: str, given: IO[bytes] | None = None) -> None:
    address = parse_dsn(warehouse.url)
    secrets = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    address.pop("sslpassword", None)  # it has no variable, so libpq asks for it at the terminal
    result = subprocess.run(
        [shutil.which(program) or find_programs() / program, f"--dbname={make_dsn(**address)}", *arguments],
        env=os.environ | secrets,
        stdin=given or subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        # The lines after the first quote rows.
        raise StudpredError(result.stderr.partition("\n")[0] or f"{program} was killed.")
