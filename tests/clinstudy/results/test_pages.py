import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.canonical import sha256
from clinstudy.lifecycle.unseal import unseal
from clinstudy.markup.shading import Piece, shade
from clinstudy.results.closing_record import closing_receipt
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies

RESULTS = "/studies/knee/results/"
PAGES = ["", "cases/", "figures/ranking.svg", "manifest.json", "export/", "files/judgments.csv", "files/bundle.zip"]


@pytest.fixture
def owner(db, client):
    user = factories.user()
    client.force_login(user)
    return user


def test_nothing_is_shown_while_sealed_or_to_outsiders(client, owner):
    study = studies.rated(owner)
    for page in PAGES:
        response = client.get(RESULTS + page)
        assert (response.status_code, "The results are closed" in response.text) == (409, True)
        assert [word for word in ("aligned", "red flags", study.secret) if word in response.text] == []
    assert client.post(RESULTS + "export/prepare/").status_code == 409
    assert client.get("/studies/knee/receipts/closing.json").status_code == 409
    assert client.get("/studies/knee/receipts/seal.json").json()["fingerprint"] == study.fingerprint
    unseal(study, ACTOR)
    assert {client.get(RESULTS + page).status_code for page in PAGES} == {200}
    client.force_login(factories.user("outsider"))
    assert {client.get(RESULTS + page).status_code for page in PAGES} == {404}


def test_the_results_page_has_the_receipts_and_names_raters_only_for_an_admin_who_asks(client, owner):
    study = studies.unsealed(owner)
    page = client.get(RESULTS).text
    assert page.index("The pre-registered test") < page.index("<img") < page.index("<table")
    assert study.fingerprint in page and closing_receipt(study)["fingerprint"] in page
    assert "Name One" not in page and "&lt;b&gt;red flags" in page
    assert "Name One" in client.get(RESULTS + "?names=1").text
    assert sha256(client.get(RESULTS + "manifest.json").getvalue()) == study.fingerprint
    assert b"Name One" in client.get(RESULTS + "files/judgments.csv?names=1").getvalue()
    event = study.events.latest("number")
    assert (event.actor, event.action, event.details) == (
        "member 1",
        "exported",
        {"file": "judgments.csv", "names": True},
    )
    for missing in ("files/secret_key", "figures/none.svg", "cases/?case=case-5", "cases/?comparison=a+vs+b"):
        assert client.get(RESULTS + missing).status_code == 404
    study.members.update(role="researcher")
    for page in ("", "export/", "files/judgments.csv", "files/export.zip"):
        assert client.get(f"{RESULTS}{page}?names=1").status_code == 403


def test_shading_cuts_at_tokens_and_marks():
    assert shade("a 😀bc!", [(0, 1), (1, 3), (3, 5)], [-9, 1, 2], 2, middle=1, marks=[(4, 6, "good")]) == [
        Piece("a", -5, -9, ()),
        Piece(" 😀", 0, 1, ()),
        Piece("b", 2, 2, ()),
        Piece("c", 2, 2, ("good",)),
        Piece("!", 0, None, ("good",)),
    ]


spans = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=8)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.text(max_size=25), spans, spans)
def test_shading_never_loses_or_repeats_text(text, offsets, marks):
    pieces = shade(text, offsets, range(len(offsets)), marks=[(*span, "tag") for span in marks])
    assert "".join(piece.text for piece in pieces) == text
