"""What student records say of a student. A topic may read the facts of those before it."""

import pandas as pd

from studpred.models.early_warning.topic import Topic
from studpred.models.early_warning.topics import entry, signals
from studpred.models.retention.topics import career, registration, stage

TOPICS = (
    *career.TOPICS,
    stage.TOPIC,
    registration.TOPIC,
    entry.TOPIC,
    signals.TOPIC,
)
# The facts that the trees read, by topic. Those of no topic place the night in the year, and are nobody's reason.
TREE_FACTS = {
    **career.TREE_FACTS,
    "stage": stage.TREE_FACTS,
    "registration": registration.TREE_FACTS,
    "entry": ["entry_standing"],
    "": stage.CALENDAR_FACTS + registration.CALENDAR_FACTS,
}


def list_topics(rows: pd.DataFrame) -> list[Topic]:
    """Each signal is a topic of its own."""
    return [part for topic in TOPICS for part in (topic.split(rows) if topic.split else [topic])]


def list_tree_facts(rows: pd.DataFrame) -> dict[str, str]:
    """Each fact with its topic."""
    of_signals = {
        topic.name: [f"{topic.name}/value", f"{topic.name}/has_ended"] for topic in signals.split(rows)
    }
    return {fact: topic for topic, facts in (TREE_FACTS | of_signals).items() for fact in facts}
