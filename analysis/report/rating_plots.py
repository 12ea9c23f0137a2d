"""Figures of ratings: stacked bars for distributions, and points with intervals for means and shares."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from analysis.number_text import decimal
from analysis.report.document import Figure
from analysis.report.drawing import ACCENT, CONTRAST, INK, LINE
from analysis.report.labels import short_names

Row = dict[str, Any]
MAX_ROWS = 36  # in one figure
MAX_FIGURES = 60
PALE = "#efede6"
OPTION_COLOURS = (ACCENT, "#e0a458", "#5b5f97", "#9ccbc4", CONTRAST, "#c9c4e6", "#3f7d3a", "#e8b4b8", "#7a2f4f", LINE)
HATCHES = ("", "//", "..", "xx", "\\\\")  # for options beyond the colours


class Bar(NamedTuple):
    heading: str
    name: str
    rows: list[Row]  # one for each answer
    mean: float | None


class Point(NamedTuple):
    heading: str
    name: str
    value: float | None
    low: float | None
    high: float | None


def rating_figures(results: Row) -> list[Figure]:
    """Keys name files, so they hold numbers and never a user's text."""
    types = {row["question"]: row["type"] for row in results["rated_questions"]}
    return [*_distribution_figures(results, types), *_mean_figures(results, types)][:MAX_FIGURES]


