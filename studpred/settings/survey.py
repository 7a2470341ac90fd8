"""The survey instrument. The default has the shape of the one in the `cream` paper."""

from pydantic import Field

from studpred.settings.section import Section

PAPER_OUTCOME_SIZES = {"intellectual": 4, "social": 2, "civic": 5, "personal": 1, "overall": 1}


class Survey(Section):
    # Ratings run from 1 to this.
    levels: int = Field(7, ge=2, le=11)
    # The words that stand for each rating in an export, such as "Strongly agree" = 7.
    labels: dict[str, int] = Field(default_factory=dict)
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
