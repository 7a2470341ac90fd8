"""The institution's own groups for the fairness audit, beside those in `demographics`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from studpred.settings.section import Section


class AuditGroup(Section):
    """Students with a signal, such as commuters, or the students of each value of a profile's column."""

    # A name in the `signals` dataset. Without a [signals.NAME] section, it is never an input to a prediction.
    signal: str | None = None
    profile: Literal["programme", "year_of_study", "study_mode", "prior_education"] | None = None
    # With a signal: the lowest value that puts a student in the group. Without it, any value but 0 does.
    at_least: float | None = None

    @model_validator(mode="after")
    def _require_one_basis(self) -> Self:
        if (self.signal is None) == (self.profile is None):
            raise ValueError("give either signal or profile")
        if self.profile and self.at_least is not None:
            raise ValueError("at_least goes with signal")
        return self


class Audit(Section):
    # By the title that readers see.
    groups: dict[str, AuditGroup] = Field(default_factory=dict)
