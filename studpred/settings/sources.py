"""Where data comes from, and how much of it may be bad."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from studpred.settings.section import Section

MOODLE = "moodle"


def _require_usable_name(name: str) -> str:
    """It becomes part of STUDPRED_<NAME>_URL."""
    if not re.fullmatch("[a-z][a-z0-9_]*", name) or name in (MOODLE, "database"):
        raise ValueError(
            "name a source with a-z, 0-9 and _, and neither moodle, which has [moodle], nor database"
        )
    return name


SourceName = Annotated[str, AfterValidator(_require_usable_name)]


class Connection(Section):
    """A database, reached by `STUDPRED_<NAME>_URL` or else by an Airflow connection."""

    connection_id: str | None = None
    timeout_seconds: int = Field(default=1800, ge=1, le=86_400)


class Source(Connection):
    # A folder with one `<dataset>.sql` SELECT for each dataset that this source holds.
    queries: Path

    @field_validator("queries")
    @classmethod
    def _resolve_beside_settings(cls, queries: Path, info: ValidationInfo) -> Path:
        return (info.context or {}).get("folder", Path()) / queries.expanduser()


class Quality(Section):
    # A source is held back when more than this share of a dataset's rows are bad, or would be removed.
    max_bad_share: float = Field(default=0.05, ge=0, le=1)
    max_removed_share: float = Field(default=0.5, ge=0, le=1)
    # So few rows never hold a source back, unless they are most of what there is.
    tolerated_rows: int = Field(default=10, ge=0)
    # A teaching day needs this share of the events of comparable days.
    min_volume_share: float = Field(default=0.2, ge=0, le=1)
    # How many days of events are read again each night, for those that arrive late.
    overlap_days: int = Field(default=7, ge=1, le=366)
    # Where history has no dates: the days from handing in to the mark, and from an offering's end to its results.
    mark_lag_days: int = Field(default=14, ge=0, le=366)
    result_lag_days: int = Field(default=21, ge=0, le=366)
