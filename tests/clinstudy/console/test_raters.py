import re

import pytest
from django.db import connection

from analysis.bundle.verify import verify
from analysis.errors import InputError
from clinstudy.access.members import add_member
from clinstudy.core.exclusions import standing
from clinstudy.lifecycle import departures
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.unseal import unseal
from clinstudy.raters import oversight
from clinstudy.raters.roster import add_raters, new_link
from clinstudy.rating.authentication import admit
from clinstudy.rating.judgment_log import Change, record
from clinstudy.rating.participation import consent
from clinstudy.results.closing_record import closing_receipt
from clinstudy.results.downloads import download
from tests import servers
from tests.clinstudy import factories as make
from tests.clinstudy.console.reading import words

RATERS, UNSEAL = "/studies/knee/raters/", "/studies/knee/unseal/"
PEOPLE = {"action": "add", "people": "Rater One <one@example.org>\nRater Two"}


def tokens(text):
    return list(dict.fromkeys(re.findall(r"/r/([\w-]+)/", text)))


def comment(rater, text, base=0):
    record(rater, [Change(1, "comment", "", text, base)], source="browser", submitted_by=rater.actor)


def test_links_are_shown_once_and_can_be_revoked(client, admin):
    make.sealed(owner=admin)
    first, second = tokens(client.post(RATERS, PEOPLE).content.decode())
    assert [admit(token).name for token in (first, second)] == ["Rater One", "Rater Two"]
    assert tokens(client.get(RATERS).content.decode() + client.get(f"{RATERS}1/").content.decode()) == []
    client.post(f"{RATERS}1/", {"action": "revoke"})
    assert (admit(first), admit(second).number) == (None, 2)
    assert "No working link" in words(client.get(RATERS))
    refused = client.post(RATERS, PEOPLE)
    assert (refused.status_code, PEOPLE["people"].split("\n")[1] in words(refused)) == (400, True)


def test_invitations_and_reminders_by_email(client, admin, settings, mailoutbox):
    settings.EMAIL_HOST = "127.0.0.1"
    study = make.sealed(owner=admin)
    by_hand = tokens(client.post(RATERS, PEOPLE).content.decode())
    assert [admit(token).number for token in by_hand + tokens(mailoutbox[0].body)] == [2, 1]
    make.rate_all(study.raters.get(number=2))
    assert "1 email was sent" in words(client.post(RATERS, {"action": "remind"}))
    assert [mail.to for mail in mailoutbox] == [["one@example.org"]] * 2
    assert "finished 0 of your 4 cases" in mailoutbox[1].body
    assert "example.org" not in str(list(study.events.values_list("details")))


def test_links_are_shown_when_the_mail_server_is_down(client, admin, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", servers.free_port()
    make.sealed(owner=admin)
    page = client.post(RATERS, PEOPLE)
    assert "did not take every message" in words(page)
    assert len(tokens(page.content.decode())) == 2


def test_raters_of_a_draft_are_invited_after_the_seal(client, admin):
    make.draft(owner=admin)
    assert client.post(RATERS, PEOPLE).url == RATERS
    assert client.post(RATERS, {"action": "invite"}).status_code == 409
    client.post("/studies/knee/review/", {"action": "check"})
    client.post("/studies/knee/review/", {"action": "seal", "sure": "on"})
    assert len(tokens(client.post(RATERS, {"action": "invite"}).content.decode())) == 2
    (heir,) = tokens(client.post(f"{RATERS}1/", {"action": "replace", "name": "Rater Three"}).content.decode())
    assert (admit(heir).number, admit(heir).assignments.count()) == (3, 4)


@pytest.mark.parametrize(("terms", "excluded"), [("exclude", [1]), ("keep", [])])
def test_withdrawal_follows_the_consent(client, admin, terms, excluded):
    study = make.sealed(owner=admin, consent={"on_withdrawal": terms})
    rater = make.rater(study)
    (token,) = tokens(new_link(rater, make.ACTOR))
    make.rate_all(rater)
    assert client.post(f"{RATERS}1/", {"action": "withdraw"}).status_code == 400
    for _ in range(2):
        client.post(f"{RATERS}1/", {"action": "withdraw", "withdraw-sure": "on"})
    assert (admit(token), [row.rater.number for row in standing(study)]) == (None, excluded)
    assert study.events.filter(action="rater withdrew").count() == 1
    with pytest.raises(InputError, match="consent promised" if excluded else "not excluded"):
        exclude(rater, "Wanted back.", make.ACTOR, lift=True)


@pytest.mark.parametrize("unsealed_first", [False, True])
def test_erasing_leaves_no_trace_of_the_person_and_the_bundle_verifies(db, unsealed_first):
    study = make.sealed()
    rater, other = add_raters(study, [("ZZname", "zzmail@example.org"), ("Other", "")], make.ACTOR)
    consent(rater, specialty="ZZspecialty")
    for each in (rater, other):
        make.rate_all(each)
    comment(rater, "ZZfirst")
    comment(rater, "ZZsecond", base=1)
    comment(other, "This stays.")
    steps = [lambda: departures.erase(rater, make.ACTOR), lambda: unseal(study, make.ACTOR) and closing_receipt(study)]
    for step in steps[::-1] if unsealed_first else steps:
        step()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            cells = (bytes(cell) if isinstance(cell, memoryview) else cell for row in cursor.fetchall() for cell in row)
            assert not re.search("ZZ(name|specialty|first|second)|zzmail", str(list(cells))), table
    assert [row["text"] for row in oversight.comments(study)] == ["This stays."]
    fingerprints = [study.fingerprint, closing_receipt(study)["fingerprint"]]
    assert verify(download(study, "bundle.zip", make.ACTOR), fingerprints).problems == []


def test_comments_lead_to_an_exclusion_while_blind(client, admin):
    study, url = make.sealed(owner=admin), "/studies/knee/exclusions/"
    rater, stranger = make.rater(study), make.rater(make.sealed("hip"))
    for each, text in ((rater, "An early thought"), (stranger, "Another study")):
        consent(each)
        comment(each, text)
    comment(rater, "Not <orthopaedic>", base=1)
    key = rater.assignments.get(position=1).case.key
    assert words(client.get("/studies/knee/comments/")).endswith(
        f"Actions {key} Rater 1 Not <orthopaedic> Exclude the case"
    )
    form = {"kind": "case", "name": key.upper(), "reason": "Off topic."}
    assert "no case 'other'" in words(client.post(url, form | {"name": "other"}))
    assert f"Case {key} Off topic. Member 1 While blind" in words(client.post(url, form, follow=True))
    client.post(f"{url}?lift", form)
    assert standing(study) == []


def test_unsealing_lists_what_is_outstanding_and_waits_for_a_second_admin(client, admin):
    study = make.sealed(owner=admin, second_approval=True)
    make.rater(study, "Rater One")
    assert "Rater One has not finished 4 of their cases. Cases that no rater has finished: 4." in words(
        client.get(UNSEAL)
    )
    client.post(f"{UNSEAL}rating/", {"action": "close"})
    assert client.post(UNSEAL).status_code == 400
    assert "Another admin must approve" in words(client.post(UNSEAL, {"sure": "on"}, follow=True))
    assert client.post(UNSEAL, {"sure": "on"}).status_code == 409
    client.force_login(add_member(study, make.user("second"), "admin", make.ACTOR).user)
    assert client.post(UNSEAL, {"sure": "on"}).url == "/studies/knee/results/"
    actions = study.events.order_by("-number").values_list("actor", "action")
    assert ("member 2", "unsealed") in actions
