import pytest

from analysis.selection import Selection, select_best


@pytest.mark.parametrize(
    ("scores", "min_gap", "expected"),
    [
        ([1.0, 4.0, 3.5], 0, Selection(1, 0.5, False)),
        ([1.0, 4.0, 3.5], 0.5, Selection(1, 0.5, False)),
        ([1.0, 4.0, 3.5], 0.6, Selection(1, 0.5, True)),
        ([2.0, 2.0], 0, Selection(0, 0.0, False)),
        ([None, -1.0, float("nan"), -3.0], 1, Selection(1, 2.0, False)),
        ([None, 1.0], 0, Selection(1, None, False)),
        ([None, 1.0], 0.1, Selection(1, None, True)),
        ([None], 0, Selection(None, None, True)),
    ],
)
def test_keeps_the_best_or_abstains(scores, min_gap, expected):
    assert select_best(scores, min_gap) == expected
