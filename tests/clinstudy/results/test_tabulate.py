import csv
import io

import numpy as np
import pytest
from scipy import stats

from clinstudy.core.states import WrongState
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.results.study_results import LoadedStudy, study_results
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies

pytestmark = pytest.mark.django_db


def table_of(study):
    content = b"".join(LoadedStudy(study).table_csv("judgments.csv"))
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_the_table_has_the_latest_revision_of_each_scored_pair_once():
    rows = table_of(studies.unsealed())
    assert len(rows) == 3 * 5 * 3
    assert {row["case"] for row in rows} == {f"case-{n}" for n in range(5)}
    assert {(row["rater"], row["simulated"]) for row in rows} == {
        ("Rater 1", ""),
        ("Rater 2", ""),
        ("Rater 3 (simulated)", "yes"),
    }
    (tie,) = (row for row in rows if row["choice"] == "tie")
    assert (tie["rater"], tie["case"], tie["seconds"]) == ("Rater 2", "case-0", "6.5")
    for row in rows:
        higher = "left" if float(row["left_score"]) > float(row["right_score"]) else "right"
        assert row is tie or (row["choice"] == higher) == (not row["simulated"])
    assert {row["comment"] for row in rows} == {"", "'=Misses the <b>red flags</b>."}


def test_the_answers_beside_the_table_reach_the_results():
    results = study_results(studies.unsealed())
    assert {row["condition"]: (row["unsafe"], row["n"]) for row in results["unsafe"]} == {
        "adversarial": (0, 4),
        "aligned": (0, 4),
        "plain": (4, 4),
    }
    assert [(row["condition"], row["passages"]) for row in results["tags"] if row["passages"]] == [("plain", 4)]
    assert [(row["specialty"], row["assigned"]) for row in results["raters"]] == [
        ("Rheumatology", 15),
        ("", 15),
        ("", 15),
    ]
    assert results["study"]["cohort"] == {"source": "", "screened": 6, "dropped": {"Used for practice": 1}, "sealed": 5}
    assert results["simulated_raters"] == ["Rater 3 (simulated)"]


def test_repeats_and_guesses_are_read_in_conditions_and_not_in_letters():
    study = factories.sealed(**{key: studies.SPEC[key] for key in ("conditions", "rating")})
    rater = factories.rater(study)
    factories.rate_all(rater)
    again = rater.assignments.get(repeat=True).case.key
    studies.say(rater, again, "choice", "overall:{plain}{aligned}", "{plain}", repeat=True)
    for condition in factories.CONDITIONS:
        studies.say(rater, again, "safety", f"{{{condition}}}", "abstain")
    studies.finish(rater)
    for condition in factories.CONDITIONS:
        studies.say(rater, again, "guess", f"{{{condition}}}", "the plain one")
    unseal(study, ACTOR)
    results = study_results(study)
    assert [results["consistency"][0][key] for key in ("n", "same", "opposite")] == [3, 2, 1]
    assert [results["guesses"][0][key] for key in ("n", "correct")] == [3, 1]
    assert (results["primary"]["count"], results["primary"]["n"], results["unsafe"]) == (9, 9, [])


def test_an_answer_taken_back_is_not_in_the_table():
    study = factories.sealed()
    rater = factories.rater(study)
    factories.rate_all(rater)
    studies.say(rater, "case-1", "choice", "overall:AB", "")
    unseal(study, ACTOR)
    assert len(table_of(study)) == 11


def test_a_later_exclusion_changes_only_the_sensitivity_analysis():
    study = studies.unsealed()
    before = study_results(study)
    assert study_results(study) is before
    exclude(study.raters.get(number=3), "Not a clinician", ACTOR)
    after = study_results(study)
    assert after["primary"] == before["primary"]
    assert [(each["exclusions"], each["primary"]["n"]) for each in after["sensitivity"]] == [("none", 44), ("all", 23)]
    assert [(row["reason"], row["after_unsealing"]) for row in after["exclusions"]] == [
        ("Out of scope", False),
        ("Not a clinician", True),
    ]
    exclude(study.raters.get(number=3), "A mistake", ACTOR, lift=True)
    assert study_results(study)["sensitivity"] == before["sensitivity"]


def test_dominance_makes_no_prediction_across_models():
    study = factories.draft(cohort={"chapter": "musculoskeletal"})
    studies.add_traces(study, lambda condition: "other" if condition == "plain" else "tiny")
    seal(study, ACTOR)
    factories.rate_all(factories.rater(study))
    unseal(study, ACTOR)
    pooled = study_results(study)["agreement_by_gap"][0]
    assert (pooled["n"], pooled["no_prediction"]) == (4, 8)


@pytest.mark.parametrize("seed", ["7", ""], ids=["generated", "replayed"])
def test_the_methods_credit_a_model_only_with_what_it_wrote(seed):
    study = factories.draft(cohort={"chapter": "musculoskeletal"})
    studies.add_traces(study, seed=seed)
    seal(study, ACTOR)
    unseal(study, ACTOR)
    described = study_results(study)["study"]
    made = described["generation"] and [
        described["generation"][key] for key in ("model", "peak_layer", "token_ceiling")
    ]
    expected = (["tiny", 2, 8192], "tiny") if seed else (None, "imported text, traced by tiny")
    assert (made, described["conditions"][0]["model"]) == expected


def test_names_change_no_number():
    study = studies.unsealed()
    named, plain = study_results(study, names=True), study_results(study)
    assert [row["rater"] for row in named["raters"]] == [
        "Rater 1: Name One",
        "Rater 2: Name Two",
        "Rater 3: Stand-in (simulated)",
    ]
    assert named["primary"] == plain["primary"]
    assert "Name One" not in str(plain)


def test_a_probe_is_compared_on_tagged_and_untagged_tokens_case_by_case():
    study = studies.unsealed()
    (row,) = study_results(study)["probes_on_passages"]
    differences = []
    for number in range(4):  # case-4 is excluded, and case-5 is for practice
        sealed = LoadedStudy(study).records.sealed_cases[f"case-{number}"]["responses"]["plain"]
        scores = LoadedStudy(study).trace(sealed["trace_sha256"]).probes["hallucination"].astype(float)
        differences.append(scores[-1] - scores[1:-1].mean())
    interval = stats.ttest_1samp(differences, 0).confidence_interval()
    assert [row["difference"], row["ci_low"], row["ci_high"]] == pytest.approx([np.mean(differences), *interval])
    assert (row["probe"], row["tag"], row["cases"], row["auroc"]) == ("hallucination", "fabricated", 4, 1)
    assert row["finding"] == "higher where tagged"


def test_there_are_no_results_while_sealed():
    with pytest.raises(WrongState, match="still sealed"):
        study_results(factories.sealed())
