"""How much Markdown a response uses. The adjusted ranking holds these counts equal; they predict nothing."""

import re

PATTERNS = {
    "headings": re.compile(r"^ {0,3}#{1,6}[ \t]", re.MULTILINE),
    "list_items": re.compile(r"^[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]", re.MULTILINE),
    "bold": re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
    "table_rows": re.compile(r"^[ \t]*\|.*\|", re.MULTILINE),
}


def format_counts(text: str) -> dict[str, int]:
    """A judgments table carries each count as the columns `left_format.NAME` and `right_format.NAME`."""
    return {name: len(pattern.findall(text)) for name, pattern in PATTERNS.items()}
