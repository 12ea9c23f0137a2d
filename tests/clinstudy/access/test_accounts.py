import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from clinstudy.access import accounts, roles, tokens
from clinstudy.cli import dispatch
from clinstudy.models.access import ApiToken, SignInLink
from tests.clinstudy import factories
from tests.clinstudy.access.people import (
    NEW,
    PASSWORD,
    account,
    browser_of,
    code,
    path,
    sign_in,
    signed_in,
    turn_on_two_factor,
)

pytestmark = pytest.mark.django_db


def test_the_first_admin_has_no_identity_and_gets_studies_made_by_command():
    factories.draft("before")
    admin = accounts.first_admin()
    factories.draft("after")
    factories.draft("theirs", owner=factories.user("other"))

    assert (admin.email, admin.get_full_name(), admin.has_usable_password(), admin.is_staff) == ("", "", False, True)
    assert accounts.first_admin() == admin
    assert {(m.study.slug, m.role) for m in roles.memberships(admin)} == {("before", "admin"), ("after", "admin")}
    assert browser_of(admin).get("/studies/theirs/members/").status_code == 404


def test_a_link_survives_a_scanner_works_once_and_is_not_stored(client):
    admin = accounts.first_admin()
    link = path(accounts.sign_in_link(admin))
    assert link.split("/")[2] not in str(list(SignInLink.objects.values()))

    scanner = Client()
    assert [scanner.head(link).status_code, scanner.get(link).status_code, signed_in(scanner)] == [200, 200, None]
    assert scanner.get(link)["Referrer-Policy"] == "strict-origin"
    assert client.post(link).url == "/"
    assert signed_in(client) == admin
    assert (scanner.post(link).status_code, signed_in(scanner)) == (404, None)


def test_an_expired_link_does_nothing(client):
    link = path(accounts.sign_in_link(accounts.first_admin()))
    SignInLink.objects.update(expires_at=timezone.now())
    assert (client.post(link).status_code, signed_in(client)) == (404, None)


def test_the_first_admin_sets_an_email_and_password(client):
    admin = accounts.first_admin()
    client.post(path(accounts.sign_in_link(admin)))
    spare = path(accounts.sign_in_link(admin))
    weak = client.post("/account/", {"email": "Admin@example.org", "password": "password123", "again": "password123"})
    assert "too common" in weak.text
    assert client.post("/account/", {"email": "Admin@example.org", **NEW}).status_code == 302
    assert signed_in(client) == admin

    later = Client()
    assert later.post(spare).status_code == 404
    sign_in(later, "ADMIN@example.org", NEW["password"])
    assert signed_in(later) == admin == accounts.first_admin()


def test_a_link_does_not_get_round_two_factor(client):
    user = account()
    secret = turn_on_two_factor(user)
    assert client.post(path(accounts.sign_in_link(user))).url == "/accounts/2fa/authenticate/"
    assert "Incorrect code" in client.post("/accounts/2fa/authenticate/", {"code": "x"}).text
    assert client.post("/account/", {"email": user.email, **NEW}).url.startswith("/accounts/login/")
    client.post("/accounts/2fa/authenticate/", {"code": code(secret)})
    assert signed_in(client) == user


def test_wrong_codes_are_throttled(client):
    secret = turn_on_two_factor(account())
    sign_in(client)
    for _ in range(5):
        assert "Incorrect code" in client.post("/accounts/2fa/authenticate/", {"code": "x"}).text
    assert "Too many failed" in client.post("/accounts/2fa/authenticate/", {"code": code(secret)}).text


def test_changing_a_password_needs_the_old_one_or_a_fresh_link(client):
    user = account()
    elsewhere = browser_of(user)
    sign_in(client)
    assert "not your current password" in client.post("/account/", {"email": user.email, "current": "x", **NEW}).text
    assert client.post("/account/", {"email": user.email, "current": PASSWORD, **NEW}).status_code == 302
    assert (signed_in(client), signed_in(elsewhere)) == (user, None)

    client.post(path(accounts.sign_in_link(user)))
    assert client.post("/account/", {"email": user.email, "password": PASSWORD, "again": PASSWORD}).status_code == 302
    assert User.objects.get().check_password(PASSWORD)


def test_an_address_belongs_to_one_account():
    account("other@example.org")
    page = browser_of(account()).post("/account/", {"email": "Other@example.org", "current": PASSWORD})
    assert "Another account already has" in page.text


def test_password_reset_goes_to_the_sites_own_address_and_revokes_tokens(client, settings, mailoutbox):
    assert "sends no email" in client.get("/accounts/password/reset/").text
    settings.EMAIL_HOST, settings.PUBLIC_URL = "mail.example.org", "https://study.example.org"
    user = account()
    token = tokens.issue(user, "script")
    replies = [client.post("/accounts/password/reset/", {"email": e}).url for e in ("no@example.org", user.email)]
    assert replies[0] == replies[1]

    (message,) = mailoutbox
    link = re.search(r"https://study.example.org(/\S+)", message.body)[1]
    client.post(client.get(link).url, {"password1": NEW["password"], "password2": NEW["password"]})
    assert (signed_in(client), tokens.holder(token)) == (None, None)
    assert "invalid" in Client().get(link, follow=True).text
    sign_in(client, password=NEW["password"])
    assert signed_in(client) == user


def test_nobody_signs_up(client):
    assert client.post("/accounts/signup/", {"email": "a@example.org", "password1": PASSWORD}).status_code == 404


def test_a_token_is_shown_once_and_only_its_owner_revokes_it():
    user = account()
    client = browser_of(user)
    token = re.search(r"clinstudy_[\w-]+", client.post("/account/tokens/", {"name": "script"}).text)[0]
    assert token not in client.get("/account/").text + str(list(ApiToken.objects.values()))

    revoke = f"/account/tokens/{ApiToken.objects.get().pk}/revoke/"
    assert browser_of(account("other@example.org")).post(revoke).status_code == 404
    assert tokens.holder(token) == user
    client.post(revoke, {"sure": "on"})
    assert tokens.holder(token) is None


def test_the_command(client, capsys, monkeypatch):
    monkeypatch.setattr("clinstudy.core.startup.start", lambda: None)

    def last_line(*arguments):
        dispatch(["account", *arguments])
        return capsys.readouterr().out.splitlines()[-1]

    study = factories.draft()
    assert tokens.holder(last_line("token")) == accounts.first_admin()
    client.post(path(last_line("invite", "r@example.org", "--study", "knee", "--role", "researcher")), NEW)
    user = signed_in(client)
    assert list(study.members.order_by("number").values_list("user__email", "role")) == [
        ("", "admin"),
        ("r@example.org", "researcher"),
    ]

    token, link = last_line("token", "r@example.org"), last_line("link", "r@example.org")
    last_line("disable", "r@example.org")
    assert (signed_in(client), tokens.holder(token), client.post(path(link)).status_code) == (None, None, 404)
    assert study.events.latest("number").action == "account disabled"

    turn_on_two_factor(user)
    last_line("enable", "r@example.org")
    last_line("reset-two-factor", "r@example.org")
    assert client.post(path(link)).url == "/"
