"""The first release, taken from this repository's history, and the warehouses that its own code writes."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

FIRST_RELEASE = "15dbe9a"
HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def old_checkout(tmp_path_factory):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=HERE.parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the repository lacks the first release's commit")
    folder = tmp_path_factory.mktemp("first-release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def run_old(old_checkout):
    """Runs Python with the first release in place of today's code, and returns what it printed."""

    def run(*arguments, folder=old_checkout, **environment):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env={**os.environ, **environment, "PYTHONPATH": str(old_checkout)},
            cwd=folder,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def old(run_old, server, tmp_path_factory):
    """What `old_nights.py` did, and the folder in which it ran."""
    folder = tmp_path_factory.mktemp("old-nights")
    run_old(HERE / "old_nights.py", server.folder, folder=folder)
    return SimpleNamespace(folder=folder, **json.loads((folder / "facts.json").read_text()))
