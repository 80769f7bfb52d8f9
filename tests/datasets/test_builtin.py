import json
from collections import Counter

import pytest

from decisionlab.datasets import EXAMPLE, demo_dataset, load_cases, load_demos, load_groups
from decisionlab.errors import NotFound

WRITTEN = {"triage": 6, "routing": 6, "loop": 5, "guardrails": 7, "agent_security": 23}


def test_the_47_demos_keep_their_numbers_and_counts():
    cases = demo_dataset().cases
    assert [int(case.id[:2]) for case in cases] == list(range(1, 48))
    assert {group["id"]: group["demos"] for group in load_groups()[:5]} == WRITTEN
    assert [sum(len(case.decision.questions) for case in part) for part in (cases[:24], cases[24:])] == [54, 34]
    assert [sum(len(case.references) for case in part) for part in (cases[:24], cases[24:])] == [54, 0]


def test_every_demo_is_well_formed():
    demos = load_demos()
    assert len({demo.case.id for demo in demos}) == len(demos)
    for demo in demos:
        questions, wire = demo.case.decision.questions, demo.wire()
        assert list(wire) == ["id", "group", "title", "state", "questions", "references", "high_stakes"]
        assert all(key in questions[name].keys for name, key in wire["references"].items()), demo.title
        assert set(wire["high_stakes"]) <= set(wire["references"]), demo.title


def test_written_demos_are_short_and_describe_every_option():
    for case in demo_dataset().cases:
        for question in case.decision.questions.values():
            assert all(option.description for option in question.options), case.id
            assert len(json.dumps([case.decision.state, question.wire()])) < 1000, case.id


@pytest.mark.parametrize("position", [0, 1, 2, 3, -1])
@pytest.mark.parametrize(("kind", "most"), [("noul", 0.55), ("choice", 0.4), ("score", 0.6)])
def test_no_constant_guess_does_well(position, kind, most):
    asked = [
        (case.decision.questions[name], key) for case in demo_dataset().cases for name, key in case.references.items()
    ]
    right = [q.keys[min(position, len(q.keys) - 1)] == key for q, key in asked if q.type == kind]
    assert sum(right) / len(right) <= most


def test_a_group_is_found_by_its_id():
    assert [demo.group for demo in load_demos("loop")] == ["loop"] * 5
    with pytest.raises(NotFound, match="Did you mean 'triage'"):
        load_demos("triag")


def test_the_example_loads_with_no_options_and_repeats_no_text():
    example = load_cases(EXAMPLE.read_bytes(), "copy.csv")
    cases = example.cases
    assert "model-labelled" in example.notes[0]
    assert len({case.decision.state for case in cases}) == 260
    assert list(Counter(case.references["topic"] for case in cases).values()) == [52] * 5
