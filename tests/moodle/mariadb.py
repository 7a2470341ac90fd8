"""A throw-away MariaDB, filled from a PostgreSQL copy of a Moodle site and bridged as the guide says."""

import getpass
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from studpred.local.postgres import find_free_port
from studpred.warehouse.database import Database
from tests.support import query

GUIDE = Path(__file__).parents[2] / "docs" / "other-databases.md"
# As Moodle's installer writes them for MySQL.
TYPES = {
    "bigint": "bigint(10)",
    "integer": "mediumint(5)",
    "smallint": "tinyint(2)",
    "text": "longtext",
    "character varying": "varchar({length})",
    "numeric": "decimal({precision}, {scale})",
}


class MariaDB:
    def __init__(self, folder):
        self.folder, self.port = folder, find_free_port()

    @contextmanager
    def running(self):
        server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert server, "Install mariadb-server-core, mariadb-client-core and PostgreSQL's mysql-fdw."
        common = ["--no-defaults", f"--datadir={self.folder / 'data'}", f"--user={getpass.getuser()}"]
        if not (self.folder / "data").exists():
            subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder / 'socket'}"]
        with subprocess.Popen([server, *common, *address], stderr=subprocess.DEVNULL) as process:
            try:
                while not (self.folder / "socket").exists():
                    assert process.poll() is None, "MariaDB did not start"
                    time.sleep(0.1)
                yield self
            finally:
                process.terminate()

    def run(self, statements):
        client = [
            "mariadb",
            "--no-defaults",
            f"--socket={self.folder / 'socket'}",
            "--default-character-set=utf8mb4",
            "-N",
        ]
        result = subprocess.run(client, input=statements, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def create_tables(self, site):
        """With the site's own indexes, and an account that may only read."""
        statements = [
            "CREATE DATABASE moodle CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci",
            "CREATE USER studpred@'127.0.0.1' IDENTIFIED BY 'its password'",
        ]
        for table in list_tables(site):
            columns = query(
                site,
                "SELECT column_name AS name, data_type AS type, character_maximum_length AS length, "
                "numeric_precision AS precision, numeric_scale AS scale FROM information_schema.columns "
                "WHERE table_name = %s ORDER BY ordinal_position",
                table,
            )
            parts = [f"`{one.name}` {TYPES[one.type].format(**one._asdict())}" for one in columns]
            indexes = query(site, "SELECT indexdef FROM pg_indexes WHERE tablename = %s", table)
            parts += [
                f"KEY {found[0]}" for (index,) in indexes if (found := re.search(r"\([a-z, ]+\)$", index))
            ]
            statements.append(f"CREATE TABLE moodle.{table} ({', '.join(parts)})")
            granted = "(id, username, idnumber, firstname, lastname, deleted, timemodified)" * (
                table == "mdl_user"
            )
            statements.append(f"GRANT SELECT {granted} ON moodle.{table} TO studpred@'127.0.0.1'")
        self.run(";\n".join(statements))

    def fill(self, site, conditions):
        """Replaces every table's rows with the site's that meet its condition."""
        statements = ["SET sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES'", "BEGIN"]
        for table in list_tables(site):
            with site.connection.cursor() as cursor:
                cursor.execute(f"SELECT * FROM {table} WHERE {conditions.get(table, 'true')}")
                rows = ",".join(f"({','.join(map(quote, row))})" for row in cursor)
            statements.append(f"DELETE FROM moodle.{table}")
            statements += [f"INSERT INTO moodle.{table} VALUES {rows}"] if rows else []
        self.run(";\n".join([*statements, "COMMIT"]))

    def bridge(self, server, url):
        """Runs the guide's own SQL in the database at `url`, for the role that `url` logs in as."""
        recipe = re.search(r"```sql\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
        for example, ours in {
            "moodle-db": "127.0.0.1",
            "3306": str(self.port),
            "TO reader": "TO studpred",
        }.items():
            recipe = recipe.replace(example, ours)
        self.superuser_url = server.build_url(url.rpartition("/")[2], user="postgres")
        self._run_in_bridge(recipe)

    def refresh(self, whole=False):
        self._run_in_bridge(f"CALL refresh(whole => {whole})")

    def _run_in_bridge(self, statements):
        with Database(self.superuser_url) as superuser:
            query(superuser, statements)


def list_tables(site):
    return [name for (name,) in query(site, "SELECT tablename FROM pg_tables WHERE tablename LIKE 'mdl%'")]


def quote(value):
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"
