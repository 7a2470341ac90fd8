"""Finds the folders that ship with studpred."""

from pathlib import Path
from typing import Literal


def find_bundled(folder: Literal["sql", "dags", "plugins"]) -> Path:
    """A wheel carries these inside the package; a checkout has them beside it."""
    package = Path(__file__).resolve().parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
