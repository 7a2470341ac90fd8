"""Writes a first settings file, and a query for each dataset, for a data engineer to adapt."""

from pathlib import Path

from studpred.errors import StudpredError
from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Column, Dataset
from studpred.paths import find_bundled
from studpred.sources.queries import PLACEHOLDER

FOLDERS = {
    "cards": ("identities", "swipes", "loans"),
    "survey": ("survey_answers",),
    "coursework": (
        "assessments",
        "extensions",
        "submissions",
        "marks",
        "attendance",
        "activities",
        "activity",
    ),
}
TYPE_NAMES = {"float8": "number", "timestamptz": "timestamp with time zone"}


def write_starters(settings_file: Path) -> list[Path]:
    """Overwrites nothing."""
    texts = {settings_file: (find_bundled("sql") / "ingest" / "starter.toml").read_text(encoding="utf-8")}
    for name, dataset in DATASETS.items():
        folder = next((folder for folder, names in FOLDERS.items() if name in names), "records")
        texts[settings_file.parent / "queries" / folder / f"{name}.sql"] = _build_query(dataset)
    if existing := [path for path in texts if path.exists()]:
        raise StudpredError(f"{existing[0]} exists already, so nothing was written. Use an empty folder.")
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return list(texts)


def _build_query(dataset: Dataset) -> str:
    columns = dataset.input_columns
    selected = [f"    your_column AS {column.name}{',' * (column != columns[-1])}" for column in columns]
    width = max(map(len, selected))
    return "\n".join(
        [
            f"-- {dataset.summary}",
            "-- Select every row, past ones too: studpred finds what is new. Delete optional columns you lack.",
            "-- This query is skipped until its FROM line is changed.",
            "SELECT",
            *(
                f"{line:{width}}  -- {_describe(column)}"
                for line, column in zip(selected, columns, strict=True)
            ),
            f"{PLACEHOLDER}\n",
        ]
    )


def _describe(column: Column) -> str:
    return "; ".join(
        filter(
            None,
            (
                ("" if column.is_required else "optional ") + TYPE_NAMES.get(column.type, column.type),
                f"one of {', '.join(column.allowed)}" if column.allowed else "",
                column.note,
            ),
        )
    )
