"""What depends on the environment, or on there being several web processes."""

import re
import sys

import requests

from tests import servers
from tests.clinstudy.access import provider
from tests.clinstudy.access.people import NEW, path
from tests.clinstudy.conftest import ROOT


def web(installation):
    port = servers.free_port()
    command = [sys.executable, "-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "clinstudy.wsgi"]
    return servers.Server(port, command, env=installation.env | {"HOME": str(installation.home)}, cwd=ROOT)


class Visitor(requests.Session):
    def __init__(self, server):
        super().__init__()
        self.trust_env, self.site = False, f"http://127.0.0.1:{server.port}"

    def visit(self, address):
        return self.get(self.site + address, headers={"Accept": "text/html"})

    def submit(self, address, **fields):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.visit(address).text)[1]
        return self.post(self.site + address, fields | {"csrfmiddlewaretoken": token})

    @property
    def email(self):
        found = re.search(r'name="email" value="([^"]+)"', self.visit("/account/").text)
        return found and found[1]


def invitation(installation, email):
    return path(installation.run("account", "invite", email).stdout.split()[-1])


def test_check_deploy_is_clean(installation):
    installation.env["CLINSTUDY_URL"] = "https://study.example.org"
    del installation.env["DJANGO_ALLOW_ASYNC_UNSAFE"]
    assert "no issues (0 silenced)" in installation.run("check", "--deploy", "--fail-level", "DEBUG").stdout


def test_wrong_passwords_are_counted_across_processes(installation):
    link = invitation(installation, "admin@example.org")
    with web(installation) as first, web(installation) as second:
        assert Visitor(first).submit(link, **NEW).ok

        def attempt(server, password):
            return Visitor(server).submit("/accounts/login/", login="admin@example.org", password=password).text

        for server in (first, second, first, second, first):
            assert "not correct" in attempt(server, "a wrong guess")
        assert "Too many failed" in attempt(second, NEW["password"])


def test_openid_connect_admits_only_invited_addresses(installation):
    with provider.running() as issuer:
        installation.env |= {
            "CLINSTUDY_OIDC_URL": issuer.url,
            "CLINSTUDY_OIDC_CLIENT_ID": provider.CLIENT,
            "CLINSTUDY_OIDC_SECRET": provider.SECRET,
            "CLINSTUDY_OIDC_NAME": "the hospital",
        }
        invited, taken = invitation(installation, "new@example.org"), invitation(installation, "old@example.org")
        with web(installation) as server:

            def arrive(email, subject=None, verified=True):
                issuer.claims = email and {"sub": subject or email, "email": email, "email_verified": verified}
                visitor = Visitor(server)
                button = re.search(r'href="([^"]+)">Sign in with the hospital', visitor.visit("/accounts/login/").text)
                return visitor.visit(button[1]).text, visitor.email

            page, email = arrive("stranger@example.org")
            assert ("has not been invited" in page, email) == (True, None)
            page, email = arrive("new@example.org", verified=False)
            assert ("did not confirm" in page, email) == (True, None)
            page, email = arrive(None)
            assert ("could not sign you in" in page, email) == (True, None)

            assert arrive("New@example.org", "1")[1] == "new@example.org"
            assert arrive("renamed@example.org", "1")[1] == "new@example.org"
            assert Visitor(server).visit(invited).status_code == 404

            # Whoever held the link took the address. Its confirmed owner takes the account over.
            holder = Visitor(server)
            holder.submit(taken, **NEW)
            assert holder.email == "old@example.org"
            assert (arrive("old@example.org")[1], holder.email) == ("old@example.org", None)

            issuer.shutdown()
            issuer.server_close()
            assert "could not sign you in" in arrive("new@example.org")[0]
