"""A character is hidden only where it is surely markup, on the page and in a cell."""

import csv
import gzip
import json
import re
from html import unescape
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinstudy.markup.markdown import render, render_as_written
from clinstudy.markup.parser import MAX_LENGTH, parse
from clinstudy.markup.plain import plain_text
from tests.clinstudy.markup.test_markdown import check, shown

FAULTS = Path(__file__).parents[2] / "faults"
PHRASES = [
    *(
        "(140-age)*weight/(72*SCr)",
        "400 mg*h/L",
        "(a+b)*(c+d)*(e)",
        "5 * 10",
        "dose *age* 2",
        "2**3",
        "weight *0.85* age",
        "72 *SCr* 2",
    ),
    *(
        "CYP2C19 *2/*3",
        "HLA-B*57:01",
        "p<0.05*",
        "体重*剂量*次数",
        "5~~10",
        "~5 mg",
        "__/__/____",
        "T_max",
        "+\\-",
        "5`10",
    ),
    *("[Na+](140)", "[K](x)", "$5", "A&E", "120\\80", "<5 mg", "fever"),
]
LINES = [
    *("+ fever", "+ fever\n- cough", "Absent:\n- rash\n\nPresent:\n+ fever", "+ fever\n  - chills", "- 2.5", "-", "+"),
    *(
        "- - -",
        "___",
        "> two weeks",
        "> -2.5",
        "> Grade 2",
        ">= 3",
        "> ULN",
        "> Note: if\n> 2 weeks",
    ),
    *("# of tablets: 30", "# Refills: 2", "# NOF", "# 3", "##", "1. Yes\n3. No", "1. a\n1. b", "2) b", "007. c"),
    *("# Femur\n# Rib", "# Femur\n\n# Rib\n\nRefer today."),
    *("Nitrites\n-", "Dose*\n\n* if tolerated", "a\n=", "*Renal dose\nDrug*", "ends in \\\nthis"),
]


def squeezed(text):
    return "".join(text.split())


def assert_reads(text, expected):
    assert squeezed(shown(check(text))) == squeezed(expected)
    assert squeezed(plain_text(text)) == squeezed(expected)


def responses(name):
    return [json.loads(line)["response"] for line in (FAULTS / name).read_text("utf-8").splitlines()]


@pytest.mark.parametrize("text", [*PHRASES, *LINES, *responses("signs.jsonl"), *responses("renumber.jsonl")])
def test_signs_stay(text):
    assert_reads(text, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```Stop warfarin\ntoday\n```", "Stop warfarin today"),
        ("~~~5mg", "5mg"),
        ("```json\n{}\n```", "{}"),
        ("> **two weeks**", "> two weeks"),
        ("*Cefalexin* 500 mg", "Cefalexin 500 mg"),
        ("## Tablet #", "Tablet #"),
        ("# Knee pain\nRest.", "Knee pain Rest."),
        ("> **Note:** rest.\n> Then walk.", "Note: rest. Then walk."),
        (
            "**A**irway, *E. coli* (ETEC), ***now***, _rest_, **2** tablets",
            "Airway, E. coli (ETEC), now, rest, 2 tablets",
        ),
        ("[a](https://example.org 'b')", "a (https://example.org b)"),
    ],
)
def test_only_markup_goes(text, expected):
    assert_reads(text, expected)


def test_a_sign_inside_a_list_stays():
    assert plain_text("1. - cough\n2. rash\n\n* + fever\n* pain") == "1. - cough\n2. rash\n\n• + fever\n• pain"


def test_a_line_below_a_table_is_not_one_of_its_rows():
    assert plain_text("|Drug|Dose|\n|-|-|\n|a|1|\nStop if dizzy.") == "▸ Drug: a\n    Dose: 1\n\nStop if dizzy."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (responses("formula.jsonl")[0], "Daily dose = ((500 mg) / 2)"),
        (r"$5\ \text{mg} \quad 10~\mathrm{mL}$", "5 mg 10 mL"),
        (r"$\text{0.9\% saline} = \text{% given}$", "0.9% saline = % given"),
        (r"\(4 \times 10^12, 10^-3\)", "4 × 10¹²,10⁻³"),
        (r"\(1 1/2\)", "1 1/2"),
        (r"$2\frac{1}{2}\text{ tablets}$", "2 1/2 tablets"),
        (r"$ 5 \text{ \mu g} $ $5\,\textmu g$", "5 μg 5 µg"),
        (r"$\text{Na}^+, \bar{x}$", "Na⁺,x̄"),
        (r"$\SI{5}{mg}$ $\phantom{9}4$", r"$\SI{5}{mg}$ $\phantom{9}4$"),
        (r"$1\frac{3}{16}\text{ inch}$", "1 3/16 inch"),
        (r"$\overline{x}$", "x̄"),
        (r"$\text{CrCl} \not> 30$", r"$\text{CrCl} \not> 30$"),
        (r"$a \not\leq 3$", "a≰3"),
        (r"$d = ~5$", "d = ~5"),
        (r"$38^\circ C$", "38°C"),
        (r"$C_{max}V \sqrt{2}3$", "C_max V√(2)3"),
        (r"$\cancel{800} 400$", "[struck out: 800] 400"),
        (r"$\binom{5}{2}$", "(5 choose 2)"),
        (r"$\boxed{\text{Give 5 mg}}$", "Give 5 mg"),
        ("$$\n\\begin{aligned}\na &= 1 \\text{ g} \\\\[4pt]\nb &= 2\n\\end{aligned}\n$$", "a = 1 g; b = 2"),
    ],
)
def test_a_formula_in_a_cell(text, expected):
    assert plain_text(text) == expected


