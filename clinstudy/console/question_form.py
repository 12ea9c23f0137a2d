"""One question as a form. The fields and their limits are read from its type, so a new type needs nothing here."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from django import forms
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from analysis.questions import KEY_PATTERN, Item, Question
from analysis.sections import limit
from analysis.spec.branches import OPENERS
from clinstudy.console.pages import Paragraphs, tick
from clinstudy.console.spec_forms import Lines, SpecForm
from clinstudy.studies.question_words import TARGETS, Format, own_settings, setting_words

AFTER = "after_"  # and an earlier question's key: the field for those of its answers that bring this one up


class QuestionForm(SpecForm):
    text = Paragraphs("Question", 2, max_length=limit(Question, "text", "max_length"))
    key = forms.RegexField(
        KEY_PATTERN,
        label="Short name",
        strip=True,
        help_text="One word for tables and workbooks, such as accuracy.",
        error_messages={"invalid": "Use one word of up to 40 letters, digits, hyphens and underscores."},
    )
    help = Paragraphs("Help", 2, required=False, help_text="Optional. Shown below the question.")
    required = tick("Raters must answer it")
    not_applicable = tick("Offer “Not applicable”", "“Outside my expertise” is always offered.")

    def __init__(self, *args: Any, form: Format, model: Question | None, earlier: list[Question], **kwargs: Any):
        """`model` is the question to start from, of any type. `earlier` are the questions that come before this one."""
        self.format = form
        targets = _targets(form)
        self.start = _starting_settings(form, model, targets)
        branch = model.show_if if model else None
        ticked = {AFTER + branch.question: branch.answers} if branch else {}
        super().__init__(*args, initial=self.start | ticked, **kwargs)
        if len(targets) > 1:
            choices = [(target, TARGETS[target].capitalize()) for target in targets]
            self.fields["target"] = forms.ChoiceField(label="Asked about", choices=choices)
        settings = {name: _field(form.type, name, field) for name, field in own_settings(form).items()}
        self.fields |= {name: field for name, field in settings.items() if field}
        self.order_fields(["text", "key", "target", *settings])
        for opener in earlier:
            if opener.can_branch and any(opener.target in OPENERS[target] for target in targets):
                self.fields[AFTER + opener.key] = _answers_field(opener)

    def settings(self) -> list[forms.BoundField]:
        return [field for field in self if not field.name.startswith(AFTER)]

    def openers(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(AFTER)]

    def has_branch(self) -> bool:
        return any(field.value() for field in self.openers())

    def question(self) -> Question | None:
        """None if it is refused, with each cause beside its field."""
        if not self.is_valid():
            return None
        values = self.write(dict(self.start))
        ticked = {field.name.removeprefix(AFTER): values.pop(field.name) for field in self.openers()}
        branches = [{"question": key, "answers": answers} for key, answers in ticked.items() if answers]
        if len(branches) > 1:
            self.add_error(None, "A question can follow only one other. Tick answers under just one of them.")
            return None
        try:
            return self.format.type.model_validate(values | {"show_if": branches[0] if branches else None})
        except ValidationError as refusal:
            for error in refusal.errors():
                name = str(error["loc"][0]) if error["loc"] else ""
                self.add_error(name if name in self.fields else None, _cause(error))
        return None


def _targets(form: Format) -> list[str]:
    if "target" in form.fixed:
        return [form.fixed["target"]]
    targets = get_args(form.type.model_fields["target"].annotation)
    return [target for target in targets if (form.key, target) != ("choice", "criterion")]  # that is the format rubric


def _starting_settings(form: Format, model: Question | None, targets: list[str]) -> dict[str, Any]:
    """A question that changes its type keeps the settings that every question has."""
    fields = form.type.model_fields
    values = {
        field.alias or name: field.get_default(call_default_factory=True)
        for name, field in fields.items()
        if not field.is_required()
    }
    if model and type(model) is form.type and model.target in targets:
        values = model.model_dump()
    elif model:
        values |= model.model_dump(include=set(Question.model_fields) - {"type"})
    if values.get("target") not in targets:
        values["target"] = targets[0]
    values.pop("show_if")
    return values


def _field(owner: type[Question], name: str, setting: FieldInfo) -> forms.Field | None:
    """None for a setting of a shape that no field fits. It keeps its value, and a spec file can change it."""
    label, hint = setting_words(name, setting)
    kind = _bare(setting.annotation)
    needed = setting.is_required()
    given: dict[str, Any] = {"label": label, "help_text": hint, "required": needed}
    if kind is bool:
        return tick(label, hint)
    if kind in (int, float):
        attribute = next(each for each, field in owner.model_fields.items() if field is setting)
        number = forms.IntegerField if kind is int else forms.FloatField
        given["required"] = needed or setting.default is not None
        return number(min_value=limit(owner, attribute, "ge"), max_value=limit(owner, attribute, "le"), **given)
    if kind is str:
        return forms.CharField(empty_value=None if setting.default is None else "", **given)
    if get_origin(kind) is Literal:
        values = {str(value): value for value in get_args(kind)}
        choices = [*([("", "None")] if setting.default is None else []), *((text, text) for text in values)]
        return forms.TypedChoiceField(choices=choices, coerce=lambda each: values[str(each)], empty_value=None, **given)
    if get_origin(kind) is list and _bare(get_args(kind)[0]) is str:
        return Lines(label, hint, required=needed, blanks=_accepts(get_args(kind)[0], ""))
    return None


def _bare(annotation: Any) -> Any:
    """The type itself, without its limits or its `| None`."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    members = [each for each in get_args(annotation) if each is not NoneType]
    if get_origin(annotation) in (Union, UnionType) and len(members) == 1:
        return _bare(members[0])
    return annotation


def _accepts(annotation: Any, value: str) -> bool:
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        return False
    return True


def _answers_field(opener: Question) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        label=f"{opener.key}: {opener.text}",
        choices=[(option.value, option.label) for option in opener.options(Item(opener))],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


def _cause(error: Any) -> str:
    bounds = error.get("ctx", {})
    match error["type"]:
        case "too_short":
            return f"Give at least {bounds['min_length']}."
        case "too_long":
            return f"Give at most {bounds['max_length']}."
        case "string_too_long":
            subject = "Each line" if len(error["loc"]) > 1 else "It"
            return f"{subject} may have at most {bounds['max_length']:,} characters."
    cause = error["msg"].removeprefix("Value error, ")
    return f"{cause[0].upper()}{cause[1:]}."
