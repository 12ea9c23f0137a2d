"""The list of probes, and the page where one is reviewed, validated and registered."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.core.paginator import Page
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from analysis.errors import InputError
from clinstudy.access.decorators import staff_view
from clinstudy.console.pages import attachment, paged, refusals_in, sent, unconfirmed, unknown_action
from clinstudy.console.probe_forms import BuiltInForm, DescribeForm, PairForms, UploadForm, known_models
from clinstudy.models.probes import Probe
from clinstudy.probes import drafts, registry, report
from clinstudy.queue.dispatch import live_workers
from clinstudy.queue.kinds import MODEL
from clinstudy.responses import probe_lookup


@staff_view
def probes(request: HttpRequest) -> HttpResponse:
    models = known_models()
    describe, upload, built_in = (
        form(*sent(request, action), prefix=action, initial={"model": models[0]})
        for form, action in ((DescribeForm, "describe"), (UploadForm, "upload"), (BuiltInForm, "built-in"))
    )
    if describe.is_valid():
        with refusals_in(describe):
            given = describe.cleaned_data
            new = drafts.described(given["name"], given["model"], given["description"], given["kind"])
            drafts.start_writing(new, request.user, given["writer"], given["count"])
            return redirect("probe", new.pk)
    if upload.is_valid():
        with refusals_in(upload):
            new = drafts.from_table(**upload.cleaned_data, notify=partial(messages.warning, request))
            return redirect("probe", drafts.add(new, request.user).pk)
    if built_in.is_valid():
        with refusals_in(built_in):
            return redirect("probe", drafts.start_built_in(**built_in.cleaned_data, owner=request.user).pk)
    page = paged(request, probe_lookup.all_probes())
    context = {"describe": describe, "upload": upload, "built_in": built_in, "models": models, "page": page}
    return render(request, "probes/probes.html", context, status=400 if request.method == "POST" else 200)


@staff_view
def probe(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(Probe.objects.select_related("job"), pk=number)
    page = paged(request, drafts.pairs_of(found))
    action = request.POST.get("action", "")
    error = ""
    # Register is a button of the pairs' form, so that what was typed there comes with it.
    editing = action in ("save", "validate") or (action == "register" and "form-TOTAL_FORMS" in request.POST)
    rows = PairForms(request.POST if editing else None, initial=[pair._asdict() for pair in page])
    mine = drafts.may_change(found, request.user)
    if request.method == "POST":
        drafts.require_maker(found, request.user)
        try:
            if editing or action == "register":  # These act on the pairs that the page showed.
                seen = request.POST.get("revision", "")
                found.revision = int(seen) if seen.isdecimal() and len(seen) < 10 else -1
            if editing:
                _save(found, page, rows)
            if editing and action == "register" and not found.validation:
                messages.warning(request, "Your edits are saved. Validate the changed pairs, and then register them.")
                return redirect(request.get_full_path())
            return _act(request, found, action)
        except InputError as refusal:
            if not editing:
                raise
            error = str(refusal)
    context = {
        "probe": found,
        "page": page,
        "rows": rows,
        "error": error,
        "mine": mine,
        "editable": bool(error) or (mine and found.state == Probe.State.DRAFT and not found.busy),
        "headings": report.HEADINGS,
        "sections": report.sections(found),
        "workers": live_workers().filter(queue=MODEL),
    }
    return render(request, "probes/probe.html", context, status=400 if error else 200)


def _save(probe: Probe, page: Page, rows: Any) -> None:
    if not rows.is_valid():
        raise InputError("Nothing was saved. See the marked pairs.")
    typed = [row.cleaned_data.get("pair") for row in rows if not row.cleaned_data.get("DELETE")]
    pairs = drafts.pairs_of(probe)
    start = max(0, page.start_index() - 1)
    pairs[start : page.end_index()] = filter(None, typed)
    drafts.set_pairs(probe, pairs)


def _act(request: HttpRequest, probe: Probe, action: str) -> HttpResponse:
    match action:
        case "save":
            messages.success(request, "The pairs are saved.")
            return redirect(request.get_full_path())
        case "validate":
            drafts.start_validating(probe, request.user)
        case "write":
            asked = probe.job.params if probe.job else {}
            drafts.start_writing(
                probe, request.user, **{key: asked[key] for key in ("writer", "count") if key in asked}
            )
        case "cancel":
            drafts.cancel(probe)
        case "register":
            registry.register(probe)
        case "retire":
            registry.retire(probe)
        case "delete":
            question, consequence = f"Delete the draft “{probe.name}”?", "Its pairs are lost for good."
            if page := unconfirmed(request, question, consequence, "Delete the draft", request.path):
                return page
            drafts.delete(probe)
            return redirect("probes")
        case _:
            raise unknown_action()
    return redirect("probe", probe.pk)


@staff_view
def pairs_table(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(Probe, pk=number)
    return attachment(f"{found.name}-pairs.csv", drafts.pairs_table(found), "text/csv")
