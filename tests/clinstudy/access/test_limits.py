import pytest
from django.db import OperationalError

from clinstudy.access import limits

pytestmark = pytest.mark.django_db


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1003

        def monotonic(self):
            return self.now

    monkeypatch.setattr(limits, "time", clock := Clock())
    return clock


def test_past_the_rate_an_address_is_refused_without_a_query(client, settings, clock, django_assert_num_queries):
    settings.RATE_LIMIT = 2
    assert {client.get("/health").status_code for _ in range(20)} == {200}
    with django_assert_num_queries(0):
        refused = client.get("/health", headers={"X-Forwarded-For": "192.0.2.1"})
    assert (refused.status_code, refused["Retry-After"]) == (429, "7")
    assert client.get("/health", REMOTE_ADDR="192.0.2.2").status_code == 200
    clock.now += 7
    assert client.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("proxies", "forwarded", "expected"),
    [(0, "192.0.2.1", "127.0.0.1"), (1, "192.0.2.9, 192.0.2.1", "192.0.2.1"), (1, "", "127.0.0.1")],
)
def test_only_a_trusted_proxy_names_the_sender(rf, settings, proxies, forwarded, expected):
    settings.ALLAUTH_TRUSTED_PROXY_COUNT = proxies
    assert limits.client_address(rf.get("/", headers={"X-Forwarded-For": forwarded})) == expected


def test_health_fails_with_the_database(client, monkeypatch):
    def unreachable(*_):
        raise OperationalError

    monkeypatch.setattr("django.db.models.QuerySet.exists", unreachable)
    assert client.get("/health").status_code == 503
