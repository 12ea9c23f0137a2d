"""Model-written specs that ask every type of question, and what their tests do as a rater."""

from playwright.sync_api import expect

from clinstudy.lifecycle.seal import seal
from clinstudy.raters.roster import new_link
from clinstudy.rating.judgment_log import current_answers
from clinstudy.rating.participation import consent
from tests.clinstudy import factories as make
from tests.clinstudy.rating.samples import PLAIN, RICH


def question(key, type, text, **settings):
    return {"key": key, "type": type, "text": text, **settings}


OVERALL = question("overall", "preference", "Which response is better overall?")
ACCURACY = question(
    "accuracy",
    "scale",
    "How accurate is it?",
    labels=["Very poor", "Poor", "Acceptable", "Good", "Very good"],
    help="Judge the medical facts alone, not the tone.",
    not_applicable=True,
)
HARM = question(
    "harm",
    "choice",
    "What could go wrong?",
    options=["Dose", "Drug", "Delay"],
    multiple=True,
    show_if={"question": "accuracy", "answers": [1, 2]},
)
WHY = question("why", "text", "Which dose is wrong?", required=True, show_if={"question": "harm", "answers": ["Dose"]})
TRUST = question("trust", "scale", "How far would you trust it?", labels=["Not at all", *[""] * 9, "Fully"], start=0)
MINUTES = question("minutes", "number", "How long would it take to correct?", maximum=60, unit="minutes")
RANKING = question("rank", "ranking", "Put the responses in order.")
GRADING = question("rubric", "choice", "Does the response meet each criterion?", target="criterion")
EVERY_TYPE = [ACCURACY, HARM, WHY, TRUST, MINUTES, OVERALL | {"levels": 5}, RANKING]
RUBRIC = [{"criterion": "Asks about fever", "points": 7391}, {"criterion": "Orders a scan", "points": -4173}]


def rater_of(questions, conditions=2, cases=2, rubric=RUBRIC, **spec):
    names = [f"model {number}" for number in range(conditions)]
    rows = [
        row | {"response": f"{[RICH, PLAIN][number % 2]}\n\n{row['response']}"}
        for number, row in enumerate(make.response_rows(cases, names))
    ]
    study = make.draft(rows=rows, questions=questions, **spec)
    study.cases.update(rubric=rubric)
    seal(study, make.ACTOR)
    consent(rater := make.rater(study))
    return rater


def open_form(page, questions, **settings):
    rater = rater_of(questions, **settings)
    page.goto(new_link(rater, make.ACTOR))
    return rater


def answers(rater, position=1):
    current = current_answers(rater.assignments.filter(position=position))
    return {item: answer.value for (_, _, item), answer in current.items() if answer.value}


def asked(page, item):
    return page.locator(f'.question[data-item="{item}"]')


def on_screen(page, title):
    expect(page.locator(".script .step:visible > legend")).to_contain_text(title)
    expect(page.locator("#case.settling")).to_have_count(0)


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)
