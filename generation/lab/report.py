"""The lab's results as CSV tables, figures and one HTML report."""

from functools import partial
from pathlib import Path

from analysis.report.document import Bullets, Column, Document, Figure, Section, Table
from analysis.report.drawing import figure_bytes
from analysis.report.formats import table_csv
from analysis.report.html import standalone
from generation.files import replacing
from generation.lab import figures
from generation.lab.catalog import EXPERIMENTS, VERDICTS, NotesUsed, Result, Rows, Run

SHUFFLED = "The labels were shuffled. This run is a negative control, and says nothing about the real labels."
QUICK_RUN = "This was a quick run, on few notes and short texts. It can miss effects that the paper's sizes would show."
FULL_RUN = "This was not a quick run."
MEAN_AUC = (
    "An AUC says how well one label is told from the rest. Unless its row names a label, it is the mean over labels, "
    "and single labels may lie well below it."
)
MOST_SOURCES = 10  # to list by name
FOLD_ROWS = 14
SHARES = {"accuracy", "answered", "any_correct", "chance", "correct", "dead_share", "explained_variance"}
SHARES |= {"random_pick", "retention", "unscored"}
HEADINGS = {"auc": "AUC", "k": "k", "q": "q", "t": "t", "p": "p", "p_sign": "p, sign test", "p_fisher": "p, Fisher"}

FIGURES = {
    "existence": ("Separability by depth", "One label against the rest. The dashed line is chance.", 3.4),
    "specificity": ("Features that fire, by kind of text", "The mean over labels, at the peak layer.", 2.4),
    "causal": ("The sweep", "On the evaluation half. The dot is the cell that the selection half chose.", 5.0),
    "persistence": ("Dominance through generation", "At the peak layer: mean over standard deviation.", 3.2),
    "priming": ("What each role does to the projection", "At the steering layer, with 95% intervals.", 2.6),
    "steering": ("Written diagnoses under steering", "Against no steering, with 95% intervals.", 2.0),
    "transfer": ("Separability in another register", "The dashed line is chance.", 4.0),
    "select": ("The best of k", "Log-probability is a rival rule that needs no centers.", 3.2),
}
TABLES = {
    "existence.depth": "Held-out AUC at each layer, as a mean over labels",
    "existence.labels": "Each label at the peak layer",
    "specificity.kinds": "Features that fire, by kind of text",
    "specificity.labels": "Features that fire, by label",
    "causal.controls": "The center and four controls, at the chosen layer and strength",
    "causal.sweep": "Every cell of the sweep, with Benjamini-Hochberg's q",
    "persistence.stretches": "Dominance in each stretch of tokens",
    "priming.conditions": "The six roles",
    "priming.contrasts": "Paired contrasts",
    "priming.depth": "Matched against counterfactual specialty, at each layer",
    "steering.directions": "Each direction against none",
    "steering.doses": "Doses, on the selection half",
    "steering.models": "The models that Fisher's method combines",
    "transfer.axes": "Retention",
    "transfer.labels": "Each label",
    "select.by_k": "Keeping the best of k",
    "select.abstention": "Abstaining below gaps chosen on the selection half",
}


def write_experiment(folder: Path, name: str, result: Result, about: Run) -> None:
    document = _document(about, {name: result})
    files = {f"{table.key.removeprefix(name + '-')}.csv": table_csv(table) for table in document.tables()[1:]}
    for figure in document.figures():
        files |= {f"figure.{suffix}": figure_bytes(figure, suffix) for suffix in ("svg", "pdf")}
    for stale in [folder / f"{key.removeprefix(name + '.')}.csv" for key in TABLES if key.startswith(name)]:
        stale.unlink(missing_ok=True)
    for file, content in files.items():
        with replacing(folder / file) as path:
            path.write_bytes(content)


def write_report(folder: Path, about: Run, results: dict[str, Result]) -> None:
    with replacing(folder / "report.html") as path:
        path.write_text(standalone(_document(about, results)), encoding="utf-8")


def _document(about: Run, results: dict[str, Result]) -> Document:
    rows = [
        {"experiment": name.capitalize(), "result": VERDICTS[result.found], "finding": result.finding}
        for name, result in results.items()
    ]
    caption = (
        "Choices were made on the selection half, and these figures come from the evaluation half. "
        '"Null" means that no effect was shown at the 5% level on these notes, not that there is none.'
    )
    scope = Bullets(
        [QUICK_RUN if about["quick"] else FULL_RUN, _notes_statement(NotesUsed(**about["notes"])), MEAN_AUC]
    )
    overview = Section("overview", "Overview", [scope, _table("overview", "What each experiment found", rows, caption)])
    return Document(
        "Concept lab",
        [overview, *(_section(name, result) for name, result in results.items())],
        subtitle=about["model"]["id"],
        warning=SHUFFLED if about["shuffled_labels"] else "",
    )


def _notes_statement(notes: NotesUsed) -> str:
    sentences = [
        f"It used {notes.selection + notes.evaluation:,} notes with {notes.labels} labels from {notes.file} "
        f"(SHA-256 {notes.sha256[:12]}): {notes.selection:,} in the selection half and {notes.evaluation:,} in the "
        "evaluation half."
    ]
    if 0 < len(notes.sources) <= MOST_SOURCES:
        counts = ", ".join(f"{count:,} from {source}" for source, count in sorted(notes.sources.items()))
        sentences.append(f"By source: {counts}.")
    if notes.left_out:
        sentences.append(f"Labels left out for having too few notes: {', '.join(notes.left_out)}.")
    sentences.append("An experiment that reports on fewer gives their number in its summary.")
    return " ".join(sentences)


def _section(name: str, result: Result) -> Section:
    opening = f"{VERDICTS[result.found]}. {result.finding}"
    if result.found is None:
        return Section(name, EXPERIMENTS[name], [opening])
    title, caption, height = FIGURES[name]
    figure = Figure(f"{name}-figure", title, partial(getattr(figures, name), result), caption, (7.0, height))
    tables = [_table(f"{name}-{key}", TABLES[f"{name}.{key}"], rows) for key, rows in result.tables.items()]
    summary = _table(f"{name}-summary", "Summary", [result.headline])
    return Section(name, EXPERIMENTS[name], [opening, figure, summary, *tables])


def _table(key: str, title: str, rows: Rows, caption: str = "") -> Table:
    names, columns = list(rows[0]), []
    for name, following in zip(names, [*names[1:], ""], strict=True):
        if not name.startswith("ci_"):
            heading = HEADINGS.get(name) or (f"p, {name[2:].replace('_', ' ')}" if name[:2] == "p_" else "")
            interval = "ci" if following == "ci_low" else ""
            columns.append(Column(name, heading or figures.spoken(name), _kind(name, rows), interval))
    return Table(key, title, columns, rows, caption, folded=len(rows) > FOLD_ROWS)


def _kind(name: str, rows: Rows) -> str:
    if name in ("p", "q") or name.startswith("p_"):
        return "p"
    if name in SHARES:
        return "percent"
    sample = next((row[name] for row in rows if row[name] is not None), 0.0)
    return {bool: "yes_no", int: "whole", str: "text"}.get(type(sample), "significant")
