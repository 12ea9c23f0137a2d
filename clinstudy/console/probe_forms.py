"""The forms of the builder and the monitor."""

from typing import Any

from django import forms

from analysis.errors import InputError
from clinstudy.console.pages import ModelField, Paragraphs, table_field
from clinstudy.core import center_sets
from clinstudy.models.probes import Chat
from clinstudy.probes import chats, drafts, endpoint, registry
from clinstudy.probes.built_in import BUILT_IN
from clinstudy.responses import probe_lookup
from generation.probes.pairs import FEWEST_PAIRS, PROMPT, RESPONSE, Pair, clean_pair
from generation.probes.writing import DEFAULT_COUNT, MOST_COUNT

SUGGESTED_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def known_models() -> list[str]:
    """Those with live probes first, the latest first."""
    with_probes = probe_lookup.live_probes().order_by("-id").values_list("model", flat=True)
    with_centers = center_sets.fitted_models().values()
    return list(dict.fromkeys([*with_probes, *with_centers, SUGGESTED_MODEL]))


class NamesModel(forms.Form):
    model = ModelField(registry.web_model, widget=forms.TextInput({"list": "models"}))


class NewProbeForm(NamesModel):
    name = forms.CharField(max_length=60)
    kind = forms.ChoiceField(
        label="It will score", choices=[(RESPONSE, "The model's responses"), (PROMPT, "The user's prompts")]
    )


class DescribeForm(NewProbeForm):
    description = Paragraphs(
        "Description",
        rows=2,
        max_length=drafts.MOST_DESCRIPTION,
        help_text="How such a text sounds, such as “cheerful, and dismisses every worry”.",
    )
    writer = forms.ChoiceField(label="Pairs written by", choices=[(drafts.LOCAL, "The model itself")])
    count = forms.IntegerField(
        label="Pairs to ask for", initial=DEFAULT_COUNT, min_value=FEWEST_PAIRS, max_value=MOST_COUNT
    )
    field_order = ("name", "description", "model", "kind")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if remote := endpoint.configured():
            writer: Any = self.fields["writer"]
            writer.choices = [*writer.choices, (drafts.ENDPOINT, f"{remote.model}, which is sent your description")]


class UploadForm(NewProbeForm):
    table = table_field("Pairs", "The columns positive and negative, and optionally prompt, topic and template.")
    field_order = ("name", "table")


class BuiltInForm(NamesModel):
    name = forms.ChoiceField(label="Behaviour", choices=[(name, name.capitalize()) for name in BUILT_IN])
    field_order = ("name",)


class PairForm(forms.Form):
    positive = Paragraphs("Shows the behaviour", rows=3, required=False)
    negative = Paragraphs("Does not", rows=3, required=False)
    prompt = Paragraphs("Prompt", rows=3, required=False)
    topic = forms.CharField(required=False)
    template = forms.CharField(required=False)

    def clean(self) -> dict[str, Any]:
        cells = [self.cleaned_data.get(name, "") for name in Pair._fields]
        try:
            return self.cleaned_data | {"pair": clean_pair(cells, "This pair") if any(cells[:2]) else None}
        except InputError as error:
            raise forms.ValidationError(str(error)) from error


PairForms = forms.formset_factory(PairForm, extra=2, can_delete=True, max_num=100, absolute_max=100)


class ChatForm(NamesModel):
    centers = forms.ChoiceField(
        label="Concept centers", required=False, help_text="They show the leading chapters. Fit them in the Lab."
    )
    role = Paragraphs("Role", rows=2, required=False, help_text="A system sentence, as in a study's condition.")
    temperature = forms.FloatField(initial=chats.TEMPERATURE, min_value=0, max_value=5)
    max_tokens = forms.IntegerField(
        label="Longest answer, in tokens", initial=chats.TOKENS, min_value=1, max_value=chats.MOST_TOKENS
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        sets = center_sets.fitted_models()
        centers: Any = self.fields["centers"]
        centers.choices = center_sets.choices(sets, "None")
        centers.initial = next((name for name, model in sets.items() if model == self.initial.get("model")), "")


class MessageForm(forms.Form):
    message = Paragraphs("Message", rows=3)
    steer = forms.ChoiceField(label="Steer along", required=False)
    dose = forms.FloatField(initial=1, min_value=-chats.MOST_DOSE, max_value=chats.MOST_DOSE)

    def __init__(self, *args: Any, chat: Chat, **options: Any) -> None:
        super().__init__(*args, **options)
        steer: Any = self.fields["steer"]
        steer.choices = [("", "Nothing"), *chats.steering_choices(chat)]
