"""Whatever admins and raters do, in any order, each case keeps its raters, and Unseal says what is missing."""

import random
from collections import Counter, defaultdict
from contextlib import suppress

import pytest

from analysis.errors import InputError
from clinstudy.core.bulk import Insert
from clinstudy.core.exclusions import standing
from clinstudy.lifecycle import departures
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.unseal import outstanding, set_rating_closed
from clinstudy.models import Assignment, Rater
from clinstudy.raters.assignments import assign, design_of
from clinstudy.raters.roster import add_raters
from clinstudy.rating import participation
from clinstudy.rating.judgment_log import Change, record
from tests.clinstudy import factories as make
from tests.clinstudy.raters.test_assignments import add, cases_of, coverage, finish_first, sealed

CASES = 9


def act(study, chance, step):
    rater = chance.choice(list(study.raters.order_by("number")))
    positions = list(rater.assignments.order_by("position").values_list("position", flat=True))  # stale pages too
    some = chance.sample(positions, chance.randint(0, len(positions)))

    def answer(kind, item, value):
        record(rater, [Change(at, kind, item, value) for at in some], source="simulated", submitted_by="test")

    actions = [
        lambda: add(study, f"New {step}"),
        lambda: add(study, f"New {step}", f"Also new {step}"),
        lambda: departures.replace(rater, f"Heir {step}", "", make.ACTOR),
        lambda: departures.withdraw(rater, make.ACTOR),
        lambda: departures.erase(rater, make.ACTOR),
        lambda: exclude(rater, "Careless.", make.ACTOR),
        lambda: exclude(rater, "A mistake.", make.ACTOR, lift=True),
        lambda: set_rating_closed(study, not study.rating_closed, make.ACTOR),
        lambda: participation.finish(rater),
        lambda: assign(study, make.ACTOR),
        lambda: Rater.objects.filter(pk=rater.pk).update(has_workbook=True),
        lambda: answer("comment", "", "Begun."),
        *[lambda: answer("choice", "overall:AB", "A")] * 3,
    ]
    with suppress(InputError):
        chance.choice(actions)()


def check(study, per_case):
    excluded = {row.rater_id for row in standing(study)}
    able = study.raters.filter(state="active", erased=False, finished_at=None).exclude(pk__in=excluded)
    able = set(able.values_list("pk", flat=True))
    rows = Assignment.objects.filter(active=True, case__practice=False).exclude(rater__in=excluded)
    begun = set(rows.filter(judgments__isnull=False).values_list("case", "rater"))
    teams, kept, finished = defaultdict(set), defaultdict(set), Counter()
    for case, rater, done, workbook in rows.filter(repeat=False).values_list(
        "case", "rater", "done", "rater__has_workbook"
    ):
        finished[case] += done
        if done or rater in able:
            teams[case].add(rater)
            if workbook or (case, rater) in begun:
                kept[case].add(rater)
    cases = list(study.cases.filter(practice=False).values_list("pk", flat=True))
    for case in cases:
        assert len(teams[case]) == max(min(per_case, len(able | teams[case])), len(kept[case]))
    said = " ".join(outstanding(study))
    unrated, short = sum(not finished[case] for case in cases), sum(0 < finished[case] < per_case for case in cases)
    assert (f"no rater has finished: {unrated}." in said) == bool(unrated)
    assert (f"fewer than {per_case} raters: {short}." in said) == bool(short)


@pytest.mark.parametrize("seed", range(12))
def test_every_case_keeps_its_raters(db, seed):
    chance, per_case = random.Random(seed), 1 + seed % 3
    rating = {"raters_per_case": per_case, "repeats": seed % 2, "practice_cases": seed % 2}
    consent = {"on_withdrawal": chance.choice(["keep", "exclude"])}
    study = make.sealed(rows=make.response_rows(CASES, ("one", "two")), rating=rating, consent=consent)
    add(study, "First", "Second", "Third")
    for step in range(30):
        act(study, chance, step)
        check(study, per_case)
    design, _ = design_of(study)
    for rater in study.raters.all():
        layout, rows = design.layout(rater.number), rater.assignments.select_related("case").order_by("position")
        assert [row.position for row in rows] == list(range(1, len(rows) + 1))
        assert all(row.conditions == layout[row.case.key][:: -1 if row.repeat else 1] for row in rows)


@pytest.mark.parametrize("leave", [departures.erase, departures.withdraw])
def test_leaving_while_rating_is_closed_leaves_work_outstanding(db, leave):
    study = sealed(raters_per_case=2)
    leaver, *others = add(study, "First", "Second", "Third")
    for rater in others:
        finish_first(rater, 8)
    set_rating_closed(study, True, make.ACTOR)
    leave(leaver, make.ACTOR)
    assert outstanding(study) == [
        "Second has not finished 4 of their cases.",
        "Third has not finished 4 of their cases.",
        "Cases that have been rated, but by fewer than 2 raters: 8.",
    ]


def test_outstanding_work_tells_namesakes_apart(db):
    study = sealed()
    _, second, _ = add(study, "Eve Park", "Second", "Third")
    study.raters.filter(pk=second.pk).update(name="Eve Park", email="eve@example.org")
    named = [sentence.partition(" has not")[0] for sentence in outstanding(study)[:3]]
    assert named == ["Eve Park (Rater 1)", "Eve Park (Rater 2)", "Third"]


def test_reopening_fills_the_cases_that_release_0_1_0_left_short(db):
    study = sealed(raters_per_case=2)
    leaver, *others = add(study, "First", "Second", "Third")
    set_rating_closed(study, True, make.ACTOR)
    Rater.objects.filter(pk=leaver.pk).update(erased=True)
    set_rating_closed(study, False, make.ACTOR)
    assert coverage(*others) == {2: 12}


def test_short_cases_are_counted_among_many_finished_ones(db):
    study = sealed(cases=2, raters_per_case=10)
    raters = add(study, *(f"Number {n}" for n in range(10)))
    Assignment.objects.update(done=True)
    assert outstanding(study) == []
    exclude(raters[0], "Careless.", make.ACTOR)
    exclude(study.cases.first(), "Off topic.", make.ACTOR)
    assert outstanding(study) == ["Cases that have been rated, but by fewer than 10 raters: 1."]


def test_the_heir_of_an_erased_rater_takes_a_share_and_makes_no_third(db):
    leaver, *others = add(sealed(raters_per_case=2), "First", "Second", "Third")
    departures.erase(leaver, make.ACTOR)
    heir = departures.replace(leaver, "Fourth", "", make.ACTOR)
    assert (coverage(heir, *others), len(cases_of(heir))) == ({2: 12}, 8)


@pytest.mark.parametrize("per_case", [None, 2])
def test_a_rater_who_could_not_be_given_cases_is_not_added(db, monkeypatch, per_case):
    study = sealed(raters_per_case=per_case)
    add(study, "First", "Second")
    before = list(Assignment.objects.order_by("id").values()), study.events.count()

    def full(*_):
        raise OSError("The disk is full.")

    monkeypatch.setattr(Insert, "run", full)
    with pytest.raises(OSError, match="disk is full"):
        add_raters(study, [("Third", "")], make.ACTOR)
    assert study.raters.count() == 2
    assert (list(Assignment.objects.order_by("id").values()), study.events.count()) == before
