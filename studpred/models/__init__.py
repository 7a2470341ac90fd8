"""The model families. Each is a package here that defines `FAMILY`, and a line in the list below."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from studpred.errors import StudpredError

if TYPE_CHECKING:
    from studpred.models.family import Family


@dataclass(frozen=True)
class Listing:
    """What is known of a family without loading it."""

    name: str
    title: str  # what staff call it
    # The reporting tables that it fills on a night with a list, each by `sql/publish/<table>.sql`. Where SQL
    # will not do, `module:function` names a function in `studpred.pipeline`.
    tables: tuple[str, ...] = ()
    # Those that it fills on any other night, such as when no course is running.
    between_terms: tuple[str, ...] = ()

    @property
    def is_apart_from_list(self) -> bool:
        """Its scores alone make no list: nothing that it publishes needs a running course."""
        return bool(self.tables) and self.tables == self.between_terms


EARLY_WARNING = "early_warning"
RETENTION = "retention"
RETENTION_TABLES = ("retention_risk", "past_outcomes:refresh_recent")
# In the order of publishing, so a family's SQL may read the tables of those above it.
LISTINGS = (
    Listing(EARLY_WARNING, "Course risk", ("course_risk", "risk_history")),
    Listing("transfer", "Activity network"),  # a second opinion within course_risk
    Listing("fig", "Grade forecast", ("grade_forecast",)),
    Listing("dapamt", "Term outlook", ("term_outlook", "prospects:publish_totals")),
    Listing("cream", "Survey outcomes", ("learning_outcomes",), between_terms=("learning_outcomes",)),
    Listing(RETENTION, "Not coming back", RETENTION_TABLES, between_terms=RETENTION_TABLES),
)
FAMILY_TITLES = {listing.name: listing.title for listing in LISTINGS}
MODEL_NAMES = tuple(FAMILY_TITLES)
FAMILY_NAMES = tuple(name for name in MODEL_NAMES if name != EARLY_WARNING)


def require_name(name: str, choices: tuple[str, ...]) -> str:
    if name not in choices:
        raise StudpredError(f"{name!r} is not among the families {', '.join(choices)}.")
    return name


def load_family(name: str) -> Family:
    """Imported on demand, because torch takes seconds to load."""
    return import_module(f"studpred.models.{require_name(name, MODEL_NAMES)}").FAMILY
