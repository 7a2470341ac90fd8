"""The topics of evidence. Inputs, priors, sources, notes, reasons and the drift check all follow from this list."""

from importlib import import_module

import pandas as pd

from studpred.models.early_warning.topic import Topic

# A topic may read the facts of those before it.
NAMES = (
    "missed",
    "marks",
    "lateness",
    "activity",
    "attendance",
    "record",
    "entry",
    "signals",
    "swipes",
    "elsewhere",
    "background",
    "credits",
    "enrolment",
    "classmates",
)
TOPICS: tuple[Topic, ...] = tuple(import_module(f"{__name__}.{name}").TOPIC for name in NAMES)
SOURCES = tuple(dict.fromkeys(topic.needs for topic in TOPICS if topic.needs))


def list_topics(rows: pd.DataFrame) -> list[Topic]:
    """Those by which these rows' risks are explained."""
    return [part for topic in TOPICS for part in (topic.split(rows) if topic.split else [topic])]
