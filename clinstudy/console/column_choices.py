"""The part of an upload form that shows a file's first rows, and asks which column is which.

The page sends the chosen file for this, and again to import it, so nothing is kept in between.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from analysis.errors import InputError
from analysis.tables import Reading, sheet_names
from analysis.tables.header import OTHER_NAMES, Column, Wanted, likely_headings
from analysis.tables.preview import Preview, preview
from clinstudy.models import Study
from clinstudy.responses import origin_columns
from clinstudy.responses.logs import is_log
from clinstudy.responses.response_files import PER_MODEL
from clinstudy.studies import healthbench


class Asked(NamedTuple):
    column: Column
    label: str
    without: str = "None"  # what it means to choose no column


class Option(NamedTuple):
    value: str  # OURS=THEIRS, or empty for what would happen anyway
    label: str
    selected: bool


class Choice(NamedTuple):
    column: str
    label: str
    options: list[Option]


_NO_ID = "None: tell cases by their prompts"
_SOURCE = Asked("source", "Source document")
RESPONSES = (
    Asked("case", "Case id", _NO_ID),
    Asked("prompt", "Prompt"),
    Asked("response", "Response"),
    Asked("condition", "Condition", "None: it is named below"),
)
RESPONSES_FURTHER = (Asked("score", "Score"), _SOURCE, *(Asked(*pair) for pair in origin_columns.LABELS.items()))
CASES = (
    Asked(healthbench.KEY, "Case id", _NO_ID),
    Asked(healthbench.PROMPT, "Prompt"),
    Asked(healthbench.RUBRIC, "Rubric"),
    _SOURCE,
)
_LIKELY = [name for column in ("case", "prompt", "condition", "response") for name in (column, *OTHER_NAMES[column])]


def chosen_reading(request: HttpRequest) -> Reading:
    return Reading.from_options(filter(None, request.POST.getlist("column")), request.POST.get("sheet", ""))


def for_cases(request: HttpRequest) -> HttpResponse:
    context, shown = _first_rows(request, request.FILES.getlist("files"))
    if shown:
        context["choices"] = _choices(CASES, shown)
    return render(request, "console/column_choices.html", context)


def for_responses(request: HttpRequest, study: Study) -> HttpResponse:
    files = request.FILES.getlist("file")
    with suppress(InputError):  # the first rows will say what is wrong
        if any(map(is_log, files)):
            return HttpResponse("<p>This is a batch file or a log, so there are no columns to choose.</p>")
    context, shown = _first_rows(request, files)
    if shown:
        choices = _choices([*RESPONSES, *RESPONSES_FURTHER], shown)
        taken = {choice.column: each.label for choice in choices for each in choice.options[1:] if each.selected}
        wide = "response" not in taken and "condition" not in taken
        unhosted = [each.name for each in study.spec.conditions if not each.hosted]
        unnamed = "condition" not in taken and not wide and len(files) == 1
        context |= {
            "choices": choices[: len(RESPONSES)],
            "further": choices[len(RESPONSES) :],
            "wide": wide,
            "per_model": [
                Option(f"{PER_MODEL}{heading.replace('=', ' ')}={heading}", heading, wide)
                for heading in shown.headings
                if heading not in taken.values() or heading == taken.get("response")
            ],
            "conditions": unhosted,
            "condition": unhosted[0] if unnamed and len(unhosted) == 1 else "",
        }
    return render(request, "console/column_choices.html", context)


def _first_rows(request: HttpRequest, files: Sequence[Any]) -> tuple[dict[str, Any], Preview | None]:
    """Of the first file. A workbook opens at the sheet that was chosen, or else at the likeliest."""
    context: dict[str, Any] = {"files": files}
    if not files:
        return context, None
    try:
        sheets = context["sheets"] = sheet_names(files[0])
        sheet = context["sheet"] = request.POST.get("sheet") or _likeliest_sheet(files[0], sheets)
        shown = context["shown"] = preview(files[0], _LIKELY, Reading(sheet=sheet))
    except InputError as refusal:
        return context | {"refusal": str(refusal)}, None
    return context, shown


def _likeliest_sheet(file: Any, sheets: list[str]) -> str:
    def known_columns(sheet: str) -> int:
        try:
            return len(likely_headings(OTHER_NAMES, preview(file, _LIKELY, Reading(sheet=sheet)).headings))
        except InputError:
            return -1

    return max(sheets[:10], key=known_columns) if len(sheets) > 1 else ""


def _choices(asked: Sequence[Asked], shown: Preview) -> list[Choice]:
    wanted = Wanted([], [each.column for each in asked], [])
    own = {column: shown.headings[place] for column, place in wanted.positions(shown.headings, "The file").items()}
    others = [heading for heading in shown.headings if heading not in own.values()]
    likely = own | likely_headings([column for column in wanted.optional if column not in own], others)
    choices = []
    for column, each in zip(wanted.optional, asked, strict=True):
        options = [Option(f"{column}=" if column in own else "", each.without, column not in likely)]
        for heading in (*shown.headings, *shown.nested):
            value = "" if heading == own.get(column) else f"{column}={heading}"
            options.append(Option(value, heading, heading == likely.get(column)))
        choices.append(Choice(column, each.label, options))
    return choices
