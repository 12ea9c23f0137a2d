"""A document as HTML: a fragment for a page, or one self-contained file."""

from base64 import b64encode
from collections.abc import Callable
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from analysis.report.document import CaseFilter, Document
from analysis.report.drawing import figure_bytes

TEMPLATES = Path(__file__).parent / "templates"
STYLESHEET = TEMPLATES / "report.css"
MAX_ROWS = 600
CasesUrl = Callable[[CaseFilter], str]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.globals["max_rows"] = MAX_ROWS
    return environment


def fragment(document: Document, figure_url: Callable[[str], str], cases_url: CasesUrl | None = None) -> str:
    """Has no title, no inline style and no script. The page links STYLESHEET and serves each figure by its key.

    With `cases_url`, each result links to its cases.
    """
    return (
        _environment()
        .get_template("fragment.html")
        .render(document=document, figure_url=figure_url, cases_url=cases_url)
    )


def standalone(document: Document) -> str:
    urls = {
        figure.key: "data:image/svg+xml;base64," + b64encode(figure_bytes(figure, "svg")).decode()
        for figure in document.figures()
    }
    return (
        _environment()
        .get_template("standalone.html")
        .render(document=document, figure_url=urls.__getitem__, cases_url=None)
    )
