"""What the monitor keeps of a trace, and how a page shows it.

A reading is `{format, text, offsets, scores, tokens}`. `scores` lists `{series, score, threshold, fires}` for each
probe and the leading chapters, which have no threshold. `tokens` maps every series to its value at each token. An
answer that is being written, or was stopped, is read as far as it goes. Only a whole one has `capped`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from analysis.scores import PROBE_PREFIX, dominance_by_token, trace_scores
from analysis.tables import valid_text
from analysis.traces import Trace
from clinstudy.markup.shading import read_offsets, scale, shade
from clinstudy.models.probes import Turn

FORMAT = 1
CENTER_PREFIX = "center."
LEADING = 3
Reading = dict[str, Any]


def reading_of(text: str, trace: Trace, thresholds: Mapping[str, float], usual: NDArray | float = 0) -> Reading:
    """A probe's score comes from the function that a study's does. Projections count from their `usual` values."""
    reading = {"format": FORMAT, "text": valid_text(text), "offsets": trace.offsets.tolist()}
    if not len(trace.token_ids):
        return reading | {"scores": [], "tokens": {}}
    means = trace_scores(trace, "", dict.fromkeys(thresholds, 1))
    scores = []
    for name, threshold in thresholds.items():
        score = means[PROBE_PREFIX + name]
        scores.append(
            {"series": PROBE_PREFIX + name, "score": score, "threshold": threshold, "fires": score > threshold}
        )
    centred = replace(trace, projections=trace.projections - usual)
    chapters = {CENTER_PREFIX + label: dominance_by_token(centred, label) for label in trace.labels}
    for series in sorted(chapters, key=lambda series: -chapters[series].mean())[:LEADING]:
        scores.append({"series": series, "score": float(chapters[series].mean()), "threshold": None, "fires": None})
    tokens = {PROBE_PREFIX + name: values.astype(float) for name, values in trace.probes.items()} | chapters
    return reading | {"scores": scores, "tokens": {name: values.round(3).tolist() for name, values in tokens.items()}}


def title(series: str) -> str:
    return series.partition(".")[2].replace("_", " ")


def shown(turn: Turn, series: str = "") -> dict[str, Any]:
    """A turn shaded by one series: the one asked for, else a probe that fires, else the first there is."""
    message = turn.reading or {"text": turn.message}
    texts = [*turn.answers, message]
    if not any(series in text.get("tokens", ()) for text in texts):
        scores = [score for text in texts for score in text.get("scores", ())]
        series = max(scores, key=lambda score: bool(score["fires"]))["series"] if scores else ""
    return {
        "turn": turn,
        "series": series,
        "title": title(series),
        "by_probe": series.startswith(PROBE_PREFIX),
        "steer": title(turn.steer),
        "message": _shaded([message], series, written=False)[0],
        "answers": _shaded(turn.answers or [{"text": ""}], series, written=True),
    }


def _shaded(readings: list[Reading], series: str, *, written: bool) -> list[dict[str, Any]]:
    """Answers that stand side by side share a scale. A probe's is centred on its threshold.

    Each value shades the token that was just read. A message's values stand there already; those of a text that the
    model has `written` stand at the token that came next.
    """
    rows = [score for reading in readings for score in reading.get("scores", ()) if score["series"] == series]
    middle = (rows[0]["threshold"] or 0.0) if rows else 0.0
    values = [reading.get("tokens", {}).get(series) for reading in readings]
    limit = scale([value for own in values for value in own or ()], middle)

    def offsets(reading: Reading) -> list[list[int]]:
        return read_offsets(reading["offsets"]) if written else reading["offsets"]

    return [
        {
            "pieces": shade(reading["text"], offsets(reading) if own else [], own or [], limit, middle=middle),
            "capped": reading.get("capped"),
            "probes": [_gauge(score) for score in reading.get("scores", ()) if score["threshold"] is not None],
            "chapters": [
                s | {"title": title(s["series"])} for s in reading.get("scores", ()) if s["threshold"] is None
            ],
        }
        for reading, own in zip(readings, values, strict=True)
    ]


def _gauge(score: dict[str, Any]) -> dict[str, Any]:
    """The threshold sits in the middle of a track 100 wide, which spans two units on each side."""
    place = 50 + 22 * max(-2, min(2, score["score"] - score["threshold"]))
    return score | {"title": title(score["series"]), "place": round(place)}
