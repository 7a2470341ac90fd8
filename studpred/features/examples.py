"""The frames that pass from the warehouse to a model."""

from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd


@dataclass(frozen=True)
class Examples:
    """Things to predict, with all that was known about them and nothing about how they turned out."""

    # One per prediction, with a unique integer index, a `term_code` and the `as_of` it was cut at.
    rows: pd.DataFrame
    # Longer frames, such as each mark. Their `row_id` column refers to the index of `rows`.
    details: dict[str, pd.DataFrame] = field(default_factory=dict)

    def select(self, index: pd.Index) -> Self:
        """Fewer rows. Details stay whole, so a student's standing among classmates does not change."""
        return replace(self, rows=self.rows.loc[index])
