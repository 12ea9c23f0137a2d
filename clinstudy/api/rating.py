"""What a rater may do. Cases are known by position and responses by letter, as in the browser."""

from typing import Any, get_args

from rest_framework.fields import BooleanField, CharField, ChoiceField, FloatField, IntegerField, ListField

from analysis.questions import Preference
from clinstudy.api.routes import RATER, Call, Routes
from clinstudy.api.shapes import (
    MAX_LIST,
    Answer,
    Message,
    PlacedAnswer,
    SourceDocument,
    shape,
    text,
    texts,
    whole,
)
from clinstudy.core.states import WrongState
from clinstudy.lifecycle import departures
from clinstudy.rating import judgment_log, listed_fields, participation, shown_types

route = Routes("Rating")

Progress = shape(
    "OwnProgress",
    done=IntegerField(),
    total=IntegerField(),
    next=IntegerField(allow_null=True, help_text="The first case that is not complete."),
)
ONCE_SEALED = ("title", "fingerprint", "instructions", "consent", "on_withdrawal", "ethics_reference")
Overview = shape(
    "Overview",
    rater=CharField(),
    stage=ChoiceField(get_args(shown_types.Stage)),
    **{name: CharField(required=False) for name in (*ONCE_SEALED, "specialty", "experience")},
    has_closing_question=BooleanField(required=False),
    progress=Progress(required=False),
)
Background = shape("Background", specialty=text(), experience=text(f"Such as: {', '.join(participation.EXPERIENCE)}."))
Listed = shape(
    "OwnCaseSummary",
    position=IntegerField(),
    practice=BooleanField(),
    answered=IntegerField(),
    required=IntegerField(),
    done=BooleanField(),
)
ShowIf = shape(
    "ShowIf",
    kind=CharField(),
    item=CharField(),
    answers=texts("The question is shown if that one is shown too, and its answer picks one of these."),
)
Step = shape(
    "Step",
    **{name: CharField() for name in ("kind", "item", "type", "target", "text", "help", "letters")},
    required=BooleanField(help_text="The case is incomplete without it, while it `applies`."),
    screen=IntegerField(help_text="Questions with the same number stand together on the rating page."),
    criterion=shape("NumberedCriterion", number=IntegerField(), text=CharField())(allow_null=True),
    options=shape("Option", value=CharField(), label=CharField())(many=True),
    multiple=BooleanField(source="settings.multiple", required=False, help_text="Join the options with `; `."),
    minimum=FloatField(source="settings.minimum", required=False),
    maximum=FloatField(source="settings.maximum", required=False),
    whole=BooleanField(source="settings.whole", required=False),
    unit=CharField(source="settings.unit", required=False),
    max_length=IntegerField(source="settings.limit", required=False),
    show_if=ShowIf(allow_null=True),
    applies=BooleanField(help_text="False while your answers so far hide it."),
)
ShownCriterion = shape(
    "ShownCriterion",
    criterion=CharField(),
    points=FloatField(required=False, help_text="Left out where raters grade the rubric."),
)
Contents = shape(
    "CaseContents",
    conversation=Message(many=True),
    rubric=ShownCriterion(many=True),
    sources=SourceDocument(many=True),
    responses=shape("LetteredResponse", letter=CharField(), text=CharField())(many=True),
    plain_text=BooleanField(help_text="Show the responses and the assistant's turns as written, not as Markdown"),
)
Shown = shape(
    "OwnCase",
    position=IntegerField(),
    practice=BooleanField(),
    **Contents._declared_fields,
    questions=Step(many=True),
    tags=texts(),
    answers=Answer(many=True),
    withheld=IntegerField(help_text="How many answers this link may not open. Their questions are left out too."),
    withheld_items=texts("Which they are, each as KIND:ITEM."),
)
Change = shape(
    "Change",
    position=whole(),
    kind=CharField(default=Preference.kind, max_length=10, help_text="The question's `kind`, or `comment` or `tag`."),
    item=text(
        "The question's `item`. Empty for a comment. For a tag, LETTER:START:END, in code points."
        " Further tags on that passage add :2 to :12."
    ),
    value=CharField(
        allow_blank=True, help_text="An option's value, a number, a ranking or a text. Empty takes it back."
    ),
    base=whole("The revision that you last saw; 0 if there was none.", default=0),
    seconds=FloatField(default=None, allow_null=True, help_text="Active time."),
)
Changes = shape("Changes", changes=ListField(child=Change(), min_length=1, max_length=MAX_LIST // 20))
Saved = shape("Saved", answers=PlacedAnswer(many=True), progress=Progress())
Closing = shape("ClosingCase", position=IntegerField(), done=BooleanField())


@route("GET", "rating/", RATER, gives=Overview)
def get_overview(call: Call) -> shown_types.Overview:
    """The study's instructions and consent text, and your progress"""
    return listed_fields.overview(call.rater)


@route("POST", "rating/consent/", RATER, takes=Background, gives=Overview)
def consent(call: Call) -> shown_types.Overview:
    """Agree to take part, or correct your background"""
    participation.consent(call.rater, **call.given)
    return listed_fields.overview(call.rater)


@route("GET", "rating/cases/", RATER, gives=Listed, paged=True)
def list_own_cases(call: Call) -> list[shown_types.ListedCase]:
    """Your cases"""
    return listed_fields.case_list(call.rater)


@route("GET", "rating/cases/<int:position>/", RATER, gives=Shown)
def get_own_case(call: Call, position: int) -> shown_types.OwnCase:
    """One case, with its questions and your answers so far

    The reply is 409 if every question was answered through a link that this one may not open.
    """
    if listed_fields.stage(call.rater) in ("waiting", "closed"):
        raise WrongState("Rating is not open.")
    return listed_fields.case_for(call.rater, position)


@route("POST", "rating/answers/", RATER, takes=Changes, gives=Saved)
def save_answers(call: Call) -> dict[str, Any]:
    """Save answers, all or none

    Sending the same again changes nothing. If an answer has changed since `base`, the reply is 409 with `current`.
    """
    changes = [judgment_log.Change(**change) for change in call.given["changes"]]
    answers = judgment_log.record(call.rater, changes, source=judgment_log.Source.API, submitted_by=call.actor)
    listed = [{"position": at, "kind": kind, "item": item, **vars(now)} for (at, kind, item), now in answers.items()]
    return {"answers": listed, "progress": listed_fields.progress(call.rater)}


@route("POST", "rating/finish/", RATER)
def finish_rating(call: Call) -> None:
    """Make your ratings final, which opens the closing question if the study asks one"""
    participation.finish(call.rater)


@route("GET", "rating/closing/", RATER, gives=Closing, paged=True)
def list_closing_cases(call: Call) -> list[shown_types.ClosingCase]:
    """The cases of the closing question. Their `questions` are now the guesses"""
    return listed_fields.closing_question_cases(call.rater)


@route("POST", "rating/withdraw/", RATER)
def withdraw(call: Call) -> None:
    """Withdraw from the study, on the terms of its consent. Your link then stops working"""
    departures.withdraw(call.rater, call.actor)
