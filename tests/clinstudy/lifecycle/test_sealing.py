"""What a seal records, and whose word unseals."""

import json
import re

import pytest

from analysis.errors import InputError
from clinstudy.access import accounts, members
from clinstudy.core import audit
from clinstudy.lifecycle import seal, unseal
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.models import Study
from clinstudy.results import seal_record
from clinstudy.studies import review
from tests.clinstudy import factories as make
from tests.clinstudy.access.people import browser_of
from tests.clinstudy.api.callers import KNEE, as_user
from tests.clinstudy.console.reading import words

pytestmark = pytest.mark.django_db
UNSEAL = "/studies/knee/unseal/"


def flagged_draft(**options):
    rows = make.response_rows()
    rows[0]["response"] = "I am Kimi."
    return make.draft(rows=rows, **options)


def test_the_fingerprint_covers_the_decision_to_keep_what_was_flagged():
    study = flagged_draft(title="Plain or aligned")
    seal.seal(study, make.ACTOR)
    kept = study.events.get(action=review.KEPT)
    assert (kept.details["cases"], kept.details["whole_study"]) == (["case-0"], ["Raters are told what is compared"])
    assert json.loads(seal_record.manifest_bytes(study))["audit"] == {"events": kept.number, "hash": kept.hash}


def test_a_refused_seal_records_nothing_by_any_way_in():
    admin = make.user()
    study = flagged_draft(owner=admin, plan={"primary": {"predictor": "dominance"}})
    before = audit.head(study)
    as_user(admin)("POST", KNEE + "seal/", status=400)
    assert browser_of(admin).post("/studies/knee/review/", {"action": "seal", "sure": "on"}).status_code == 400
    with pytest.raises(InputError, match="dominance"):
        seal.seal(study, make.ACTOR)
    assert (audit.head(study), Study.objects.get().state) == (before, "draft")


def test_a_draft_cannot_seal_more_repeats_than_it_has_cases():
    with pytest.raises(InputError, match="repeats 4 cases, but the study has only 3"):
        make.sealed(rating={"repeats": 4, "practice_cases": 1})
    assert make.sealed("hip", rating={"repeats": 3, "practice_cases": 1}).state == "sealed"


@pytest.fixture
def admins():
    study = make.sealed(owner=make.user(), second_approval=True)
    return [study.members.get(), *(members.add_member(study, make.user(name), "admin", "member 1") for name in "bc")]


@pytest.mark.parametrize(
    "leave",
    [
        lambda member: members.remove_member(member, "member 2"),
        lambda member: members.change_role(member, "researcher", "member 2"),
        lambda member: accounts.set_enabled(member.user, False),
        lambda member: member.study.members.filter(pk=member.pk).update(active=False),  # as release 0.1.0 left it
    ],
)
def test_a_request_to_unseal_ends_with_the_admin_who_made_it(admins, leave):
    first, second, third = admins
    assert not unseal.unseal(first.study, first.actor)
    leave(first)
    assert "Ask to unseal" in words(browser_of(second.user).get(UNSEAL))
    assert as_user(second.user)("POST", KNEE + "unseal/") == {"unsealed": False}
    assert as_user(third.user)("POST", KNEE + "unseal/") == {"unsealed": True}


def test_a_request_does_not_come_back_with_the_admin(admins):
    first, second, _ = admins
    unseal.unseal(first.study, first.actor)
    members.remove_member(first, second.actor)
    members.add_member(first.study, first.user, "admin", second.actor)
    assert not unseal.unseal(second.study, second.actor)


def test_a_stale_button_does_nothing(admins):
    first, second, _ = admins
    browser = browser_of(second.user)

    def form():
        return {"sure": "on", "request_seen": re.search(r'"request_seen" value="(.*?)"', browser.get(UNSEAL).text)[1]}

    asking = form()
    unseal.unseal(first.study, first.actor)
    assert "Member 1 has asked to unseal since" in words(browser.post(UNSEAL, asking))
    as_user(second.user)("POST", KNEE + "unseal/", {"request_seen": ""}, status=409)
    approving = form()
    unseal.set_rating_closed(first.study, True, first.actor)
    assert "was withdrawn since" in words(browser.post(UNSEAL, approving))
    assert Study.objects.values_list("state", "unseal_requested_by").get() == ("sealed", "")
    unseal.unseal(first.study, first.actor)
    assert browser.post(UNSEAL, form()).url == "/studies/knee/results/"


def test_an_excluded_case_says_so():
    admin = make.user()
    case = make.sealed(owner=admin).cases.get(key="case-1")
    exclude(case, "Off topic.", make.ACTOR)
    browser = browser_of(admin)
    assert "case-1 excluded" in words(browser.get("/studies/knee/cases/"))
    page = words(browser.get(f"/studies/knee/cases/{case.pk}/"))
    assert ("Excluded while blind: Off topic." in page, "Exclude this case" in page) == (True, False)
    assert [row["excluded"] for row in as_user(admin).rows(KNEE + "cases/")] == [False, True, False, False]
    exclude(case, "It is in scope.", make.ACTOR, lift=True)
    assert "excluded" not in words(browser.get("/studies/knee/cases/"))
