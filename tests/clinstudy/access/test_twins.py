"""No draft shows which response is whose to a member who is blind to that."""

import re

import pytest

from clinstudy.access.members import add_member
from clinstudy.core.states import WrongState
from clinstudy.lifecycle import unseal
from clinstudy.lifecycle.seal import seal
from clinstudy.models import Response, Study
from clinstudy.responses import generation
from clinstudy.studies import drafts, review
from clinstudy.studies.presets import copy_study
from tests.clinstudy import factories as make
from tests.clinstudy.access.people import browser_of
from tests.clinstudy.api.callers import KNEE, as_user
from tests.clinstudy.console.reading import words

pytestmark = pytest.mark.django_db


def telling_rows():
    """The review has something to say of single cases, of style and of length."""
    rows = make.response_rows(8, ("zebra", "walrus"))
    for row in rows[::2]:
        row["response"] = f"I am Kimi — {row['response']} Then walk on it."
    return rows


def what_is_read(user):
    browser, api = browser_of(user), as_user(user)
    pages = ["review/", *(f"cases/{case.pk}/" for case in Study.objects.get(slug="knee").cases.all())]
    read = [api.rows(KNEE + "review/"), api("GET", KNEE + "cases/preview/", {"key": "case-0"})]
    return [*map(str, read), *(words(browser.get(f"/studies/knee/{page}")) for page in pages)]


def names_a_condition(user):
    return [bool(re.search("zebra|walrus", text.partition("Seal Sealing")[0])) for text in what_is_read(user)]


def test_a_researcher_reads_a_draft_without_its_key():
    admin, researcher = make.user(), make.user("researcher")
    study = make.draft(rows=telling_rows(), owner=admin)
    add_member(study, researcher, "researcher", "member 1")
    assert {finding.kind for finding in review.findings(study)} == {"style", "length", "name"}
    assert sum(names_a_condition(admin)) == 10
    assert not any(names_a_condition(researcher))
    as_user(researcher)("GET", KNEE + "responses/", status=403)

    previews = what_is_read(researcher)[3:]
    for old, new in (("zebra", "was zebra"), ("walrus", "zebra"), ("was zebra", "walrus")):
        Response.objects.filter(condition=old).update(condition=new)
    assert what_is_read(researcher)[3:] == previews
    Response.objects.filter(condition="walrus").delete()
    assert "Advice" not in str(what_is_read(researcher)[3:])


def test_a_draft_with_a_sealed_studys_responses_hides_their_key_until_that_is_unsealed():
    admin = make.user()
    make.sealed("foreign", rows=telling_rows(), owner=make.user("stranger"))
    study = make.draft(rows=telling_rows(), owner=admin)
    assert any(names_a_condition(admin))
    twin = make.sealed("hip", rows=telling_rows(), owner=admin)
    assert not any(names_a_condition(admin))
    as_user(admin)("GET", KNEE + "responses/", status=409)
    assert "shows its key too" not in str(unseal.outstanding(twin))
    unseal.unseal(twin, "member 1")
    assert any(names_a_condition(admin))
    make.sealed("elbow", rows=telling_rows(), owner=admin)
    seal(study, "member 1")
    assert "shows its key too" in unseal.outstanding(study)[-1]


def generated(temperature):
    """A draft as if its model had written the responses."""
    study = make.draft(owner=make.user(), model={"id": "owner/model", "temperature": temperature})
    Response.objects.update(imported=False)
    return study


@pytest.mark.parametrize(
    ("temperature", "change", "remedy"),
    [
        (0, {}, "Set a temperature"),
        (0, {"temperature": 0.01, "max_tokens": 99}, "Set a temperature"),
        (0.5, {"seed": "0"}, "Set another seed"),
        (0.5, {}, None),
        (0, {"temperature": 0.7}, None),
        (0, {"id": "owner/other"}, None),
    ],
)
@pytest.mark.parametrize("copied_as", ["admin of the sealed study", "admin before the seal", "a draft's researcher"])
def test_a_copy_cannot_generate_the_blind_responses_again(temperature, change, remedy, copied_as):
    source = generated(temperature)
    user = source.members.get().user
    if copied_as == "a draft's researcher":
        user = add_member(source, make.user("researcher"), "researcher", "member 1").user
    if copied_as == "admin of the sealed study":
        seal(source, "member 1")
    copy = copy_study(source, "copy", user)
    if copied_as == "admin before the seal":
        seal(source, "member 1")
    drafts.update_spec(copy, copy.spec.with_changes(model=change, cohort={"chapter": "blood"}), "member 1")
    if remedy:
        with pytest.raises(WrongState, match=remedy):
            generation.start(copy, "member 1")
        assert not Response.objects.filter(case__study=copy).exists()
    else:
        assert generation.start(copy, "member 1").params == {"responses": 12}


def test_a_study_built_by_hand_is_refused_only_for_the_same_cases_and_until_unsealing():
    source = generated(0)
    seal(source, "member 1")
    again = drafts.create("again", source.spec, source.members.get().user)
    drafts.add_case(again, "My hip clicks.", "member 1")
    generation.start(again, "member 1")
    drafts.add_case(again, "My knee has hurt for 2 weeks.  What should I do?", "member 1", key="renamed")
    with pytest.raises(WrongState, match="responses of another study"):
        generation.start(again, "member 1")
    unseal.unseal(source, "member 1")
    generation.start(again, "member 1")
    assert Response.objects.filter(case__study=again).count() == 6
