"""A case's sources as HTML. They are shown as written, and each line carries its offset, for marking passages."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from analysis.manifest import SourceDocument

LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)


class DrawnSource(NamedTuple):
    title: str
    html: SafeString


def drawn_sources(sources: Sequence[SourceDocument]) -> list[DrawnSource]:
    return [DrawnSource(source["title"], _lines(source["text"])) for source in sources]


def _lines(text: str) -> SafeString:
    lines = ((line.start(), line[0]) for line in LINE.finditer(text))
    return format_html_join("", '<p dir="auto"><span data-at="{}">{}</span></p>', lines)
