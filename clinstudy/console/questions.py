"""A draft's questions: the list, and a page for each."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from analysis.errors import InputError
from analysis.questions import Question
from analysis.spec import Spec
from analysis.spec.design import MAX_QUESTIONS
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.console import design_edits
from clinstudy.console.pages import refusals_in, sent, show, unconfirmed, unknown_action
from clinstudy.console.question_form import QuestionForm
from clinstudy.console.spec_forms import Offers
from clinstudy.core.states import DRAFT, WrongState, require
from clinstudy.models import Member
from clinstudy.studies import presets, spec_edits
from clinstudy.studies.question_words import Format, format_of, formats, question_in_words

MOVES = {"up": -1, "down": 1}


@study_view(ADMIN)
def questions(request: HttpRequest, member: Member) -> HttpResponse:
    study, error = member.study, ""
    require(study, DRAFT)
    if request.method == "POST":
        try:
            return _act(request, member)
        except WrongState:
            raise
        except InputError as refused:
            error = str(refused)
    spec = study.spec
    return show(
        request,
        member,
        "questions",
        error=error,
        rows=[(question, question_in_words(spec, question)) for question in spec.questions],
        primary=design_edits.primary_question(study),
        formats=_offered(spec),
        most=MAX_QUESTIONS,
        presets=[preset for preset in presets.presets().values() if preset.spec.questions != Spec().questions],
    )


def _act(request: HttpRequest, member: Member) -> HttpResponse:
    spec, action, key = member.study.spec, request.POST.get("action"), request.POST.get("key", "")
    back = reverse("questions", args=[member.study.slug])
    if action in MOVES:
        design_edits.save(request, member, spec_edits.with_question_moved(spec, _find(spec, key).key, MOVES[action]))
        return redirect(f"{back}#question-{key}")
    if action == "remove":
        changed = spec_edits.without_question(spec, _find(spec, key).key)
        asking = (f"Remove the question “{key}”?", "Its wording and settings go with it.", "Remove it")
    elif action == "preset":
        changed = _with_preset(spec, request.POST.get("preset", ""))
        asking = ("Replace all the questions?", "The present ones go, with their settings.", "Replace them")
    else:
        raise unknown_action()
    if page := unconfirmed(request, *asking, back):
        return page
    design_edits.save(request, member, changed)
    return redirect(back)


@study_view(ADMIN)
def question(request: HttpRequest, member: Member) -> HttpResponse:
    """The query names a question to edit (`key`) or to `copy`, and a `type` for a new or changed one."""
    study, spec, query = member.study, member.study.spec, request.GET
    require(study, DRAFT)
    edited = _find(spec, query["key"]) if "key" in query else None
    model = _find(spec, query["copy"]).model_copy(update={"key": ""}) if "copy" in query else edited
    chosen = formats().get(query.get("type", format_of(model).key if model else "scale"))
    if chosen is None:
        raise Http404
    earlier = spec.questions[: spec.question_keys.index(edited.key)] if edited else spec.questions
    form = QuestionForm(sent(request)[0], form=chosen, model=model, earlier=earlier, spec=spec, offers=Offers())
    shown = edited and edited.model_dump()
    if written := form.question():
        with refusals_in(form):
            design_edits.refuse_if_stale(request, shown)
            if not edited and len(spec.questions) >= MAX_QUESTIONS:
                raise InputError(f"A study has at most {MAX_QUESTIONS} questions.")
            design_edits.save(request, member, spec_edits.with_question(spec, written, edited.key if edited else None))
            return redirect("questions", study.slug)
    others = [each for each in _offered(spec) if each.key != chosen.key]
    seen = design_edits.seen(request, shown)
    return show(request, member, "question", form=form, edited=edited, chosen=chosen, others=others, seen=seen)


def _with_preset(spec: Spec, key: str) -> Spec:
    """Instructions that nobody has reworded go with the questions."""
    found = presets.presets()
    if key not in found:
        raise unknown_action()
    if spec.instructions in (*spec_edits.USUAL_INSTRUCTIONS, *(each.spec.instructions for each in found.values())):
        spec = spec.with_changes(instructions=found[key].spec.instructions)
    return spec_edits.with_questions(spec, found[key].spec.questions)


def _offered(spec: Spec) -> list[Format]:
    return [each for each in formats().values() if len(spec.conditions) > 1 or not each.type.compares]


def _find(spec: Spec, key: str) -> Question:
    if key not in spec.question_keys:
        raise InputError(f"The study no longer has a question {key[:40]!r}. Open the list of questions again.")
    return spec.questions[spec.question_keys.index(key)]
