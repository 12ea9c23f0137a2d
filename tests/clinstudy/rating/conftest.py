from urllib.parse import urlsplit

import pytest
from django.test import Client

from clinstudy.rating.raters import new_link
from tests.clinstudy.factories import ACTOR


@pytest.fixture
def enter(db):
    """A client that has opened the rater's link and, unless told otherwise, consented."""

    def entered(rater, consent=True):
        client = Client()
        home = client.get(urlsplit(new_link(rater, ACTOR)).path).url
        if consent:
            reply = client.post(home, {"specialty": "Orthopaedics", "experience": "Student", "agree": "on"})
            assert reply.status_code == 302
            rater.refresh_from_db()
        return client

    return entered
