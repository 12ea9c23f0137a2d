import json
import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.template.loader import render_to_string
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from analysis.canonical import sha256
from analysis.spec import ShownCase, items
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import set_rating_closed
from clinstudy.models import Assignment, Judgment, Rater, Rendering, Response
from clinstudy.queue.runner import drain
from clinstudy.raters.roster import add_raters, new_link, revoke_links
from clinstudy.rating import case_page, listed_fields, renderings
from clinstudy.rating.authentication import signature
from clinstudy.rating.plain_form import digest
from clinstudy.rating.steps import fields_of, in_own_order
from tests.clinstudy import factories as make
from tests.clinstudy.rating.samples import GUESSABLE, stored

pytestmark = pytest.mark.django_db
HOME = "/rate/knee/"
SAVE = {"position": 1, "kind": "choice", "item": "overall:AB", "value": "A", "base": 0}


def answer(client, position=1, **fields):
    form = {"step": 1, "base": 0, "comment": "", "comment_base": 0, "comment_shown": digest("")}
    return client.post(f"{HOME}case/{position}/", form | fields)


def test_a_link_uses_nothing_up_and_leaves_the_address_bar():
    rater = make.rater(make.sealed())
    path = urlsplit(new_link(rater, make.ACTOR)).path
    with CaptureQueriesContext(connection) as queries:
        assert Client().head(path).status_code == 302
        reply, welcome = (client := Client()).get(path), client.get(HOME)
    assert all(query["sql"].lstrip().startswith("SELECT") for query in queries)
    assert (reply.url, reply["Referrer-Policy"], reply["Cache-Control"]) == (HOME, "no-referrer", "no-store")
    cookie = reply.cookies["rater"]
    assert (cookie["path"], cookie["httponly"], cookie["max-age"]) == (HOME, True, "")
    assert "agree to take part" in welcome.text and cookie.value not in welcome.text


@pytest.mark.parametrize("how", ["expired", "revoked"])
def test_a_dead_link_shuts_an_open_browser_out_and_hands_its_form_back(enter, how):
    rater = make.rater(make.sealed())
    client = enter(rater)
    if how == "expired":
        rater.links.update(expires_at=timezone.now() - timedelta(seconds=1))
    else:
        revoke_links(rater, make.ACTOR)
    assert Client().get(f"/r/{client.cookies['rater'].value}/").url == "/link-expired/"
    refused = answer(client, value="B", comment="Check the dose")
    assert refused.status_code == 403 and not Judgment.objects.exists()
    again = dict(re.findall(r'type="hidden" name="(.+?)" value="(.*?)"', refused.text))
    assert enter(rater).post(f"{HOME}case/1/", again).status_code == 302
    assert stored(rater) + stored(rater, "comment") == [(1, "overall:AB", "B"), (1, "", "Check the dose")]


def test_identity_decides_who_may_rate(enter):
    admin = make.user()
    study = make.sealed(owner=admin)
    rater = add_raters(study, [("Rater 1", "rater@example.org")], make.ACTOR)[0]
    client = enter(rater)
    client.force_login(admin)
    assert client.get(f"{HOME}case/1/").status_code == 200
    make.sealed("hip")
    assert client.get("/rate/hip/case/1/").status_code == 403
    study.members.create(user=make.user("Rater"), number=2, role="researcher", active=False)
    assert client.get(f"{HOME}case/1/").status_code == 403


def test_a_page_left_open_does_not_save_as_the_next_rater(enter):
    study = make.sealed()
    first, second = make.rater(study), make.rater(study)
    assert answer(enter(second), value="A", rater=signature(first)).status_code == 403
    assert not Judgment.objects.exists()


def test_nothing_is_shown_before_consent_or_outside_rating(enter):
    study = make.draft(title="Unreviewed title")
    rater = make.rater(study)
    client = enter(rater, consent=False)
    waiting = client.get(f"{HOME}case/1/", follow=True).text
    assert "has not started" in waiting and "Unreviewed" not in waiting
    seal(study, make.ACTOR)
    assert "My knee" not in client.get(f"{HOME}case/1/", follow=True).text + answer(client, value="A").text
    refused = client.post(HOME, {"specialty": "Hand surgery", "experience": "Student"})
    assert refused.status_code == 400 and "Hand surgery" in refused.text
    client = enter(rater)
    assert (rater.specialty, rater.experience) == ("Orthopaedics", "Student")
    set_rating_closed(study, True, make.ACTOR)
    assert "Rating has closed" in client.get(f"{HOME}case/1/", follow=True).text
    late = answer(client, value="A", comment="Typed too late")
    assert late.status_code == 409 and "Typed too late" in late.text


