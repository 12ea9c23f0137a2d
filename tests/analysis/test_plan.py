import pytest

from analysis.errors import InputError
from analysis.plan import Plan, describe_plan, resolve_plan

STUDY = (["overall", "safety"], ["plain", "aligned", "adversarial"])


def brief(test):
    return (test.question, test.predictor, test.comparison, test.stratum, test.test)


def test_defaults_with_scores():
    plan = resolve_plan(Plan(), *STUDY, ["length", "dominance"])
    assert brief(plan.primary) == ("overall", "dominance", "all", "all", "p_adjusted")
    assert list(map(brief, plan.secondary)) == [
        ("overall", "dominance", "all", "top_half", "p_adjusted"),
        ("overall", "dominance", "all", "top_quarter", "p_adjusted"),
        ("overall", None, "adversarial vs aligned", "all", "p_case"),
        ("overall", None, "adversarial vs plain", "all", "p_case"),
        ("overall", None, "aligned vs plain", "all", "p_case"),
    ]
    assert plan.is_explicit()
    assert resolve_plan(Plan.model_validate_json(plan.model_dump_json()), *STUDY, ["length", "dominance"]) == plan


def test_without_scores_no_comparison_comes_first():
    plan = resolve_plan(Plan(), *STUDY, ["length"])
    assert (brief(plan.primary), plan.secondary) == (("overall", None, "all", "all", "p_case"), [])
    assert resolve_plan(Plan(), ["overall"], ["b", "a"], []).primary.comparison == "a vs b"


def test_a_named_comparison_leads_and_the_others_follow():
    plan = resolve_plan(Plan.model_validate({"primary": {"comparison": "plain vs aligned"}}), *STUDY, ["length"])
    assert brief(plan.primary) == ("overall", None, "aligned vs plain", "all", "p_case")
    assert [test.comparison for test in plan.secondary] == ["adversarial vs aligned", "adversarial vs plain"]


def test_description():
    given = {"primary": {"comparison": "plain vs aligned", "alpha": 0.01}, "secondary": [], "planned_raters": 1}
    assert describe_plan(resolve_plan(Plan.model_validate(given), *STUDY, ["score"])) == [
        "The primary test asks whether the score predicts the preferred response beyond the condition, in all pairs, "
        "within aligned vs plain, on the question “overall”.",
        "It is the case-level test that allows for the condition, two-sided at the 0.01 level.",
        "Every other analysis is exploratory.",
        "The planned size is 1 rater.",
    ]


@pytest.mark.parametrize(
    ("primary", "message"),
    [
        ({"question": "tone"}, "names the question 'tone', but the study has overall, safety"),
        ({"predictor": "dominance"}, "names the predictor 'dominance', but the study has length"),
        ({"comparison": "plain vs other"}, "names the comparison 'plain vs other'"),
        ({"margin": 0.1, "candidate": "plain"}, "must name one comparison"),
        ({"margin": 0.1, "comparison": "plain vs aligned"}, "both a margin and a candidate"),
        ({"margin": 0.1, "candidate": "plain", "predictor": "length"}, "takes no margin"),
        ({"test": "p_adjusted"}, "needs scores"),
        ({"outcome": "preference", "stratum": "top_half"}, "takes no predictor, no stratum"),
    ],
)
def test_a_plan_that_the_study_cannot_run_is_refused(primary, message):
    with pytest.raises(InputError, match=message):
        resolve_plan(Plan.model_validate({"primary": primary}), *STUDY, ["length"])


@pytest.mark.parametrize(("candidate", "other"), [("plain", "aligned"), ("aligned", "plain")])
def test_non_inferiority_is_described_against_the_other_condition(candidate, other):
    given = {"primary": {"comparison": "plain vs aligned", "margin": 0.1, "candidate": candidate}}
    sentence = describe_plan(resolve_plan(Plan.model_validate(given), *STUDY, []))[0]
    assert f"whether {candidate} is no worse than {other}, by winning more than 40.0%" in sentence
