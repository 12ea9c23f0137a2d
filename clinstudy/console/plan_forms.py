"""The analysis plan as forms."""

from typing import Any

from django import forms

from analysis.errors import InputError
from analysis.plan import ALL, STRATUM_WORDS, Plan, alphabetical, comparison_name, predictor_words
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB, PROBE_PREFIX
from clinstudy.console.spec_forms import Choices, SpecForm, one_of, whole


def _test_fields(prefix: str) -> dict[str, forms.Field]:
    outcomes = [
        ("", "Automatic: a score if there is one, else a preference"),
        ("agreement", "Whether a score predicts the preferred response"),
        ("preference", "Whether one condition is preferred to another"),
    ]
    tests = [
        ("", "Automatic"),
        ("p_adjusted", "The case-level test that allows for the condition"),
        ("p_case", "The case-level test alone"),
    ]
    strata = [(key, words.capitalize()) for key, words in STRATUM_WORDS.items()]
    fields = {
        "outcome": one_of("What it asks", outcomes),
        "question": one_of("Question"),
        "predictor": one_of("Score"),
        "comparison": one_of("Comparison"),
        "stratum": one_of("Pairs", strata),
        "test": one_of("Test", tests),
        "candidate": one_of("To show that one condition is no worse, choose it", help_text="Name the comparison too."),
        "margin": forms.FloatField(
            label="No worse by more than",
            help_text="With 0.1, it must win more than 40% of the decided judgments, where an equal would win 50%.",
            required=False,
            min_value=0.001,
            max_value=0.499,
        ),
    }
    fields["stratum"].initial = ALL
    return {prefix + name: field for name, field in fields.items()}


class TestForm(SpecForm):
    path = ""

    def choices(self) -> dict[str, Choices]:
        spec = self.spec
        self.fields = _test_fields(self.path) | self.fields
        names = spec.condition_names
        pairs = alphabetical({comparison_name(one, other) for one in names for other in names if one != other})
        scores = [DOMINANCE, IMPORTED, *(PROBE_PREFIX + name for name in spec.probe_signs), LENGTH, LOGPROB]
        return {
            f"{self.path}question": [("", "The first"), *((key, key) for key in spec.question_keys)],
            f"{self.path}predictor": [
                ("", "Automatic"),
                *(
                    (name, "The score in your file" if name == IMPORTED else predictor_words(name).capitalize())
                    for name in scores
                ),
            ],
            f"{self.path}comparison": [("", "Automatic"), (ALL, "All of them"), *((pair, pair) for pair in pairs)],
            f"{self.path}candidate": [("", "None: test for a difference"), *((name, name) for name in names)],
        }


class PlanForm(TestForm):
    path = "plan__primary__"
    plan__primary__alpha = forms.FloatField(label="Significance level", min_value=1e-9, max_value=0.499)
    plan__planned_cases = whole("Planned cases", of=(Plan, "planned_cases"))
    plan__planned_raters = whole("Planned raters", of=(Plan, "planned_raters"))
    family = forms.ChoiceField(
        label="Secondary tests",
        choices=[("usual", "The usual family"), ("listed", "Only those listed below")],
        help_text="The usual family: the larger half and quarter of the gaps, and each comparison's preference.",
    )

    def read(self, values: dict[str, Any]) -> dict[str, Any]:
        return super().read(values) | {"family": "usual" if values["plan"]["secondary"] is None else "listed"}

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        if super().write(values).pop("family") == "usual":
            if values["plan"]["secondary"] and not self.initial["plan__secondary"]:
                raise InputError("You have listed a secondary test. Choose “Only those listed below”, or remove it.")
            values["plan"]["secondary"] = None
        return values
