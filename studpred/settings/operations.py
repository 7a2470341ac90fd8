"""When the DAGs run, and who hears of a failure."""

from pydantic import Field

from studpred.settings.section import Section


class Operations(Section):
    # The newest published list may be this many days old before it counts as stale.
    stale_after_days: int = Field(2, ge=1)
