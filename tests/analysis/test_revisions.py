import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from rfc8785 import dumps

from analysis.bundle.answers import latest_answers
from analysis.bundle.records import JudgmentRow, judgment_lines
from analysis.bundle.revisions import read_revisions

quick = settings(max_examples=100, deadline=None, derandomize=True)
SECONDS = st.none() | st.floats(allow_nan=False, allow_infinity=False) | st.floats(0, 100) | st.sampled_from([0.0, 3.0])
LAYOUTS = [
    {"rater": rater, "position": position, "case": f"case-{position}", "conditions": ["x", "y"], "repeat": False}
    for rater in (1, 2)
    for position in (1, 2)
]


def row(rater=1, position=1, kind="choice", item="", value="", seconds=None, revision=1):
    return JudgmentRow(item, kind, position, rater, revision, seconds, "api", "rater 1", "2026", "", value)


@quick
@given(st.lists(st.builds(row, item=st.text(), value=st.text(st.characters(max_codepoint=200)), seconds=SECONDS)))
def test_the_lines_are_canonical_json(rows):
    expected = b"".join(dumps(msgspec.structs.asdict(each)) + b"\n" for each in rows)
    assert judgment_lines(rows) == expected


@quick
@given(
    st.lists(
        st.builds(
            row,
            rater=st.integers(1, 2),
            position=st.integers(1, 2),
            kind=st.sampled_from(["choice", "a kind from a later release"]),
            item=st.sampled_from(["A", "B"]),
            value=st.sampled_from(["", "1", "2"]),
            seconds=st.sampled_from([None, 0.0, 1.5, 4.0]),
        ),
        max_size=30,
    ),
    st.integers(0, 30),
)
def test_the_last_revision_counts_with_the_time_spent_on_all(rows, cut):
    histories = {}
    for each in rows:
        histories.setdefault((each.rater, each.position, each.kind, each.item), []).append(each)
    expected = {}
    for key, history in histories.items():
        times = [each.seconds for each in history if each.seconds is not None]
        if history[-1].value:
            expected[key] = (history[-1].value, sum(times) if times else None)

    answers = latest_answers(read_revisions([rows[:cut], rows[cut:]]), LAYOUTS)
    found = {}
    for index, seconds in enumerate(answers.seconds):
        shown = LAYOUTS[answers.showing[index]]
        key = (shown["rater"], shown["position"], *answers.items[answers.item[index]])
        found[key] = (answers.value.at(index), None if np.isnan(seconds) else seconds)
    assert (found, len(answers)) == (expected, len(expected))
