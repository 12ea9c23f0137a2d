import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.canonical import sha256
from clinstudy.blinding.unseal import unseal
from clinstudy.results.closing import closing_receipt
from clinstudy.results.shading import Piece, shade
from clinstudy.results.viewer import pair_view, viewer_cases
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies

RESULTS = "/studies/knee/results/"
PAGES = ["", "traces/", "figures/ranking.svg", "manifest.json", "export/", "files/judgments.csv", "files/bundle.zip"]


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
    for missing in ("files/secret_key", "figures/none.svg", "traces/?case=case-5", "traces/?pair=a+vs+b"):
        assert client.get(RESULTS + missing).status_code == 404
    study.members.update(role="researcher")
    for page in ("", "export/", "files/judgments.csv", "files/export.zip"):
        assert client.get(f"{RESULTS}{page}?names=1").status_code == 403


def test_a_pair_comes_with_its_traces_tags_and_judgments(db):
    study = studies.unsealed()
    assert [(case["case"], case["passages"]) for case in viewer_cases(study)] == [(f"case-{n}", 1) for n in range(5)]
    pair = json.loads(json.dumps(pair_view(study, "case-0", "aligned vs plain")))
    assert [(row["rater"], row["preferred"]) for row in pair["judgments"]] == [
        ("Rater 1", "aligned"),
        ("Rater 2", "tie"),
        ("Rater 3 (simulated)", "plain"),
    ]
    aligned, plain = pair["responses"]
    assert (aligned["passages"], [passage["text"] for passage in plain["passages"]]) == ([], [studies.TAGGED])
    trace, dominance = aligned["trace"], aligned["scores"]["dominance"]
    assert sum(trace["series"]["dominance"]) / len(trace["offsets"]) == pytest.approx(dominance)
    assert trace["map"][trace["labels"].index("musculoskeletal")][trace["peak_layer"]] == pytest.approx(dominance)
    assert trace["features"][0] == {
        "series": "feature.2.7",
        "layer": 2,
        "feature": 7,
        "mean": 2,
        "share": 0.2,
        "strongest_on": ["**move", "gently**."],
    }


def test_the_viewer_shades_by_a_probe_and_marks_the_tagged_words(client, owner):
    studies.unsealed(owner)
    page = client.get(RESULTS + "traces/?case=case-0&pair=aligned+vs+plain&shade=probe.hallucination").text
    assert page.count('<mark class="shade5" title="fabricated, by Rater 1') == 2
    assert "aligned minus plain" in page and "&lt;b&gt;red flags" in page


def test_the_viewer_explains_imported_responses_and_keeps_their_text_as_text(client, owner):
    rows = [row | {"response": "<script>alert(1)</script>"} for row in factories.response_rows()]
    unseal(factories.sealed(rows=rows, owner=owner), ACTOR)
    page = client.get(RESULTS + "traces/").text
    assert page.count("This response was imported as text") == page.count("&lt;script&gt;alert(1)") == 2
    assert "Nobody judged this pair" in page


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
