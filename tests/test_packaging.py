"""The built wheel works with no checkout beside it."""

import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
PROBE = """
import sys
sys.path.insert(0, sys.argv[1])
from studpred.paths import find_bundled
from studpred.warehouse.migrations import open_warehouse
open_warehouse(sys.argv[2])
print(*(find_bundled(folder) for folder in ("sql", "dags", "plugins")), sep="\\n")
"""


def list_files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


def test_the_wheel_finds_its_sql_dags_and_plugins(tmp_path, create_database):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=CHECKOUT, check=True
    )
    site = tmp_path.resolve() / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    probe = [sys.executable, "-c", PROBE, site, create_database()]
    folders = subprocess.run(
        probe, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.splitlines()
    assert folders == [str(site / "studpred" / name) for name in ("sql", "dags", "plugins")]
    for folder in map(Path, folders):
        assert list_files(folder) == list_files(CHECKOUT / folder.name) != set()
    assert list_files(site / "studpred") >= list_files(CHECKOUT / "studpred")
