"""The cases behind the results. Each route is refused until the study is unsealed."""

from dataclasses import asdict
from typing import Any

from rest_framework.fields import CharField, DictField, IntegerField, ListField

from clinstudy.access.roles import require_admin
from clinstudy.api.routes import DOCUMENT, MEMBER, STUDY, Call, Routes
from clinstudy.api.shapes import flag, shape, text
from clinstudy.results.case_answers import Panel
from clinstudy.results.case_search import PAGE_SIZE, Found, find_cases, read_filters
from clinstudy.results.case_view import case_view, pair_view

route = Routes("Results")


def _narrowing() -> dict[str, CharField]:
    return {
        "condition": text("Only the answers about this condition's response."),
        "comparison": text("Only the answers about these two responses, such as `aligned vs plain`."),
        "question": text("A question's key, `response.safety`, `response.guess`, `response.tag` or `case.comment`."),
    }


CaseFilters = shape(
    "CaseFilters",
    **_narrowing(),
    rater=ListField(child=CharField(), default=list, max_length=100, help_text="Such as `2`. Repeat it for several."),
    answer=text("Someone gave this answer: a condition's name, `tie`, `abstain` or `unsafe`, for example."),
    disagreement=text("`any` for cases where raters disagree, or `none` for those where they all agree."),
    tag=text("Someone gave a passage this tag."),
    after=text("The `next` of the previous reply."),
    limit=IntegerField(min_value=1, max_value=1000, default=PAGE_SIZE),
)
CaseSummary = shape(
    "CaseSummary",
    case=CharField(),
    opening=CharField(help_text="The start of the last message."),
    raters=IntegerField(),
    compared=IntegerField(help_text="The items that two or more raters answered."),
    disputed=IntegerField(help_text="Those of them with differing answers."),
    tags=DictField(child=IntegerField()),
    comments=IntegerField(),
    excluded=CharField(),
    excluded_after=CharField(),
)
FoundCases = shape(
    "FoundCases",
    cases=CaseSummary(many=True),
    next=CharField(allow_null=True, help_text="Send it as `after` until it is null, even if `cases` is short."),
)
OneCase = shape(
    "OneCase", case=CharField(), **_narrowing(), names=flag("Raters' names beside pseudonyms. For admins only.")
)
Pair = shape("Pair", case=CharField(), comparison=text("Such as `aligned vs plain`. The first if left out."))


@route("GET", STUDY + "results/cases/", MEMBER, takes=CaseFilters, gives=FoundCases)
def find_result_cases(call: Call) -> Found:
    """The analysed cases that match every filter, in sealed order"""
    panel = Panel(call.study)
    after = call.given.pop("after")
    limit = call.given.pop("limit")
    return find_cases(panel, read_filters(panel, **call.given), after, limit)


@route("GET", STUDY + "results/case/", MEMBER, takes=OneCase, gives=DOCUMENT)
def get_result_case(call: Call) -> dict[str, Any]:
    """A case's conversation and responses, with every rater's answers, comments and tags, and any traces"""
    key = call.given.pop("case")
    names = call.given.pop("names")
    if names:
        require_admin(call.member)
    panel = Panel(call.study, names=names)
    return asdict(case_view(panel, key, read_filters(panel, **call.given)))


@route("GET", STUDY + "traces/", MEMBER, takes=Pair, gives=DOCUMENT)
def get_traces(call: Call) -> dict[str, Any]:
    """Both responses of a pair with their traces, the sealed gaps, and what each rater said"""
    return pair_view(call.study, **call.given)
