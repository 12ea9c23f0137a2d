"""A study can show its responses exactly as written."""

import json

import pytest

from clinstudy.models import Study
from clinstudy.rating import listed_fields
from tests.clinstudy import factories as make
from tests.clinstudy.workbooks.sheets import Book, bring_back

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("plain_text", [False, True])
def test_a_workbook_and_a_preview_follow_the_setting(plain_text):
    study = make.sealed(rating={"plain_text": plain_text})
    book = Book.of(make.rater(study))
    assert ("**move gently**" in book.cell(1, "Response A").value) == plain_text
    assert len(bring_back(study, book.fill({(1, "A vs B"): "A"}).saved()).new) == 1
    assert listed_fields.previewed(study.cases.earliest("id"), [])["plain_text"] == plain_text


@pytest.mark.parametrize("plain_text", [False, True])
def test_the_page_follows_the_setting(enter, plain_text):
    client = enter(make.rater(make.sealed(rating={"plain_text": plain_text})))
    assert ("**move gently**" in client.get("/rate/knee/case/1/").text) == plain_text


def test_a_spec_from_before_the_setting_means_markdown():
    values = json.loads(make.draft().spec_json)
    del values["rating"]["plain_text"]
    assert Study(spec_json=json.dumps(values)).spec.rating.plain_text is False
