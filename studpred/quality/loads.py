"""Expectations of a load as a whole, where `suites.py` has those of each row.

Each is of a share: of rows that are bad, have gone or have changed, or of the events that were expected.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from studpred.quality.suites import find_unexpected


class Share(NamedTuple):
    part: float
    whole: float


def expect_shares(
    name: str, shares: Sequence[Share], *, at_least: float = 0, at_most: float = math.inf
) -> list[bool]:
    """Whether each meets the expectation. A share of nothing does."""
    values = [part / whole if whole else None for part, whole in shares]
    unexpected = find_unexpected(name, values, bounds=(at_least, at_most))
    return [value not in unexpected for value in values]


def is_too_many(name: str, share: Share, at_most: float) -> bool:
    return not expect_shares(name, [share], at_most=at_most)[0]
