"""The end of the blind: closing rating, reading comments, excluding, and unsealing."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.errors import InputError
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.console.pages import Paragraphs, paged, refusals_in, sent, show, study_action, study_page, tick
from clinstudy.core import exclusions
from clinstudy.core.states import SEALED, UNSEALED, WrongState, require
from clinstudy.lifecycle import exclusion, unseal
from clinstudy.models import Case, Judgment, Member, Rater, Study
from clinstudy.raters import oversight
from clinstudy.raters.roster import find_rater
from clinstudy.results.closing_record import closing_receipt


class ExclusionForm(forms.Form):
    kind = forms.ChoiceField(label="What", choices=[("case", "A case"), ("rater", "A rater")])
    name = forms.CharField(label="Which", max_length=300, help_text="The case's name, or the rater's name or number.")
    reason = Paragraphs(
        "Reason",
        2,
        max_length=exclusions.MAX_REASON,
        help_text="It goes into the report and can never be erased, so name no person in it.",
    )


class UnsealForm(forms.Form):
    sure = tick("I understand that rating ends for good, and that the blind cannot be restored", required=True)


@study_view(ADMIN)
def comments(request: HttpRequest, member: Member) -> HttpResponse:
    require(member.study, SEALED, UNSEALED)
    page = paged(request, oversight.current_comments(member.study).values_list("id", flat=True))
    rows = oversight.described(Judgment.objects.filter(id__in=page.object_list).order_by("-id"))
    texts = {question.key: question.text for question in member.study.spec.questions}
    listed = []
    for row in rows:
        key, _, about = row["item"].partition(":")
        listed.append(row | {"question": texts.get(key), "letter": about[:1]})
    return show(request, member, "comments", page=page, rows=listed, status_code=200)


@study_page
def exclusions_page(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    require(study, SEALED, UNSEALED)
    form = ExclusionForm(*sent(request), initial=request.GET.dict())
    lift = "lift" in request.GET
    if form.is_valid():
        given = form.cleaned_data
        with refusals_in(form):
            exclusion.exclude(_target(study, given["kind"], given["name"]), given["reason"], member.actor, lift=lift)
            messages.success(request, "The exclusion was lifted." if lift else f"The {given['kind']} was excluded.")
            return redirect("exclusions", study.slug)
    return show(request, member, "exclusions", form=form, lift=lift, page=paged(request, exclusions.standing(study)))


def _target(study: Study, kind: str, name: str) -> Case | Rater:
    if kind == "rater":
        return find_rater(study, name)
    if case := study.cases.filter(key=name).first() or study.cases.filter(key__iexact=name).first():
        return case
    raise InputError(f"The study has no case {name!r}.")


@study_action
def close_rating(request: HttpRequest, member: Member) -> HttpResponse:
    closed = request.POST.get("action") != "reopen"
    unseal.set_rating_closed(member.study, closed, member.actor)
    messages.success(request, "Rating is closed. You are still blind." if closed else "Rating is open again.")
    return redirect("unseal", member.study.slug)


@study_view(ADMIN)
def unseal_page(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    require(study, SEALED)
    form = UnsealForm(*sent(request))
    error = ""
    if form.is_valid():
        try:
            return _unseal(request, member)
        except WrongState as refusal:
            require(study, SEALED)
            error = str(refusal)
            form = UnsealForm()
    return show(
        request,
        member,
        "unseal",
        form=form,
        error=error,
        asked=unseal.standing_request(study),
        outstanding=unseal.outstanding(study),
        comments=oversight.current_comments(study).count(),
        exclusions=len(exclusions.standing(study)),
        alone=study.members.filter(active=True, role=ADMIN).count() < 2,
        status_code=409 if error else 400 if form.errors else 200,
    )


def _unseal(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if not unseal.unseal(study, member.actor, request.POST.get("request_seen")):
        messages.success(request, "Your request is on record. Another admin must now approve it on this page.")
        return redirect("unseal", study.slug)
    closing_receipt(study)
    messages.success(request, "The study is unsealed.")
    return redirect("results", study.slug)
