"""How each member of staff gets their weekly list. Nothing is delivered until `email` or `folder` is set."""

from datetime import date, timedelta
from pathlib import Path
from typing import Literal, get_args

from pydantic import Field, ValidationInfo, field_validator

from studpred.settings.section import Section

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class Delivery(Section):
    email: bool = False
    # Each member of staff gets a folder of their own inside this one.
    folder: Path | None = None
    weekday: Weekday = "monday"
    # Whether a mail names students, and has the report and the sheet attached. Otherwise it only counts them.
    mail_names_students: bool = False
    # Where a mail sends its reader for the list. {staff_id} stands for the name of their folder.
    link: str | None = None
    # Airflow's SMTP connection, and a sender in place of the one that it names.
    connection_id: str = Field(default="smtp_default", min_length=1)
    from_email: str | None = None

    @field_validator("folder")
    @classmethod
    def _resolve_folder(cls, folder: Path, info: ValidationInfo) -> Path:
        return (info.context or {}).get("folder", Path()) / folder.expanduser()

    @field_validator("link")
    @classmethod
    def _require_address(cls, link: str) -> str:
        if not link.startswith(("https://", "http://", "file://")):
            raise ValueError("start it with https://, http:// or file://")
        return link

    @property
    def is_on(self) -> bool:
        return self.email or self.folder is not None

    def find_due_date(self, today: date) -> date:
        """The latest delivery day up to `today`, so that a missed morning is made up on the next."""
        return today - timedelta(days=(today.weekday() - get_args(Weekday).index(self.weekday)) % 7)
