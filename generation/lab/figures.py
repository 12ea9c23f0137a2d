"""Each experiment's figure, drawn from its tables on an empty Matplotlib figure."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from analysis.report.drawing import ACCENT, CONTRAST, INK, MUTED
from generation.lab.catalog import Result, Rows

SPOKEN = {"logprob": "Log-probability", "non_clinical": "Non-clinical"}
STYLES = [(ACCENT, "o", "-"), (CONTRAST, "s", "-"), (MUTED, "^", "--"), (INK, "d", ":")]


def spoken(name: Any) -> str:
    if isinstance(name, bool):
        return "With the chat template" if name else "Without a template"
    return SPOKEN.get(name) or str(name).replace("_", " ").capitalize().replace("Sae", "SAE")


def _groups(rows: Rows, key: str) -> Iterator[tuple[Any, Rows]]:
    for name in dict.fromkeys(row[key] for row in rows):
        yield name, [row for row in rows if row[key] == name]


def _column(rows: Rows, key: str) -> np.ndarray:
    return np.array([row[key] for row in rows], dtype=float)


def _lines(axes: Any, rows: Rows, by: str, x: str, y: str, level: float) -> None:
    axes.axhline(level, color=MUTED, linewidth=0.8, linestyle="--")
    for (name, group), (colour, marker, dashes) in zip(_groups(rows, by), STYLES, strict=False):
        axes.plot(_column(group, x), _column(group, y), dashes, color=colour, marker=marker, ms=3, label=spoken(name))
    axes.figure.legend(loc="outside upper center", ncols=4)


def _intervals(axes: Any, rows: Rows, name: str, value: str) -> None:
    places = range(len(rows))
    axes.axvline(0, color=MUTED, linewidth=0.8, linestyle="--")
    axes.hlines(places, _column(rows, "ci_low"), _column(rows, "ci_high"), color=ACCENT)
    axes.plot(_column(rows, value), places, "o", color=ACCENT)
    axes.set_yticks(places, [spoken(row[name]) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)


def existence(result: Result, canvas: Any) -> None:
    axes = canvas.subplots()
    _lines(axes, result.tables["depth"], "reader", "depth", "auc", 0.5)
    axes.set(xlabel="Relative depth", ylabel="Held-out AUC, mean over labels", xlim=(0, 1.02), ylim=(None, 1.01))


def specificity(result: Result, canvas: Any) -> None:
    axes, rows = canvas.subplots(), result.tables["kinds"]
    bars = axes.barh([spoken(row["kind"]) for row in rows], _column(rows, "features_fired"), color=ACCENT)
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set(xlabel="Top features that fire, of 10", xlim=(0, 10.6))
    axes.invert_yaxis()


def causal(result: Result, canvas: Any) -> None:
    rows = result.tables["sweep"]
    limit = np.abs(_column(rows, "change")).max() or 1
    panels = canvas.subplots(2)
    for axes, (axis, cells) in zip(panels, _groups(rows, "axis"), strict=True):
        layers, strengths = (sorted({cell[key] for cell in cells}) for key in ("layer", "strength"))
        grid = _column(cells, "change").reshape(len(layers), len(strengths)).T
        mesh = axes.pcolormesh(range(len(layers)), range(len(strengths)), grid, cmap="BrBG", vmin=-limit, vmax=limit)
        step = len(layers) // 24 + 1
        axes.set_xticks(range(0, len(layers), step), layers[::step])
        axes.set_yticks(range(len(strengths)), [f"{strength:+g}" for strength in strengths], fontsize=8)
        axes.set(title=f"{spoken(axis)} direction", ylabel="Strength")
        if axis == "sae":
            place = layers.index(result.headline["layer"]), strengths.index(result.headline["strength"])
            axes.plot(*place, "o", markerfacecolor="white", markeredgecolor=INK)
    panels[-1].set_xlabel("Layer")
    canvas.colorbar(mesh, ax=panels, label="Change in the correct answer's probability", aspect=35)


def persistence(result: Result, canvas: Any) -> None:
    axes = canvas.subplots()
    _lines(axes, result.tables["stretches"], "mode", "last_token", "effect_size", 0)
    axes.set(xscale="log", xlabel="Generated token", ylabel="Dominance, as an effect size")
    ends = sorted({row["last_token"] for row in result.tables["stretches"]})
    axes.set_xticks(ends, ends)
    axes.minorticks_off()


def priming(result: Result, canvas: Any) -> None:
    groups = list(_groups([row for row in result.tables["contrasts"] if row["against"] == "no_role"], "template"))
    panels = canvas.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (template, rows) in zip(panels, groups, strict=True):
        _intervals(axes, rows, "condition", "shift")
        axes.set(title=spoken(template), xlabel="Shift in projection, against no role")


def steering(result: Result, canvas: Any) -> None:
    axes = canvas.subplots()
    _intervals(axes, result.tables["directions"][1:], "direction", "change")
    axes.set(xlabel="Change in the share of correct diagnoses", ylabel="Direction")


def transfer(result: Result, canvas: Any) -> None:
    axes, headline = canvas.subplots(), result.headline
    rows = [row for row in result.tables["labels"] if row["axis"] == headline["axis"]]
    places = range(len(rows))
    axes.axvline(0.5, color=MUTED, linewidth=0.8, linestyle="--")
    axes.plot(_column(rows, "ceiling"), places, "s", color=CONTRAST, label=f"Held out, {headline['fitted_on']}")
    axes.plot(_column(rows, "auc"), places, "o", color=ACCENT, label=f"Other register, {headline['tested_on']}")
    axes.set_yticks(places, [row["label"] for row in rows])
    axes.set(xlabel="AUC", ylim=(len(rows) - 0.5, -0.5))
    canvas.legend(loc="outside upper center", ncols=2)


def select(result: Result, canvas: Any) -> None:
    axes, rows = canvas.subplots(), result.tables["by_k"]
    _lines(axes, rows, "rule", "k", "gain", 0)
    axes.set(xlabel="Responses to choose from", ylabel="Gain over a random pick")
    axes.set_xticks(sorted({row["k"] for row in rows}))
