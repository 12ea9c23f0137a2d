"""The Cases page of an unsealed study: a filtered list, or one case."""

from collections import defaultdict

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from clinstudy.access.decorators import study_view
from clinstudy.access.roles import require_admin
from clinstudy.console import case_shading
from clinstudy.console.pages import show
from clinstudy.console.results import once_unsealed
from clinstudy.models import Member
from clinstudy.results.case_answers import Panel
from clinstudy.results.case_search import Filters, NotInStudy, filter_options, find_cases, read_filters
from clinstudy.results.case_view import AnswerView, ItemView, case_view
from clinstudy.results.trace_view import Json


@study_view()
@once_unsealed
def cases(request: HttpRequest, member: Member) -> HttpResponse:
    names = request.GET.get("names") == "1"
    if names:
        require_admin(member)
    panel = Panel(member.study, names=names)
    given = {name: request.GET.get(name, "") for name in filter_options(member.study)}
    shared: Json = {"names": names, "simulated": any(rater.simulated for rater in panel.raters.values())}
    try:
        filters = read_filters(panel, request.GET.getlist("rater"), **given)
        shared["filtered"] = filters != Filters()
        if key := request.GET.get("case"):
            return show(request, member, "result_cases/case", **shared, **_case(request, panel, filters, key))
        found = find_cases(panel, filters, request.GET.get("after", ""))
    except NotInStudy as error:
        pickers = _pickers(panel, given, ())
        return show(request, member, "result_cases/list", **shared, pickers=pickers, error=error, status_code=404)
    pickers = _pickers(panel, given, filters.raters)
    return show(request, member, "result_cases/list", **shared, pickers=pickers, found=found)


@study_view()
@once_unsealed
def traces(request: HttpRequest, member: Member) -> HttpResponse:
    """Where bookmarks of the trace viewer lead."""
    query = request.GET.copy()
    if "pair" in query:
        query.setlist("comparison", query.getlist("pair"))
        del query["pair"]
    return redirect(f"{reverse('result-cases', args=[member.study.slug])}?{query.urlencode()}")


def _pickers(panel: Panel, given: dict[str, str], raters: tuple[int, ...]) -> list[Json]:
    pickers: list[Json] = [
        {"name": name, "label": name.capitalize(), "options": list(options.items()), "chosen": given[name]}
        for name, options in filter_options(panel.study).items()
        if options
    ]
    for place, number in enumerate([*raters, None]):  # always one more, to add a rater
        label = "And rater" if place else "Rater"
        pickers.append({"name": "rater", "label": label, "options": list(panel.labels.items()), "chosen": number})
    return pickers


def _case(request: HttpRequest, panel: Panel, filters: Filters, key: str) -> Json:
    case = case_view(panel, key, filters)
    return {
        "case": case,
        "narrowed": bool(filters.condition or filters.comparison or filters.question),
        "previous": find_cases(panel, filters, key, 1, backwards=True),
        "next": find_cases(panel, filters, key, 1),
        "items": [(item, _by_value(item)) for item in case.items],
        "sources": case_shading.marked_sources(case),
        "comments": [(comment, case.letters.get(comment.rater, {})) for comment in case.comments],
        "predictions": case_shading.predictions(case),
        "maps": case_shading.maps(case.responses),
        **case_shading.shading(case, request.GET.get("shade", "")),
    }


def _by_value(item: ItemView) -> list[tuple[str, list[AnswerView]]]:
    """The commonest answer first."""
    groups = defaultdict(list)
    for answer in item.answers:
        groups[answer.value].append(answer)
    return sorted(groups.items(), key=lambda group: -len(group[1]))
