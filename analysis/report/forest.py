"""A forest plot of estimates in any measures, for a page and for a phone. Positions are inches from the top left."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from analysis.report.document import KINDS, Figure
from analysis.report.drawing import ACCENT, INK, MUTED
from analysis.report.labels import printed_length, short_names
from analysis.report.measures import Measure

PRIMARY, SECONDARY, EXPLORATORY = "Primary", "Secondary", "Exploratory"
# Shape and fill tell the roles apart, so that the plot needs no colour.
MARKS: dict[str, dict[str, Any]] = {
    PRIMARY: {"marker": "D", "color": INK, "markersize": 6.5},
    SECONDARY: {"marker": "s", "color": ACCENT, "markersize": 5.5},
    EXPLORATORY: {"marker": "o", "color": MUTED, "markerfacecolor": "white", "markersize": 5},
}
MAX_STACKED = 20  # with more estimates of one measure, its questions stand side by side
MAX_COLUMNS = 5
WIDE, NARROW = 7.6, 3.6
FONT, CHARACTER, TEXT_LINE = 8.5, 0.068, 0.15  # a size in points, and about how wide and high that is
EDGE, LEGEND, AXIS, GUTTER = 0.08, 0.3, 0.36, 0.16


@dataclass(frozen=True)
class Estimate:
    measure: Measure
    question: str  # empty in a study of one question
    label: str
    role: str
    value: float | None
    low: float | None
    high: float | None
    margin_at: float | None = None  # the value that a test of non-inferiority must clear, or a threshold


class Line(NamedTuple):
    label: str
    estimates: Sequence[Estimate | None] = ()  # one for each column; a heading has none


class Panel(NamedTuple):
    """Lines that share an axis."""

    measure: Measure
    lines: Sequence[Line]
    columns: Sequence[str] = ()  # the questions, where they stand side by side

    @property
    def estimates(self) -> list[Estimate]:
        return [each for line in self.lines for each in line.estimates if each]


def forest_figure(estimates: Sequence[Estimate], caption: str) -> Figure:
    panels = list(_panels(estimates))

    def figure(key: str, width: float) -> Figure:
        plot = _Plot(panels, width)
        return Figure(key, "The estimates and their intervals", plot.draw, caption, plot.size)

    return replace(figure("forest", WIDE), narrow=figure("forest_narrow", NARROW))


def _panels(estimates: Sequence[Estimate]) -> Iterator[Panel]:
    by_axis: dict[tuple[Measure, str], dict[str, list[Estimate]]] = defaultdict(lambda: defaultdict(list))
    for each in estimates:
        by_axis[each.measure, each.question if each.measure.own_units else ""][each.question].append(each)
    for (measure, _), by_question in by_axis.items():
        together = [each for own in by_question.values() for each in own]
        labels = list(dict.fromkeys(each.label for each in together))
        questions = list(by_question)
        if len(questions) > 1 and len(labels) == 1:
            yield Panel(measure, [Line(labels[0]), *(Line(each.question, [each]) for each in together)])
        elif len(questions) > 1 and len(together) > MAX_STACKED:
            cells = {(each.label, each.question): each for each in together}
            for start in range(0, len(questions), MAX_COLUMNS):
                columns = questions[start : start + MAX_COLUMNS]
                lines = [Line(label, [cells.get((label, question)) for question in columns]) for label in labels]
                yield Panel(measure, [line for line in lines if any(line.estimates)], columns)
        else:
            lines = []
            for question, own in by_question.items():
                lines += [Line(question)] if question else []
                lines += [Line(each.label, [each]) for each in own]
            yield Panel(measure, lines)


class _Scale(NamedTuple):
    left: float
    right: float
    low: float
    high: float

    def at(self, value: float) -> float:
        return self.left + (self.right - self.left) * (value - self.low) / (self.high - self.low)


class _Plot:
    """On a phone a line's label stands above it, and otherwise at its left."""

    def __init__(self, panels: Sequence[Panel], width: float) -> None:
        self.panels, self.width, self.narrow = panels, width, width == NARROW
        longest = max(printed_length(line.label) for panel in panels for line in panel.lines if line.estimates)
        self.label_width = width - 2 * EDGE if self.narrow else min(2.7, (longest + 1) * CHARACTER)
        heights = (self.head_height(panel) + sum(map(self.height, panel.lines)) + AXIS for panel in panels)
        self.size = (width, LEGEND + sum(heights))

    def wrapped(self, text: str, width: float) -> list[str]:
        room = int(width / CHARACTER * len(text) / printed_length(text)) if text else 1
        return textwrap.wrap(text, max(1, room), break_on_hyphens=False) or [""]

    def label(self, line: Line) -> list[str]:
        return self.wrapped(line.label, self.label_width if line.estimates else 0.85 * self.width)

    def height(self, line: Line) -> float:
        return TEXT_LINE * len(self.label(line)) + (0.21 if self.narrow and line.estimates else 0.08)

    def title(self, panel: Panel) -> list[str]:
        return self.wrapped(panel.measure.axis, 0.85 * self.width)

    def headings(self, panel: Panel) -> list[list[str]]:
        if not panel.columns:
            return []
        left, right = self.spans(panel)[0]
        return [self.wrapped(name, right - left + GUTTER) for name in short_names(panel.columns).values()]

    def head_height(self, panel: Panel) -> float:
        return TEXT_LINE * (len(self.title(panel)) + max(map(len, self.headings(panel)), default=0)) + 0.1

    def spans(self, panel: Panel) -> list[tuple[float, float]]:
        """Where each column's axis starts and ends. A single column leaves room for the numbers."""
        left = EDGE + (0.04 if self.narrow else self.label_width + GUTTER)
        if not panel.columns:
            return [(left + 0.08, self.width - 1.65)]
        step = (self.width - left) / len(panel.columns)
        return [(left + n * step, left + (n + 1) * step - GUTTER) for n in range(len(panel.columns))]

    def draw(self, canvas: Any) -> None:
        canvas.set_layout_engine("none")
        axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(canvas.get_figheight(), 0))
        axes.set_axis_off()
        present = {each.role for panel in self.panels for each in panel.estimates}
        for number, role in enumerate(role for role in MARKS if role in present):
            axes.plot(EDGE + 0.06 + 1.1 * number, 0.14, **MARKS[role])
            _write(axes, EDGE + 0.18 + 1.1 * number, 0.14, role)
        top = LEGEND
        for panel in self.panels:
            top = self.draw_panel(axes, panel, top)

    def draw_panel(self, axes: Any, panel: Panel, top: float) -> float:
        ticks = _ticks(panel)
        scales = [_Scale(*span, ticks[0], ticks[-1]) for span in self.spans(panel)]
        _write(axes, EDGE, top + 0.03, "\n".join(self.title(panel)), va="top", fontweight="bold")
        top += self.head_height(panel)
        for scale, heading in zip(scales, self.headings(panel), strict=False):
            _write(axes, (scale.left + scale.right) / 2, top - 0.02, "\n".join(heading), ha="center", va="bottom")
        for number, line in enumerate(panel.lines):
            if line.estimates and number % 2 == 0:
                axes.axhspan(top, top + self.height(line), color="#f1f3f2", linewidth=0, zorder=0)
            self.draw_line(axes, panel, line, scales, top)
            top += self.height(line)
        for scale in scales:
            _draw_axis(axes, panel, scale, ticks, top)
        return top + AXIS

    def draw_line(self, axes: Any, panel: Panel, line: Line, scales: list[_Scale], top: float) -> None:
        bottom = top + self.height(line)
        label = self.label(line)
        style = "normal" if line.estimates else "italic"
        _write(axes, EDGE, top + 0.04 + TEXT_LINE * len(label) / 2, "\n".join(label), fontstyle=style)
        if self.narrow:
            top = bottom - 0.18
        for estimate, scale in zip(line.estimates, scales, strict=False):
            if (no_effect := panel.measure.no_effect) is not None:
                axes.plot([scale.at(no_effect)] * 2, [top, bottom], color=MUTED, linewidth=0.7, zorder=1)
            if estimate:
                _draw_estimate(axes, estimate, scale, (top + bottom) / 2)
                if not panel.columns:
                    _write(axes, self.width - EDGE, (top + bottom) / 2, _in_numbers(estimate), ha="right")


