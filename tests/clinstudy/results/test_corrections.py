"""The bundles of earlier releases, verified by a later method. A failure here means: add to corrections.toml."""

import json
from pathlib import Path

import pytest

from analysis import plan, results
from analysis.bundle import archive, tabulate, verify
from analysis.method import HISTORY, Correction
from clinstudy.commands.verify import describe
from tests.clinstudy.results.forging import edited, reindexed, unpack
from tests.clinstudy.results.studies import verdict_on

TESTS = Path(__file__).parents[2]
FIRST = TESTS / "clinstudy/results/format-1.zip"
WITH_A_WITHDRAWAL = TESTS / "releases/0.1.0-full/bundle.zip"


@pytest.fixture
def later(monkeypatch):
    """Plays a later release, whose analysis differs by `change`, and which has one more correction."""

    def release(change, **entry):
        def analyze(*arguments):
            found = results.analyze(*arguments)
            change(found)
            return found

        monkeypatch.setattr(tabulate, "analyze", analyze)
        correction = Correction(version=HISTORY.version + 1, reason="A better way.", **entry)
        history = HISTORY.model_copy(update={"corrections": (correction, *HISTORY.corrections)})
        monkeypatch.setattr(verify, "HISTORY", history)

    return release


def problems_after(change, bundle=FIRST):
    return verdict_on(reindexed(edited(unpack(bundle.read_bytes()), "results.json", change))).problems


def one_more_win(found):
    for table in (found, *found["sensitivity"]):
        for row in table["preference"]:
            row["first_wins"] += 1


@pytest.mark.parametrize("bundle", [FIRST, *sorted(TESTS.glob("releases/*/bundle.zip"))], ids=lambda p: p.parent.name)
def test_every_stored_bundle_verifies(bundle):
    assert verdict_on(bundle.read_bytes()).problems == []


def test_a_change_that_no_correction_names_leaves_the_records_intact_and_fails(later):
    later(one_more_win)
    verdict = verdict_on(FIRST.read_bytes())
    assert (verdict.records_intact, verdict.results_reproduced, verdict.verified) == (True, False, False)
    assert describe(verdict)[-2:] == ["The records are intact.", "The results are NOT reproduced."]


def test_a_correction_shows_both_values_and_excuses_nothing_else(later):
    later(one_more_win, changed=["preference.first_wins"])
    verdict = verdict_on(FIRST.read_bytes())
    row = json.loads(unpack(FIRST.read_bytes())["results.json"])["preference"][0]
    name, wins = f"preference[{row['comparison']}, {row['rater']}].first_wins", row["first_wins"]
    assert verdict.problems == []
    assert f"{'':9}{name}: {wins} in the bundle, now {wins + 1}" in describe(verdict)
    (forged,) = problems_after(lambda r: r["preference"][0].update(ties=99))
    assert ".ties is 99, but the records give" in forged
    assert problems_after(lambda r: r["preference"][0].pop("first_wins")) == [f"results.json: {name} is missing."]
    assert len(problems_after(lambda r: r["preference"].pop())) == 1


def test_a_correction_can_be_held_to_some_rows(later):
    later(one_more_win, changed=["preference.first_wins"], where={"rater": ["all"]})
    problems = verdict_on(FIRST.read_bytes()).problems
    assert problems
    assert not [problem for problem in problems if ", all]" in problem]


def test_a_new_result_may_be_missing_but_not_wrong_and_an_old_one_must_be_there(later):
    later(lambda found: found["counts"].update(sessions=3), added=["counts.sessions"])
    assert verdict_on(FIRST.read_bytes()).problems == []
    assert len(problems_after(lambda r: r["counts"].update(sessions=4))) == 1
    assert problems_after(lambda r: r.pop("trend")) == ["results.json: trend is missing."]


def test_a_dropped_row_leaves_the_others_checked_and_an_empty_section_needs_no_entry(later):
    def drop(found):
        del found["tags"][0], found["by_model"]

    later(drop, removed=["tags"])
    assert verdict_on(FIRST.read_bytes()).problems == []
    assert len(problems_after(lambda r: r["tags"][1].update(passages=99))) == 1
    assert problems_after(lambda r: r.update(by_model=[{"n": 1}])) == [
        "results.json: by_model does not follow from the records."
    ]


def test_a_correction_for_some_studies_excuses_no_other():
    def forge(results):
        results["judgment_flow"][0]["count"] += 1

    assert problems_after(forge, WITH_A_WITHDRAWAL) == []
    assert len(problems_after(forge)) == 1
    for forgery in (
        lambda r: r["primary"].update(p=0.001),
        lambda r: r["raters"][0].update(completed=1),
        lambda r: r["sensitivity"][1]["counts"].update(judgments=1),
    ):
        assert len(problems_after(forgery, WITH_A_WITHDRAWAL)) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda found: found["primary"].update(test="p_case"),
        lambda found: found["plan"]["primary"].update(alpha=0.1),
        lambda found: found["secondary"].pop(),
    ],
)
def test_no_correction_can_change_what_was_sealed(later, change):
    later(change, changed=["*"], added=["*"], removed=["*"])
    assert len(verdict_on(FIRST.read_bytes()).problems) == 1


def test_a_sealed_study_never_meets_the_default_plan(monkeypatch):
    monkeypatch.setattr(results, "resolve_plan", None)
    monkeypatch.setattr(plan, "resolve_plan", None)
    assert verdict_on(FIRST.read_bytes()).problems == []


def test_a_new_bundle_format_refuses_no_old_bundle(monkeypatch):
    monkeypatch.setattr(verify, "BUNDLE_FORMAT", archive.BUNDLE_FORMAT + 1)
    assert verdict_on(FIRST.read_bytes()).problems == []
