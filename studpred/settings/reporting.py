"""Who is listed for advisers, and how long things are kept."""

from pydantic import Field

from studpred.settings.section import Section


class Watchlist(Section):
    adviser_capacity: int = Field(15, ge=1)


class Retention(Section):
    """Each period is counted in finished terms."""

    event_terms: int = Field(12, ge=1)