def _write(axes: Any, x: float, y: float, text: str, **style: Any) -> None:
    axes.text(x, y, text, **({"fontsize": FONT, "va": "center"} | style))


def _ticks(panel: Panel) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    if limits := panel.measure.limits:
        return [limits[0], sum(limits) / 2, limits[1]]
    ends = [value for each in panel.estimates for value in (each.value, each.low, each.high, each.margin_at)]
    values = [value for value in (panel.measure.no_effect, *ends) if value is not None] or [0]
    spare = 0.05 * (max(values) - min(values)) or 1
    locator = MaxNLocator(2 if panel.columns else 4, steps=[1, 2, 5, 10])
    low, high = min(values) - spare, max(values) + spare
    if panel.measure.kind == "percent":
        low, high = max(low, 0), min(high, 1)
    return [float(tick) for tick in locator.tick_values(low, high)]


def _draw_axis(axes: Any, panel: Panel, scale: _Scale, ticks: list[float], y: float) -> None:
    axes.plot([scale.left, scale.right], [y, y], color=MUTED, linewidth=0.8)
    length = scale.right - scale.left
    for tick in ticks:
        axes.plot([scale.at(tick)] * 2, [y, y + 0.04], color=MUTED, linewidth=0.8)
        text = {"percent": f"{100 * tick:z.4g}%", "points": f"{100 * tick:z.4g}"}.get(
            panel.measure.kind, f"{tick:z.4g}"
        )
        # Side by side, the labels at an axis's ends keep within it, clear of the next axis.
        side = {ticks[0]: "left", ticks[-1]: "right"}.get(tick, "center") if panel.columns else "center"
        if length < 1.2 and side != "center":
            text = text.removesuffix("%")
        if length > 0.7 or side == "center":
            _write(axes, scale.at(tick), y + 0.07, text, ha=side, va="top", fontsize=7 if panel.columns else 8)


def _draw_estimate(axes: Any, estimate: Estimate, scale: _Scale, y: float) -> None:
    mark = MARKS[estimate.role]
    if estimate.margin_at is not None:
        axes.plot(scale.at(estimate.margin_at), y, marker="|", color=INK, markersize=12, markeredgewidth=2)
    if estimate.low is not None and estimate.high is not None:
        thickness = 0.9 if estimate.role == EXPLORATORY else 1.8
        axes.plot([scale.at(estimate.low), scale.at(estimate.high)], [y, y], color=mark["color"], linewidth=thickness)
    if estimate.value is not None:
        axes.plot(scale.at(estimate.value), y, **mark)


def _in_numbers(estimate: Estimate) -> str:
    if estimate.value is None:
        return "no estimate"
    show = KINDS[estimate.measure.kind].show
    if estimate.low is None or estimate.high is None:
        return f"{show(estimate.value)} (no interval)"
    return f"{show(estimate.value)} ({show(estimate.low).removesuffix('%')} to {show(estimate.high).removesuffix('%')})"
