import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinstudy.markup.plain import plain_text
from clinstudy.workbooks.text_pieces import MAX_LINES, pieces, writable


@pytest.mark.parametrize(
    ("markdown", "plain"),
    [
        ("## Plan\nTake **400 mg**, not `800`.", "Plan\n\nTake 400 mg, not 800."),
        ("3. Rest\n   - ice\n4. Walk", "3. Rest\n    - ice\n4. Walk"),
        ("| Drug | Dose |\n|-|-|\n| Naproxen | 250 mg |", "▸ Drug: Naproxen\n    Dose: 250 mg"),
        ("$5 or $10, <5 mg, 5*10*2", "$5 or $10, <5 mg, 5*10*2"),
        (r"$\frac{140 - a}{72} \times 10^{3}$", "((140−a) / 72) × 10³"),
        ("10<sup>9</sup>/L, ~~800~~ mg", "10⁹/L, [struck out: 800] mg"),
        ("[guide](https://example.org)", "guide (https://example.org)"),
    ],
)
def test_marks_go_and_meaning_stays(markdown, plain):
    assert plain_text(markdown) == plain


@given(
    st.lists(st.sampled_from(["word ", "\n", "痛" * 300, "W" * 90, "a long run of words " * 80]), max_size=40).map(
        "".join
    )
)
def test_pieces_fit_their_rows_and_lose_nothing(text):
    cut = pieces(text, 52)
    assert max(piece.lines for piece in cut) <= MAX_LINES
    assert "".join("".join(piece.text for piece in cut).split()) == "".join(writable(text).split())


def test_real_answers_keep_their_words(real_data):
    with gzip.open(real_data / "healthbench" / "markdown_answers.jsonl.gz") as lines:
        for answer in (json.loads(line)["answer"] for line in lines):
            prose = re.sub(r"\\[a-zA-Z]+(\{aligned\})?|```\w*|&\w+;|</?(br|sub|sup)", " ", answer)
            shown = plain_text(answer)
            assert [word for word in re.findall(r"[A-Za-z]{5,}", prose) if word not in shown] == []
