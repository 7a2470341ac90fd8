"""A regression for each combination of sources."""

from itertools import product

# The inputs, by the start of their names, that each source provides.
SOURCE_INPUTS = {
    "activity": ("activity/", "elsewhere/activity"),
    "work": ("missed/", "lateness/", "elsewhere/missed"),
    "marks": ("marks/", "elsewhere/marks"),
}
COMBINATIONS = [
    [*gradebook, *online]
    for gradebook, online in product([["work", "marks"], ["work"], []], [["activity"], []])
]


def list_inputs(names: list[str], sources: list[str]) -> list[str]:
    absent = tuple(
        start for source in SOURCE_INPUTS if source not in sources for start in SOURCE_INPUTS[source]
    )
    return [name for name in names if not name.startswith(absent)]
