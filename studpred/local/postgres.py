"""An embedded PostgreSQL server: on loopback, with a generated password, running only while it is needed."""

import fcntl
import os
import pwd
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_data_path
from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.warehouse.database import SCHEMA_LOCK, Database

SERVER_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 512MB
maintenance_work_mem = 256MB
max_wal_size = 4GB
random_page_cost = 1.1
log_error_verbosity = terse  # detail lines quote students' rows
log_min_error_statement = panic
"""


def find_home() -> Path:
    """Root's own folder is closed to the account that PostgreSQL runs as."""
    default = Path("/var/lib/studpred") if os.geteuid() == 0 else user_data_path("studpred")
    return Path(os.environ.get("STUDPRED_HOME") or default).expanduser().absolute()


def find_free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@cache
def find_programs(version: str | None = None) -> Path:
    """The folder of `initdb`, of that major version if it is packaged. Debian and Red Hat keep it off PATH."""
    for folder in (Path(f"/usr/lib/postgresql/{version}/bin"), Path(f"/usr/pgsql-{version}/bin")):
        if (folder / "initdb").exists():
            return folder
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    packaged = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *Path("/usr").glob("pgsql-*/bin/initdb")]
    if not packaged:
        raise StudpredError(
            "PostgreSQL's server programs are missing. Run `sudo apt-get install postgresql`, "
            "`brew install postgresql` or `conda install -c conda-forge postgresql`."
        )
    return max(packaged).parent


class EmbeddedPostgres:
    """The server whose files are in `folder`. Several processes may use it at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = folder / "data"
        self._hold = folder / "hold"
        self._account = _find_server_account()

    @property
    def is_running(self) -> bool:
        return self.data.exists() and self._run("pg_ctl", "status", "-D", self.data, check=False) == 0

    def build_url(self, database: str, user: str = "studpred") -> str:
        password, port = ((self.folder / name).read_text() for name in ("password", "port"))
        return f"postgresql://{user}:{password}@127.0.0.1:{port}/{database}"

    def create_database(self, name: str, template: str = "template0") -> str:
        """Returns its URL. One that exists is left as it is."""
        with self._connect() as server, server.lock(SCHEMA_LOCK):
            if not server.fetch_value("warehouse/server:has_database", name=name):
                identifiers = {"name": sql.Identifier(name), "template": sql.Identifier(template)}
                server.execute("warehouse/server:create_database", **identifiers)
        return self.build_url(name)

    def drop_database(self, name: str) -> None:
        with self._connect("postgres") as server:
            server.execute("warehouse/server:drop_database", name=sql.Identifier(name))

    @contextmanager
    def running(self) -> Iterator[EmbeddedPostgres]:
        """Starts the server if need be. The last user to leave stops it, unless `hold` was called."""
        self._prepare_folder()
        with (self.folder / "users.lock").open("w") as users:
            try:
                with self._exclusively():
                    fcntl.flock(users, fcntl.LOCK_SH)
                    self.start()
                yield self
            finally:
                with self._exclusively(), suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_UN)
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if not self._hold.exists():
                        self.stop()
                    fcntl.flock(users, fcntl.LOCK_UN)

    def hold(self, is_held: bool = True) -> None:
        """Keeps the server up after its users leave, or lets it stop again."""
        if is_held:
            self._hold.touch()
        else:
            self._hold.unlink(missing_ok=True)

    def start(self) -> None:
        if not self.data.exists():
            self._initialise()
        if not self.is_running:
            # The port stays the same between runs where it can, so saved connections keep working.
            port_file = self.folder / "port"
            port = find_free_port(int(port_file.read_text() or 0) if port_file.exists() else 0)
            port_file.write_text(str(port))
            self._run("pg_ctl", "start", "-D", self.data, "-l", self.data / "server.log", "-o", f"-p {port}")
        with self._connect("postgres") as server:
            if not server.fetch_value("warehouse/server:has_owner"):
                server.execute(
                    "warehouse/server:create_owner", password=(self.folder / "password").read_text()
                )

    def stop(self, mode: str = "fast") -> None:
        if self.is_running:
            self._run("pg_ctl", "stop", "-D", self.data, "-m", mode, "-t", "600")

    def _connect(self, user: str = "studpred") -> Database:
        return Database(self.build_url("postgres", user), "the embedded PostgreSQL")

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        with (self.folder / "control.lock").open("w") as control:
            fcntl.flock(control, fcntl.LOCK_EX)
            yield

    def _prepare_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._hand_over(self.folder)
        if (
            self._account
            and subprocess.run(["test", "-w", self.folder], user=self._account.pw_uid).returncode
        ):
            raise StudpredError(
                f"PostgreSQL will not run as root, and its account {self._account.pw_name} cannot reach "
                f"{self.folder}. Set STUDPRED_HOME to a folder that it can, such as /var/lib/studpred."
            )

    def _initialise(self) -> None:
        password = self.folder / "password"
        password.touch(mode=0o600)
        password.write_text(secrets.token_hex(24))
        self._hand_over(password)
        # Built aside and renamed, so that an interrupted first start leaves nothing half made.
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        authentication = ("-U", "postgres", "-A", "scram-sha-256", "--pwfile", password)
        self._run("initdb", "-D", draft, "-E", "UTF8", "--no-locale", *authentication)
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write(SERVER_SETTINGS)
        draft.rename(self.data)

    def _hand_over(self, path: Path) -> None:
        if self._account:
            os.chown(path, self._account.pw_uid, self._account.pw_gid)

    def _run(self, program: str, *arguments: str | Path, check: bool = True) -> int:
        # A newer PostgreSQL may have been installed since, and cannot open an older one's files.
        version = (self.data / "PG_VERSION").read_text().strip() if self.data.exists() else None
        result = subprocess.run(
            [find_programs(version) / program, *arguments],
            capture_output=True,
            text=True,
            cwd="/",
            user=self._account.pw_uid if self._account else None,
            group=self._account.pw_gid if self._account else None,
            extra_groups=[] if self._account else None,
            start_new_session=True,  # Ctrl-C reaches us, and we stop the server in good order
        )
        if check and result.returncode:
            cause = result.stderr.strip().partition("\n")[0]
            raise StudpredError(f"The embedded PostgreSQL failed ({cause}). See {self.data / 'server.log'}.")
        return result.returncode


def _find_server_account() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return None
    with suppress(KeyError):
        return pwd.getpwnam("postgres")
    return pwd.getpwnam("nobody")
