"""Every file that a study's results come as, and the report for the results page."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from analysis.judgments import Judgments, write_judgments
from analysis.judgments.write import judgments_csv
from analysis.ratings import Ratings
from analysis.ratings.write import ratings_csv
from analysis.report.document import Table
from analysis.report.drawing import figure_bytes
from analysis.report.formats import table_csv, tables_xlsx
from analysis.report.html import CasesUrl, fragment, standalone
from analysis.report.latex import table_latex
from analysis.results import results_json
from analysis.study_report import study_document, summary_table

JUDGMENTS, RATINGS = "judgments.csv", "ratings.csv"


def export_names(results: dict[str, Any]) -> list[str]:
    return [JUDGMENTS, *_makers(results, None)]


def export_file(name: str, results: dict[str, Any], table: Judgments | None = None) -> bytes:
    """One of `export_names`, or KeyError. Only judgments.csv needs the table."""
    return _makers(results, table)[name]()


def export_files(table: Judgments | None, results: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. Without a table, judgments.csv is left out."""
    return ((name, make()) for name, make in _makers(results, table).items())


def write_exports(
    folder: str | Path, table: Judgments | None, results: dict[str, Any], ratings: Ratings | None = None
) -> list[Path]:
    """judgments.csv and ratings.csv are each written only if their table is given."""
    written = []
    for name, content in export_files(None, results):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        written.append(path)
    tables = table_files(table, ratings)
    for name, pieces in tables.items():
        with Path(folder, name).open("wb") as file:
            file.writelines(pieces)
    return [*(Path(folder, name) for name in tables), *written]


def table_files(table: Judgments | None, ratings: Ratings | None) -> dict[str, Iterator[bytes]]:
    """Each table that is given, by its file's name, in pieces."""
    files = {} if table is None else {JUDGMENTS: judgments_csv(table)}
    return files if ratings is None else files | {RATINGS: ratings_csv(ratings)}


def report_fragment(
    results: dict[str, Any], figure_url: Callable[[str], str], cases_url: CasesUrl | None = None
) -> str:
    """The report's body as safe HTML. `figure_url(key)` is where the page serves figures/KEY.svg."""
    return fragment(study_document(results), figure_url, cases_url)


def _makers(results: dict[str, Any], table: Judgments | None) -> dict[str, Callable[[], bytes]]:
    document = study_document(results)
    makers: dict[str, Callable[[], bytes]] = {} if table is None else {JUDGMENTS: partial(write_judgments, table)}
    makers["results.json"] = lambda: results_json(results).encode()
    makers["tables.xlsx"] = lambda: tables_xlsx([summary_table(document, results), *document.tables()])
    makers["report.html"] = lambda: standalone(document).encode()
    for each in document.tables(with_files=True):
        makers[f"tables/{each.key}.csv"] = partial(table_csv, each)
        makers[f"tables/{each.key}.tex"] = partial(_latex_bytes, each)
    for figure in document.figures(with_files=True):
        for file_format in ("svg", "pdf"):
            makers[f"figures/{figure.key}.{file_format}"] = partial(figure_bytes, figure, file_format)
    return makers


def _latex_bytes(table: Table) -> bytes:
    return table_latex(table).encode()
