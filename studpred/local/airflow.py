"""A local Airflow with our DAGs: LocalExecutor, its own PostgreSQL, loopback only, generated secrets."""

import base64
import fcntl
import json
import logging
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from studpred.errors import StudpredError
from studpred.local.airflow_client import Airflow
from studpred.local.airflow_guard import kill_followers
from studpred.local.postgres import EmbeddedPostgres, find_free_port
from studpred.paths import find_bundled

API_SERVER = "api-server"
# Airflow's log server listens on every interface, and one machine has no need of it.
ALL_SERVICES = (API_SERVER, "scheduler --skip-serve-logs", "dag-processor")
METADATA_DATABASE = "airflow"
USER = "admin"
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    """A folder that this command alone is using, with its running PostgreSQL."""

    folder: Path
    server: EmbeddedPostgres
    # Airflow's services inherit this lock, and the file names their session.
    service_lock: IO[str]


@contextmanager
def start_airflow(
    folder: Path,
    environment: Mapping[str, str],
    services: Sequence[str] = ALL_SERVICES,
    is_scheduled: bool = False,
) -> Iterator[Airflow]:
    """Runs Airflow in `folder` for the length of the block, with `environment` added to ours."""
    with (
        claim_site(folder) as site,
        run_services(site, environment, services, is_scheduled, is_lasting=is_scheduled) as airflow,
    ):
        yield airflow


@contextmanager
def claim_site(folder: Path) -> Iterator[Site]:
    """Refuses a folder that is in use, and ends whatever a killed command left running in it."""
    folder.mkdir(mode=0o711, parents=True, exist_ok=True)
    with (folder / "command.lock").open("w") as command, (folder / "services.lock").open("a+") as services:
        if not _try_lock(command):
            raise StudpredError(f"Another studpred is running Airflow in {folder}. Stop it, or let it end.")
        if not _try_lock(services):
            # Its holders are alive, so the session that it names is still theirs.
            services.seek(0)
            if session_id := services.read().strip():
                kill_followers(int(session_id))
            fcntl.flock(services, fcntl.LOCK_EX)
        services.truncate(0)
        with EmbeddedPostgres(folder / "postgres").running() as server:
            yield Site(folder, server, services)


@contextmanager
def run_services(
    site: Site,
    environment: Mapping[str, str],
    services: Sequence[str] = ALL_SERVICES,
    is_scheduled: bool = False,
    is_lasting: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> Iterator[Airflow]:
    """A lasting Airflow keeps its history and its port. Any other starts blank, so that no interrupted run creeps in.

    Unless it is scheduled, it runs only what it is told to. `meanwhile` is called while it starts.
    """
    logger.info("Starting Airflow")
    home = site.folder / "home"
    if not is_lasting:
        site.server.drop_database(METADATA_DATABASE)
        shutil.rmtree(home, ignore_errors=True)
    home.mkdir(mode=0o700, exist_ok=True)
    keys = _load_secrets(home)
    port = find_free_port(8080 if is_lasting else 0)
    options = _choose_options(site.server.create_database(METADATA_DATABASE), port, keys, is_lasting)
    ours = {
        "AIRFLOW_HOME": str(home),
        "STUDPRED_SCHEDULE": "on" if is_scheduled else "off",
        "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}",
        "DO_NOT_TRACK": "1",
        **{f"AIRFLOW__{name.upper().replace('.', '__')}": str(value) for name, value in options.items()},
    }
    # Another Airflow's configuration may be in our environment. Only its connections are welcome.
    foreign = ("AIRFLOW__", "AIRFLOW_CONFIG")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    log_file = home / "services.log"
    with log_file.open("w") as log:
        guard = subprocess.Popen(
            [sys.executable, "-m", "studpred.local.airflow_guard", site.server.folder, *services],
            env={**inherited, **ours, **environment},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[site.service_lock.fileno()],
            start_new_session=True,
        )
    try:
        print(guard.pid, file=site.service_lock, flush=True)
        url = f"http://127.0.0.1:{port}"
        airflow = Airflow(url, USER, keys["password"], log_file, lambda: guard.poll() is None)
        meanwhile()
        airflow.log_in()
        if "dag-processor" in services:
            airflow.prepare_dags()
        yield airflow
    finally:
        guard.communicate()  # closes its standard input, at which it ends the services
        kill_followers(guard.pid)  # in case the guard itself was killed


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _load_secrets(home: Path) -> dict[str, str]:
    """Made once, so that the login and stored connections outlive a restart."""
    kept = home / "secrets.json"
    if not kept.exists():
        keys = {name: secrets.token_hex(32) for name in ("jwt", "api")}
        keys["password"] = secrets.token_hex(10)
        keys["fernet"] = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
        _write_private(kept, keys)
    keys = json.loads(kept.read_text())
    # Left to itself, Airflow would log the password and store it for all to read.
    _write_private(home / "simple_auth_manager_passwords.json.generated", {USER: keys["password"]})
    return keys


def _write_private(path: Path, values: dict[str, str]) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(values))
    draft.replace(path)


def _choose_options(
    metadata_url: str, port: int, keys: dict[str, str], is_lasting: bool
) -> dict[str, object]:
    return {
        "core.executor": "LocalExecutor",
        # More than four would hardly help: families are few, and a task may need gigabytes.
        "core.parallelism": min(max(os.cpu_count() or 1, 2), 4),
        "core.dags_folder": find_bundled("dags"),
        "core.plugins_folder": find_bundled("plugins"),
        "core.load_examples": False,
        # Unless forked, each worker imports Airflow again. Forking is safe only on Linux.
        "core.mp_start_method": "fork" if sys.platform == "linux" else "spawn",
        "core.dags_are_paused_at_creation": False,
        "core.hostname_callable": "socket.gethostname",
        "core.simple_auth_manager_users": f"{USER}:admin",
        "core.fernet_key": keys["fernet"],
        "core.execution_api_server_url": f"http://127.0.0.1:{port}/execution/",
        # Someone is waiting at the terminal for any other.
        "core.default_task_retry_delay": 300 if is_lasting else 5,
        "core.dagbag_import_timeout": 120,
        "database.sql_alchemy_conn": metadata_url.replace("postgresql://", "postgresql+psycopg2://"),
        "api.host": "127.0.0.1",
        "api.port": port,
        "api.base_url": f"http://127.0.0.1:{port}",
        "api.secret_key": keys["api"],
        "api.enable_swagger_ui": False,  # it loads scripts from another host
        "api_auth.jwt_secret": keys["jwt"],
        "dag_processor.parsing_processes": 1,
        "dag_processor.min_file_process_interval": 300,
        "dag_processor.dag_file_processor_timeout": 180,
        "scheduler.scheduler_idle_sleep_time": 1 if is_lasting else 0.5,
        # Picks up soon the tasks that a restart cut short.
        "scheduler.orphaned_tasks_check_interval": 60,
        # Training keeps every core busy, and the API server must not seem dead meanwhile.
        "workers.execution_api_timeout": 60,
        "logging.colored_console_log": False,
        "logging.namespace_levels": "http.access=WARNING",
    }
