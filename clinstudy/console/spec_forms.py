"""What the forms of a spec share. A field is named after its setting; `model__seed` is `seed` in `[model]`."""

from typing import Any

from django import forms
from django.utils.text import normalize_newlines
from pydantic import BaseModel

from analysis.sections import limit
from analysis.spec.design import Spec
from clinstudy.core import center_sets
from clinstudy.probes.registry import study_choices

Choices = list[tuple[str, str]]
Setting = tuple[type[BaseModel], str]  # the table of the spec and the name in it, whose limits a field takes
LONGEST_LINE = 300  # for a name that the spec bounds only loosely
NO_LABEL = "-"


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


class Lines(forms.Field):
    """A list of texts, one a line. With `blanks`, a dash stands for an empty one."""

    def __init__(self, label: str, help_text: str, *, required: bool = False, blanks: bool = False) -> None:
        super().__init__(label=label, help_text=help_text, required=required, widget=forms.Textarea({"rows": 5}))
        self.blanks = blanks

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(self._line, value)) if isinstance(value, list) else value

    def _line(self, text: str) -> str:
        return " ".join(text.splitlines()) or NO_LABEL

    def to_python(self, value: Any) -> list[str]:
        lines = [line.strip() for line in (value or "").strip().splitlines()]
        if not self.blanks:
            return [line for line in lines if line]
        if "" in lines:
            raise forms.ValidationError("Remove the empty line, or put a dash on it for a point with no label.")
        return ["" if line in (NO_LABEL, "\N{EN DASH}", "\N{EM DASH}") else line for line in lines]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (self.prepare_value(initial) or "").splitlines() != (data or "").strip().splitlines()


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
    advanced_title = ""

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

    def full_clean(self) -> None:
        """A browser rewrites the line ends in a choice's value, and the choice must still be found."""
        if self.is_bound:
            data = self.data.copy()  # type: ignore[attr-defined]
            for name, field in self.fields.items():
                if isinstance(field, forms.ChoiceField) and (key := self.add_prefix(name)) in data:
                    offered = {normalize_newlines(value): value for value, _ in field.widget.choices}
                    data.setlist(key, [offered.get(normalize_newlines(each), each) for each in data.getlist(key)])
            self.data = data
        super().full_clean()

    def edited(self, name: str) -> bool:
        """A field cannot show all that a spec file may hold, such as an order of ticks, or a break in a single line."""
        before = self.initial.get(name)
        if isinstance(before, str) and isinstance(self.fields[name].widget, forms.TextInput):
            return self.cleaned_data[name] not in (before, before.replace("\r", "").replace("\n", ""))
        if isinstance(before, str) and isinstance(self.fields[name].widget, forms.Textarea):
            return self.cleaned_data[name] != normalize_newlines(before)
        return name in self.changed_data

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        """Puts what was sent into the settings. A setting that is left out takes its default."""
        for name, cleaned in self.cleaned_data.items():
            value = self.initial[name] if name in self.initial and not self.edited(name) else cleaned
            *path, last = name.split("__")
            table = values
            for key in path:
                table[key] = table.get(key) or {}
                table = table[key]
            table[last] = value
            if value is None:
                del table[last]
        return values
