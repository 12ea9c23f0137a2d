"""The analysis plan: the tests that a study commits to when it is sealed."""

from analysis.plan.defaults import default_predictor, resolve_plan
from analysis.plan.measurable import Measurable
from analysis.plan.names import ALL, DEFAULT_QUESTION, alphabetical, comparison_name
from analysis.plan.settings import Outcome, Plan, PlannedTest, PrimaryTest
from analysis.plan.words import STRATUM_WORDS, TEST_WORDS, describe_plan, describe_test, predictor_words, question_words

__all__ = [
    "ALL",
    "DEFAULT_QUESTION",
    "STRATUM_WORDS",
    "TEST_WORDS",
    "Measurable",
    "Outcome",
    "Plan",
    "PlannedTest",
    "PrimaryTest",
    "alphabetical",
    "comparison_name",
    "default_predictor",
    "describe_plan",
    "describe_test",
    "predictor_words",
    "question_words",
    "resolve_plan",
]