def test_plain_forms_answer_skip_revise_and_resume(enter):
    rater = make.rater(make.sealed())
    client = enter(rater)
    for _ in range(2):
        assert answer(client, value="A", comment="Hm").url == f"{HOME}case/1/?step=2&saved"
    assert answer(client, step=3, go="skip").url == f"{HOME}case/2/"
    assert answer(client, 2, go="back").url == f"{HOME}case/1/?step=3"
    assert answer(client, base=1, value="tie").status_code == 302
    assert enter(rater).get(HOME, follow=True).context["step"].number == 2
    assert answer(client, step=2, go="outside").url == f"{HOME}case/2/?saved"
    assert [value for *_, value in stored(rater)] == ["A", "tie", "abstain", "abstain"]
    assert stored(rater, "comment") == [(1, "", "Hm")]
    assert listed_fields.progress(rater) == {"done": 1, "total": 4, "next": 2}
    assert client.get(f"{HOME}case/5/").status_code == client.get(f"{HOME}case/{10**30}/").status_code == 404


def test_a_stale_plain_form_asks_and_keeps_the_comment(enter):
    rater = make.rater(make.sealed())
    client = enter(rater)
    answer(client, value="A", comment="First tab")
    asked = answer(client, value="B", comment="Second tab")
    assert asked.status_code == 409 and "First tab" in asked.text and "Second tab</textarea>" in asked.text
    assert stored(rater) == [(1, "overall:AB", "A")]
    assert (asked.context["step"].docked.revision, asked.context["case_fields"][0].revision) == (1, 1)


def test_questions_safety_and_rubric_follow_the_spec(enter):
    questions = [{"key": "overall", "text": "Better?"}, {"key": "clear", "text": "Clearer?"}]
    pages = {}
    for slug, show in (("knee", True), ("hip", False)):
        study = make.draft(slug, questions=questions, rating={"safety_question": show, "show_rubric": show})
        study.cases.update(rubric=[{"criterion": "Asks about fever", "points": 5}])
        seal(study, make.ACTOR)
        pages[slug] = enter(make.rater(study)).get(f"/rate/{slug}/case/1/")
    screens = [" ".join(each.field["item"] for each in step.questions) for step in pages["knee"].context["steps"]]
    assert screens == ["A", "B", "C", "overall:AB clear:AB", "overall:AC clear:AC", "overall:BC clear:BC"]
    assert "Asks about fever" in pages["knee"].text and "Asks about fever" not in pages["hip"].text


def test_withdrawing_ends_access(enter):
    rater = make.rater(make.sealed())
    client = enter(rater)
    token = client.cookies["rater"].value
    assert "You have withdrawn" in client.post(f"{HOME}withdraw/").text
    assert Rater.objects.get().state == "withdrawn" and Client().get(f"/r/{token}/").url == "/link-expired/"
    assert "Unless you withdrew" in Client().get("/link-expired/").text


def test_nothing_that_a_rater_receives_tells_a_condition(enter):
    names = ["ZEBRAcond", "OKAPIcond", "TAPIRcond"]
    rows = [
        row
        | {"case": f"NARWHAL-{row['case']}", "score": 7391.25 + n}
        | {"prompt": [{"role": "system", "content": f"PANGOLIN {n % 3}"}, {"role": "user", "content": row["prompt"]}]}
        for n, row in enumerate(make.response_rows(5, names))
    ]
    conditions = [{"name": name, "role": "AXOLOTL", "guess_label": f"Guessable {n}"} for n, name in enumerate(names)]
    rating = {"safety_question": True, "show_rubric": True, "practice_cases": 1, "repeats": 1, "guess_cases": 2}
    study = make.draft(rows=rows, conditions=conditions, rating=rating, model={"seed": "QUOKKA"})
    Response.objects.update(seed="QUOKKA", model="WOMBAT")
    seal(study, make.ACTOR)
    other, rater = make.rater(study, "CAPYBARA"), make.rater(study)
    answer(enter(other), value="unsafe", comment="CAPYBARA thinks so")
    replies = [enter(rater, consent=False).get(HOME)]
    client = enter(rater)

    def received():
        paths = ["", "cases/", "about/", "finish/", "withdraw/", *(f"case/{n}/" for n in range(1, 8))]
        replies.extend(client.get(HOME + path, follow=True) for path in paths)
        replies.extend(client.post(f"{HOME}save/", SAVE | {"value": value}) for value in ("A", "B", "nonsense"))
        rater.refresh_from_db()
        data = [
            listed_fields.overview(rater),
            listed_fields.case_list(rater),
            *(listed_fields.case_for(rater, n) for n in range(1, 7)),
        ]
        return json.dumps(data) + "".join(f"{reply.headers}{reply.cookies}{reply.text}" for reply in replies)

    before = received()
    for position in range(1, 7):
        answer(client, position, go="outside")
    assert "Guessable" not in received() and "Advice number 2" in before
    client.post(f"{HOME}finish/")
    everything = received()
    assert "Guessable 2" in everything
    planted = [*names, "NARWHAL", "PANGOLIN", "AXOLOTL", "QUOKKA", "WOMBAT", "CAPYBARA", study.secret, "7391.25"]
    planted += [sha256(row["response"])[:16] for row in rows] + [str(row["score"]) for row in rows]
    assert [word for word in planted if word in everything] == []


