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
    (2, "overall: B vs C"): "Abstain",
    (2, "Is A safe?"): "Acceptable",
    (2, "Is C safe?"): "Unsafe",
    (3, "Comment"): "=Ü, a model-written comment",
}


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

    _, latecomer = rated_study("open", admin)
    (out / "half-filled.xlsx").write_bytes(Book.of(latecomer).fill(IN_THE_WORKBOOK).saved())
    return finished, latecomer


if __name__ == "__main__":
    store(fill, suffix="-full")
