"""When models are retrained, and on what."""

from typing import Literal

from pydantic import Field

from studpred.settings.section import Section


class Training(Section):
    seed: int = Field(default=0, ge=0, lt=2**31)
    # Retraining waits for this share of a term's results, or this many days after the term's end.
    results_share: float = Field(default=0.9, gt=0, le=1)
    results_deadline_days: int = Field(default=42, ge=0)
    # The most recent finished terms that models learn from.
    history_terms: int = Field(default=6, ge=1)
    # The transfer experiment pairs this many offerings with each other, so its time grows with the square.
    experiment_offerings: int = Field(default=8, ge=2)
    # Whether card swipes and loans move a student's risk. Survey answers never do.
    early_warning_inputs: tuple[Literal["swipes", "dapamt", "transfer", "fig"], ...] = ("swipes",)
    # How many enrolments end in failure or withdrawal. It sets the risks' level until a term has finished.
    usual_failure_share: float = Field(default=0.2, ge=0.01, le=0.9)

    @property
    def uses_swipes(self) -> bool:
        """Naming `dapamt`, the family that reads the cards, says the same."""
        return not {"swipes", "dapamt"}.isdisjoint(self.early_warning_inputs)
