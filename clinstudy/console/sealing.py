"""The review, the seal, and the pre-registration document."""

from collections import Counter
from itertools import groupby

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.errors import InputError
from analysis.number_text import counted
from clinstudy.access.decorators import study_view
from clinstudy.access.previews import key_hidden
from clinstudy.console import cases
from clinstudy.console.design import plan_in_words
from clinstudy.console.pages import attachment, paged, sent, show, study_page, tick, unknown_action
from clinstudy.core import audit
from clinstudy.core.states import DRAFT, require
from clinstudy.lifecycle import preregistration, seal
from clinstudy.models import Member
from clinstudy.studies import review


class SealForm(forms.Form):
    sure = tick("I understand that the design, cases and responses can never be changed afterwards", required=True)


@study_page
def review_page(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    form = SealForm(*sent(request, "seal"))
    error = ""
    require(study, DRAFT)
    if request.method == "POST" and not form.errors:
        try:
            return _act(request, member)
        except InputError as refused:
            error = str(refused)
    findings = review.latest(study)
    if findings and key_hidden(member):
        findings = review.without_key(findings)
    flagged = [(key, list(group)) for key, group in groupby(findings or [], lambda finding: finding.case) if key]
    undecided = [(key, group) for key, group in flagged if not all(finding.kept for finding in group)]
    page = paged(request, undecided + [(key, group) for key, group in flagged if all(f.kept for f in group)])
    ids = dict(study.cases.filter(key__in=[key for key, _ in page]).values_list("key", "id"))
    return show(
        request,
        member,
        "review",
        form=form,
        error=error,
        obstacles=seal.obstacles(study),
        reviewed=findings is not None,
        general=[finding for finding in findings or [] if not finding.case],
        tally=Counter(finding.title for _, group in flagged for finding in group).most_common(),
        page=page,
        rows=[(key, ids[key], group, all(finding.kept for finding in group)) for key, group in page],
        ticked=request.POST.getlist("case"),
        undecided=len(undecided),
        warned=any(finding.undecided and not finding.case for finding in findings or []),
        plan=plan_in_words(study)[:2],
        kept=study.cases.filter(dropped="").count(),
    )


def _act(request: HttpRequest, member: Member) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    if action == "check":
        review.findings(study)
    elif action == "drop":
        cases.decide(request, member)
    elif action == "keep":
        kept = review.keep(study, cases.ticked_keys(request, member), member.actor)
        messages.success(request, f"{counted(kept, 'case')} kept, on the record.")
    elif action == "seal":
        return _seal(request, member)
    else:
        raise unknown_action()
    return redirect(request.get_full_path())


def _seal(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    revision = str(study.revision)
    if review.latest(study) is None or request.POST.get("revision", revision) != revision:
        raise InputError("The draft has changed since this page was shown. Check the responses again.")
    seal.seal(study, member.actor)
    messages.success(request, "The study is sealed. Lodge its receipt with a registry before rating starts.")
    return redirect("study", study.slug)


@study_view()
def registration(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    document = preregistration.html(study)
    audit.record(study, member.actor, "pre-registration downloaded")
    return attachment(f"{study.slug}-preregistration.html", document, "text/html; charset=utf-8")
