"""How long things are kept."""

from pydantic import Field

from studpred.settings.section import Section


class Retention(Section):
    """Each period is counted in finished terms."""

    # Twice what training reads, since its oldest students' earlier terms are inputs too.
    event_terms: int = Field(default=12, ge=1)
    quarantine_terms: int = Field(default=2, ge=1)
    prediction_terms: int = Field(default=6, ge=1)
