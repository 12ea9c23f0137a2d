from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from clinstudy.lifecycle import departures
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.seal import seal
from clinstudy.models import Assignment, Rater
from clinstudy.raters.assignments import assign, design_of
from clinstudy.raters.roster import add_raters, find_rater
from clinstudy.raters.teams import Teams
from clinstudy.rating.judgment_log import Change, record
from tests.clinstudy import factories as make


def sealed(cases=12, **rating):
    return make.sealed(rows=make.response_rows(cases, ("one", "two")), rating=rating)


def add(study, *names):
    return add_raters(study, [(name, "") for name in names], make.ACTOR)


def cases_of(rater, repeat=False):
    rows = rater.assignments.filter(active=True, repeat=repeat).order_by("position")
    return list(rows.values_list("case__key", flat=True))


def finish_first(rater, count):
    positions = rater.assignments.filter(active=True).order_by("position").values_list("position", flat=True)[:count]
    record(rater, [Change(p, "choice", "overall:AB", "A") for p in positions], source="simulated", submitted_by="test")


def coverage(*raters):
    return Counter(Counter(key for rater in raters for key in cases_of(rater)).values())


def balance(cases, raters, per_case, settled):
    teams = Teams(cases, raters, settled, {})
    teams.fill(per_case)
    return teams.cases_by_rater()


@given(cases=st.integers(1, 300), raters=st.integers(1, 14), per_case=st.integers(1, 6))
def test_overlap_is_balanced(cases, raters, per_case):
    keys = [str(number) for number in range(cases)]
    wanted = balance(keys, list(range(raters)), per_case, {})
    assert Counter(key for mine in wanted.values() for key in mine) == dict.fromkeys(keys, min(per_case, raters))
    loads = [len(mine) for mine in wanted.values()]
    assert max(loads) - min(loads) <= 1
    shared = [len(one & other) for one, other in combinations(wanted.values(), 2)] or [0]
    assert max(shared) - min(shared) <= 4


@pytest.mark.parametrize(("cases", "raters", "per_case"), [(300, 9, 2), (100, 12, 3), (7, 14, 2), (50, 6, 1)])
def test_raters_who_join_one_by_one_get_even_loads_and_overlap(cases, raters, per_case):
    keys, held = [str(number) for number in range(cases)], {}
    for count in range(1, raters + 1):
        teams = Teams(keys, range(count), {}, held)
        teams.fill(per_case)
        teams.even_out()
        held = teams.teams
    assert {len(team) for team in held.values()} == {per_case}
    mine = teams.cases_by_rater().values()
    assert max(map(len, mine)) - min(map(len, mine)) <= 1
    shared = [len(one & other) for one, other in combinations(mine, 2)]
    assert max(shared) - min(shared) <= 4


def test_loads_are_even_wherever_the_begun_cases_lie():
    keys = [str(number) for number in range(12)]
    for begun in combinations(keys, 5):
        wanted = balance(keys, [1, 2, 3], 2, {key: {1} for key in begun})
        assert [len(mine) for mine in wanted.values()] == [8, 8, 8]


def test_everyone_gets_their_own_layout_whenever_they_join(db):
    study = make.draft(rows=make.response_rows(6))
    (early,) = add(study, "Early")
    assert cases_of(early) == []
    seal(study, make.ACTOR)
    for rater in (early, *add(study, "Late")):
        layout = rater.assignments.order_by("position").values_list("case__key", "conditions")
        assert list(layout) == list(design_of(study)[0].layout(rater.number).items())


def test_a_newcomer_takes_only_cases_that_nobody_has_begun(db):
    study = sealed(raters_per_case=2)
    first, second = add(study, "First", "Second")
    finish_first(first, 5)
    begun = cases_of(first)[:5]
    (third,) = add(study, "Third")
    assert cases_of(first)[:5] == begun
    assert [len(cases_of(rater)) for rater in (first, second, third)] == [8, 8, 8]
    assert coverage(first, second, third) == {2: 12}
    rows = list(Assignment.objects.order_by("id").values())
    assign(study, make.ACTOR)
    assert list(Assignment.objects.order_by("id").values()) == rows


def test_a_workbook_keeps_its_cases(db):
    study = sealed(raters_per_case=1)
    first, second = add(study, "First", "Second")
    Rater.objects.filter(pk=first.pk).update(has_workbook=True)
    held = cases_of(first)
    (third,) = add(study, "Third")
    assert (cases_of(first), len(cases_of(second)), len(cases_of(third))) == (held, 3, 3)


def test_a_replacement_takes_over_what_was_unfinished(db):
    study = sealed(raters_per_case=2)
    leaver, *others = add(study, "First", "Second", "Third")
    finish_first(leaver, 3)
    left, theirs = cases_of(leaver)[3:], [cases_of(rater) for rater in others]
    heir = departures.replace(leaver, "Fourth", "", make.ACTOR)
    assert (heir.number, set(cases_of(heir))) == (4, set(left))
    assert [cases_of(rater) for rater in others] == theirs


def test_the_cases_of_an_excluded_rater_go_to_the_others(db):
    study = sealed(raters_per_case=2)
    out, *others = add(study, "First", "Second", "Third")
    finish_first(out, 8)
    exclude(out, "Did not read the cases.", make.ACTOR)
    assert coverage(*others) == {2: 12}


def test_practice_comes_first_and_repeats_swap_sides(db):
    (rater,) = add(sealed(practice_cases=2, repeats=3), "First")
    rows = list(rater.assignments.select_related("case").order_by("position"))
    assert [row.case.practice for row in rows] == [True] * 2 + [False] * 13
    firsts = {row.case_id: row for row in rows if not row.repeat}
    repeats = [(row, firsts[row.case_id]) for row in rows if row.repeat]
    assert [again.conditions == first.conditions[::-1] for again, first in repeats] == [True] * 3
    assert min(again.position - first.position for again, first in repeats) >= 5


def test_raters_added_one_by_one_keep_their_repeats(db):
    study = sealed(raters_per_case=1, repeats=2)
    raters = [add(study, f"Rater number {n}")[0] for n in range(4)]
    assert coverage(*raters) == {1: 12}
    for rater in raters:
        assert len(cases_of(rater, repeat=True)) == 2
        assert set(cases_of(rater, repeat=True)) <= set(cases_of(rater))


@pytest.mark.parametrize(
    ("person", "cause"),
    [
        (("first", ""), "already has a rater named"),
        (("Other", "ONE@example.org"), "already has a rater with the address"),
        (("Other", "admin@example.org"), "cannot rate"),
        (("Other", "nobody"), "not an email address"),
    ],
)
def test_one_bad_rater_adds_nobody(db, person, cause):
    study = make.sealed(owner=make.user())
    (first,) = add_raters(study, [("First", "one@example.org")], make.ACTOR)
    with pytest.raises(InputError, match=cause):
        add_raters(study, [("Fine", ""), person], make.ACTOR)
    assert list(study.raters.all()) == [first]
    assert {find_rater(study, name) for name in ("FIRST", "one@example.org", "1", "Rater 1")} == {first}
