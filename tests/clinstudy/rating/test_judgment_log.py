import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis.errors import InputError
from clinstudy.core.states import WrongState
from clinstudy.lifecycle.unseal import set_rating_closed, unseal
from clinstudy.models import Judgment, Rater
from clinstudy.rating import listed_fields
from clinstudy.rating.judgment_log import Answer, Change, Conflict, record
from clinstudy.rating.participation import consent, finish
from tests.clinstudy import factories as make
from tests.clinstudy.rating.samples import GUESSABLE, stored

pytestmark = pytest.mark.django_db
CHOICE = Change(1, "choice", "overall:AB", "A")


def save(rater, *changes, source="browser"):
    return record(rater, changes, source=source, submitted_by=rater.actor)


@pytest.fixture
def rater():
    rater = make.rater(make.sealed(rating={"guess_cases": 1}, conditions=GUESSABLE))
    consent(rater)
    return rater


def changes(kind, item, *values):
    fields = st.integers(1, 2), st.just(kind), st.just(item), st.sampled_from(["", *values]), st.integers(0, 2)
    return st.builds(Change, *fields)


PAIRS = [f"overall:{pair}" for pair in ("AB", "AC", "BC")]
ANY_CHANGE = st.one_of(
    *(changes("choice", item, item[-1], "tie") for item in PAIRS),
    changes("comment", "", "one", "two"),
    changes("tag", "A:0:6", "good", "unsafe"),
)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(ANY_CHANGE, min_size=1, max_size=3), min_size=5, max_size=25))
def test_any_history_matches_a_plain_model(rater, batches):
    history = {}
    with transaction.atomic():
        for batch in batches:
            after, stale = {key: list(values) for key, values in history.items()}, False
            for change in batch:
                values = after.setdefault(change.key, [""])
                if change.value != values[-1]:
                    stale |= change.base != len(values) - 1
                    values.append(change.value)
            if stale:
                with pytest.raises(Conflict):
                    save(rater, *batch)
                continue
            history, answers = after, save(rater, *batch)
            for key in (change.key for change in batch):
                assert answers.get(key, Answer()) == Answer(history[key][-1], len(history[key]) - 1)
        found = {}
        for row in Judgment.objects.select_related("assignment").order_by("revision"):
            stored = row.text if row.kind == "comment" else row.value
            found.setdefault((row.assignment.position, row.kind, row.item), [""]).append(stored)
        kept = {
            key: [""] * (len(values) - 1) + values[-1:] if key[1] == "comment" else values
            for key, values in history.items()
            if values != [""]
        }
        assert found == kept
        for case in listed_fields.case_list(rater, 0, 2):
            answered = sum(bool(history.get((case["position"], "choice", item), [""])[-1]) for item in PAIRS)
            assert (case["answered"], case["done"]) == (answered, answered == 3)
        transaction.set_rollback(True)


@pytest.mark.parametrize("item", ["A:5:5", "A:9:3", "A:0:900", "A:01:4", "A:-1:4", "D:0:4", "A:٠:٤", "A"])
def test_a_tag_lies_inside_its_response(rater, item):
    with pytest.raises(InputError):
        save(rater, CHOICE, Change(1, "tag", item, "good"))
    assert not Judgment.objects.exists()


def test_a_tag_ends_at_the_last_code_point_at_most():
    rater = make.rater(make.sealed(rows=[row | {"response": "🦵🦵é"} for row in make.response_rows(1)]))
    consent(rater)
    save(rater, Change(1, "tag", "B:0:3", "good"))
    with pytest.raises(InputError, match="not a passage of response B"):
        save(rater, Change(1, "tag", "B:0:4", "good"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (Change(1, "choice", "overall:AB", "C"), "not an answer"),
        (Change(1, "safety", "A", "unsafe"), "does not ask"),
        (Change(10**30, "choice", "overall:AB", "A"), "no case"),
        (Change(1, "comment", "", "x" * 20_001), "at most"),
        (Change(1, "guess", "A", "Style 0"), "after you have finished"),
    ],
)
def test_refusals(rater, change, cause):
    with pytest.raises(InputError, match=cause):
        save(rater, change)


@pytest.mark.parametrize("source", ["browser", "api"])
def test_consent_comes_first(source):
    rater = make.rater(make.sealed())
    with pytest.raises(WrongState, match="consent"):
        save(rater, CHOICE, source=source)
    consent(Rater.objects.get(pk=rater.pk))
    save(rater, CHOICE, source=source)
    assert stored(rater) == [(1, "overall:AB", "A")]


def test_a_resent_answer_succeeds_after_closing_and_a_new_one_does_not(rater):
    save(rater, CHOICE)
    set_rating_closed(rater.study, True, make.ACTOR)
    assert save(rater, CHOICE) == {CHOICE.key: Answer("A", 1)}
    with pytest.raises(WrongState, match="closed"):
        save(rater, Change(2, "choice", "overall:AB", "A"))
    unseal(rater.study, make.ACTOR)
    with pytest.raises(WrongState, match="unsealed"):
        save(rater, Change(2, "choice", "overall:AB", "A"))


def test_finishing_makes_ratings_final_and_opens_the_closing_cases_only(rater):
    with pytest.raises(WrongState, match="nothing to make final"):
        finish(rater)
    make.rate_all(rater)
    finish(Rater.objects.get(pk=rater.pk))
    with pytest.raises(WrongState, match="final"):
        save(rater, Change(1, "choice", "overall:AB", "tie", 1))
    with pytest.raises(InputError, match="does not ask about case 2"):
        save(rater, Change(2, "guess", "A", "Style 0"))
    with pytest.raises(InputError, match="not an answer"):
        save(rater, Change(1, "guess", "A", "plain"))
    save(rater, Change(1, "guess", "A", "Style 0"))
    assert stored(rater, "guess") == [(1, "A", "Style 0")]
