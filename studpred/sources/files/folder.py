"""A folder with a file for each dataset, named after it."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.settings import Settings
from studpred.sources.files.datasets import read_dataset
from studpred.sources.files.grid import WORKBOOK_SUFFIXES, simplify
from studpred.sources.files.options import EmptyFile, Held, Options, Reading

SUFFIXES = {".csv", ".tsv", *WORKBOOK_SUFFIXES}
NAMES = {simplify(name): name for name in DATASETS} | {"enrollments": "enrolments"}


def read_folder(folder: Path, options: Options, settings: Settings, held: Held) -> Reading:
    for option in (*options.column, *options.ignore):
        if option.partition(".")[0] not in DATASETS:
            raise StudpredError(f"In a folder, put the file's dataset first, as in students.{option}.")
    reading = Reading()
    for name, path in _find_files(folder, reading).items():
        try:
            part = read_dataset(name, path, _narrow(options, f"{name}."), settings, held)
        except EmptyFile as error:
            reading.notes.append(str(error))
            continue
        for dataset, frame in part.frames.items():
            # A log names its activities too, but a file of them comes first.
            reading.frames.setdefault(dataset, frame)
        if name == "students":
            # The folder's other files mean the students that this one lists.
            listed = set(part.frames[name]["student_id"])
            held = replace(
                held, padded_ids={bare: held.padded_ids[bare] for bare in held.padded_ids.keys() - listed}
            )
        reading.notes += part.notes
        for need in part.needs:
            reading.require(f"{path.name}: " + re.sub(r'--(column|ignore) "', rf"\g<0>{name}.", need))
    if not reading.frames:
        raise StudpredError(
            f"{folder} has no rows in a file named after a dataset, such as students.csv. "
            f"The datasets are {', '.join(DATASETS)}."
        )
    return reading


def _narrow(options: Options, prefix: str) -> Options:
    """--column and --ignore say which file they mean, as in `marks.score=Points`."""
    column = {
        name.removeprefix(prefix): text for name, text in options.column.items() if name.startswith(prefix)
    }
    ignore = tuple(text.removeprefix(prefix) for text in options.ignore if text.startswith(prefix))
    return replace(options, column=column, ignore=ignore)


def _find_files(folder: Path, reading: Reading) -> dict[str, Path]:
    if not folder.is_dir():
        raise StudpredError(f"{folder} is not a folder.")
    paths: dict[str, Path] = {}
    # Hidden files and an open workbook's lock file are nobody's data.
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$"))):
        unpacked = Path(path.name.lower().removesuffix(".gz"))
        stem = simplify(unpacked.stem) if unpacked.suffix in SUFFIXES else ""
        if name := NAMES.get(stem):
            if paths.setdefault(name, path) != path:
                reading.require(f"Both {paths[name].name} and {path.name} hold {name}. Keep one.")
        elif close := get_close_matches(stem, NAMES, n=1, cutoff=0.9):
            reading.require(f"Is {path.name} {NAMES[close[0]]}? Name it so, or move it out of the folder.")
        else:
            reading.notes.append(f"Left out {path.name}: it is not named after a dataset")
    return {name: paths[name] for name in DATASETS if name in paths}
