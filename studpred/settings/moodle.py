"""How to read a Moodle site."""

import re
from typing import Literal

from pydantic import Field, field_validator

from studpred.settings.sources import Connection


class Moodle(Connection):
    # Needed only when the database holds more than one site. It may start with a schema: `moodle.mdl_`.
    table_prefix: str | None = None
    # The profile field that holds the student id.
    student_id_field: Literal["idnumber", "username", "email"] = "idnumber"
    # Finds the course code, and perhaps the term code, in a course's ID number or short name.
    course_pattern: re.Pattern[str] | None = None
    # For so long after its end an offering is read every night. After that, only when its grades change.
    settle_days: int = Field(default=120, ge=0)
    # What the attendance plugin's statuses mean, by description, where neither their words nor their points tell.
    attendance_statuses: dict[str, Literal["present", "late", "absent", "excused"]] = Field(
        default_factory=dict
    )

    @field_validator("course_pattern")
    @classmethod
    def _require_course_group(cls, pattern: re.Pattern[str] | None) -> re.Pattern[str] | None:
        if pattern and "course" not in pattern.groupindex:
            raise ValueError("it needs a group (?P<course>...)")
        return pattern