def _distribution_figures(results: Row, types: dict[str, str]) -> Iterator[Figure]:
    """Questions with the same answers share a figure."""
    means = {(row["question"], row["condition"]): row["mean"] for row in results["scales"]}
    means |= {(row["question"], row["comparison"]): row["estimate"] for row in results["differences"]}
    by_bar = defaultdict(list)
    for row in results["distributions"]:
        if types.get(row["question"]) != "multiple choice" and row["n"]:
            by_bar[row["question"], row.get("comparison") or row["condition"]].append(row)
    alike = defaultdict(list)
    for (question, name), rows in by_bar.items():
        answers = tuple(f"{row['answer']} {row['label']}".strip() for row in rows)
        alike[types.get(question) != "choice", answers].append(Bar(question, name, rows, means.get((question, name))))
    pages = [(*kind, page) for kind, bars in alike.items() for page in _pages(bars)]
    for number, (ordered, answers, bars) in enumerate(pages, 1):
        caption = "Each answer's share of the ratings, in per cent."
        if "comparison" in bars[0].rows[0]:
            caption += " A positive strength favours the condition that is named first."
        legend_rows = -(-len(answers) // _legend_columns(answers))
        size = (7, _height(bars) + 0.22 * legend_rows)
        draw = partial(_stacked, bars, answers, ordered)
        yield Figure(f"distribution{number}", f"Answers to {_questions(bars)}", draw, caption, size)


def _mean_figures(results: Row, types: dict[str, str]) -> Iterator[Figure]:
    """Scales have their means beside their bars."""
    for number, (question, kind) in enumerate(types.items(), 1):
        if kind == "multiple choice":
            axis, rows = "Share of ratings that chose it", _of(results["distributions"], question)
            points = [_point(row["answer"], row, "share") for row in rows]
        elif kind in ("rubric", "number"):
            axis, parts = "Rubric score" if kind == "rubric" else "Mean", _of(results["rubric_scores"], question)
            points = [_point("All cases", row, "mean") for row in _of(results["scales"], question)]
            points += [_point(f"{row['by'].title()}: {row['level'].replace('_', ' ')}", row, "mean") for row in parts]
        else:
            continue
        yield from point_figures(f"means{number}", f"{axis}, on “{question}”", points, axis, is_share=kind != "number")


def point_figures(key: str, title: str, points: list[Point], axis: str, *, is_share: bool) -> Iterator[Figure]:
    for page, shown in enumerate(_pages(points), 1):
        draw = partial(_points, shown, axis, is_share)
        yield Figure(f"{key}_{page}", title, draw, "Lines are 95% intervals.", (7, _height(shown) + 0.1))


def _of(rows: list[Row], question: str) -> list[Row]:
    return [row for row in rows if row["question"] == question]


def _point(heading: str, row: Row, field: str) -> Point:
    return Point(heading, row["condition"], row[field], row["ci_low"], row["ci_high"])


def _pages(rows: list[Any]) -> list[list[Any]]:
    """Rows under one heading stay together, unless they alone fill a figure."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.heading].append(row)
    pages: list[list[Any]] = []
    for group in groups.values():
        if pages and len(pages[-1]) + len(group) <= MAX_ROWS:
            pages[-1] += group
        else:
            pages += [group[start : start + MAX_ROWS] for start in range(0, len(group), MAX_ROWS)]
    return pages


def _questions(bars: list[Bar]) -> str:
    names = [f"“{name}”" for name in dict.fromkeys(bar.heading for bar in bars)]
    return ", ".join(names) if len(names) <= 4 else f"{len(names)} questions"


def _labels(rows: list[Any]) -> list[tuple[str, Any]]:
    """The lines of a figure from the top, each with its row. A heading has none, unless it names a single row."""
    headings = short_names((row.heading for row in rows), 34)
    names = short_names((row.name for row in rows), 34)
    if list(names) == [""]:
        return [(headings[row.heading], row) for row in rows]
    lines: list[tuple[str, Any]] = []
    for number, row in enumerate(rows):
        if len(headings) > 1 and (number == 0 or row.heading != rows[number - 1].heading):
            lines.append((headings[row.heading], None))
        lines.append((names[row.name] or "the case", row))
    return lines


def _height(rows: list[Any]) -> float:
    return 0.65 + 0.26 * len(_labels(rows))


def _lines(axes: Any, rows: list[Any]) -> list[tuple[int, Any]]:
    """Labels the upright axis, and gives each row with its height."""
    lines = _labels(rows)
    axes.set_yticks(range(len(lines)), [label for label, _ in lines])
    for tick, (_, row) in zip(axes.get_yticklabels(), lines, strict=True):
        tick.set_fontweight("normal" if row else "bold")
    axes.set_ylim(len(lines) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return [(y, row) for y, (_, row) in enumerate(lines) if row]


def _legend_columns(answers: tuple[str, ...]) -> int:
    return min(len(answers), 84 // (min(max(map(len, answers)), 36) + 6))


def _colours(count: int, ordered: bool) -> list[Any]:
    from matplotlib.colors import LinearSegmentedColormap, to_rgb

    if not ordered:
        return [to_rgb(OPTION_COLOURS[number % len(OPTION_COLOURS)]) for number in range(count)]
    shades = LinearSegmentedColormap.from_list("scale", [CONTRAST, PALE, ACCENT])
    return [shades(number / max(count - 1, 1))[:3] for number in range(count)]


def _stacked(bars: list[Bar], answers: tuple[str, ...], ordered: bool, canvas: Any) -> None:
    axes = canvas.subplots()
    lines, handles = _lines(axes, bars), []
    starts = [0.0] * len(lines)
    for number, colour in enumerate(_colours(len(answers), ordered)):
        shares = [bar.rows[number]["share"] for _, bar in lines]
        hatch = "" if ordered else HATCHES[number // len(OPTION_COLOURS) % len(HATCHES)]
        heights = [y for y, _ in lines]
        handles.append(axes.barh(heights, shares, 0.78, starts, color=colour, edgecolor="white", hatch=hatch))
        ink = "white" if sum(colour) < 1.45 else INK
        for y, start, share in zip(heights, starts, shares, strict=True):
            if share >= 0.04:
                axes.text(start + share / 2, y, f"{100 * share:.0f}", color=ink, ha="center", va="center", size=8.5)
        starts = [start + share for start, share in zip(starts, shares, strict=True)]
    for y, bar in lines:
        if bar.mean is not None:
            axes.text(1.015, y, f"mean {decimal(bar.mean)}", va="center", size=8.5)
    axes.set_xlim(0, 1)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
    labels = list(short_names(answers, 36).values())
    canvas.legend(handles, labels, loc="outside upper center", ncols=_legend_columns(answers), fontsize=8.5)


def _points(points: list[Point], axis: str, is_share: bool, canvas: Any) -> None:
    axes = canvas.subplots()
    for y, point in _lines(axes, points):
        if point.value is not None:
            axes.plot(point.value, y, "o", color=ACCENT, clip_on=False)
        if point.low is not None:
            axes.hlines(y, point.low, point.high, color=ACCENT, alpha=0.35, linewidth=3)
    axes.grid(axis="x", color=LINE, linewidth=0.6)
    axes.set_axisbelow(True)
    axes.set_xlabel(axis)
    if is_share:
        axes.set_xlim(0, 1)
