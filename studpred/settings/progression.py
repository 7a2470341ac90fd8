"""What a student must earn to go on to their next year."""

from pydantic import Field

from studpred.settings.section import Section


class Progression(Section):
    """Breaking either limit misses the rule. Both suit part-time students, and a year that is half over."""

    # An academic year holds the terms that start in the twelve months from this one.
    first_month: int = Field(default=8, ge=1, le=12)
    # Of the credits taken in the academic year, the share that must be passed.
    credit_share: float = Field(default=2 / 3, ge=0, le=1)
    # The most credits that may be failed or withdrawn from. "100 of 120" is 20.
    most_credits_lost: float | None = Field(default=None, ge=0)
