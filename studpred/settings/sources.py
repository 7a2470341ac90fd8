"""Where data comes from, and how much of it may be bad."""

from pathlib import Path

from pydantic import Field

from studpred.settings.section import Section


class Source(Section):
    """A database, reached by `STUDPRED_<NAME>_URL` or else by an Airflow connection."""

    connection_id: str | None = None
    # A folder with one `<dataset>.sql` SELECT for each dataset that this source holds.
    queries: Path | None = None


class Quality(Section):
    max_bad_share: float = Field(0.05, ge=0, le=1)
