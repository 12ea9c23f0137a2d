import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from analysis.errors import InputError
from clinstudy.access import accounts, invitations, members
from clinstudy.raters.roster import add_raters
from tests import servers
from tests.clinstudy import factories
from tests.clinstudy.access.people import NEW, account, browser_of, path, signed_in

pytestmark = pytest.mark.django_db
GUEST = "guest@example.org"


@pytest.fixture
def study():
    return factories.draft(owner=account())


@pytest.fixture
def admin(study):
    return browser_of(study.members.get().user)


def invite(admin, role="researcher", **more):
    page = admin.post("/studies/knee/invitations/", {"email": GUEST, "role": role, **more})
    return re.search(r"/join/[\w-]+/", page.text)[0]


def roles(study):
    return list(study.members.filter(active=True).order_by("number").values_list("number", "role"))


def test_every_change_is_audited_by_number(study, admin, client):
    link = invite(admin)
    assert (client.get(link).status_code, roles(study), User.objects.count()) == (200, [(1, "admin")], 1)
    assert client.post(link, NEW).url == "/studies/knee/"
    assert (roles(study), signed_in(client).is_staff) == ([(1, "admin"), (2, "researcher")], False)
    assert Client().post(link, NEW).status_code == 404

    admin.post("/studies/knee/members/2/", {"role": "admin"})
    admin.post("/studies/knee/members/2/", {"remove": "", "sure": "on"})
    assert client.get("/studies/knee/members/").status_code == 404
    client.post(invite(admin))

    assert list(study.events.order_by("number").values_list("actor", "action", "details"))[2:] == [
        ("member 1", "member invited", {"role": "researcher"}),
        ("member 1", "member added", {"member": 2, "role": "researcher"}),
        ("member 1", "role changed", {"member": 2, "role": "admin"}),
        ("member 1", "member removed", {"member": 2}),
        ("member 1", "member invited", {"role": "researcher"}),
        ("member 1", "member added", {"member": 2, "role": "researcher"}),
    ]


def test_an_invitation_never_opens_an_existing_account(study, admin, client):
    guest = account(GUEST)
    link = invite(admin)
    assert "Sign in to accept" in client.post(link, NEW).text
    assert "another account" in admin.post(link, NEW).text
    assert (signed_in(client), User.objects.get(pk=guest.pk).password, len(roles(study))) == (None, guest.password, 1)
    browser_of(guest).post(link)
    assert roles(study) == [(1, "admin"), (2, "researcher")]


@pytest.mark.parametrize("change", [{"remove": ""}, {"role": "researcher"}])
def test_the_last_admin_stays(study, admin, change):
    assert "needs an admin" in admin.post("/studies/knee/members/1/", change | {"sure": "on"}, follow=True).text
    assert roles(study) == [(1, "admin")]


def test_a_removed_admin_cannot_return_by_their_own_invitation(study, admin, client):
    second = members.add_member(study, account("second@example.org"), "admin", "member 1")
    link = invite(browser_of(second.user), "admin")
    members.remove_member(second, "member 1")
    assert client.post(link, NEW).status_code == 404


def test_withdrawn_and_replaced_invitations_do_nothing(study, admin, client):
    first, second = invite(admin, "admin"), invite(admin)
    admin.post(f"/studies/knee/invitations/{study.invitations.get().pk}/withdraw/")
    assert [client.post(link, NEW).status_code for link in (first, second)] == [404, 404]


def test_a_rater_cannot_become_a_member(study, admin, client):
    link = invite(admin)
    add_raters(study, [("Rater 1", GUEST)], "member 1")
    assert "is a rater" in client.post(link, NEW).text
    assert "is a rater" in admin.post("/studies/knee/invitations/", {"email": GUEST.upper(), "role": "admin"}).text
    with pytest.raises(InputError, match="is a rater"):
        accounts.set_email(study.members.get().user, GUEST)
    assert User.objects.count() == 1


def test_an_invitation_by_email(admin, settings, mailoutbox):
    settings.EMAIL_HOST = "127.0.0.1"
    link = invite(admin, send="")
    assert [(message.to, link in message.body) for message in mailoutbox] == [([GUEST], True)]

    settings.EMAIL_BACKEND, settings.EMAIL_PORT = "django.core.mail.backends.smtp.EmailBackend", servers.free_port()
    page = admin.post("/studies/knee/invitations/", {"email": GUEST, "role": "admin", "send": ""}).text
    assert "did not take the message" in page and "/join/" in page


def test_staff_invite_staff(client):
    page = browser_of(accounts.first_admin()).post("/account/invitations/", {"invite-email": GUEST})
    client.post(re.search(r"/join/[\w-]+/", page.text)[0], NEW)
    assert (signed_in(client).is_staff, signed_in(client).is_superuser) == (True, False)


def test_a_disabled_accounts_invitations_end(client):
    admin = accounts.first_admin()
    page = browser_of(admin).post("/account/invitations/", {"invite-email": GUEST})
    accounts.set_enabled(admin, False)
    assert client.post(re.search(r"/join/[\w-]+/", page.text)[0], NEW).status_code == 404


def test_an_invitation_expires(study, client, monkeypatch):
    monkeypatch.setattr(invitations, "DAYS", 0)
    assert client.post(path(invitations.invite(GUEST, "member 1", study, "admin").link), NEW).status_code == 404
