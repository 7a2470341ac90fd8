"""What a student must earn to go on to their next year."""

from pydantic import Field

from studpred.settings.section import Section


class Progression(Section):
    # Of the credits taken in the academic year, the share that must be passed.
    credit_share: float = Field(default=2 / 3, gt=0, le=1)
