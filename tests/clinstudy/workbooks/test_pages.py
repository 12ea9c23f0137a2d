import pytest

from clinstudy.models import Judgment
from clinstudy.raters.roster import new_link
from clinstudy.rating.judgment_log import Change, record
from clinstudy.rating.participation import consent
from tests.clinstudy import factories as make
from tests.clinstudy.workbooks.sheets import Book

pytestmark = pytest.mark.django_db


def test_a_rater_downloads_mends_and_returns_a_workbook(page, site, tmp_path):
    rater = make.rater(make.sealed())
    consent(rater)
    page.goto(new_link(rater, make.ACTOR))
    page.goto(f"{site}/rate/knee/workbook/")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download my workbook").click()
    book = Book(download.value.path().read_bytes())

    def send(choice):
        (tmp_path / "mine.xlsx").write_bytes(book.fill({(1, "A vs B"): choice}).saved())
        page.get_by_label("The saved workbook").set_input_files(tmp_path / "mine.xlsx")
        page.get_by_role("button", name="Check the workbook").click()

    send("C")
    assert "Ratings!F2" in page.get_by_role("alert").inner_text()
    send("B")
    page.get_by_text("1 new").wait_for()
    assert not Judgment.objects.exists()
    page.get_by_role("button", name="Import these answers").click()
    page.get_by_text("Saved. Answers: 1 new").wait_for()
    assert list(Judgment.objects.values_list("value", "submitted_by")) == [("B", "rater 1")]


def test_an_admin_is_asked_about_a_conflict_without_seeing_the_stored_answer(client):
    client.force_login(admin := make.user())
    rater = make.rater(make.sealed(owner=admin))
    book = Book(b"".join(client.post("/studies/knee/raters/1/workbook/").streaming_content))
    consent(rater)
    record(rater, [Change(1, "comment", "", "Typed in another file")], source="workbook", submitted_by="member 1")
    file = make.upload("back.xlsx", book.fill({(1, "Comment"): "Typed in Excel"}).saved())
    asked = client.post("/studies/knee/raters/workbooks/", {"file": file})
    assert "Ratings!I2" in asked.text and "Typed in" not in asked.text
    form = {"upload": asked.context["upload"].digest, "token": asked.context["preview"].token}
    assert client.post("/studies/knee/raters/workbooks/", form).status_code == 409
    assert client.post("/studies/knee/raters/workbooks/", form | {"on_conflict": "overwrite"}).status_code == 200
    assert Judgment.objects.latest("revision").text == "Typed in Excel"