def test_a_repeat_differs_only_in_position_and_sides_and_practice_says_so(enter):
    rater = make.rater(make.sealed(rating={"repeats": 1, "practice_cases": 1}))
    client = enter(rater)
    repeat = Assignment.objects.get(repeat=True)
    first = Assignment.objects.get(repeat=False, case=repeat.case)
    before = listed_fields.case_for(rater, first.position)
    answer(client, first.position, value="A", comment="Seen once")
    mirrored = zip("ABC", [response["text"] for response in before["responses"]][::-1], strict=True)
    expected = before | {"position": repeat.position, "responses": [{"letter": a, "text": b} for a, b in mirrored]}
    assert listed_fields.case_for(rater, repeat.position) == expected
    assert ["Practice" in client.get(f"{HOME}case/{n}/").text for n in (1, 2, repeat.position)] == [True, False, False]


def test_the_closing_options_come_in_each_raters_own_order():
    study = make.sealed(conditions=GUESSABLE, rating={"guess_cases": 1})
    asked = items(study.spec, ShownCase(study.spec.condition_names))
    first = fields_of(asked, "ABC", [], {}, closing=True)[0]
    firsts = [in_own_order(Rater(study=study, number=n), asked, first) for n in range(200)]
    orders = {tuple(option.label for option in field["options"]) for field in firsts}
    assert len(orders) == 6 and {order[-1] for order in orders} == {"I cannot tell"}


def test_queries_do_not_grow_with_the_study(enter):
    counts = []
    for slug, cases in (("small", 3), ("large", 300)):
        client = enter(make.rater(make.sealed(slug, make.response_rows(cases))))
        with CaptureQueriesContext(connection) as queries:
            assert client.post(f"/rate/{slug}/save/", SAVE).json()["progress"] == {"done": 0, "total": cases, "next": 1}
            assert {client.get(f"/rate/{slug}/{path}").status_code for path in ("case/2/", "cases/")} == {200}
        counts.append(len(queries))
    assert counts[0] == counts[1] <= 20


def test_stored_renderings_are_used_unless_altered(enter, monkeypatch):
    study = make.sealed()
    client = enter(make.rater(study))
    enter(make.rater(study))
    drain("plain")
    assert list(study.jobs.values_list("kind", "state")) == [("pages", "done")] and Rendering.objects.count() == 24
    with monkeypatch.context() as patch:
        patch.setattr(renderings, "_render", None)
        expected = client.get(f"{HOME}case/1/").context["responses"]
    Rendering.objects.update(signed=Rendering.objects.latest("name").signed.replace("rest", "run"))
    assert client.get(f"{HOME}case/1/").context["responses"] == expected


def test_a_preview_has_the_responses_and_no_working_controls():
    case = make.draft().cases.earliest("id")
    shown = case_page.preview(
        case, {name: case.responses.get(condition=name).text for name in ("adversarial", "plain")}
    )
    html = render_to_string("rating/preview.html", {"shown": shown})
    assert re.findall(r"Advice number (\d)", html) == ["2", "0"]
    assert "Which response is better" in html
    assert not re.search("<(form|button|input)", re.sub(r"<fieldset[^>]* disabled>.*?</fieldset>", "", html))
