"""An admin gains nothing by making a link or by importing a workbook, and a rater with a new link can finish."""

import io
from urllib.parse import urlsplit

import pytest
from django.test import Client

from clinstudy.access import mail
from clinstudy.models import Judgment
from clinstudy.raters.roster import add_raters, correct, new_link
from clinstudy.rating.judgment_log import Change, record
from clinstudy.workbooks import uploads
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import KNEE, Caller, as_user, token_in
from tests.clinstudy.console.test_raters import tokens
from tests.clinstudy.workbooks.sheets import Book

PAIRS = ("overall:AB", "overall:AC", "overall:BC")
SECRET = "Typed through the first link"


@pytest.fixture
def rater(db):
    return add_raters(make.sealed(owner=make.user()), [("Eve Park", "eve@example.org")], make.ACTOR)[0]


@pytest.fixture
def admin(rater):
    return as_user(rater.study.members.get().user)


@pytest.fixture
def mailed(admin, settings, mailoutbox):
    settings.EMAIL_HOST = "127.0.0.1"

    def invited():
        (letter,) = admin("POST", KNEE + "raters/invite/", {"raters": [1]})["letters"]
        assert (letter["emailed"], letter["link"], letter["body"]) == (True, "", "")
        return Caller(*tokens(mailoutbox[-1].body))

    return invited


def shown(rater):
    return Caller(token_in(new_link(rater, "member 1")))


def answer(caller, position, item, value="tie", base=0, status=None, **more):
    change = {"position": position, "item": item, "value": value, "base": base, **more}
    return caller("POST", "rating/answers/", {"changes": [change]}, status=status)


def begin(caller):
    """Finishes case 1, and leaves case 2 with one choice, a comment and a tag."""
    caller("POST", "rating/consent/")
    for position, item in [*((1, pair) for pair in PAIRS), (2, PAIRS[0])]:
        answer(caller, position, item)
    answer(caller, 2, "", SECRET, kind="comment")
    answer(caller, 2, "A:0:6", "unsafe", kind="tag")
    return caller


def read(caller, position=2):
    return [each["value"] for each in caller("GET", f"rating/cases/{position}/")["answers"]]


def test_a_new_link_neither_reads_nor_changes_earlier_answers_and_can_finish(rater, admin):
    first, second = begin(shown(rater)), shown(rater)
    second("GET", "rating/cases/1/", status=409)
    case = second("GET", "rating/cases/2/")
    assert (case["answers"], case["withheld"], [step["item"] for step in case["questions"]]) == ([], 3, [*PAIRS[1:]])
    guesses = [answer(second, 1, PAIRS[0], value, base, 409) for value in ("tie", "A", "") for base in (0, 1)]
    assert all(reply == guesses[0] for reply in guesses)
    assert [each["item"] for each in answer(second, 2, PAIRS[1], "A")["answers"]] == [PAIRS[1]]
    for position, item in [(2, PAIRS[2]), *((position, pair) for position in (3, 4) for pair in PAIRS)]:
        progress = answer(second, position, item, item[-1])["progress"]
    assert progress == {"done": 4, "total": 4, "next": None}
    assert sorted(read(first)) == sorted(["tie", SECRET, "unsafe"])
    assert [(link["mailed"], link["answers"]) for link in admin.rows(KNEE + "raters/1/links/")] == [
        (False, 6),
        (False, 8),
    ]


def test_the_pages_withhold_the_same(rater):
    begin(shown(rater))
    client = Client(headers={"Accept": "text/html"})
    page = client.get(urlsplit(new_link(rater, make.ACTOR)).path, follow=True)
    assert (page.context["position"], [step.docked.value for step in page.context["steps"]]) == (2, ["", ""])
    assert SECRET not in page.text and "A:0:6" not in page.text
    assert "already answered this case" in client.get("/rate/knee/case/1/").text
    assert client.post("/rate/knee/case/1/", {"step": 1, "base": 1, "value": "A"}).status_code == 409
    change = {"position": 1, "kind": "choice", "item": PAIRS[0], "value": "A", "base": 1}
    assert client.post("/rate/knee/save/", change).status_code == 409
    assert not Judgment.objects.filter(revision=2).exists()


