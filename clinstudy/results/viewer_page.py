"""The trace viewer's page: `viewer.pair_view`, turned into shades and rows."""

from typing import Any

import numpy as np
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from numpy.typing import NDArray

from analysis.report.numbers import significant
from analysis.scores import DOMINANCE, LOGPROB, PROBE_PREFIX
from clinstudy.access.decorators import study_view
from clinstudy.models import Member
from clinstudy.results import viewer
from clinstudy.results.shading import STEPS, levels, scale, shade
from clinstudy.results.viewer import FEATURE_PREFIX, Json
from clinstudy.results.views import once_unsealed

CASES_LISTED = 500  # on each side of the one shown


@study_view()
@once_unsealed
def traces(request: HttpRequest, member: Member) -> HttpResponse:
    cases = viewer.viewer_cases(member.study)
    try:
        pair = viewer.pair_view(member.study, request.GET.get("case") or cases[0]["case"], request.GET.get("pair"))
    except viewer.NotInStudy as error:
        raise Http404 from error
    index = [case["case"] for case in cases].index(pair["case"])
    traced = [response["trace"] for response in pair["responses"] if response["trace"]]
    known = list(dict.fromkeys(name for trace in traced for name in trace["series"]))
    series = request.GET["shade"] if request.GET.get("shade") in known else next(iter(known), "")
    offered = [name for name in known if name == series or not name.startswith(FEATURE_PREFIX)]
    context = {
        "study": member.study,
        "member": member,
        "pair": pair,
        "cases": cases[max(0, index - CASES_LISTED) : index + CASES_LISTED],
        "previous": cases[index - 1] if index else None,
        "next": cases[index + 1] if index + 1 < len(cases) else None,
        "comparisons": list(viewer.comparisons(member.study)),
        "series": series,
        "offered": {name: _series_title(name, pair["target"]) for name in offered},
        "predictions": _predictions(pair),
        "maps": _maps(pair),
        "simulated": member.study.raters.filter(simulated=True).exists(),
    }
    return render(request, "results/traces.html", context | _shaded(pair, series))


def _series_title(name: str, target: str) -> str:
    if name.startswith(FEATURE_PREFIX):
        _, layer, feature = name.split(".")
        return f"Feature {feature} of layer {layer}"
    titles = {DOMINANCE: f"Dominance of {target}", LOGPROB: "Log-probability"}
    return titles.get(name, f"Probe: {name.removeprefix(PROBE_PREFIX)}")


def _shaded(pair: Json, series: str) -> Json:
    """One scale for both responses. It is centred on their mean, since a projection's zero is arbitrary."""
    values = [(response["trace"] or {"series": {}})["series"].get(series, []) for response in pair["responses"]]
    both, is_feature = np.concatenate(values), series.startswith(FEATURE_PREFIX)
    middle = float(both.mean()) if len(both) and not is_feature else 0.0
    limit = scale(both, middle)
    sides = []
    for response, own in zip(pair["responses"], values, strict=True):
        marks = [(each["start"], each["end"], f"{each['tag']}, by {each['rater']}") for each in response["passages"]]
        offsets = response["trace"]["offsets"] if own else []
        pieces = shade(response["text"], offsets, own, limit, middle=middle, marks=marks)
        sides.append(response | {"pieces": pieces, "unshaded": bool(response["trace"] and not own)})
    legend = {
        "levels": range(0 if is_feature else -STEPS, STEPS + 1),
        "low": significant(0 if is_feature else middle - limit),
        "high": significant(middle + limit),
        "middle": None if is_feature else significant(middle),
    }
    return {"sides": sides, "legend": legend if len(both) else None}


def _predictions(pair: Json) -> list[Json]:
    first, second = pair["responses"]
    return [
        {
            "predictor": name,
            "scores": [significant(response["scores"][name]) for response in (first, second)],
            "gap": significant(gap),
            "predicted": (first if gap > 0 else second)["condition"] if gap else "no prediction",
        }
        for name, gap in pair["gaps"].items()
    ]


def _maps(pair: Json) -> list[Json]:
    mapped = [response for response in pair["responses"] if response["trace"] and response["trace"]["labels"]]
    maps = [_map(each["condition"], np.array(each["trace"]["map"]), each["trace"]) for each in mapped]
    if len(mapped) == 2 and mapped[0]["model"] == mapped[1]["model"]:
        first, second = mapped
        difference = np.subtract(first["trace"]["map"], second["trace"]["map"])
        maps.insert(0, _map(f"{first['condition']} minus {second['condition']}", difference, first["trace"]))
    return maps


def _map(title: str, values: NDArray, trace: Json) -> dict[str, Any]:
    """Each layer has its own scale, because states grow with depth and the last layers would hide the rest."""
    largest = np.abs(values).max(axis=0)
    shades = levels(values / np.where(largest > 0, largest, 1), 1)
    rows = {
        label: [(level, significant(value)) for level, value in zip(own.tolist(), row.tolist(), strict=True)]
        for label, own, row in zip(trace["labels"], shades, values, strict=True)
    }
    return {"title": title, "rows": list(rows.items()), "layers": range(values.shape[1]), "peak": trace["peak_layer"]}
