"""What holds for every page of the console."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clinstudy.console.design import SECTIONS
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import CenterSet, Job
from clinstudy.rating.judgment_log import Change, record
from clinstudy.studies import drafts, review
from tests.clinstudy import factories as make
from tests.clinstudy.console.reading import words

ALWAYS = [
    "",
    "audit/",
    "design/",
    "design/spec.toml",
    "cases/",
    "cases/?show=dropped",
    "cases/{case}/",
    "raters/",
    "raters/1/",
]
PAGES = {
    "draft": [*ALWAYS, "delete/", "cases/add/", "responses/", "review/", *(f"design/{name}/" for name in SECTIONS)],
    "sealed": [*ALWAYS, "comments/", "exclusions/", "unseal/", "preregistration.html"],
    "unsealed": [*ALWAYS, "comments/", "exclusions/", "preregistration.html"],
}
SITE = ["/", "/new/", "/lab/", "/lab/centers/{centers}/", "/lab/jobs/{job}/"]


def build(slug, state, size, owner):
    """`size` of everything that a page lists."""
    rows = [
        row | {"response": f"{'I am Qwen.' if row['score'] else ''} {slug}: {row['response']}"}
        for row in make.response_rows(3 * size)
    ]
    study = make.draft(slug, rows, owner)
    drafts.drop_cases(study, [f"case-{n}" for n in range(size)], "Off topic.", make.ACTOR)
    review.findings(study)
    raters = [make.rater(study) for _ in range(size)]
    if state != "draft":
        seal(study, make.ACTOR)
        for rater, case in zip(raters, study.cases.filter(dropped=""), strict=False):
            record(rater, [Change(1, "comment", "", "Odd.")], source="simulated", submitted_by=rater.actor)
            exclude(case, "Odd.", make.ACTOR)
            exclude(rater, "Odd.", make.ACTOR)
    if state == "unsealed":
        unseal(study, make.ACTOR)
    for number in range(size):
        centers = CenterSet.objects.create(name=f"{slug}{number}", model="lab/small")
        job = Job.objects.create(kind="lab", owner=owner, params={"experiment": "all"})
    names = {"case": study.cases.filter(dropped="").first().pk, "centers": centers.pk, "job": job.pk}
    return [url.format(**names) for url in [*(f"/studies/{slug}/{page}" for page in PAGES[state]), *SITE]]


def queries(client, url):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(url).status_code == 200, url
    return len(captured)


@pytest.mark.parametrize("state", PAGES)
def test_the_number_of_queries_does_not_grow(client, admin, state):
    small = [queries(client, url) for url in build("small", state, 1, admin)]
    urls = build("large", state, 6, admin)
    assert {url: queries(client, url) for url in urls} == dict(zip(urls, small, strict=True))
    assert max(small) <= 25


def sealed_pages(client, study):
    pages = [page for page in PAGES["sealed"] if page != "audit/"]
    urls = [f"/studies/knee/{page}".format(case=case.pk) for page in pages for case in study.cases.all()]
    return {
        url: re.sub(r'name="csrfmiddlewaretoken" value="\w+"', "", client.get(url).content.decode()) for url in urls
    }


def test_a_sealed_study_shows_no_choice_score_or_key(client, admin):
    names = ("ZZfirst", "ZZsecond", "ZZthird")
    study = make.sealed(
        rows=[row | {"score": 4242.5 + row["score"]} for row in make.response_rows(6, names)], owner=admin
    )
    rater = make.rater(study)
    make.rate_all(rater, names)
    before = sealed_pages(client, study)
    record(rater, [Change(1, "choice", "overall:AB", "tie", 1)], source="browser", submitted_by=rater.actor)
    assert sealed_pages(client, study) == before

    shown = before | {"audit": client.get("/studies/knee/audit/").content.decode()}
    for url, content in shown.items():
        assert not re.search(rf"424\d\.\d|{study.secret}", content), url
        assert not ("Advice number" in content and re.search("|".join(names), content)), url
    orders = {tuple(re.findall(r"Advice number (\d)", content)) for content in shown.values()} - {()}
    assert len(orders) > 1


@pytest.mark.parametrize("state", PAGES)
def test_a_researcher_reads_but_is_offered_no_change(client, admin, as_researcher, state):
    urls = [url for url in build("knee", state, 1, admin) if url.startswith("/studies/")]
    study = admin.memberships.get().study
    as_researcher(study)
    for url in urls:
        page = client.get(url)
        assert page.status_code in (200, 403), url
        assert page.content.count(b'method="post"') <= 1, url  # signing out
        assert b"Test rater" not in page.content, url
        for link in set(re.findall(r'href="(/studies/[^"]+)"', page.content.decode())) - set(urls):
            assert "results" in link or client.get(link).status_code == 200, (url, link)


def test_the_preregistration_states_the_sealed_plan(client, admin):
    study = make.draft(
        owner=admin, ethics_reference="REC <42>", plan={"planned_raters": 3}, rating={"raters_per_case": 2}
    )
    assert client.get("/studies/knee/preregistration.html").status_code == 409
    fingerprint = seal(study, make.ACTOR)
    document = words(client.get("/studies/knee/preregistration.html"))
    for fact in (
        fingerprint,
        "REC <42>",
        "the score predicts the preferred response",
        "3 raters",
        "Raters per case: 2",
        "To be analysed: 4",
    ):
        assert fact in document
    assert "Advice number" not in document
