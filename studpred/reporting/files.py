"""Writes the files that hold students' data."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from studpred.errors import StudpredError


@contextmanager
def replace_file(path: Path) -> Iterator[Path]:
    """Yields a draft that takes the place of `path` once it is whole. Only its owner can read it."""
    if path.exists() and not path.is_file():
        raise StudpredError(f"{path} is not an ordinary file. Give a file's name as --output.")
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".studpred-") as folder:
            draft = Path(folder) / path.name
            draft.touch(mode=0o600)
            yield draft
            draft.replace(target)
    except OSError as error:
        raise StudpredError(f"Cannot write {path}: {error.strerror}. Choose another --output.") from error
