"""One condition as a form."""

from typing import Any

from analysis.errors import InputError
from analysis.spec.design import Condition, Hosted, Steer
from clinstudy.console.pages import Paragraphs
from clinstudy.console.spec_forms import Choices, SpecForm, decimal, line, one_of, whole
from clinstudy.core.endpoints import endpoint_names

PROVIDERS_DEFAULT = "Empty means the provider's default."
HOSTED = ("hosted__endpoint", "hosted__model")
HOSTED_SETTINGS = tuple(f"hosted__{name}" for name in Hosted.model_fields if f"hosted__{name}" not in HOSTED)


class ConditionForm(SpecForm):
    name = line("Name", "Raters never see it.", of=(Condition, "name"), required=True)
    role = Paragraphs(
        "Role",
        2,
        required=False,
        help_text="One system sentence. Empty means none, or the chapter's default where one is shown.",
    )
    hosted__endpoint = one_of("Hosted at", help_text="Case texts go to this service, once you have agreed to that.")
    hosted__model = line(
        "Hosted model", "Its exact name at that service. Leave it empty if it is not hosted.", of=(Hosted, "model")
    )
    model = line("Local model", "A Hugging Face id. Empty means the study's. It only traces a hosted model's replies.")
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
    hosted__temperature = decimal("Hosted temperature", PROVIDERS_DEFAULT, of=(Hosted, "temperature"))
    hosted__top_p = decimal("Hosted top-p", PROVIDERS_DEFAULT, of=(Hosted, "top_p"))
    hosted__max_tokens = whole("Most tokens in a hosted reply", PROVIDERS_DEFAULT, of=(Hosted, "max_tokens"))
    hosted__seed = whole("Hosted seed", PROVIDERS_DEFAULT, of=(Hosted, "seed"))
    hosted__reasoning_effort = line(
        "Hosted reasoning effort", f"Such as low or high. {PROVIDERS_DEFAULT}", of=(Hosted, "model")
    )
    advanced: tuple[str, ...] = (*HOSTED_SETTINGS, "centers", "steer__dose", "steer__label", "best_of", "abstain_below")
    advanced_title = "Sampling, steering and selection"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.initial and self.initial["role"] is None:
            self.fields["role"].widget.attrs["placeholder"] = self.spec.role_of(Condition(name=self.initial["name"]))

        if len(self.spec.conditions) == 1:
            del self.fields["guess_label"]
        if not (endpoint_names() or any(condition.hosted for condition in self.spec.conditions)):
            for name in (*HOSTED, *HOSTED_SETTINGS):
                del self.fields[name]
            self.advanced = tuple(name for name in self.advanced if name in self.fields)
        if not any(self.spec.model_of(condition) for condition in self.spec.conditions):
            self.advanced = tuple(name for name in self.fields if name not in ("name", *HOSTED))
            self.advanced_title = "Role (the system prompt), local model and other settings"

    def choices(self) -> dict[str, Choices]:
        endpoints = [
            ("", "Nowhere: its responses are uploaded, or come from a local model"),
            *((name, name) for name in endpoint_names()),
        ]
        return {"centers": self.offers.center_choices("The study's"), "hosted__endpoint": endpoints}

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        super().write(values)
        if not values.get("role") and self.initial.get("role") != "":
            values.pop("role", None)
        if "dose" not in values["steer"]:
            del values["steer"]
        hosted = {name: value for name, value in (values.pop("hosted", None) or {}).items() if value not in (None, "")}
        if "endpoint" in hosted:
            values["hosted"] = hosted
        elif "model" in hosted and not self.initial.get("hosted__endpoint"):
            raise InputError(f"Choose where {hosted['model']} is hosted.")
        return values
