"""One condition as a form."""

from typing import Any

from analysis.spec.design import Condition, Steer
from clinstudy.console.pages import Paragraphs
from clinstudy.console.spec_forms import Choices, SpecForm, decimal, line, one_of, whole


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
    advanced_title = "Steering and selection"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.initial and self.initial["role"] is None:
            self.fields["role"].widget.attrs["placeholder"] = self.spec.role_of(Condition(name=self.initial["name"]))

        if len(self.spec.conditions) == 1:
            del self.fields["guess_label"]
        if not any(self.spec.model_of(condition) for condition in self.spec.conditions):
            self.advanced = tuple(name for name in self.fields if name != "name")
            self.advanced_title = "Model, role and other settings"

    def choices(self) -> dict[str, Choices]:
        return {"centers": self.offers.center_choices("The study's")}

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        super().write(values)
        if not values.get("role") and self.initial.get("role") != "":
            values.pop("role", None)
        if "dose" not in values["steer"]:
            del values["steer"]
        return values
