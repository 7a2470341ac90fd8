"""Where data comes from, and how much of it may be bad."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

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


def _resolve_beside_settings(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


PathBesideSettings = Annotated[Path, AfterValidator(_resolve_beside_settings)]


class Source(Connection):
    # A folder with one `<dataset>.sql` SELECT for each dataset that this source holds.
    queries: PathBesideSettings


class Quality(Section):
    # A source is held back when more than this share of a dataset's rows are bad,
    max_bad_share: float = Field(default=0.05, ge=0, le=1)
    # or have gone or been contradicted: of the running terms' rows, of the latest finished terms', or of all,
    max_removed_share: float = Field(default=0.3, ge=0, le=1)
    max_changed_share: float = Field(default=0.3, ge=0, le=1)
    # or when the running courses lose more than this share of their enrolments.
    max_unenrolled_share: float | None = Field(default=None, ge=0, le=1)
    # A folder of the institution's own Great Expectations suites, each called `<dataset>.json`.
    # By default `expectations`, beside the settings file.
    suites: PathBesideSettings | None = None
    # So few rows never hold a source back, unless they are most of what there is.
    tolerated_rows: int = Field(default=10, ge=0)
    # A teaching day needs this share of the events of comparable days.
    min_volume_share: float = Field(default=0.2, ge=0, le=1)
    # How many days of events are read again each night, for those that arrive late.
    overlap_days: int = Field(default=7, ge=1, le=366)
    # Where history has no dates: the days from handing in to the mark, and from an offering's end to its results.
    mark_lag_days: int = Field(default=14, ge=0, le=366)
    result_lag_days: int = Field(default=21, ge=0, le=366)

    @property
    def unenrolled_share(self) -> float:
        """A tenth, unless the settings give a limit of their own for removals."""
        if self.max_unenrolled_share is not None:
            return self.max_unenrolled_share
        return self.max_removed_share if "max_removed_share" in self.model_fields_set else 0.1
