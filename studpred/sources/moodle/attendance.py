"""Reads the statuses of the attendance plugin, which each teacher may name and score as they like."""

import re
from collections.abc import Mapping
from typing import NamedTuple

# The plugin starts every register with present, absent, late and excused, in the site's language.
INSTALLED_POINTS = [2, 0, 1, 1]
INSTALLED_MEANINGS = ["present", "absent", "late", "excused"]
# The first that fits decides: "absent (excused)" is excused, and "unexcused" is not.
WORDS = (
    ("late", r"\b(late|tardy|verspätet|retard|retraso|tarde|ritardo|atrasado|te laat)\b"),
    ("absent", r"\b(un|in|non? ?-?|not |sin |ohne )(excus|entschuldig|justifi|giustifi|authori[sz]ed)"),
    ("excused", r"excus|entschuldig|justifi|giustifi|dispens|authori[sz]ed|medical|\b(sick|ill|illness)\b"),
    ("absent", r"^(absent|absence|not present|abwesend|ausente|assente|afwezig)e?$"),
    ("present", r"^(pr[eé]sente?|anwesend|aanwezig)\b"),
)


class Status(NamedTuple):
    id: int
    description: str
    points: float


def read_statuses(statuses: list[Status], given: Mapping[str, str]) -> dict[int, str]:
    """What each of one set's statuses means, where that can be told. They come in order of id."""
    by_points = _read_points(statuses)
    stated = {description.casefold(): meaning for description, meaning in given.items()}
    meanings = {}
    for status in statuses:
        name = status.description.strip().casefold()
        named = next((meaning for meaning, words in WORDS if re.search(words, name)), None)
        if meaning := stated.get(name) or named or by_points.get(status.id):
            meanings[status.id] = meaning
    return meanings


def _read_points(statuses: list[Status]) -> dict[int, str]:
    """Only the first with the fewest points is an absence. A later one may be a cancelled class."""
    points = [status.points for status in statuses]
    if min(points) == max(points):
        return {}
    meanings = {status.id: "present" for status in statuses if status.points == max(points)}
    meanings[statuses[points.index(min(points))].id] = "absent"
    if points[: len(INSTALLED_POINTS)] == INSTALLED_POINTS:
        meanings |= dict(zip((status.id for status in statuses), INSTALLED_MEANINGS, strict=False))
    return meanings
