"""Judges Moodle's "Restrict access" conditions for one student. Needs no database.

Groups, groupings and dates can be decided. Any other condition is unknown, which is None throughout.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Condition = Mapping[str, Any]
Verdict = bool | None
UNKNOWN: Condition = {"type": "unknown"}


@dataclass(frozen=True)
class Gate:
    """All that stands before one piece of work: its module's conditions, and its sections'."""

    tree: Condition
    start_time: int
    due_time: int | None
    grouping_id: int  # the module's own, which a condition may refer to
    groupings: Mapping[int, frozenset[int]] | None  # the groups of each, if the site lets us see them

    def is_meant_for(self, groups: frozenset[int] | None) -> Verdict:
        """Whatever the date."""
        return self._judge(self.tree, groups, None)

    def is_open_to(self, groups: frozenset[int] | None) -> bool:
        """Whether it is certain to be open at some time before it is due."""
        later = [time for time in _list_times(self.tree) if time > self.start_time]
        times = [time for time in later if self.due_time is None or time < self.due_time]
        return any(self._judge(self.tree, groups, time) for time in (self.start_time, *times))

    def _judge(self, node: Condition, groups: frozenset[int] | None, time: int | None) -> Verdict:
        if "type" in node:
            return self._judge_condition(node, groups, time)
        if not node["c"]:
            return True
        verdicts = {self._judge(child, groups, time) for child in node["c"]}
        deciding = node["op"].endswith("|")
        verdict = deciding if deciding in verdicts else None if None in verdicts else not deciding
        return verdict if verdict is None else verdict != node["op"].startswith("!")

    def _judge_condition(self, node: Condition, groups: frozenset[int] | None, time: int | None) -> Verdict:
        if node["type"] == "date" and time is not None:
            return time >= node["t"] if node["d"] == ">=" else time < node["t"]
        if node["type"] == "group" and groups is not None:
            return node["id"] in groups if node.get("id") else bool(groups)
        if node["type"] == "grouping" and groups is not None and self.groupings is not None:
            return not groups.isdisjoint(self.groupings.get(node.get("id", self.grouping_id), ()))
        return None


def read_tree(texts: Iterable[str | None], *, is_hidden: bool) -> Condition:
    """Hidden work may have been open once, or never."""
    trees = [_read_node(text) for text in texts if text]
    return {"op": "&", "c": [*trees, UNKNOWN] if is_hidden else trees}


def _read_node(text: str) -> Condition:
    try:
        return json.loads(text, object_hook=_check_node) if text.lstrip().startswith("{") else UNKNOWN
    except ValueError:
        return UNKNOWN


def _check_node(node: dict[str, Any]) -> Condition:
    """One teacher's broken restriction must not stop the load."""
    match node:
        case {"type": "date", "d": ">=" | "<", "t": int()}:
            return node
        case {"type": "group" | "grouping"} if isinstance(node.get("id", 0), int):
            return node
        case {"op": "&" | "|" | "!&" | "!|", "c": list(children)} if "type" not in node:
            return node if all(isinstance(child, dict) for child in children) else UNKNOWN
    return UNKNOWN


def _list_times(node: Condition) -> Iterator[int]:
    if node.get("type") == "date":
        yield node["t"]
    elif "type" not in node:
        for child in node["c"]:
            yield from _list_times(child)
