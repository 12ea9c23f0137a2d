"""What each type accepts and stores, and which questions a branch shows."""

import random
from itertools import permutations

import pytest

from analysis.bundle.answers import latest_answers
from analysis.bundle.meanings import Meanings
from analysis.bundle.records import JudgmentRow
from analysis.bundle.revisions import read_revisions
from analysis.errors import InputError
from analysis.spec import ShownCase, items, parse_spec
from analysis.spec.toml_file import read_spec, write_spec

SCALE = {"type": "scale", "labels": ["Poor", "", "Good"]}
HARMS = {"type": "choice", "options": ["Dose", "Drug", "Delay"], "multiple": True}


def spec_of(*questions):
    return parse_spec({"questions": [{"key": f"q{n}", "text": "?"} | each for n, each in enumerate(questions)]})


def asked(spec, criteria=2):
    return items(spec, ShownCase(spec.condition_names, criteria))


@pytest.mark.parametrize(
    ("settings", "given", "stored"),
    [
        (SCALE | {"start": 0}, "0", "0"),
        (SCALE, "0", None),
        (SCALE, "n/a", None),
        (SCALE | {"not_applicable": True}, "n/a", "n/a"),
        (HARMS, "Delay;Dose ; Dose", "Dose; Delay"),
        (HARMS, "Dose; none", None),
        ({"type": "choice", "target": "criterion"}, "not met", "not met"),
        ({"type": "number"}, "2,50", "2.5"),
        ({"type": "number", "maximum": 5000}, "1,250", None),
        ({"type": "number", "whole": True}, "2.5", None),
        ({"type": "number"}, "nan", None),
        ({"type": "ranking"}, "c = a > b", "A=C>B"),
        ({"type": "ranking"}, "A>B", None),
        ({"type": "ranking"}, "A>B>B", None),
        ({"levels": 5}, "B2", "B2"),
        ({"levels": 5}, "B3", None),
        ({"levels": 5}, "B", None),
    ],
)
def test_an_answer_is_stored_in_one_spelling_or_refused(settings, given, stored):
    spec = spec_of(settings)
    assert read_spec(write_spec(spec).encode(), "spec") == spec
    item = next(iter(asked(spec)))
    if stored is None:
        with pytest.raises(InputError):
            item.question.parse(item, given)
    else:
        assert item.question.parse(item, given) == stored


@pytest.mark.parametrize("worth", [*permutations((0, 1, 2)), (1, 1, 0), (0, 0, 0)])
def test_a_ranking_gives_the_preference_in_every_pair(worth):
    ranking, *pairs = (item for item in asked(spec_of({"type": "ranking"}, {})) if item.question.compares)
    seen = dict(zip("ABC", worth, strict=True))

    def votes(item):
        return item.question.votes(item, item.question.parse(item, item.question.simulate(item, seen)))

    assert votes(ranking) == [vote for pair in pairs for vote in votes(pair)]


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ([SCALE | {"show_if": {"question": "q1", "answers": [1]}}, SCALE], "only follow an earlier"),
        ([SCALE, SCALE | {"show_if": {"question": "q0", "answers": [4]}}], "'4' is not an answer to 'q0'"),
        ([SCALE, {"show_if": {"question": "q0", "answers": [1]}}], "about each pair, so it cannot follow"),
        ([SCALE | {"required": False}], "must be required"),
        ([{"type": "choice", "options": ["Yes", "Abstain"]}], "kept for an answer of its own"),
        ([SCALE | {"threshold": 1}], "from 2 to 3"),
    ],
)
def test_questions_that_cannot_work_are_refused(questions, message):
    with pytest.raises(InputError, match=message):
        spec_of(*questions)


@pytest.mark.parametrize("seed", range(10))
def test_the_analysis_counts_just_the_answers_that_the_page_shows(seed):
    spec = spec_of(
        SCALE | {"target": "case"},
        HARMS | {"show_if": {"question": "q0", "answers": [1, 2]}},
        {"type": "choice", "target": "criterion", "show_if": {"question": "q1", "answers": ["Drug"]}},
    )
    rng, every, rows, shown = random.Random(seed), asked(spec), [], set()
    values = {"q0": ["1", "2", "3"], "q1": ["Dose; Drug", "Drug", "none"], "q2": ["met", "not met"]}
    layout = {"rater": 1, "conditions": spec.condition_names, "repeat": False}
    layouts = [layout | {"position": position, "case": str(position)} for position in range(1, 7)]
    for position in range(1, 7):
        answered = [item for item in every if item.question.key in values and rng.random() < 0.8]
        given = {item.key: rng.choice(values[item.question.key]) for item in answered}
        shown |= {(str(position), item.key) for item in answered if every.applies(item, given)}
        row = {"rater": 1, "position": position, "revision": 1, "seconds": None}
        row |= dict.fromkeys(("source", "submitted_by", "upload", "time"), "")
        rows += [JudgmentRow(**row, kind=kind, item=name, value=value) for (kind, name), value in sorted(given.items())]
    meanings = Meanings.of(latest_answers(read_revisions([rows]), layouts), spec, 2, {})
    assert {(each.case, each.item.key) for each in meanings.said()} == shown
    assert 0 < len(shown) < len(rows)
