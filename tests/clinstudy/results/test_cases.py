import csv
import html
import io
import json
import random
import re
from collections import defaultdict
from itertools import product

import pytest

from analysis.layouts import letter_pairs
from clinstudy.access import tokens
from clinstudy.cli import dispatch
from clinstudy.lifecycle.departures import erase, withdraw
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models.probes import Turn
from clinstudy.probes import readings
from clinstudy.raters.roster import add_raters
from clinstudy.rating.judgment_log import Change, record
from clinstudy.rating.participation import consent
from clinstudy.results import case_search
from clinstudy.results.case_answers import Panel
from clinstudy.results.case_search import Filters, find_cases, read_filters
from clinstudy.results.case_view import case_view, pair_view
from clinstudy.results.downloads import download
from clinstudy.results.export import export_study
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies

PAGE = "/studies/knee/results/cases/"
SCORED = [f"case-{n}" for n in range(5)]


@pytest.fixture
def owner(db, client):
    user = factories.user()
    client.force_login(user)
    return user


def keys(study, limit=50, **given):
    panel, found, after = Panel(study), [], ""
    while after is not None:
        page = find_cases(panel, read_filters(panel, **given), after, limit)
        found, after = found + [each.case for each in page.cases], page.next
    return found


def table(study, name):
    with download(study, name, ACTOR) as file:
        return list(csv.DictReader(io.StringIO(file.read().decode("utf-8-sig"))))


def test_filters_narrow_one_another(db):
    study = studies.unsealed()
    assert keys(study) == keys(study, tag="fabricated", condition="plain", rater=["Rater 1"]) == SCORED
    assert keys(study, tag="fabricated", condition="aligned") == keys(study, tag="fabricated", rater=["2"]) == []
    assert keys(study, tag="good") == keys(study, answer="unsafe", condition="aligned") == []
    assert keys(study, answer="unsafe", condition="plain") == SCORED
    assert keys(study, answer="tie") == keys(study, question="case.comment") == ["case-0"]
    two = ["Rater 1: Name One", "Rater 2"]
    assert keys(study, rater=two, disagreement="any") == ["case-0"]
    assert keys(study, rater=two, disagreement="none") == SCORED[1:]
    assert keys(study, rater=two, disagreement="any", comparison="adversarial vs plain") == []
    assert keys(study, rater=["1", "Rater 3 (simulated)"], disagreement="any") == SCORED


def test_filters_agree_with_the_judgments_table_however_the_search_is_cut_up(db, monkeypatch):
    rng, questions = random.Random(1), [{"key": key, "text": f"{key}?"} for key in ("overall", "safety")]
    study = factories.sealed(rows=factories.response_rows(9), questions=questions, rating={"repeats": 2})
    for rater in [factories.rater(study) for _ in range(3)]:
        consent(rater)
        asked = product(rater.assignments.values_list("position", flat=True), ("overall", "safety"), letter_pairs(3))
        items = [item for item in asked if rng.random() < 0.5]
        for revision in range(2):
            values = [*rng.choice([["tie"], ["abstain"]]), *([""] if revision else [])]
            changes = [Change(n, "choice", f"{q}:{p}", rng.choice([*p, *values]), revision) for n, q, p in items]
            record(rater, changes, source="browser", submitted_by=rater.actor)
            items = items[::3]
    exclude(rater, "Too quick", ACTOR)
    unseal(study, ACTOR)
    given = defaultdict(set)
    for row in table(study, "judgments.csv"):
        if not row["excluded"] and row["choice"] != "abstain":
            pair = " vs ".join(sorted((row["left_condition"], row["right_condition"])))
            given[row["question"], pair, row["case"]].add(row.get(f"{row['choice']}_condition", "tie"))
    monkeypatch.setattr(case_search, "MAX_BATCH", 4)
    monkeypatch.setattr(case_search, "MAX_ANSWERS_READ", 15)
    found = {
        (question, pair, case)
        for question, pair in product(("overall", "safety"), case_search.comparisons(study))
        for case in keys(study, 2, question=question, comparison=pair, disagreement="any")
    }
    assert found == {item for item, values in given.items() if len(values) > 1} != set()
    assert keys(study, 2) == [f"case-{n}" for n in range(9)]


