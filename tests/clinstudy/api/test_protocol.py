import pytest
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from playwright.sync_api import expect

from clinstudy.access import accounts, tokens
from clinstudy.api import documentation, protocol
from tests.clinstudy import factories
from tests.clinstudy.api.callers import KNEE, Caller


def test_the_schema_is_valid_and_raises_no_warning(client):
    documentation.openapi.cache_clear()
    GENERATOR_STATS.reset()
    schema = client.get("/api/schema/").json()
    validate_schema(schema)
    assert not GENERATOR_STATS
    operations = [operation for path in schema["paths"].values() for operation in path.values()]
    assert all(operation["summary"] and operation["security"] == [{"token": []}] for operation in operations)


def test_the_documentation_works_under_the_policy_with_no_other_host(site, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{site}/api/")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator("#auth-bearer-value").fill(tokens.issue(accounts.first_admin(), "test"))
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).last.click()
    page.get_by_text("Whose token this is").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"staff": true')
    assert [url for url in asked if not url.startswith((site, "blob:", "data:"))] == []


def test_a_cookie_is_no_token_and_a_revoked_token_stops(client, api, owner):
    client.force_login(owner)
    assert client.get("/api/account/").status_code == 401
    Caller("clinstudy_unknown")("GET", "account/", status=401)
    assert api("GET", "account/") == {"email": "", "staff": True}
    api("DELETE", f"account/tokens/{api.rows('account/tokens/')[0]['id']}/")
    api("GET", "account/", status=401)


def test_lists_come_in_pages(api, owner, django_assert_max_num_queries):
    factories.draft(rows=factories.response_rows(120), owner=owner)
    first = api("GET", KNEE + "cases/")
    second = api("GET", first["next"].partition("/api/")[2])
    assert (first["count"], len(first["results"]), second["next"]) == (120, 100, None)
    assert [case["key"] for case in first["results"] + second["results"]] == [f"case-{n}" for n in range(120)]
    with django_assert_max_num_queries(6):  # one asks whether a blind study has the same responses
        assert len(api.rows(KNEE + "responses/", {"limit": 1000})) == 360


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{", "not valid JSON"),
        (b"\xff", "not UTF-8"),
        ("[" * 100_000, "nested deeper"),
        ("[1]", "The request: Invalid data"),
        ({"slug": "a", "preset": "own", "titel": "x"}, "titel: There is no such field"),
        ({"preset": "own"}, "slug: This field is required"),
        ({"slug": "a"}, "exactly one of"),
        ({"slug": "a", "spec": {"rating": {"repeats": -1}}}, "rating.repeats"),
        ({"slug": "a", "spec": {"model": {"id": "/srv/model"}}}, "only at the command line"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused_with_its_cause(api, body, cause):
    assert cause in api("POST", "studies/", body, status=400)["detail"]
    assert api.rows("studies/") == []


def test_json_has_a_size_limit(api, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_JSON_BYTES", 100)
    assert "over the limit" in api("POST", "studies/", {"slug": "a" * 100}, status=400)["detail"]


def test_a_post_that_lacks_its_slash_is_refused_and_not_redirected(api):
    assert "slash" in api("POST", "studies", {"slug": "a", "preset": "own"}, status=404)["detail"]
