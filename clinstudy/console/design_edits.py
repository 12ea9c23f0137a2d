"""What the pages that change a draft's design share."""

import json

from django.contrib import messages
from django.http import HttpRequest

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.spec import Spec
from clinstudy.lifecycle.seal import provisional_plan
from clinstudy.models import Member, Study
from clinstudy.studies import drafts
from clinstudy.studies.model_names import check_models


def seen(request: HttpRequest, shown: object) -> str:
    """For the hidden field `seen`. It stands for the settings that a page was first shown with."""
    return request.POST.get("seen") or _digest(shown)


def refuse_if_stale(request: HttpRequest, shown: object) -> None:
    """An old page would put back the old value of everything on it."""
    if seen(request, shown) != _digest(shown):
        raise InputError(
            "Not saved: this part of the design was changed after you opened the page."
            " Copy what you need from here, and open it again."
        )


def _digest(shown: object) -> str:
    return sha256(json.dumps(shown, sort_keys=True))[:16]


def primary_question(study: Study) -> str | None:
    try:
        return provisional_plan(study).primary.question
    except InputError:
        return study.spec.plan.primary.question


def save(
    request: HttpRequest, member: Member, spec: Spec, *, discard: bool = False, renamed: drafts.Renamed = None
) -> None:
    """Also says what else followed from the change."""
    study, before, primary = member.study, member.study.spec, primary_question(member.study)
    check_models(spec, before)
    drafts.update_spec(study, spec, member.actor, discard=discard, renamed=renamed)
    messages.success(request, "The design was saved.")
    if spec.cohort != before.cohort and study.cases.exists():
        messages.warning(
            request,
            "The cases already added were screened by the earlier rules. To screen them by these, remove all cases"
            " under Cases, and add the files again.",
        )
    if spec.questions != before.questions:
        if before.rating.pairs != "all" and spec.rating.pairs == "all":
            messages.warning(request, "The design no longer has a reference or a sample of pairs.")
        if study.spec.instructions != before.instructions:
            messages.info(request, "The instructions to raters changed with the questions.")
        if (now := primary_question(study)) and primary and now != primary:
            messages.warning(request, f"The primary outcome is now “{now}”. The analysis plan can name another.")
