"""Laying one case out on a form: a section for each response or comparison, with the conversation beside them."""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from analysis.questions import Item
from analysis.spec import Items
from clinstudy.workbooks.case_texts import CaseTexts
from clinstudy.workbooks.columns import CHECK, CONVERSATION, text_hash
from clinstudy.workbooks.form import CHOICES, QUESTION, Form, row_mark
from clinstudy.workbooks.form_rows import QuestionRows, Row
from clinstudy.workbooks.text_pieces import Piece, continued, pieces

RESPONSE_WIDTHS = {1: 54, 2: 44, 3: 38}  # by how many stand side by side
CONVERSATION_WIDTH, SOURCES_WIDTH = 32, 50
MERGED_LINES = 100  # well below the 253 line breaks and 32,767 characters that a cell can hold
GAP_LINES = 8  # A sheet scrolls by whole rows, so low ones scroll evenly.
SCREEN_LINES = 30
ROW_PADDING = 0.4  # in lines


class Section(NamedTuple):
    title: str
    letters: str  # the responses that it shows
    items: list[Item]


class Block(NamedTuple):
    """A text in merged cells."""

    first: int  # its rows, counted within the case
    last: int
    columns: list[str]
    text: str
    style: str


class LaidOut(NamedTuple):
    position: int
    rows: list[Row]
    blocks: list[Block]
    marks: list[str]  # for each row, empty where it has no blank

    def hashes(self, form: Form) -> list[str]:
        """Of each column that must stay as it is."""
        texts = defaultdict(list)
        for block in self.blocks:
            texts[block.columns[0]].append(block.text)
        texts[QUESTION] = [row.question for row in self.rows]
        texts[CHOICES] = [row.choices for row in self.rows]
        texts[CHECK] = self.marks
        return [text_hash(texts[heading]) for heading in form.texts]


def conversation_width(cases: list[CaseTexts]) -> int:
    return SOURCES_WIDTH if any(case.sources for case in cases) else CONVERSATION_WIDTH


def lay_out(case: CaseTexts, asked: Items, questions: QuestionRows, code: str, conversation_width: int) -> LaidOut:
    rows: list[Row] = []
    blocks: list[Block] = []
    for section in _sections(asked, "".join(case.responses), len(questions.form.responses)):
        banner = len(rows)
        rows.append(Row("banner", 1, f"Case {case.position}: {section.title}"))
        for item in section.items:
            rows += questions.of(item, asked, case.criteria)
        blocks += _responses(rows, banner, {letter: case.responses[letter] for letter in section.letters}, questions)
    beside = _flowed(rows, 1, "\n\n".join([case.conversation, *case.sources]).strip(), conversation_width)
    blocks += _blocks(beside, len(rows), [CONVERSATION], "conversation")
    marks = ["" if row.blank is None else row_mark(code, case.position, row.blank, row.question) for row in rows]
    return LaidOut(case.position, rows, blocks, marks)


def _sections(asked: Items, letters: str, side_by_side: int) -> list[Section]:
    leading = {opener for item in asked.rating if item.letters for opener in openers(asked, item) if not opener.letters}
    own, pairs, whole = defaultdict(list), defaultdict(list), []
    for item in asked.rating:
        if item in leading or not (item.question.in_specs or item.question.cell(item, several=False)):
            continue
        if item.question.target in ("response", "criterion"):
            own[item.letters].append(item)
        elif item.question.target == "pair" and side_by_side < len(letters):
            pairs[item.letters].append(item)
        else:
            whole.append(item)
    together = side_by_side == len(letters) > 1
    about_all = not together and any(item.question.in_specs for item in whole)
    sections = [Section("first", "", [item for item in asked if item in leading])] if leading else []
    sections += [Section(f"response {each}", each, own[each]) for each in letters if own[each] or about_all]
    sections += [Section(f"{pair[0]} or {pair[1]}", pair, items) for pair, items in pairs.items()]
    if len(letters) == 1 and len(sections) > bool(leading):
        sections[-1].items.extend(whole)
        return sections
    return [*sections, Section("the whole case", letters if together else "", whole)]


def openers(asked: Items, item: Item) -> Iterator[Item]:
    """The items whose answers decide whether this one applies."""
    while opener := asked.opener(item):
        yield (item := opener)


def _responses(rows: list[Row], banner: int, texts: dict[str, str], questions: QuestionRows) -> list[Block]:
    """A response that stands alone takes the width of all the columns for responses."""
    headings = questions.form.responses
    share = len(headings) // max(1, len(texts))
    width = share * RESPONSE_WIDTHS[len(headings)]
    flowed = {letter: _flowed(rows, banner + 1, text, width) for letter, text in texts.items()}
    blocks = []
    for place, letter in enumerate(texts):
        columns = headings[place * share : (place + 1) * share]
        blocks.append(Block(banner, banner, columns, f"Response {letter}", "banner"))
        placed = flowed[letter]
        if len(placed) == 1:
            placed = _repeated(rows, *placed[0], f"[Response {letter}, again]")
        blocks += _blocks(placed, len(rows), columns, "response")
    return blocks


def _repeated(rows: list[Row], start: int, piece: Piece, note: str) -> list[tuple[int, Piece]]:
    """Beside a long list of questions, a response comes again on each screen, as far as it fits."""
    again = Piece(f"{note}\n{piece.text}", piece.lines + 1)
    placed, passed = [(start, piece)], 0.0
    left = sum(row.lines + ROW_PADDING for row in rows[start:])
    for number, row in enumerate(rows[start:], start):
        if passed >= max(SCREEN_LINES, again.lines) and left >= again.lines and row.style != "gap":
            placed.append((number, again))
            passed = 0
        passed += row.lines + ROW_PADDING
        left -= row.lines + ROW_PADDING
    return placed


def _flowed(rows: list[Row], start: int, text: str, width: int) -> list[tuple[int, Piece]]:
    """Each piece of the text with its first row. Adds empty rows where the text is longer than those there are."""
    placed, row = [], start
    for piece in continued(pieces(text, width, MERGED_LINES)):
        placed.append((row, piece))
        missing = float(piece.lines)
        while missing > 0:
            if row == len(rows):
                rows.append(Row("gap", min(GAP_LINES, ceil(missing))))
            missing -= rows[row].lines + ROW_PADDING
            row += 1
    return placed


def _blocks(placed: list[tuple[int, Piece]], end: int, columns: list[str], style: str) -> list[Block]:
    ends = [*(row for row, _ in placed[1:]), end]
    return [Block(row, end - 1, columns, piece.text, style) for (row, piece), end in zip(placed, ends, strict=True)]
