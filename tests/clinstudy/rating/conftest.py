from urllib.parse import urlsplit

import pytest
from django.test import Client

from clinstudy.raters.roster import issue_link
from tests.clinstudy.factories import ACTOR


@pytest.fixture
def enter(db):
    """A client that has opened a link mailed to the rater and, unless told otherwise, consented."""

    def entered(rater, consent=True):
        client = Client()
        link, address = issue_link(rater, ACTOR)
        link.mailed = True
        link.save()
        home = client.get(urlsplit(address).path).url
        if consent:
            reply = client.post(home, {"specialty": "Orthopaedics", "experience": "Student", "agree": "on"})
            assert reply.status_code == 302
            rater.refresh_from_db()
        return client

    return entered
