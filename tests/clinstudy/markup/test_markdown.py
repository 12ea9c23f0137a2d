import gzip
import json
import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinstudy.markup.markdown import render
from tests.clinstudy.rating.samples import PLAIN, RICH

OWN_TAGS = "p|br|hr|ul|ol|li|em|strong|s|su[bp]|code|pre|blockquote|span|div|table|thead|tbody|tr|th|td|m[a-z]+"
ACTIVE = re.compile(r"\s(href|src|style|on\w+|id|name|mathcolor)=")


def shown(html):
    return unescape(re.sub("<[^>]+>", "", html))


def check(text):
    """Nothing acts, and every run of text stands where it says."""
    html = render(text, offsets=True)
    for tag in re.findall("<[^>]*>", html):
        assert re.match(rf"</?({OWN_TAGS})[ >]", tag) and not ACTIVE.search(tag)
    end = 0
    for start, run in re.findall(r'<span data-at="(\d+)">([^<]*)</span>', html):
        assert int(start) >= end and text.startswith(unescape(run), int(start))
        end = int(start) + len(unescape(run))
    assert shown(html) == shown(render(text))
    return html


@pytest.mark.parametrize(
    "text",
    [
        "$5 or $10",
        "$5-$10, or $$ to $$$",
        "US$5 a day = 35$ a week",
        "<5 mg and >10 mg",
        ">5 mg is too much",
        "> 65 years",
        "5*10*2 mg",
        "~5 to ~10 mg",
        "<b onclick=x>bold</b> <script>x()</script> <!-- note -->",
        "[1]: https://example.org/source",
        "<https://example.org>",
    ],
)
def test_stays_as_written(text):
    assert shown(check(text)) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[leaflet](javascript:x() 'title')", "leaflet (javascript:x() title)"),
        ("![scan](https://example.org/a.png)", "[image: scan] (https://example.org/a.png)"),
        ("- >5 mg", "- >5 mg"),
        ("|a|b|\n|-|-|\n|1|2|do not exceed|", "ab12 | do not exceed"),
        (r"see \[1\] and \$8", "see [1] and $8"),
        (r"\( 5% \times 2 \)", "5%×2"),
        (r"$\href{https://example.org}{x} \color{white}{y}$", "xy"),
        (r"$\text{<img src=x>}$", "<img\xa0src=x>"),
        (r"\(x^\)", r"\(x^\)"),
        (r"$\def\a{\a\a}\a$", r"$\def\a{\a\a}\a$"),
        (">" * 200 + " deep", ">" * 200 + " deep"),
    ],
)
def test_no_word_is_lost(text, expected):
    assert shown(check(text)) == expected


@pytest.mark.parametrize("text", ["$x^2$", r"\(x^2\)", "$$x^2$$", r"\[x^2\]", "- dose:\n  \\[\n  y\n  - x^2\n  \\]"])
def test_latex_becomes_mathml(text):
    assert "<msup><mi>x</mi><mn>2</mn></msup>" in check(text)


def test_structure():
    assert render("|a|\n|-:|\n|1<br>CO<sub>2</sub>|") == (
        '<div class="scroll" tabindex="0"><table dir="auto"><thead><tr><th class="end">a</th></tr></thead>'
        '<tbody><tr><td class="end">1<br>CO<sub>2</sub></td></tr></tbody></table></div>'
    )
    assert render("3. a\n\n        b") == '<ol start="3" dir="auto"><li><p>a</p><p>b</p></li></ol>'


def test_bold_needs_no_spaces_around_it():
    assert render("**注意：**休息，服用**“布洛芬”**。**a**，b：**c**") == (
        '<p dir="auto"><strong>注意：</strong>休息，服用<strong>“布洛芬”</strong>。'
        "<strong>a</strong>，b：<strong>c</strong></p>"
    )


def test_offsets_count_code_points_past_markup():
    html = check("1. 1\r\n\r\n🦵 **🦵** &amp; [u](www.u) u")
    assert re.findall(r'data-at="(\d+)"', html) == ["3", "8", "12", "15", "16", "21", "23", "26", "32"]
    check(RICH + "\n\n" + PLAIN)


PIECES = [
    *"*_`|-\n \t\\$[]()<>&#!1.🦵",
    "\n\n",
    "\r\n",
    "```",
    "<br>",
    "\\(",
    "\\)",
    "x^2",
    "|a|b|\n|-|-|\n",
    "<img src=x>",
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_inert_and_placed(text):
    check(text)


def test_real_answers_keep_every_word(real_data):
    with gzip.open(real_data / "healthbench/markdown_answers.jsonl.gz") as file:
        answers = [json.loads(line)["answer"] for line in file]
    assert len(answers) == 120
    for answer in answers:
        html = check(answer)
        prose = re.sub(r"\\\[.*?\\\]|\\\(.*?\\\)|<br ?/?>|&nbsp;|```\w*", " ", answer, flags=re.S)
        text = shown(html)
        assert [word for word in re.findall(r"[^\W\d_]+", prose) if word not in text] == []
        assert not re.search(r"\|\s*:?---|\\text|<br", text)
