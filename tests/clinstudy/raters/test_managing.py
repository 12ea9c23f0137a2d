from argparse import Namespace
from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.errors import InputError
from clinstudy.commands import study as commands
from clinstudy.lifecycle import departures
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.raters.roster import add_raters, correct, find_rater, new_link, revoke_links
from clinstudy.rating.authentication import admit
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import KNEE, as_user, token_in
from tests.clinstudy.console.reading import words
from tests.clinstudy.console.test_raters import RATERS, tokens

EVE = ("Eve Park", "eve@example.org")


@pytest.fixture
def study(db, client, settings):
    settings.EMAIL_HOST = "127.0.0.1"
    client.force_login(admin := make.user())
    return make.sealed(owner=admin)


def test_a_list_is_previewed_before_anything_is_added_or_sent(study, client, mailoutbox):
    people = "Eve Park; Orthopaedics; eve@example.org\nEve Park; GP; park@example.org\nTom Lee; ENT"
    page = words(client.post(RATERS, {"action": "preview", "people": people}))
    assert "Add 3 raters?" in page and "Eve Park Same name as another park@example.org Emailed to them" in page
    assert "Tom Lee None Shown to you" in page and "Orthopaedics GP ENT" in page
    found = as_user(study.members.get().user)("POST", KNEE + "raters/preview/", {"pasted": people})
    assert (len(found["raters"]), found["unused"]) == (3, ["Orthopaedics", "GP", "ENT"])
    assert (study.raters.count(), mailoutbox) == (0, [])
    (by_hand,) = tokens(client.post(RATERS, {"action": "add", "people": people}).text)
    assert (admit(by_hand).name, len(mailoutbox)) == ("Tom Lee", 2)
    with pytest.raises(InputError, match="Several raters are named 'eve park'. Give the address, or the number: 1, 2"):
        find_rater(study, "eve park")


def test_a_refused_replacement_changes_nothing_and_says_so(study, client):
    (rater,) = add_raters(study, [EVE], make.ACTOR)
    token = token_in(new_link(rater, make.ACTOR))
    refused = client.post(f"{RATERS}1/", {"action": "replace", "name": "Eve Park"})
    assert (refused.status_code, "Status Invited" in words(refused), admit(token).number) == (400, True, 1)
    client.post(f"{RATERS}1/", {"action": "replace", "name": "Eve Park", "email": "park@example.org"})
    assert (admit(token), study.raters.count()) == (None, 2)


def test_a_name_or_address_is_corrected_in_place(study, client):
    rater, other = add_raters(study, [EVE, ("", "tom@example.org")], make.ACTOR)
    form = {"action": "correct", "correct-name": "Eva Park", "correct-email": "tom@example.org"}
    assert "already has a rater with the address" in words(client.post(f"{RATERS}1/", form))
    assert "cannot rate" in words(client.post(f"{RATERS}1/", form | {"correct-email": "admin@example.org"}))
    client.post(f"{RATERS}1/", form | {"correct-email": "Eva@example.org"})
    commands.correct_rater(Namespace(slug="knee", rater="2", name=None, email="lee@example.org"))
    assert list(study.raters.order_by("number").values_list("name", "email")) == [
        ("Eva Park", "eva@example.org"),
        ("lee@example.org", "lee@example.org"),
    ]
    departures.erase(other, make.ACTOR)
    with pytest.raises(InputError, match="has been erased"):
        correct(other, "Tom Lee", "", make.ACTOR)


@pytest.mark.parametrize("by_api", [False, True])
def test_a_reminder_goes_only_to_those_who_are_counted(study, client, mailoutbox, by_api):
    names = ("due", "expired", "revoked", "excluded", "finished", "uninvited")
    raters = dict(zip(names, add_raters(study, [(n, f"{n}@example.org") for n in names], make.ACTOR), strict=True))
    for name in names[:-1]:
        new_link(raters[name], make.ACTOR)
    raters["expired"].links.update(expires_at=timezone.now() - timedelta(days=1))
    revoke_links(raters["revoked"], make.ACTOR)
    exclude(raters["excluded"], "Careless.", make.ACTOR)
    make.rate_all(raters["finished"])
    assert "Invite the 1 without a link Remind the 2 with" in words(client.get(RATERS))
    if by_api:
        as_user(study.members.get().user)("POST", KNEE + "raters/remind/")
    else:
        assert tokens(client.post(RATERS, {"action": "remind"}).text) == []
    client.post(f"{RATERS}3/", {"action": "remind"})
    assert [mail.to for mail in mailoutbox] == [["due@example.org"], ["expired@example.org"]]


def test_a_page_left_open_invites_only_those_whom_it_counted(study, client, mailoutbox):
    add_raters(study, [EVE], make.ACTOR)
    assert 'name="to_invite" value="1"' in client.get(RATERS).text
    add_raters(study, [("Tom Lee", "tom@example.org")], make.ACTOR)
    client.post(RATERS, {"action": "invite", "to_invite": "1"})
    assert [mail.to for mail in mailoutbox] == [["eve@example.org"]]


def test_commands_mail_a_link_where_they_can(study, mailoutbox, capsys):
    commands.add_rater(Namespace(slug="knee", name=EVE[0], email=EVE[1]))
    commands.link(Namespace(slug="knee", rater="1"))
    assert (tokens(capsys.readouterr().out), len(mailoutbox)) == ([], 2)
    commands.add_rater(Namespace(slug="knee", name="Tom Lee", email=""))
    assert [admit(token).number for token in tokens(capsys.readouterr().out)] == [2]
