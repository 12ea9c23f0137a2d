from collections import Counter
from itertools import combinations, pairwise

from hypothesis import given
from hypothesis import strategies as st

from analysis.layouts import Design, letter_pairs

SECRET = "ab" * 32


def design(cases, conditions=3, secret=SECRET, **options):
    return Design(secret, [f"c{n}" for n in range(conditions)], [f"case-{n}" for n in range(cases)], **options)


@given(st.integers(1, 80), st.integers(2, 6), st.integers(1, 50), st.binary(min_size=32, max_size=32))
def test_letters_and_sides_are_balanced(cases, conditions, rater, secret):
    made = design(cases, conditions, secret.hex())
    layout = made.layout(rater)
    assert sorted(layout) == sorted(made.cases)
    assert all(sorted(letters) == made.conditions for letters in layout.values())
    for one, other in combinations(made.conditions, 2):
        on_the_left = sum(letters.index(one) < letters.index(other) for letters in layout.values())
        assert abs(2 * on_the_left - cases) <= 1
    for letter in range(conditions):
        counts = Counter(letters[letter] for letters in layout.values())
        assert max(counts.values()) - min(counts[name] for name in made.conditions) <= 2


def test_a_layout_depends_on_the_secret_and_the_rater_alone():
    layout = list(design(20).layout(1).items())
    assert list(Design(SECRET, ["c2", "c0", "c1"], design(20).cases[::-1]).layout(1).items()) == layout
    assert list(design(20).layout(2).items()) != layout
    assert list(design(20, secret="cd" * 32).layout(1).items()) != layout
    assert design(20, shared=True).layout(1) == design(20, shared=True).layout(7)


def test_one_case_says_nothing_about_the_next():
    shown = list(design(6000).layout(1).values())
    following = Counter((tuple(first), tuple(second)) for first, second in pairwise(shown))
    assert len(following) == 36
    assert 120 < min(following.values()) <= max(following.values()) < 215  # 167 expected


def test_practice_comes_first():
    assert set(list(design(9, practice=["p1", "p2"]).layout(3))[:2]) == {"p1", "p2"}


def test_the_earlier_letter_is_on_the_left():
    assert letter_pairs(3) == ["AB", "AC", "BC"]
