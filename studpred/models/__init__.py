"""The model families. Each is a package here that defines `FAMILY`, and a name in the list below."""

from importlib import import_module
from typing import TYPE_CHECKING

from studpred.errors import StudpredError

if TYPE_CHECKING:
    from studpred.models.family import Family

FAMILY_NAMES = ("transfer", "fig", "dapamt", "cream")
# It reads the others' outputs, so it is trained and scored after them.
EARLY_WARNING = "early_warning"
MODEL_NAMES = (*FAMILY_NAMES, EARLY_WARNING)


def require_name(name: str, choices: tuple[str, ...]) -> str:
    if name not in choices:
        raise StudpredError(f"{name!r} is not among the families {', '.join(choices)}.")
    return name


def load_family(name: str) -> "Family":
    """Imported on demand, because torch takes seconds to load."""
    return import_module(f"studpred.models.{require_name(name, MODEL_NAMES)}").FAMILY
