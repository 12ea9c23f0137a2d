"""The analysis plan as forms."""

from typing import Any

from django import forms

from analysis.errors import InputError
from analysis.plan import (
    ALL,
    STRATUM_WORDS,
    Measurable,
    Plan,
    alphabetical,
    comparison_name,
    predictor_words,
    question_words,
)
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB, PROBE_PREFIX
from analysis.spec.planning import measurable_questions
from clinstudy.console.spec_forms import Choices, SpecForm, one_of, whole

OUTCOMES = {
    "preference": "Whether one condition is preferred to another",
    "strength": "Whether one condition is preferred, counting how strongly",
    "mean": "The mean of a rating, number, rubric score or count of errors",
    "share": "The share of one answer, or of ratings from some point up",
    "agreement": "Whether a score predicts the preferred response",
    "prediction": "Whether a score predicts how a response is rated",
}


def _number(label: str, help_text: str, **limits: Any) -> forms.FloatField:
    return forms.FloatField(label=label, help_text=help_text, required=False, **limits)


def _test_fields(outcomes: set[str]) -> dict[str, forms.Field]:
    tests = [
        ("", "Automatic"),
        ("p_adjusted", "The case-level test that allows for the condition"),
        ("p_case", "The case-level test alone"),
    ]
    margins = {
        "preference": "For a preference, 0.1 means winning over 40% of the decided judgments, where an equal wins 50%.",
        "strength": "For its strength, 1 is one grade.",
        "mean": "For a mean it is in the question's own units, such as 0.3 points.",
        "share": "For a share, 0.05 is five percentage points.",
    }
    directions = [("", "Automatic, for rubrics, errors and safety"), ("higher", "Higher"), ("lower", "Lower")]
    fields = {
        "question": one_of("Question"),
        "outcome": one_of("What it asks"),
        "answer": one_of("For a share, the answer to count"),
        "at_least": _number("For a share of ratings, count those from", "If empty, the question's threshold."),
        "predictor": one_of("Score"),
        "comparison": one_of("Comparison"),
        "stratum": one_of("Pairs", [(key, words.capitalize()) for key, words in STRATUM_WORDS.items()]),
        "test": one_of("Test", tests),
        "candidate": one_of("To show that one condition is no worse, choose it", help_text="Name the comparison too."),
        "margin": _number("No worse by more than", " ".join(margins[each] for each in margins if each in outcomes)),
        "better": one_of("For that margin, which way is good", directions),
        "condition": one_of("To test one condition by itself, choose it"),
        "threshold": _number(
            "Test it against this threshold",
            "Write a share as 0.05 for 5%. If empty, a mean takes the question's threshold. With none, the result is "
            "an estimate with its interval, and no test.",
        ),
    }
    fields["stratum"].initial = ALL
    return fields


def _applicable(questions: list[Measurable], conditions: int) -> dict[str, bool]:
    """Whether any test in this study could use a field. One that is not listed always applies."""
    outcomes = {outcome for each in questions for outcome in each.outcomes}
    rated, compared = "share" in outcomes, conditions > 1
    return {
        "answer": any(each.answers for each in questions),
        "at_least": "mean" in outcomes,
        "predictor": bool(outcomes & {"agreement", "prediction"}),
        "stratum": "agreement" in outcomes,
        "test": "agreement" in outcomes,
        **dict.fromkeys(("comparison", "candidate", "margin"), compared),
        "better": rated and compared,
        "condition": rated and compared,
        "threshold": rated,
    }


class TestForm(SpecForm):
    path = ""

    def choices(self) -> dict[str, Choices]:
        spec, names = self.spec, self.spec.condition_names
        questions = [each for each in measurable_questions(spec) if each.outcomes]
        outcomes: set[str] = {outcome for each in questions for outcome in each.outcomes}
        applies = _applicable(questions, len(names))
        # A setting that has a value stays in sight, so that it can be cleared.
        shown = {
            name: field
            for name, field in _test_fields(outcomes).items()
            if applies.get(name, True) or self.initial.get(self.path + name) not in (None, "", ALL, "p_case")
        }
        self.fields = {self.path + name: field for name, field in shown.items()} | self.fields
        pairs = alphabetical({comparison_name(one, other) for one in names for other in names if one != other})
        scores = [DOMINANCE, IMPORTED, *(PROBE_PREFIX + name for name in spec.probe_signs), LENGTH, LOGPROB]
        if not any(spec.model_of(condition) for condition in spec.conditions):
            scores = [IMPORTED, LENGTH]  # The others are read from inside a local model.
        answers = dict.fromkeys(answer for each in questions for answer in each.answers)
        offered = {
            "question": [("", "The first"), *((each.name, question_words(each.name)) for each in questions)],
            "outcome": [("", "Automatic"), *((key, words) for key, words in OUTCOMES.items() if key in outcomes)],
            "answer": [("", "The question's first"), *((answer, answer) for answer in answers)],
            "predictor": [("", "Automatic"), *((name, _score_words(name)) for name in scores)],
            "comparison": [("", "Automatic"), (ALL, "All of them"), *((pair, pair) for pair in pairs)],
            "candidate": [("", "None: test for a difference"), *((name, name) for name in names)],
            "condition": [("", "None: compare conditions"), *((name, name) for name in names)],
        }
        return {self.path + name: choices for name, choices in offered.items() if name in shown}


def _score_words(name: str) -> str:
    return "The score in your file" if name == IMPORTED else predictor_words(name).capitalize()


class PlanForm(TestForm):
    path = "plan__primary__"
    plan__primary__alpha = forms.FloatField(label="Significance level", min_value=1e-9, max_value=0.499)
    plan__planned_cases = whole("Planned cases", of=(Plan, "planned_cases"))
    plan__planned_raters = whole("Planned raters", of=(Plan, "planned_raters"))
    family = forms.ChoiceField(
        label="Secondary tests",
        choices=[("usual", "The usual family"), ("listed", "Only those listed below")],
        help_text="The usual family: each comparison on the primary question, and for a score that predicts a "
        "preference, the larger half and quarter of the gaps.",
    )

    def read(self, values: dict[str, Any]) -> dict[str, Any]:
        return super().read(values) | {"family": "usual" if values["plan"]["secondary"] is None else "listed"}

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        if super().write(values).pop("family") == "usual":
            if values["plan"]["secondary"] and not self.initial["plan__secondary"]:
                raise InputError("You have listed a secondary test. Choose “Only those listed below”, or remove it.")
            values["plan"]["secondary"] = None
        return values
