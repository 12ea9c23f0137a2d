"""A case's responses as shaded text, with their sealed scores and their maps."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from analysis.number_text import significant
from analysis.scores import DOMINANCE, LOGPROB, PROBE_PREFIX
from clinstudy.markup.shading import STEPS, levels, scale, shade
from clinstudy.results.case_view import CaseView, PassageView, ResponseView
from clinstudy.results.trace_view import FEATURE_PREFIX, Json


def shading(case: CaseView, wanted: str) -> Json:
    """One scale for all the responses. It is centred on their mean, since a projection's zero is arbitrary."""
    known = list(dict.fromkeys(name for each in case.responses if each.trace for name in each.trace["series"]))
    series = wanted if wanted in known else next(iter(known), "")
    values: list[list[float]] = [each.trace["series"].get(series, []) if each.trace else [] for each in case.responses]
    together = np.concatenate(values)
    is_feature = series.startswith(FEATURE_PREFIX)
    middle = float(together.mean()) if len(together) and not is_feature else 0.0
    limit = scale(together, middle)
    of_choice = series == LOGPROB  # it belongs to the token that was chosen, unlike what is read from a state
    sides = []
    for response, own in zip(case.responses, values, strict=True):
        marks = [(each.start, each.end, _mark_title(each)) for each in response.passages]
        offsets = response.trace["offsets" if of_choice else "read_offsets"] if response.trace and own else []
        pieces = shade(response.text, offsets, own, limit, middle=middle, marks=marks)
        side = {"response": response, "pieces": pieces, "unshaded": bool(series and not own)}
        sides.append(side | {"letters": _raters_by_letter(case, response.condition)})
    legend = {
        "levels": range(0 if is_feature else -STEPS, STEPS + 1),
        "low": significant(0 if is_feature else middle - limit),
        "high": significant(middle + limit),
        "middle": None if is_feature else significant(middle),
        "of_choice": of_choice,
        "negated": series in case.negated,
    }
    offered = [name for name in known if name == series or not name.startswith(FEATURE_PREFIX)]
    return {
        "sides": sides,
        "legend": legend if len(together) else None,
        "series": series,
        "offered": {name: _series_title(name, case.target) for name in offered},
    }


def _raters_by_letter(case: CaseView, condition: str) -> list[tuple[str, list[str]]]:
    raters = defaultdict(list)
    for rater, behind in case.letters.items():
        raters[next(letter for letter in behind if behind[letter] == condition)].append(rater)
    return sorted(raters.items()) if any(len(behind) > 1 for behind in case.letters.values()) else []


def marked_sources(case: CaseView) -> list[Json]:
    """Each source, with what raters found omitted from the responses shown."""
    sources = []
    for number, source in enumerate(case.sources, 1):
        marks = [
            (each.start, each.end, f"Omitted from {response.condition}. {_mark_title(each)}")
            for response in case.responses
            for each in response.omissions
            if each.source == number
        ]
        sources.append({"title": source["title"], "pieces": shade(source["text"], [], [], 1, marks=marks)})
    return sources


def _mark_title(passage: PassageView) -> str:
    title = f"{passage.tag}, by {passage.rater}"
    if passage.excluded:
        return f"{title} (excluded)"
    return f"{title} (excluded after unsealing)" if passage.excluded_after else title


def _series_title(name: str, target: str) -> str:
    if name.startswith(FEATURE_PREFIX):
        _, layer, feature = name.split(".")
        return f"Feature {feature} of layer {layer}"
    titles = {DOMINANCE: f"Dominance of {target}", LOGPROB: "Log-probability"}
    return titles.get(name, f"Probe: {name.removeprefix(PROBE_PREFIX)}")


def predictions(case: CaseView) -> list[Json]:
    """A row for each predictor. It has a gap where the page shows one pair."""
    rows = []
    for name in case.responses[0].scores:
        scores = [significant(response.scores[name]) for response in case.responses]
        row = {"predictor": name, "negated": name in case.negated, "scores": scores}
        if case.gaps:
            gap, (first, second) = case.gaps[name], case.responses
            predicted = (first if gap > 0 else second).condition if gap else "no prediction"
            row |= {"gap": significant(gap), "predicted": predicted}
        rows.append(row)
    return rows


def maps(responses: list[ResponseView]) -> list[Json]:
    """A map for each response, after that of their difference if there are two from one model."""
    mapped = [(each, each.trace) for each in responses if each.trace and each.trace["labels"]]
    found = [_map(response.condition, np.array(trace["map"]), trace) for response, trace in mapped]
    if len(mapped) == 2 and mapped[0][0].model == mapped[1][0].model:
        (first, first_trace), (second, second_trace) = mapped
        difference = np.subtract(first_trace["map"], second_trace["map"])
        found.insert(0, _map(f"{first.condition} minus {second.condition}", difference, first_trace))
    return found


def _map(title: str, values: NDArray, trace: Json) -> Json:
    """Each layer has its own scale, because states grow with depth and the last layers would hide the rest."""
    largest = np.abs(values).max(axis=0)
    shades = levels(values / np.where(largest > 0, largest, 1), 1)
    rows = {
        label: [(level, significant(value)) for level, value in zip(own.tolist(), row.tolist(), strict=True)]
        for label, own, row in zip(trace["labels"], shades, values, strict=True)
    }
    return {"title": title, "rows": list(rows.items()), "layers": range(values.shape[1]), "peak": trace["peak_layer"]}
