"""What the formatters of templates, stylesheets and scripts do not ensure by themselves."""

import re
from pathlib import Path

from django.template.loader import render_to_string

from clinstudy.core.template_loader import join_lines

ROOT = Path(__file__).parents[2]
FOLDERS = ("templates", "clinstudy/static", "analysis/report/templates")
FILES = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in (".html", ".css", ".js")]
# Stylesheets either show the white space in these elements, or test whether they are empty.
EXACT = re.compile(
    r'<(\w+)\s[^>]*(?:class="[^"]*(?<![\w-])(?:verbatim|shaded|prose)[ "]|id="status")[^>]*>(.*?)</\1>', re.DOTALL
)


def test_no_line_is_longer_than_120_characters():
    too_long = [
        f"{path}:{number}"
        for path in FILES
        for number, line in enumerate(path.read_text().splitlines(), start=1)
        if len(line) > 120
    ]
    assert FILES and not too_long


def test_no_white_space_surrounds_text_that_is_shown_exactly():
    found = [(path, match[2]) for path in FILES for match in EXACT.finditer(path.read_text())]
    assert found
    assert [(path, inside) for path, inside in found if inside != inside.strip()] == []


def test_lines_are_joined_except_in_preformatted_text():
    kept = "<pre>one\n  two</pre><textarea\n  rows='2'\n>\n  three</textarea>"
    source = f"<p\n  id='x'\n>\n  a\n\n  b\n</p>{kept}"
    assert join_lines(source) == f"<p id='x'> a b </p>{kept}"


def test_pages_are_sent_without_indentation_but_with_the_white_space_of_their_text():
    page = render_to_string("rating/conversation.html", {"conversation": [{"content": "one\n  two"}]})
    assert ">one\n  two<" in page
    assert page.count("\n") == 1