# Each is a pair: what is written, and what must be read.
FORMS = [("{}", "{}"), ("**so {} now**", "so {} now"), ("``{}``", "{}")]
phrases = [(written.format(phrase), read.format(phrase)) for phrase in PHRASES for written, read in FORMS]
sentences = st.lists(st.sampled_from(phrases), min_size=1).map(
    lambda pairs: tuple(", ".join(side) for side in zip(*pairs, strict=True))
)
paragraphs = st.one_of(
    sentences,
    sentences.map(lambda pair: (f"## {pair[0]}", pair[1])),
    st.sampled_from(LINES).map(lambda line: (line, line)),
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(paragraphs, max_size=5))
def test_clinical_writing_reads_the_same_among_any_markup(pairs):
    assert_reads(*("\n\nAnd\n\n".join(pair[side] for pair in pairs) for side in (0, 1)))


# All that may be hidden, stated apart from the parser: each pattern's group.
MARKUP = [
    re.compile(pattern, re.M)
    for pattern in (
        r"(?<![^\s>])([-*]|\d+\.)(?=\s)",  # a bullet or number that the browser draws
        r"^[-+*> \t\d.)]*?(>[> ]*)",
        r"(?<![^\s>])(#{1,6})(?=[ \t]+\S)|( #{2,6})[ \t]*$",
        r"(-{3,}|={3,}|\*{3}|\* \* \*)[ \t]*$",
        r"(?<![A-Za-z\d)*_~])([*_~]+)(?=\S)|(?<=\S)([*_~]+)(?![\d(*_~])|(\*\*+)",
        r"(`+|~~~+)",
        r"^(?=.*\|)[ \t>]*([-:| \t]+)$|(\|)",
        r"(<br ?/?>)",
        r"(\[)(?=.*\]\()|(\]\()(?=[a-z]+:)|(?<=[^\s(])(\))",
    )
]


def assert_only_markup_is_hidden(text):
    html, accounted, runs = check(text), set(), []
    for start, end, run in re.findall(r'<span data-at="(\d+)"(?: data-to="(\d+)")?>([^<]*)', html):
        accounted.update(range(int(start), int(end or int(start) + len(unescape(run)))))
        runs += [] if end else [squeezed(unescape(run))]
    for found in (found for pattern in MARKUP for found in pattern.finditer(text)):
        accounted.update(*(range(*found.span(group + 1)) for group in range(found.re.groups)))
    assert [text[at - 9 : at + 9] for at, sign in enumerate(text) if at not in accounted and sign.strip()] == []
    cell = squeezed(plain_text(text))
    assert [run for run in runs if run not in cell] == []


@settings(max_examples=1000, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"*_~`-+>#=()[]\\<&$1\n\n   ", "mg", "Take", "3. ", "- ", "```"]), max_size=25))
def test_any_text_hides_only_markup(pieces):
    assert_only_markup_is_hidden("".join(pieces))


def test_real_answers_hide_only_markup(real_data):
    with gzip.open(real_data / "healthbench/markdown_answers.jsonl.gz") as file:
        answers = [json.loads(line)["answer"] for line in file]
    assert len(answers) == 120
    for answer in answers:
        assert_only_markup_is_hidden(answer)
        assert "\\text" not in plain_text(answer)


@given(st.text("*<&a🦵 \r\n"))
def test_plain_text_hides_nothing(text):
    html = render_as_written(text)
    assert shown(html) == text
    for start, run in re.findall(r'<span data-at="(\d+)">([^<]*)</span>', html):
        assert text.startswith(unescape(run), int(start))


def sparse_table():
    with open(FAULTS / "sparse_table.csv", newline="") as file:
        return next(csv.DictReader(file))["response"]


@pytest.mark.parametrize(
    "text",
    [
        sparse_table(),
        ("|a" * 200 + "\n" + "|-" * 200 + "\n" + "|x\n" * 200 + "\n") * 5,
        "|" + "heading " * 500 + "|\n|-|\n" + "|x|\n" * 1000,
        *(piece * 2000 for piece in ("\\(", "$1 ", "\\[\n", "[", "*a ", '> "a\nb\n', "- ")),
    ],
    ids=lambda text: repr(text[:8]),
)
def test_what_is_made_is_in_proportion_to_the_text(text):
    assert len(parse(text)) <= 4 * len(text)
    assert len(render(text, offsets=True)) <= 50 * len(text) and len(plain_text(text)) <= 5 * len(text)


def test_an_endless_text_is_shown_as_written():
    text = "**a** " * (MAX_LENGTH // 5)
    assert shown(render(text)) == text


def test_findings_that_are_all_absent_keep_their_signs():
    assert plain_text("Review of systems:\n\n- cough\n- fever") == "Review of systems:\n\n- cough\n- fever"
