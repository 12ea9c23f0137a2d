"""Getting a draft its responses: uploading them, or generating them and watching."""

from functools import partial

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.errors import InputError
from analysis.number_text import counted
from analysis.tables import valid_text
from clinstudy.console import column_choices
from clinstudy.console.pages import TABLES, SeveralFiles, paged, refusals_in, sent, show, study_page, tick
from clinstudy.console.steps import design_problem, generates, untraced
from clinstudy.core.states import DRAFT, require
from clinstudy.models import Member
from clinstudy.queue import dispatch
from clinstudy.queue.kinds import MODEL
from clinstudy.responses import generation, hosted
from clinstudy.responses.importer import import_responses
from clinstudy.responses.response_files import Layout


class UploadForm(forms.Form):
    file = forms.Field(
        label="Responses file",
        widget=SeveralFiles({"accept": TABLES}),
        help_text="Excel, CSV, JSON or Parquet, with any headings. If each model has a file, choose them together.",
    )
    by_person = tick("A person wrote these responses", "The report's Methods will say so. Raters are not told.")
    adopt = tick("Take the study's conditions from this file", "Those that are hosted or have responses stay.")
    replace = tick("Replace cases that have the same id and another prompt", "For a file that corrects an earlier one.")
    start_again = tick(
        "Start again: first remove all cases and responses", "If you uploaded the wrong file. Generated ones go too."
    )


@study_page
def responses(request: HttpRequest, member: Member) -> HttpResponse:
    study, error = member.study, ""
    require(study, DRAFT)
    if request.POST.get("action") == "columns":
        return column_choices.for_responses(request, study)
    if (action := request.POST.get("action")) in ("start", "retry", "cancel"):
        try:
            if action == "cancel":
                generation.cancel(study, member.actor)
            else:
                generation.start(study, member.actor, retry=action == "retry", send_to=request.POST.getlist("send_to"))
            return redirect("generation", study.slug)
        except InputError as refused:
            error = str(refused)
    status = generation.status(study)
    by_model = generates(study)
    problem = design_problem(study) if by_model and not status.active else ""
    form = UploadForm(*sent(request, "upload"), initial={"adopt": not status.done and not by_model})
    if not form.is_bound and not study.cases.exists():
        del form.fields["replace"], form.fields["start_again"]
    if form.is_valid():
        with refusals_in(form):
            given, warn = form.cleaned_data, partial(messages.warning, request)
            options = {name: given[name] for name in ("adopt", "replace", "start_again")}
            reading, condition = column_choices.chosen_reading(request), valid_text(request.POST.get("condition", ""))
            layout = Layout(reading, condition.strip(), given["by_person"])
            count = import_responses(study, given["file"], member.actor, layout=layout, notify=warn, **options)
            names = ", ".join(study.spec.condition_names)
            messages.success(request, f"{counted(count, 'response')} imported. The conditions are {names}.")
            return redirect("study", study.slug)
    return show(
        request,
        member,
        "responses",
        form=form,
        error=error,
        status=status,
        problem=problem,
        destinations=[] if problem or status.active else hosted.destinations(study),
        generates=by_model,
        local=generation.uses_local_models(study.spec),
        untraced=untraced(study),
        missing=status.total - status.done - status.failed,
        page=paged(request, generation.failures(study).only("condition", "error", "case__key")),
        workers=dispatch.live_workers().filter(queue=MODEL),
    )
