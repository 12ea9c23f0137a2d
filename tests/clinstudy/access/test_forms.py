"""A form does its work once, and asks before it destroys anything."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from clinstudy.access import members, tokens
from clinstudy.models import Study
from clinstudy.models.access import ApiToken, CacheEntry
from clinstudy.models.probes import Chat
from clinstudy.probes import chats
from tests.clinstudy import factories as make
from tests.clinstudy.access.people import browser_of
from tests.clinstudy.access.test_permissions import RULES
from tests.clinstudy.access.world import WRITE, World
from tests.clinstudy.console.reading import words


def token_of(browser):
    return {"csrfmiddlewaretoken": re.search(r'middlewaretoken" value="(\w+)', browser.get("/account/").text)[1]}


@pytest.mark.parametrize("state", ["draft", "sealed"])
def test_no_form_of_the_console_acts_twice_or_denies_what_it_did(db, state):
    world = World(state)
    browser, sent = world.clients["admin"], 0
    post = browser.post

    def twice(path, data, **options):
        first, statements = post(path, data, **options), []
        with connection.execute_wrapper(lambda execute, sql, *rest: statements.append(sql) or execute(sql, *rest)):
            again = post(path, data, **options)
        if "Content-Disposition" not in first:
            assert (again.status_code, again.get("Location")) == (first.status_code, first.get("Location")), path
            assert again.content == first.content or first.status_code >= 400, path
            assert not any(map(WRITE.match, statements)), path
        return first

    browser.post = twice
    for rule in RULES:
        ours = not rule.address.startswith(("api/", "rate/", "join/"))
        if ours and rule.method == "POST" and state[0] in rule.states:
            sends = rule.sends | token_of(browser) | {"sure": "on"}
            sent += world.request("admin", "POST", rule.address, sends).status_code < 400
    assert sent > 15


def test_a_reload_shows_the_same_token_which_the_server_cannot_read(db):
    browser = browser_of(make.user())
    form = token_of(browser) | {"name": "script"}
    first, again = (re.search(r"<code>(.+)</code>", browser.post("/account/tokens/", form).text)[1] for _ in range(2))
    assert (first, ApiToken.objects.count()) == (again, 1)
    assert first not in str(list(CacheEntry.objects.values()))
    assert browser.get("/account/tokens/").url == "/account/"
    browser.post("/account/tokens/", form | token_of(browser))
    assert ApiToken.objects.count() == 2


def test_a_double_click_makes_one_study(transactional_db):
    user = make.user()
    user.is_staff = True
    user.save()
    browsers = [browser_of(user) for _ in range(4)]
    form = token_of(browsers[0]) | {"start": "own", "title": "Knee"}

    def click(browser):
        try:
            return browser.post("/new/", form).url
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(click, browsers)) == {"/studies/knee/"}
    assert Study.objects.count() == 1


def test_nothing_is_deleted_by_one_click(db):
    admin = make.user()
    admin.is_staff = True
    admin.save()
    study = make.draft(owner=admin)
    members.add_member(study, make.user("second"), "admin", "member 1")
    members.add_member(study, make.user("third"), "admin", "member 1")
    tokens.issue(admin, "script")
    browser, admins = browser_of(admin), study.members.filter(active=True, role="admin")
    for address, form, rows, question in [
        (f"/monitor/{chats.start(admin, 'owner/model').pk}/", {"action": "delete"}, Chat.objects, "Delete this chat?"),
        (f"/account/tokens/{ApiToken.objects.get().pk}/revoke/", {}, ApiToken.objects, "Revoke the token “script”?"),
        ("/studies/knee/members/2/", {"remove": ""}, admins, "Remove second@example.org from this study?"),
        ("/studies/knee/members/1/", {"role": "researcher"}, admins, "Stop being an admin?"),
    ]:
        before, page = rows.count(), browser.post(address, form)
        assert (question in words(page), rows.count()) == (True, before)
        browser.post(address, dict(page.context["fields"]) | {"sure": "on"})
        assert rows.count() == before - 1
