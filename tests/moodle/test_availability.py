"""Moodle's restrictions, against a literal reading of how Moodle itself decides them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studpred.sources.moodle.availability import Gate, read_tree

DUE = 5
CONDITIONS = st.one_of(
    st.builds(dict, type=st.just("group"), id=st.integers(1, 3)),
    st.builds(dict, type=st.just("date"), d=st.sampled_from([">=", "<"]), t=st.integers(0, 7)),
    st.just({"type": "completion"}),
)
TREES = st.recursive(
    CONDITIONS,
    lambda nodes: st.builds(
        dict, op=st.sampled_from(["&", "|", "!&", "!|"]), c=st.lists(nodes, min_size=1, max_size=3)
    ),
    max_leaves=6,
)


def is_available(node, groups, time, has_completed):
    if "op" in node:
        children = [is_available(child, groups, time, has_completed) for child in node["c"]]
        return {"&": all(children), "|": any(children), "!&": not all(children), "!|": not any(children)}[
            node["op"]
        ]
    if node["type"] == "date":
        return (time >= node["t"]) == (node["d"] == ">=")
    return node["id"] in groups if node["type"] == "group" else has_completed


def make_gate(text):
    return Gate(read_tree([text], is_hidden=False), 0, DUE, 9, {9: frozenset([1])})


@given(TREES, st.frozensets(st.integers(1, 3)), st.booleans())
def test_a_verdict_holds_whatever_the_unknown_conditions_are(tree, groups, has_completed):
    text = json.dumps(tree)
    gate = make_gate(text)
    open_times = [time for time in range(9) if is_available(tree, groups, time, has_completed)]
    is_open = any(time < DUE for time in open_times)
    assert is_open or not gate.is_open_to(groups)
    assert not open_times or gate.is_meant_for(groups) is not False
    assert gate.is_open_to(groups) == is_open or "completion" in text


def test_a_condition_may_name_the_modules_own_grouping():
    gate = make_gate('{"op": "&", "c": [{"type": "grouping", "activity": true}], "showc": [false]}')
    assert [gate.is_meant_for(groups) for groups in (frozenset([1]), frozenset([2]), None)] == [
        True,
        False,
        None,
    ]


@pytest.mark.parametrize(
    "text", ["[]", "{", "{}", '{"op": "&", "c": [3]}', '{"op": "&", "c": [{"type": "date"}]}']
)
def test_a_broken_restriction_is_unknown(text):
    assert make_gate(text).is_meant_for(frozenset()) is None