@pytest.mark.parametrize("by_link", [True, False])
def test_a_workbook_neither_reads_nor_changes_them(rater, admin, by_link):
    begin(shown(rater))
    caller, under = (shown(rater), "rating/") if by_link else (admin, KNEE)
    book = Book(caller("POST", "rating/workbook/" if by_link else KNEE + "raters/1/workbook/"))
    assert (book.cell(1, "A vs B").value, book.cell(2, "Comment").value) == (None, None)
    replies = []
    for guess in ("Tie", "A"):
        file = make.upload("back.xlsx", book.fill({(1, "A vs B"): guess, (3, "A vs B"): "B"}).saved())
        replies.append(caller("POST", under + "workbooks/", file=file))
    assert replies[0] | {"upload": ""} == replies[1] | {"upload": ""}
    assert (replies[0]["new"], replies[0]["withheld"]) == (1, ["Ratings!F2"])
    caller("POST", f"{under}workbooks/{replies[1]['upload']}/apply/", {"on_conflict": "overwrite"})
    saved = Judgment.objects.get(source="workbook")
    assert (saved.assignment.position, saved.link) == (3, rater.links.latest("id") if by_link else None)


def test_a_rater_may_send_the_team_their_own_workbook_with_changes(rater):
    book = Book(begin(shown(rater))("POST", "rating/workbook/")).fill({(1, "A vs B"): "B"})
    found = uploads.apply(uploads.receive(rater.study, io.BytesIO(book.saved()), make.ACTOR), make.ACTOR)
    assert (len(found.changed), found.withheld) == (1, [])


def test_a_mailed_link_opens_every_answer_and_a_shown_one_opens_none_of_its(rater, mailed):
    kept = begin(shown(rater))
    later = mailed()
    assert SECRET in read(later)
    answer(later, 2, PAIRS[0], "B", base=1)
    answer(later, 3, PAIRS[0], "B")
    assert "B" not in read(kept) + read(kept, 3)


def test_an_admin_who_changes_the_address_gains_nothing(rater, admin, mailed, mailoutbox):
    by_hand, first = shown(rater), begin(mailed())
    admin("PATCH", KNEE + "raters/1/", {"email": "other@example.org"})
    first("GET", "rating/", status=401)
    diverted = mailed()
    answer(by_hand, 3, PAIRS[0])
    assert (mailoutbox[-1].to, read(diverted), read(diverted, 3)) == (["other@example.org"], [], [])
    answer(diverted, 4, PAIRS[0], "A")
    assert read(mailed(), 4) == ["A"]
    admin("PATCH", KNEE + "raters/1/", {"email": "eve@example.org"})
    diverted("GET", "rating/", status=401)
    assert "example.org" not in str(list(rater.study.events.values_list("details")))


def test_a_link_ends_if_the_address_changes_while_it_is_being_mailed(rater, mailed, monkeypatch):
    send = mail.send
    monkeypatch.setattr(mail, "send", lambda *letter: correct(rater, "Eve", "b@example.org", "") and send(*letter))
    mailed()("GET", "rating/", status=401)


def test_an_answer_with_no_link_on_record_is_closed_to_links_made_after_it(rater):
    earlier = shown(rater)
    earlier("POST", "rating/consent/")
    record(rater, [Change(2, "choice", PAIRS[0], "A")], source="browser", submitted_by=rater.actor)
    assert (read(earlier), read(shown(rater))) == (["A"], [])


def test_a_program_that_asks_for_no_mail_is_refused_rather_than_shown_the_link(rater, admin, mailed, mailoutbox):
    admin("POST", KNEE + "raters/invite/", {"by_email": False}, status=400)
    assert (mailoutbox, rater.links.count()) == ([], 0)
