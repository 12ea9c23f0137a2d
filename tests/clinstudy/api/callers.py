from django.test import Client
from django.test.client import BOUNDARY, encode_multipart

from clinstudy.access import tokens
from clinstudy.raters.roster import new_link

KNEE = "studies/knee/"


class Caller:
    """`api("POST", address, body)` checks the status, by default for success, and returns the JSON or the bytes."""

    def __init__(self, token):
        self.client = Client(headers={"Authorization": f"Bearer {token}"})

    def __call__(self, method, address, body=None, /, *, status=None, **files):
        options = {"data": body or ""} if method == "GET" else {"data": body or {}, "content_type": "application/json"}
        if files:
            options = {
                "data": encode_multipart(BOUNDARY, files),
                "content_type": f"multipart/form-data; boundary={BOUNDARY}",
            }
        reply = getattr(self.client, method.lower())(f"/api/{address}", **options)
        content = reply.getvalue()
        assert reply.status_code == status if status else reply.status_code < 300, content
        return content if reply.streaming or not content else reply.json()

    def rows(self, address, query=None):
        return self("GET", address, query)["results"]


def as_user(user):
    return Caller(tokens.issue(user, "test"))


def token_in(link):
    return link.split("/")[-2]


def as_rater(rater):
    return Caller(token_in(new_link(rater, "member 1")))
