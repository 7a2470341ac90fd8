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


def load_family(name: str) -> "Family":
    """Imported on demand, because torch takes seconds to load."""
    if name not in MODEL_NAMES:
        raise StudpredError(
            f"There is no model family called {name!r}. Choose from {', '.join(MODEL_NAMES)}."
        )
    return import_module(f"studpred.models.{name}").FAMILY
