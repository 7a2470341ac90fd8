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
    # Only dapamt sees data that the early warning does not. Survey answers never feed a student's risk.
    early_warning_inputs: tuple[Literal["transfer", "fig", "dapamt"], ...] = ("dapamt",)