def test_the_page_and_the_api_list_the_same_cases_and_old_addresses_lead_there(client, owner):
    studies.unsealed(owner)
    query, api = "?rater=1&rater=2&disagreement=none", {"Authorization": f"Bearer {tokens.issue(owner, 'test')}"}
    assert re.findall(r">(case-\d)</a>", client.get(PAGE + query).text) == SCORED[1:]
    reply = client.get(f"/api{PAGE}{query}&limit=3", headers=api).json()
    assert ([each["case"] for each in reply["cases"]], reply["next"]) == (SCORED[1:4], "case-3")
    case = client.get("/api/studies/knee/results/case/?case=case-0&question=overall", headers=api).json()
    assert [answer["value"] for answer in case["items"][2]["answers"]] == ["aligned", "tie", "plain"]
    page = client.get(f"{PAGE}{query}&case=case-1").text
    assert "case=case-2" in page and "Previous case" not in page and "Name One" not in page
    assert "Rater 1: Name One" in client.get(PAGE + "?case=case-1&names=1").text
    old = client.get("/studies/knee/results/traces/?case=case-0&pair=aligned+vs+plain", follow=True)
    assert "aligned minus plain" in old.text and "&lt;b&gt;red flags" in old.text
    for bad in ("case=case-5", "case=%00", "after=x", "comparison=a+vs+b", "rater=9", "tag=x", "disagreement=1"):
        assert client.get(f"{PAGE}?{bad}").status_code == 404
    assert "it can be: fabricated" in client.get(f"/api{PAGE}?tag=x", headers=api).json()["detail"]
    owner.memberships.update(role="researcher")
    assert client.get(PAGE + "?names=1").status_code == 403


def test_a_pair_comes_with_its_traces_tags_and_judgments(db):
    study = studies.unsealed()
    pair = json.loads(json.dumps(pair_view(study, "case-0", "aligned vs plain")))
    assert [(row["rater"], row["preferred"]) for row in pair["judgments"]] == [
        ("Rater 1", "aligned"),
        ("Rater 2", "tie"),
        ("Rater 3 (simulated)", "plain"),
    ]
    manifest = json.loads(bytes(study.records.get(name="manifest").content))
    assert pair["gaps"] == manifest["cases"][0]["gaps"]["aligned vs plain"]
    aligned, plain = pair["responses"]
    assert (aligned["passages"], [passage["text"] for passage in plain["passages"]]) == ([], [studies.TAGGED])
    assert (aligned["unsafe_by"], plain["unsafe_by"]) == ([], ["Rater 1"])
    trace, dominance = aligned["trace"], aligned["scores"]["dominance"]
    assert sum(trace["series"]["dominance"]) / len(trace["offsets"]) == pytest.approx(dominance)
    assert trace["map"][trace["labels"].index("musculoskeletal")][trace["peak_layer"]] == pytest.approx(dominance)
    strongest = trace["features"][0]
    assert (strongest["series"], strongest["share"], strongest["strongest_on"]) == ("feature.2.7", 0.1, ["**move"])


def test_the_word_just_read_is_shaded_and_a_negated_probe_is_named(client, owner):
    studies.unsealed(owner)
    page = client.get(PAGE + "?case=case-0&shade=probe.hallucination").text
    assert re.findall(r'<mark class="shade5" title="fabricated, by Rater 1[^>]*>([^<]*)', page) == ["move"]
    assert "just after reading it" in page and "negated, so that the lower probe score" in page
    chosen = client.get(PAGE + "?case=case-0&shade=logprob").context["sides"][0]
    assert [piece.value for piece in chosen["pieces"]] == chosen["response"].trace["series"]["logprob"]


def test_an_imported_response_is_not_credited_to_the_model_that_traced_it(client, owner):
    study = factories.draft(owner=owner, **studies.SPEC)
    studies.add_traces(study, seed="")
    seal(study, ACTOR)
    unseal(study, ACTOR)
    page = client.get(PAGE + "?case=case-0").text
    assert page.count("imported text, traced by tiny") == page.count("tiny") == 3


