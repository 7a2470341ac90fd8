"""The topics of evidence. Inputs, priors, sources, notes, reasons and the drift check all follow from this list."""

from importlib import import_module

from studpred.models.early_warning.topic import Topic

# A topic may read the facts of those before it.
NAMES = (
    "missed",
    "marks",
    "lateness",
    "activity",
    "record",
    "elsewhere",
    "background",
    "credits",
    "enrolment",
)
TOPICS: tuple[Topic, ...] = tuple(import_module(f"{__name__}.{name}").TOPIC for name in NAMES)
SOURCES = tuple(dict.fromkeys(topic.needs for topic in TOPICS if topic.needs))
