"""The figures of one question. `names` holds each condition's label."""

from functools import partial
from typing import Any

from analysis.number_text import percent, significant
from analysis.report.document import Figure
from analysis.report.drawing import ACCENT, CONTRAST, INK, LINE, MUTED

Rows = list[dict[str, Any]]
MAX_BARS = 15


def agreement_figure(key: str, curve: Rows, predictor: str) -> Figure:
    caption = (
        "Judgments in fifths, from the smallest gap between the two scores to the largest. A useful predictor lies "
        "above the dashed line and rises to the right. Bars are 95% intervals."
    )
    return Figure(key, f"How often {predictor} picks the preferred response", partial(_agreement, curve), caption)


def preference_figure(key: str, pooled: Rows, names: dict[str, str]) -> Figure:
    shown = sorted(pooled, key=lambda row: -row["n"])[:MAX_BARS] if len(pooled) > MAX_BARS else pooled
    caption = "Judgments by all raters, with ties in grey."
    if len(pooled) > MAX_BARS:
        caption += f" These are the {MAX_BARS} comparisons with the most judgments."
    return Figure(
        key, "Which condition was preferred", partial(_preference, shown, names), caption, (7, 1 + 0.45 * len(shown))
    )


def ranking_figure(key: str, plain: Rows, adjusted: Rows, names: dict[str, str]) -> Figure:
    caption = "The points a condition is expected to take from the others, a tie as half. Bars are 95% intervals."
    height = 1.3 + len(plain) * (0.45 if len(plain) < 10 else 0.25)
    return Figure(key, "Ranking of the conditions", partial(_ranking, plain, adjusted, names), caption, (7, height))


def _as_percent(axis: Any) -> None:
    axis.set_ticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])


def _agreement(curve: Rows, canvas: Any) -> None:
    axes = canvas.subplots()
    axes.axhline(0.5, color=MUTED, linestyle="--", linewidth=0.9)
    axes.plot([row["share"] for row in curve], "o-", color=ACCENT, markersize=7, linewidth=1.2, clip_on=False)
    for x, row in enumerate(curve):
        if row["ci_low"] is not None:
            axes.vlines(x, row["ci_low"], row["ci_high"], color=ACCENT, alpha=0.35, linewidth=3)
        axes.annotate(percent(row["share"]), (x, row["share"]), (-7, 8), textcoords="offset points", ha="right")
    labels = [f"{significant(r['gap_low'])} to {significant(r['gap_high'])}\nn = {r['n']:,}" for r in curve]
    axes.set_xticks(range(len(curve)), labels, fontsize=8)
    axes.set(xlim=(-0.5, len(curve) - 0.5), ylim=(0, 1), xlabel="Gap between the scores", ylabel="Agreement")
    _as_percent(axes.yaxis)


def _preference(rows: Rows, names: dict[str, str], canvas: Any) -> None:
    axes = canvas.subplots()
    for y, row in enumerate(rows):
        start = 0.0
        for field, colour, ink in (
            ("first_wins", ACCENT, "white"),
            ("ties", LINE, INK),
            ("second_wins", CONTRAST, "white"),
        ):
            width = row[field] / (row["n"] + row["ties"])
            axes.barh(y, width, 0.66, start, color=colour)
            if width > 0.015 * len(f"{row[field]:,} "):
                axes.text(start + width / 2, y, f"{row[field]:,}", color=ink, ha="center", va="center")
            start += width
    opposite = axes.twinx()
    for side, field, colour in ((axes, "first", ACCENT), (opposite, "second", CONTRAST)):
        side.set_yticks(range(len(rows)), [names[row[field]] for row in rows], color=colour)
        side.set(xlim=(0, 1), ylim=(len(rows) - 0.45, -0.55))
        side.tick_params(axis="y", length=0)
        side.spines["left"].set_visible(False)
    _as_percent(axes.xaxis)


def _ranking(plain: Rows, adjusted: Rows, names: dict[str, str], canvas: Any) -> None:
    axes = canvas.subplots()
    axes.axvline(0.5, color=MUTED, linestyle="--", linewidth=0.9)
    place = {row["condition"]: y for y, row in enumerate(plain)}
    series = [(plain, -0.14 if adjusted else 0, ACCENT, "o", "As judged")]
    if adjusted:
        series.append((adjusted, 0.14, CONTRAST, "s", "At equal length and formatting"))
    for rows, offset, colour, marker, label in series:
        heights = [place[row["condition"]] + offset for row in rows]
        axes.plot([row["expected_score"] for row in rows], heights, marker, color=colour, label=label, clip_on=False)
        for y, row in zip(heights, rows, strict=True):
            if row["ci_low"] is not None:
                axes.hlines(y, row["ci_low"], row["ci_high"], color=colour, alpha=0.35, linewidth=3)
    axes.set_yticks(range(len(plain)), [names[name] for name in place])
    axes.set(xlim=(0, 1), ylim=(len(plain) - 0.5, -0.5), xlabel="Expected share of points")
    _as_percent(axes.xaxis)
    if adjusted:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
