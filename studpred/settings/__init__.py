"""`studpred.toml`, validated on load. Secrets are never in it."""

import os
import tomllib
from datetime import date, timedelta
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from studpred.errors import StudpredError
from studpred.settings.audit import Audit
from studpred.settings.campus import Campus, Grading, Probation
from studpred.settings.delivery import Delivery
from studpred.settings.moodle import Moodle
from studpred.settings.operations import Operations
from studpred.settings.outlook import Outlook
from studpred.settings.progression import Progression
from studpred.settings.reporting import Watchlist
from studpred.settings.retention import RetentionPeriods
from studpred.settings.section import Section
from studpred.settings.signals import Signal
from studpred.settings.sources import Quality, Source, SourceName
from studpred.settings.survey import Survey
from studpred.settings.training import Training


class Settings(Section):
    campus: Campus = Campus()
    grading: Grading = Grading()
    probation: Probation = Probation()
    progression: Progression = Progression()
    sources: dict[SourceName, Source] = Field(default_factory=dict)
    moodle: Moodle = Moodle()
    quality: Quality = Quality()
    signals: dict[str, Signal] = Field(default_factory=dict)
    survey: Survey = Survey()
    outlook: Outlook = Outlook()
    training: Training = Training()
    watchlist: Watchlist = Watchlist()
    delivery: Delivery = Delivery()
    audit: Audit = Audit()
    retention: RetentionPeriods = RetentionPeriods()
    operations: Operations = Operations()

    @model_validator(mode="after")
    def _keep_what_training_reads(self) -> Self:
        if self.retention.event_terms < self.training.history_terms:
            raise ValueError(
                "retention.event_terms is below training.history_terms, so training would lose data"
            )
        return self

    def resolve_as_of(self, as_of: date | None, *, may_be_today: bool = False) -> date:
        """Yesterday by default. A list for a day that has not ended would stand in the way of that night's."""
        yesterday = self.campus.find_yesterday()
        today = yesterday + timedelta(days=1)
        if as_of and as_of > (today if may_be_today else yesterday):
            fault = "has not ended" if as_of == today else "is in the future"
            raise StudpredError(f"{as_of} {fault}. The last campus day that has ended is {yesterday}.")
        if as_of and as_of.year < 1900:
            raise StudpredError(f"{as_of} is too long ago. Write the date as YYYY-MM-DD.")
        return as_of or yesterday


def find_settings_file() -> Path:
    return Path(os.environ.get("STUDPRED_CONFIG") or "studpred.toml").expanduser().absolute()


def load_settings(path: Path | None = None) -> Settings:
    """The defaults apply when there is no `./studpred.toml`, but a file that was named must exist.

    Validators find the file's folder in their context, to resolve relative paths against it.
    """
    is_named = path is not None or bool(os.environ.get("STUDPRED_CONFIG"))
    path = path or find_settings_file()
    if not is_named and not path.exists():
        return Settings()
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Settings.model_validate(values, context={"folder": path.parent})
    except OSError as error:
        raise StudpredError(f"Cannot read the settings file {path}: {error.strerror}.") from error
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: ".removeprefix(": ")
            + (
                "no such setting"
                if problem["type"] == "extra_forbidden"
                else problem["msg"].removeprefix("Value error, ")
            )
            for problem in error.errors()
        )
        raise StudpredError(f"{path}: {'; '.join(problems)}") from error
    except ValueError as error:
        raise StudpredError(f"{path} is not valid UTF-8 TOML: {error}") from error
