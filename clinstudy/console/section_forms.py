"""The spec's plain sections, a form each."""

from math import comb
from typing import Any

from django import forms

from analysis.chapters import CHAPTERS
from analysis.errors import InputError
from analysis.number_text import counted
from analysis.spec.design import Cohort, Model, Rating, Spec
from clinstudy.console.pages import Paragraphs, tick
from clinstudy.console.spec_forms import Choices, Lines, SpecForm, decimal, line, one_of, whole

CHAPTER_CHOICES = [(chapter.key, chapter.title) for chapter in CHAPTERS]
STRATA = [
    ("consensus", "HealthBench Consensus"),
    ("hard", "HealthBench Hard"),
    ("professional", "HealthBench Professional"),
    ("rest", "The rest of HealthBench, and your own cases"),
]


class AboutForm(SpecForm):
    title = line("Title", "Raters see it, so do not name the conditions in it.", of=(Spec, "title"))
    ethics_reference = line(
        "Ethics reference", "The approval or waiver, as it should appear in the report.", of=(Spec, "ethics_reference")
    )
    registration = line(
        "Registration", "The registry and the entry's number, if you have one yet.", of=(Spec, "registration")
    )
    second_approval = tick("Unsealing needs a second admin's approval")


class CohortForm(SpecForm):
    cohort__chapter = one_of(
        "Chapter",
        [("", "Any topic"), *CHAPTER_CHOICES],
        "Screening drops cases on other topics. The chapter also sets the default roles and the concept to score.",
    )
    cohort__screen_own = tick("Screen my own cases too: drop other topics, other languages and red-teaming")
    cohort__strata = forms.MultipleChoiceField(
        label="Take cases from", choices=STRATA, widget=forms.CheckboxSelectMultiple
    )
    cohort__limit = whole(
        "At most this many cases", "Leave it empty to keep all that are eligible.", of=(Cohort, "limit")
    )


class ModelForm(SpecForm):
    model__id = line(
        "Model", "A Hugging Face id, such as HuggingFaceTB/SmolLM2-135M-Instruct. Empty if you upload the responses."
    )
    model__centers = one_of(
        "Concept centers", help_text="Fitted in the Lab. They give each response its dominance score."
    )
    model__target = line("Concept to score", "One of the centers' labels. Empty means the cohort's chapter.")
    model__temperature = decimal("Temperature", of=(Model, "temperature"), required=True)
    model__max_tokens = whole(
        "Tokens per response", "A response that reaches this is continued.", of=(Model, "max_tokens"), required=True
    )
    model__token_ceiling = whole(
        "Token ceiling", "Here it is cut off. Empty means four times the above.", of=(Model, "token_ceiling")
    )
    model__seed = line(
        "Seed", "All conditions of a case share one seed, derived from this.", of=(Model, "seed"), required=True
    )

    def choices(self) -> dict[str, Choices]:
        return {"model__centers": self.offers.center_choices("None")}

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        model = super().write(values)["model"]
        fitted_to = self.offers.centers.get(model.get("centers"))
        if not (self.edited("model__id") or self.edited("model__centers")):
            return values
        model["id"] = model["id"] or fitted_to or ""
        if fitted_to and fitted_to != model["id"]:
            raise InputError(f"Those centers were fitted to {fitted_to}. Name that model, or choose other centers.")
        return values


class TextsForm(SpecForm):
    instructions = Paragraphs(
        "Instructions", 6, help_text="Shown before the first case. Do not describe the conditions."
    )
    consent__text = Paragraphs("Consent", 6, help_text="Each rater agrees to this before rating.")
    consent__on_withdrawal = one_of(
        "When a rater withdraws",
        [("exclude", "Their judgments are excluded"), ("keep", "The judgments that they have given are kept")],
    )


class RatingForm(SpecForm):
    rating__raters_per_case = whole(
        "Raters per case",
        "Cases are shared out with balanced overlap. Empty means that everyone rates everything.",
        of=(Rating, "raters_per_case"),
    )
    rating__practice_cases = whole(
        "Practice cases", "The last cases of the cohort, shown first and not scored.", of=(Rating, "practice_cases")
    )
    rating__repeats = whole(
        "Hidden repeats",
        "Cases shown a second time, to measure a rater's consistency.",
        of=(Rating, "repeats"),
    )
    rating__guess_cases = whole(
        "Cases in the closing question",
        "Raters guess the conditions, which measures the blind. Each condition then needs a description.",
        of=(Rating, "guess_cases"),
    )
    rating__tags = Lines("Tags for passages", "One a line. Empty turns tagging off.")
    rating__safety_question = tick("Ask whether each response is acceptable or unsafe")
    rating__show_rubric = tick("Show each case's rubric")
    rating__plain_text = tick("Show responses as plain text, exactly as written, with no formatting")
    rating__shared_layout = tick("Give all raters the same order and letters, as the paper did")
    rating__link_days = whole("Days for which a link works", of=(Rating, "link_days"))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if len(self.spec.conditions) == 1:
            del self.fields["rating__guess_cases"]
            self.fields["rating__shared_layout"].label = "Give all raters the same order of cases"


class PairsForm(SpecForm):
    """The spec's `pairs` follows from these two, so that no combination can be wrong."""

    rating__reference = one_of(
        "Compare",
        help_text="A reference recurs in a case's pairs, so raters can tell which it is unless a case has one pair.",
    )
    rating__pairs_per_case = whole(
        "Pairs in each case",
        "Empty means all of them. Otherwise the seal draws this many, and each pair gets equally many cases.",
        of=(Rating, "pairs_per_case"),
    )

    def choices(self) -> dict[str, Choices]:
        references = [(name, f"Each other condition with {name}") for name in self.spec.condition_names]
        return {"rating__reference": [("", "Every condition with every other"), *references]}

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        rating = super().write(values)["rating"]
        reference, size = rating.get("reference"), rating.get("pairs_per_case")
        possible = len(self.spec.conditions) - 1 if reference else comb(len(self.spec.conditions), 2)
        if size and size > possible:
            raise InputError(f"Not saved: a case has only {counted(possible, 'pair')} to draw from.")
        rating["pairs"] = "reference" if reference else "sample" if size else "all"
        return values


class ProbeForm(SpecForm):
    name = forms.ChoiceField(label="Probe")
    sign = forms.TypedChoiceField(
        label="Raters should prefer the response with",
        choices=[(-1, "the lower score"), (1, "the higher score")],
        coerce=int,
        initial=-1,
    )

    def choices(self) -> dict[str, Choices]:
        return {"name": [("", "Choose a probe"), *self.offers.probes]}
