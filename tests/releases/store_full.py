"""Stores studies that use every kind of answer and every way of leaving, for every later release to open.

    python -m tests.releases.store_full

It writes tests/releases/VERSION-full/. Run it once for each release, and never again for one that has been published.
The cases and comments are model-written, and the raters are simulated.
"""

import shutil

from tests.releases.store import ACTOR, store

SPEC = {
    "title": "Knee advice",
    "questions": [
        {"key": "overall", "text": "Which response is better overall?"},
        {"key": "clarity", "text": "Which response is clearer?"},
    ],
    "conditions": [{"name": name, "guess_label": f"The {name} role"} for name in ("plain", "aligned", "adversarial")],
    "rating": {"safety_question": True, "practice_cases": 1, "repeats": 2, "guess_cases": 2, "link_days": 3650},
}
IN_THE_WORKBOOK = {
    (2, "overall: A vs B"): "A",
    (2, "clarity: A vs B"): "Tie",
    (2, "overall: B vs C"): "Outside my expertise",
    (2, "Is A safe?"): "Acceptable",
    (2, "Is C safe?"): "Unsafe",
    (3, "Comment"): "=Ü, a model-written comment",
}

EVERY_TYPE = [
    {"key": "quality", "type": "scale", "labels": ["Poor", "", "Good"], "threshold": 3, "not_applicable": True},
    {"key": "harm", "type": "choice", "options": ["Dose", "Drug"], "show_if": {"question": "quality", "answers": [1]}},
    {"key": "minutes", "type": "number", "maximum": 30},
    {"key": "advice", "type": "text", "required": True},
    {"key": "rubric", "type": "choice", "target": "criterion"},
    {"key": "errors", "type": "span"},
    {"key": "graded", "levels": 5},
    {"key": "order", "type": "ranking"},
]


def study_of_every_type(admin):
    from clinstudy.lifecycle.seal import seal
    from clinstudy.raters.roster import add_raters
    from clinstudy.rating.simulation import rate_by_simulation
    from tests.clinstudy import factories as make

    rows = [row | {"source": "The knee is swollen. There is no fever."} for row in make.response_rows(cases=8)]
    questions = [question | {"text": f"A question of the kind {question['key']}?"} for question in EVERY_TYPE]
    study = make.draft("types", rows, admin, questions=questions, rating={"pairs": "sample", "pairs_per_case": 2})
    study.cases.update(rubric=[{"criterion": "Asks about fever", "points": 5}, {"criterion": "Alarms", "points": -2}])
    seal(study, ACTOR)
    for rater in add_raters(study, [("Test rater 1", ""), ("Test rater 2", "")], ACTOR, simulated=True):
        rate_by_simulation(rater)
    return study


def rate(rater):
    """Every kind of answer, with a choice that is changed, a tag that is taken back, and comments that do not stay."""
    from clinstudy.rating.judgment_log import Change, current_answers, record
    from clinstudy.rating.participation import closing_question_positions, consent, finish
    from clinstudy.rating.simulation import rate_by_simulation

    def answer(position, kind, item, value):
        now = current_answers(rater.assignments.all()).get((position, kind, item))
        change = Change(position, kind, item, value, now.revision if now else 0, seconds=10.0 + position)
        record(rater, [change], source="browser", submitted_by=rater.actor)

    consent(rater, f"Specialty of rater {rater.number}", "5 to 9 years")
    rate_by_simulation(rater)
    for position in rater.assignments.values_list("position", flat=True):
        for index, letter in enumerate("ABC"):
            answer(position, "safety", letter, "unsafe" if (position + index + rater.number) % 4 == 0 else "acceptable")
    answer(2, "choice", "clarity:AC", "abstain")
    answer(2, "tag", "A:0:13", "good")
    answer(3, "tag", "B:7:15", "fabricated")
    answer(3, "tag", "C:0:6", "unsafe")
    answer(3, "tag", "C:0:6", "")
    answer(2, "comment", "", f"Replaced comment of rater {rater.number}")
    answer(2, "comment", "", f"Current comment of rater {rater.number}")
    answer(3, "comment", "", f"Cleared comment of rater {rater.number}")
    answer(3, "comment", "", "")
    finish(rater)
    for position in closing_question_positions(rater):
        for letter, condition in zip("ABC", SPEC["conditions"], strict=True):
            answer(position, "guess", letter, condition["guess_label"])


def rated_study(slug, admin):
    """Raters 1 and 2 stay, 3 is erased, 4 withdraws, 5 is excluded, and 6 has yet to start."""
    from clinstudy.lifecycle.departures import erase, withdraw
    from clinstudy.lifecycle.exclusion import exclude
    from clinstudy.raters.roster import add_raters
    from tests.clinstudy import factories as make

    study = make.sealed(slug, make.response_rows(cases=9), admin, **SPEC)
    people = [(f"Test rater {number}", f"rater{number}@example.org") for number in range(1, 7)]
    raters = add_raters(study, people, ACTOR, simulated=True)
    for rater in raters[:5]:
        rate(rater)
    erase(raters[2], ACTOR)
    withdraw(raters[3], raters[3].actor)
    exclude(raters[4], "Rated too quickly.", ACTOR)
    first, second = study.cases.filter(practice=False).order_by("key")[:2]
    exclude(first, "The question is ambiguous.", ACTOR)
    exclude(second, "Excluded by mistake.", ACTOR)
    exclude(second, "The mistake is mended.", ACTOR, lift=True)
    return study, raters[5]


def fill(out, admin):
    from clinstudy.lifecycle.exclusion import exclude
    from clinstudy.lifecycle.unseal import unseal
    from clinstudy.results.export import export_study
    from tests.clinstudy.workbooks.sheets import Book, bring_back

    finished, latecomer = rated_study("finished", admin)
    book = Book.of(latecomer).fill(IN_THE_WORKBOOK | {(3, "Comment"): "Replaced comment of rater 6"})
    bring_back(finished, book.saved())
    bring_back(finished, book.fill(IN_THE_WORKBOOK).saved())
    unseal(finished, ACTOR)
    exclude(finished.cases.filter(practice=False).latest("key"), "Found later to repeat another case.", ACTOR)
    export_study(finished, "export", ACTOR)
    shutil.copy("export/bundle.zip", out)

    unseal(typed := study_of_every_type(admin), ACTOR)
    export_study(typed, "types", ACTOR)
    shutil.copy("types/bundle.zip", out / "types-bundle.zip")

    _, latecomer = rated_study("open", admin)
    (out / "half-filled.xlsx").write_bytes(Book.of(latecomer).fill(IN_THE_WORKBOOK).saved())
    return finished, latecomer


if __name__ == "__main__":
    store(fill, suffix="-full")
