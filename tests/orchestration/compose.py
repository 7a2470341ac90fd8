"""Runs docker-compose.yml's own commands and environment, without Docker.

Only addresses and paths are changed: each host becomes a port on loopback, and each container a folder.
"""

import base64
import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

import yaml

from studpred.local.postgres import find_free_port, find_programs
from studpred.paths import find_bundled
from tests.orchestration.processes import Service

COMPOSE_FILE = Path(__file__).parents[2] / "docker-compose.yml"


class Compose:
    def __init__(self, folder, postgres, overrides, **variables):
        """`postgres` is a new, running server. It stands in for the postgres image. `variables` are those of `.env`."""
        self.folder, self.postgres = folder, postgres
        text = COMPOSE_FILE.read_text()
        self.variables = {
            name: secrets.token_hex(32) for name in re.findall(r"\$\{(\w+):\?", text)
        } | variables
        self.variables["FERNET_KEY"] = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
        for _ in ("inner", "outer"):
            text = re.sub(
                r"\$\{(\w+):[?-]([^${}]*)\}", lambda mark: self.variables.get(mark[1], mark[2]), text
            )
        self.ports = {
            "postgres:5432": (postgres.folder / "port").read_text(),
            "redis:6379": find_free_port(),
            "api-server:8080": find_free_port(),
        }
        for address, port in self.ports.items():
            text = text.replace(address, f"127.0.0.1:{port}")
        text = text.replace(
            "redis-server", f"redis-server --bind 127.0.0.1 --port {self.ports['redis:6379']}"
        )
        text = text.replace("redis-cli", f"redis-cli -p {self.ports['redis:6379']}")
        self.services = yaml.safe_load(text.replace("$$", "$"))["services"]
        self.base_url = self.services["api-server"]["environment"]["AIRFLOW__API__BASE_URL"]
        self.overrides = {
            # What the Dockerfile provides.
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "AIRFLOW__CORE__DAGS_FOLDER": str(find_bundled("dags")),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(find_bundled("plugins")),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.ports["api-server:8080"]),
            "no_proxy": "127.0.0.1",
            **overrides,
        }

    def create_databases(self):
        """As the postgres image does with the script that is mounted into it."""
        service = self.services["postgres"]
        (script,) = [volume.partition(":")[0] for volume in service["volumes"] if "initdb.d" in volume]
        psql = [
            find_programs() / "psql",
            self.postgres.build_url("postgres", "postgres"),
            "-v",
            "ON_ERROR_STOP=1",
        ]
        subprocess.run(
            [*psql, "-c", "DROP ROLE studpred", "-f", COMPOSE_FILE.parent / script],
            env={**os.environ, **service["environment"]},
            check=True,
        )

    def start(self, name, replica=""):
        home = self.folder / f"{name}{replica}"
        own = {"AIRFLOW_HOME": str(home), "TMPDIR": str(home), "HOSTNAME": home.name}
        environment = {**self.services[name]["environment"], **self.overrides, **own}
        return Service(self.services[name]["command"], environment, home)

    def is_healthy(self, name, service):
        check = self.services[name]["healthcheck"]["test"]
        result = subprocess.run(
            check, shell=True, env=service.environment, cwd=service.folder, capture_output=True
        )
        return result.returncode == 0
