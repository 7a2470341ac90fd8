"""Drives an Airflow through its REST API: triggers a run, and shows its progress until it ends."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import httpx

from studpred.errors import StudpredError
from studpred.models import EARLY_WARNING
from studpred.orchestration import ANNOUNCEMENT, NIGHTLY, OUTCOME_KEY, SOURCE_POOL, TERM_END
from studpred.paths import find_bundled

SOURCE_POOL_SLOTS = 2
START_SECONDS = 600
POLL_SECONDS = 2
SILENCE_SECONDS = 30
SHOWN_STATES = {"success": "", "failed": "FAILED", "up_for_retry": "will retry"}
logger = logging.getLogger(__name__)


@dataclass
class Airflow:
    url: str
    user: str
    password: str = field(repr=False)
    log_file: Path
    is_alive: Callable[[], bool]

    def __post_init__(self) -> None:
        # A proxy from the environment has no business seeing the password.
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def call(self, method: str, path: str, **body: Any) -> Any:
        try:
            return self.http.request(method, f"/api/v2/{path}", json=body or None).raise_for_status().json()
        except httpx.HTTPError as error:
            raise StudpredError(
                f"Airflow failed on {path} ({type(error).__name__}). See {self.log_file}."
            ) from error

    def pause(self) -> None:
        """Waits a moment, for an Airflow that is still there."""
        time.sleep(POLL_SECONDS)
        if not self.is_alive():
            raise StudpredError(f"Airflow stopped unexpectedly. See {self.log_file}.")

    def log_in(self) -> None:
        """Waits for the API server to come up."""
        credentials = {"username": self.user, "password": self.password}

        def try_login() -> bool:
            try:
                token = self.http.post("/auth/token", json=credentials).raise_for_status().json()
            except httpx.HTTPError:
                return False
            self.http.headers["Authorization"] = f"Bearer {token['access_token']}"
            return True

        self._wait_until(try_login)

    def prepare_dags(self) -> None:
        """Makes the sources' pool, unless it has been made, and waits until every DAG is parsed."""
        if SOURCE_POOL not in [pool["name"] for pool in self.call("GET", "pools")["pools"]]:
            self.call("POST", "pools", name=SOURCE_POOL, slots=SOURCE_POOL_SLOTS)
        expected = {path.stem for path in find_bundled("dags").glob("*.py")}

        def has_dags() -> bool:
            if expected <= {dag["dag_id"] for dag in self.call("GET", "dags")["dags"]}:
                return True
            for failure in self.call("GET", "importErrors")["import_errors"]:
                cause = failure["stack_trace"].strip().splitlines()[-1]
                raise StudpredError(f"Airflow cannot read {failure['filename']}: {cause}")
            return False

        self._wait_until(has_dags)

    def run_night(self, as_of: date) -> None:
        """Runs the nightly DAG, and the term-end run if it sets one off. Raises at the end if either was red."""
        earlier = self._list_runs(TERM_END)
        run_id = self.trigger(NIGHTLY, as_of)
        is_green = self.follow(NIGHTLY, run_id)
        announcement = self.call("GET", f"dags/{NIGHTLY}/dagRuns/{run_id}/taskInstances/{ANNOUNCEMENT}")
        if announcement["state"] == "success":
            self._wait_until(lambda: self._list_runs(TERM_END) != earlier)
            for run_id in self._list_runs(TERM_END) - earlier:
                logger.info("New results set off %s", TERM_END)
                is_green &= self.follow(TERM_END, run_id)
        if not is_green:
            raise StudpredError(
                f"A task failed, as shown above. Its log is under {self.log_file.parent}/logs."
            )

    def trigger(self, dag_id: str, as_of: date) -> str:
        logger.info("Running %s for %s", dag_id, as_of)
        run = self.call("POST", f"dags/{dag_id}/dagRuns", logical_date=None, conf={"as_of": str(as_of)})
        return run["dag_run_id"]

    def follow(self, dag_id: str, run_id: str) -> bool:
        """Logs each task as it ends. Returns whether the run was green."""
        path = f"dags/{dag_id}/dagRuns/{run_id}"
        shown, spoke_at = set(), time.monotonic()
        while True:
            state = self.call("GET", path)["state"]
            tasks = self.call("GET", f"{path}/taskInstances?limit=100&order_by=end_date")["task_instances"]
            for task in tasks:
                attempt = (task["task_id"], task["map_index"], task["try_number"])
                if task["state"] in SHOWN_STATES and attempt not in shown:
                    shown.add(attempt)
                    if self._show_task(path, task):
                        spoke_at = time.monotonic()
            if state in ("success", "failed"):
                return state == "success"
            if time.monotonic() - spoke_at > SILENCE_SECONDS:
                running = dict.fromkeys(task["task_id"] for task in tasks if task["state"] == "running")
                logger.info("  ... %s", f"running {', '.join(running)}" if running else "waiting")
                spoke_at = time.monotonic()
            self.pause()

    def _show_task(self, run_path: str, task: dict[str, Any]) -> bool:
        """Returns whether there was anything to say. The tasks that only steer a run have nothing."""
        entry = f"{run_path}/taskInstances/{task['task_id']}/xcomEntries/{OUTCOME_KEY}"
        message = (
            self.http.get(f"/api/v2/{entry}", params={"map_index": task["map_index"]}).json().get("value")
        )
        if not message and (task["state"] == "success" or task["task_id"] == "finish"):
            return False
        name = task["rendered_map_index"] if task["map_index"] >= 0 else ""
        label = " ".join(filter(None, (task["task_id"], name, SHOWN_STATES[task["state"]])))
        lines = (message or "It timed out, was killed or crashed.").splitlines()
        # A step's line begins with its source or family, which the label already gives.
        text = "\n      ".join(line.removeprefix(f"{name or EARLY_WARNING}: ") for line in lines)
        logger.info("  %s (%.0f s): %s", label, task["duration"] or 0, text)
        return True

    def _list_runs(self, dag_id: str) -> set[str]:
        runs = self.call("GET", f"dags/{dag_id}/dagRuns?order_by=-id")["dag_runs"]
        return {run["dag_run_id"] for run in runs}

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if time.monotonic() > deadline:
                raise StudpredError(f"Airflow was not ready after {START_SECONDS} s. See {self.log_file}.")
            self.pause()
