"""Loads the frames that a file import has read."""

from collections.abc import Collection
from zoneinfo import ZoneInfo

import pandas as pd

from studpred.errors import StudpredError
from studpred.ingest.datasets import EVENT_COUNT
from studpred.ingest.description import EVENT_ID, OCCURRED_AT, Column, Dataset, Kind
from studpred.ingest.editions import may_overlap, merge_edition, merge_log
from studpred.ingest.load import Load, LoadResult
from studpred.ingest.staging import Stage, require_columns
from studpred.ingest.validation import validate
from studpred.warehouse.frames import write_frame

EXPECTED = {
    "date": "a date",
    "timestamptz": "a date or time",
    "integer": "a whole number",
    "float8": "a number",
}


def load_frame(load: Load, dataset: Dataset, frame: pd.DataFrame) -> LoadResult:
    with Stage(load, dataset) as stage:
        stage.result.rows_read = len(frame)
        if EVENT_ID.name in frame:
            ids = frame[EVENT_ID.name]
            frame = frame[ids.isna() | ~ids.duplicated()]
            stage.result.filters["repeated"] = len(ids) - len(frame)
        converted = _convert_frame(dataset, frame, load.settings.campus.time_zone)
        times = converted.get(OCCURRED_AT.name)
        if times is not None and not may_overlap(stage):
            del converted[OCCURRED_AT.name]
        write_frame(load.warehouse, stage.raw_table, converted)
        validate(stage)
        if times is None:
            merge_edition(stage, set(frame.columns))
        elif times.notna().any():
            merge_log(
                stage, times, is_summed=EVENT_COUNT.name in frame, is_first=OCCURRED_AT.name not in converted
            )
        return stage.result


def _convert_frame(dataset: Dataset, frame: pd.DataFrame, time_zone: ZoneInfo) -> pd.DataFrame:
    columns: Collection[Column] = dataset.input_columns
    if dataset.kind is Kind.EVENTS:
        columns = [*(column for column in columns if column is not EVENT_ID), EVENT_COUNT]
        frame = frame.drop(columns=EVENT_ID.name, errors="ignore")
    require_columns(dataset, columns, list(frame.columns))
    converted = {}
    for column in columns:
        if column.name not in frame:
            continue
        try:
            values = _convert_column(column, frame[column.name], time_zone)
        except ValueError, TypeError:
            raise StudpredError(
                f"{column.name} of {dataset.name} holds a value that is not {EXPECTED[column.type]}. "
                "Correct it, or leave it empty."
            ) from None
        if column.type == "timestamptz":
            converted["event_date"] = values.dt.normalize().astype("date32[pyarrow]")
            if dataset.has("event_hour"):
                converted["event_hour"] = values.dt.hour.astype("Int32")
        converted[column.name] = values
    return pd.DataFrame(converted)


def _convert_column(column: Column, values: pd.Series, time_zone: ZoneInfo) -> pd.Series:
    if column.type == "text":
        return values.astype("str")
    if column.type in ("integer", "float8"):
        return pd.to_numeric(values).astype("Int32" if column.type == "integer" else "Float64")
    times = pd.to_datetime(values, format="ISO8601")
    if times.dt.tz is not None:
        times = times.dt.tz_convert(time_zone).dt.tz_localize(None)
    return times.dt.normalize().astype("date32[pyarrow]") if column.type == "date" else times
