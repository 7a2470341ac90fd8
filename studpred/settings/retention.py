"""How long things are kept."""

from pydantic import Field

from studpred.settings.section import Section


class RetentionPeriods(Section):
    """Each period is counted in finished terms."""

    # Twice what training reads, since its oldest students' earlier terms are inputs too.
    event_terms: int = Field(default=12, ge=1)
    quarantine_terms: int = Field(default=2, ge=1)
    prediction_terms: int = Field(default=6, ge=1)
    # As long as events, unless set.
    attendance_terms: int | None = Field(default=None, ge=1)
    signal_terms: int | None = Field(default=None, ge=1)

    def list_periods(self) -> dict[str, int]:
        return {
            "events": self.event_terms,
            "attendance": self.attendance_terms or self.event_terms,
            "signals": self.signal_terms or self.event_terms,
            "quarantine": self.quarantine_terms,
            "predictions": self.prediction_terms,
        }