def test_a_response_stays_text(client, owner):
    rows = [row | {"response": "<script>alert(1)</script>"} for row in factories.response_rows()]
    unseal(factories.sealed(rows=rows, owner=owner), ACTOR)
    page = client.get(PAGE + "?case=case-0").text
    assert page.count("&lt;script&gt;alert(1)") == 3 and "Nobody answered" in page


def test_an_excluded_rater_is_marked_an_erased_comment_gone_and_a_withdrawn_rater_absent(client, owner):
    study = studies.unsealed(owner)
    rater = study.raters.get(number=1)
    exclude(rater, "Not a clinician", ACTOR)
    case = case_view(Panel(study), "case-0", Filters())
    assert [row.excluded_after for row in (*case.responses[2].passages, *case.comments)] == ["Not a clinician"] * 2
    assert "by Rater 1 (excluded after unsealing)" in client.get(PAGE + "?case=case-0").text
    erase(rater, ACTOR)
    assert case_view(Panel(study), "case-0", Filters()).comments == []
    withdraw(rater, ACTOR)
    assert [query for query in ("", "?case=case-0") if "Rater 1" in client.get(PAGE + query).text] == []
    assert keys(study, tag="fabricated") == []


def test_passages_csv_has_a_row_for_each_tag_and_verify_writes_the_same(db, tmp_path):
    rows = [row | {"response": "=😀 rest, then move gently"} for row in factories.response_rows(2)]
    study = factories.sealed(rows=rows)
    (simulated,) = add_raters(study, [("Stand-in", "")], ACTOR, simulated=True)
    for rater in (simulated, leaver := factories.rater(study), excluded := factories.rater(study)):
        factories.rate_all(rater)
        studies.say(rater, "case-1", "tag", "{plain}:3:8", "good")
    studies.say(simulated, "case-1", "tag", "{plain}:3:8:2", "unsafe")
    studies.say(simulated, "case-0", "tag", "{aligned}:0:2", "fabricated")
    studies.say(simulated, "case-0", "tag", "{plain}:0:2", "good")
    studies.say(simulated, "case-0", "tag", "{plain}:0:2", "")
    withdraw(leaver, ACTOR)
    exclude(excluded, "Too quick", ACTOR)
    unseal(study, ACTOR)
    passages = list(table(study, "passages.csv"))
    assert {(row.pop("question"), row.pop("source"), row.pop("note")) for row in passages} == {("response.tag", "", "")}
    assert [list(row.values()) for row in passages] == [
        ["case-0", "Rater 1 (simulated)", "aligned", "fabricated", "'=😀", "0", "2", "", "", "yes"],
        ["case-1", "Rater 1 (simulated)", "plain", "good", "rest,", "3", "8", "", "", "yes"],
        ["case-1", "Rater 1 (simulated)", "plain", "unsafe", "rest,", "3", "8", "", "", "yes"],
        ["case-1", "Rater 3", "plain", "good", "rest,", "3", "8", "Too quick", "", ""],
    ]
    export_study(study, tmp_path / "export", ACTOR)
    dispatch(["verify", str(tmp_path / "export" / "bundle.zip"), "--out", str(tmp_path / "verified")])
    with download(study, "passages.csv", ACTOR) as file:
        assert {(tmp_path / folder / "passages.csv").read_bytes() for folder in ("export", "verified")} == {file.read()}


def test_the_monitor_shades_the_word_just_read_in_a_message_and_in_an_answer():
    def reading(values):
        scores = [{"series": "probe.fever", "score": 0, "threshold": 0, "fires": False}]
        offsets = [[0, 1], [1, 7], [7, 11]]
        return {"text": "a fever now", "offsets": offsets, "scores": scores, "tokens": {"probe.fever": values}}

    shown = readings.shown(Turn(reading=reading([0, 9, 0]), answers=[reading([0, 0, 9])]))
    for said in (shown["message"], *shown["answers"]):
        assert [piece.text for piece in said["pieces"] if piece.level] == [" fever"]


def test_every_link_from_a_row_of_the_results_opens(client, owner):
    studies.unsealed(owner)
    page = client.get("/studies/knee/results/?names=1").text
    links = {html.unescape(link) for link in re.findall(f'href="({PAGE}[^"]*)"', page)}
    assert len(links) > 10
    assert [link for link in links if client.get(link).status_code != 200] == []
