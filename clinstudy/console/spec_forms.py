"""The spec as forms, a section each. A field is named after its setting; `model__seed` is `seed` in `[model]`."""

from typing import Any

from django import forms
from pydantic import BaseModel

from analysis.chapters import CHAPTERS
from analysis.errors import InputError
from analysis.questions import KEY_PATTERN
from analysis.sections import limit
from analysis.spec.design import Cohort, Condition, Model, Rating, Spec, Steer
from clinstudy.console.pages import Paragraphs, tick
from clinstudy.core import center_sets
from clinstudy.probes.registry import study_choices

Choices = list[tuple[str, str]]
Setting = tuple[type[BaseModel], str]  # the table of the spec and the name in it, whose limits a field takes
LONGEST_LINE = 300  # for a name that the spec bounds only loosely
CHAPTER_CHOICES = [(chapter.key, chapter.title) for chapter in CHAPTERS]
STRATA = [
    ("consensus", "HealthBench Consensus"),
    ("hard", "HealthBench Hard"),
    ("professional", "HealthBench Professional"),
    ("rest", "The rest of HealthBench, and your own cases"),
]


def line(label: str, help_text: str = "", *, of: Setting | None = None, required: bool = False) -> forms.CharField:
    length = limit(*of, "max_length") if of else LONGEST_LINE
    return forms.CharField(label=label, help_text=help_text, required=required, max_length=length)


def whole(label: str, help_text: str = "", *, of: Setting, required: bool = False) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text, required=required, **_range(of))


def decimal(label: str, help_text: str = "", *, of: Setting, required: bool = False) -> forms.FloatField:
    return forms.FloatField(label=label, help_text=help_text, required=required, **_range(of))


def _range(setting: Setting) -> dict[str, Any]:
    return {"min_value": limit(*setting, "ge"), "max_value": limit(*setting, "le")}


def one_of(label: str, choices: Any = (), help_text: str = "") -> forms.TypedChoiceField:
    """An empty choice leaves the setting out."""
    return forms.TypedChoiceField(label=label, choices=choices, help_text=help_text, required=False, empty_value=None)


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flat(value, f"{prefix}{name}__") if isinstance(value, dict) else {prefix + name: value}
    return flat


class Offers:
    """What this installation has to choose from, read once for all the forms of a page."""

    def __init__(self) -> None:
        self.centers = center_sets.fitted_models("name")
        self.probes: Choices = study_choices()

    def center_choices(self, empty: str) -> Choices:
        return center_sets.choices(self.centers, empty)


class SpecForm(forms.Form):
    advanced: tuple[str, ...] = ()  # fields that are folded away

    def __init__(self, *args: Any, spec: Spec, offers: Offers, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.spec, self.offers = spec, offers
        self.initial = self.read(dict(self.initial))
        for name, choices in self.choices().items():
            # A value from an uploaded spec stays on offer, so that saving the form does not silently change it.
            now = self.initial.get(name)
            if now and now not in dict(choices):
                choices = [*choices, (now, now)]
            self.fields[name].choices = choices  # type: ignore[attr-defined]

    def choices(self) -> dict[str, Choices]:
        return {}

    def read(self, values: dict[str, Any]) -> dict[str, Any]:
        """The fields' values, from the settings."""
        return _flat(values)

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        """Puts what was sent into the settings. A setting that is left out takes its default."""
        for name, value in self.cleaned_data.items():
            *path, last = name.split("__")
            table = values
            for key in path:
                table = table.setdefault(key, {})
            table[last] = value
            if value is None:
                del table[last]
        return values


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
        "Cases on other topics are dropped as they are added. It also sets the default roles and the concept to score.",
    )
    cohort__strata = forms.MultipleChoiceField(
        label="Take cases from, in this order", choices=STRATA, widget=forms.CheckboxSelectMultiple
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
        model["id"] = model["id"] or fitted_to or ""
        changed = {"model__id", "model__centers"} & set(self.changed_data)
        if changed and fitted_to and fitted_to != model["id"]:
            raise InputError(f"Those centers were fitted to {fitted_to}. Name that model, or choose other centers.")
        return values


class ConditionForm(SpecForm):
    name = line("Name", "Raters never see it.", of=(Condition, "name"), required=True)
    role = Paragraphs(
        "Role",
        2,
        required=False,
        help_text="One system sentence. Empty means none, or the chapter's default where one is shown.",
    )
    model = line("Model", "A Hugging Face id. Empty means the study's model.")
    guess_label = line(
        "Description for the closing question",
        "Only needed if raters are to guess the conditions.",
        of=(Condition, "guess_label"),
    )
    centers = one_of("Concept centers")
    steer__dose = decimal(
        "Steering dose",
        "Pushes each token along a concept center; 0.55 is usual. Empty means no steering.",
        of=(Steer, "dose"),
    )
    steer__label = line("Concept to steer along", "Empty means the cohort's chapter.")
    best_of = whole("Best of", "Keeps the most dominant of this many responses.", of=(Condition, "best_of"))
    abstain_below = decimal(
        "Least lead", "With a smaller lead in dominance, the first response is kept.", of=(Condition, "abstain_below")
    )
    advanced = ("centers", "steer__dose", "steer__label", "best_of", "abstain_below")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.initial and self.initial["role"] is None:
            self.fields["role"].widget.attrs["placeholder"] = self.spec.role_of(Condition(name=self.initial["name"]))

    def choices(self) -> dict[str, Choices]:
        return {"centers": self.offers.center_choices("The study's")}

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        super().write(values)
        if not values["role"] and self.initial.get("role") != "":
            del values["role"]
        if "dose" not in values["steer"]:
            del values["steer"]
        return values


class QuestionForm(SpecForm):
    text = Paragraphs("Question", 2, help_text="Asked about each pair of responses.")
    key = forms.RegexField(
        KEY_PATTERN,
        label="Short name",
        strip=True,
        help_text="One word for tables and workbooks, such as safety.",
        error_messages={"invalid": "Use one word of up to 40 letters, digits, hyphens and underscores."},
    )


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
        "Cases shown again with sides swapped, to measure a rater's consistency.",
        of=(Rating, "repeats"),
    )
    rating__guess_cases = whole(
        "Cases in the closing question",
        "Raters guess the conditions, which measures the blind. Each condition then needs a description.",
        of=(Rating, "guess_cases"),
    )
    rating__tags = Paragraphs("Tags for passages", required=False, help_text="One a line. Empty turns tagging off.")
    rating__safety_question = tick("Ask whether each response is acceptable or unsafe")
    rating__show_rubric = tick("Show each case's rubric")
    rating__plain_text = tick("Show responses as plain text, exactly as written, with no formatting")
    rating__shared_layout = tick("Give all raters the same order and letters, as the paper did")
    rating__link_days = whole("Days for which a link works", of=(Rating, "link_days"))

    def read(self, values: dict[str, Any]) -> dict[str, Any]:
        return super().read(values) | {"rating__tags": "\n".join(values["rating"]["tags"])}

    def clean_rating__tags(self) -> list[str]:
        return [tag.strip() for tag in self.cleaned_data["rating__tags"].split("\n") if tag.strip()]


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
