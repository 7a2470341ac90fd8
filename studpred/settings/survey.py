"""The survey instrument. The default has the shape of the one in the `cream` paper."""

from typing import Self

from pydantic import Field, model_validator

from studpred.settings.section import Section

PAPER_OUTCOME_SIZES = {"intellectual": 4, "social": 2, "civic": 5, "personal": 1, "overall": 1}


class Survey(Section):
    # Ratings run from 1 to this.
    levels: int = Field(default=7, ge=2, le=11)
    # The words that stand for each rating in an export, such as "Strongly agree" = 7.
    labels: dict[str, int] = Field(default_factory=dict)
    # The words that stand for no rating.
    unanswered_labels: tuple[str, ...] = ("Not applicable", "Don't know", "Prefer not to say")
    # The inputs, by item code.
    experience_items: tuple[str, ...] = tuple(f"experience_{number}" for number in range(1, 19))
    # Each outcome is the mean of its items.
    outcomes: dict[str, tuple[str, ...]] = Field(
        default_factory=lambda: {
            outcome: tuple(f"{outcome}_{number}" for number in range(1, size + 1))
            for outcome, size in PAPER_OUTCOME_SIZES.items()
        }
    )
    # Question text by item code: it matches an export's columns, and names drivers to readers.
    questions: dict[str, str] = Field(default_factory=dict)

    @property
    def item_codes(self) -> list[str]:
        outcome_items = (code for items in self.outcomes.values() for code in items)
        return list(dict.fromkeys([*self.experience_items, *outcome_items]))

    @model_validator(mode="after")
    def check_instrument(self) -> Self:
        for label, rating in self.labels.items():
            if not 1 <= rating <= self.levels:
                raise ValueError(
                    f"the label {label!r} stands for {rating}, but ratings run from 1 to {self.levels}"
                )
        for outcome, items in self.outcomes.items():
            if not items:
                raise ValueError(f"the outcome {outcome!r} has no items")
            if shared := set(items) & set(self.experience_items):
                raise ValueError(
                    f"{min(shared)!r} is both an experience item and part of the outcome {outcome!r}"
                )
        if unknown := set(self.questions) - set(self.item_codes):
            raise ValueError(
                f"questions has {min(unknown)!r}, which is in neither experience_items nor outcomes"
            )
        return self
