"""Judgments as model arenas publish them: `model_a`, `model_b` and a `winner`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from analysis.errors import InputError
from analysis.judgments.columns import EXCLUSIONS, NO, YES
from analysis.judgments.reshaped import Reshaped
from analysis.tables import LARGE, Notify, Reading, Row, Source, Table, name_key, open_table
from analysis.tables.cells import shown
from analysis.tables.header import Column

SIDES = ("model_a", "model_b")
ONE_HOT = {"winner_model_a": "left", "winner_model_b": "right", "winner_tie": "tie"}
# An arena's "judge" is the person who voted. In a ratings table that word marks a model's row.
CASE, RATER = ("case", "question_id", "prompt_id", "id"), ("rater", "judge")
KEPT = (*EXCLUSIONS, "simulated", "comment")
UNNAMED = "unnamed"
WINNERS = {
    "left": ("model_a", "a", "left"),
    "right": ("model_b", "b", "right"),
    "tie": ("tie", "tie (bothbad)", "tie (inconsistent)", "both_bad", "both_good", "draw"),
    "abstain": ("abstain",),
}
_CHOICES = {name_key(word): choice for choice, words in WINNERS.items() for word in words}
_COLUMNS = ("case", "rater", "left_condition", "right_condition", "choice", "question")


@contextmanager
def open_arena(source: Source, notify: Notify, reading: Reading) -> Iterator[Reshaped]:
    optional: list[Column] = ["winner", *ONE_HOT, CASE, RATER, "question", "turn", *KEPT]
    with open_table(source, SIDES, optional, lenient=KEPT, limits=LARGE, notify=notify, reading=reading) as table:
        if "winner" not in table.found and not table.found >= {"winner_model_a", "winner_model_b"}:
            raise InputError(f"{table.name} has model_a and model_b, but no column 'winner' or {', '.join(ONE_HOT)}.")
        if "case" not in table.found:
            notify(f"{table.name} has no column 'case' or 'question_id', so each row is taken as a case of its own.")
        if "rater" not in table.found:
            notify(f"{table.name} has no column 'rater' or 'judge', so all its votes count as one rater's.")
        kept = [name for name in KEPT if name in table.found]
        in_file = {"left_condition": "model_a", "right_condition": "model_b", "choice": "winner"}

        def where(line: int, column: str) -> str:
            return table.where(line, in_file.get(column, column))

        yield Reshaped(table.name, (*_COLUMNS, *kept), lambda: _rows(table, kept, notify), where, table.number)


def _rows(table: Table, kept: list[str], notify: Notify) -> Iterator[tuple[int, list[str]]]:
    votes: list[tuple[int, list[str], str, str, list[str]]] = []
    turns: dict[str, set[str]] = defaultdict(set)  # by case
    cases: dict[str, set[str]] = defaultdict(set)  # by question
    for row in table:
        case = row.filled("case") if "case" in table.found else str(len(votes) + 1)
        rater = row.filled("rater") if "rater" in table.found else UNNAMED
        question = row.filled("question") if "question" in table.found else ""
        turn = row["turn"].removesuffix(".0")
        turns[case].add(turn)
        cases[question].add(case)
        vote = [case, rater, row.filled("model_a"), row.filled("model_b"), _choice(row)]
        votes.append((row.line, vote, question, turn, [row[name] for name in kept]))
    if len(turns) > 1 and len(cases) > 1 and all(len(each) == 1 for each in cases.values()):
        raise InputError(
            f"{table.name}: the column 'question' differs from case to case, so it seems to hold the prompts."
            " It is meant for what raters were asked, such as accuracy. Rename it."
        )
    if by_turn := any(len(each) > 1 for each in turns.values()):
        notify(f"{table.name} has votes on several turns of a case, so each turn is analysed as a question of its own.")
    # The first question is the primary one, and the order of rows must not decide which turn that is.
    for line, vote, question, turn, rest in sorted(votes, key=lambda vote: vote[3].zfill(9)) if by_turn else votes:
        yield line, [*vote, f"{question} turn {turn}".strip() if by_turn else question, *rest]


def _choice(row: Row) -> str:
    return _named_winner(row) if "winner" in row.table.found else _marked_winner(row)


def _named_winner(row: Row) -> str:
    """The winner is a side, a tie, or one of the row's two models by name."""
    winner = row.filled("winner")
    sides = zip(SIDES, ("left", "right"), strict=True)
    choices = {choice for side, choice in sides if row[side].casefold() == winner.casefold()}
    if name_key(winner) in _CHOICES:
        choices.add(_CHOICES[name_key(winner)])
    if not choices:
        raise row.error("winner", f"{shown(winner)} must be model_a, model_b, tie, or one of the two models' names.")
    if len(choices) > 1:
        raise row.error("winner", f"{shown(winner)} could mean either side. Check the names of the two models.")
    return choices.pop()


def _marked_winner(row: Row) -> str:
    marked = []
    for column, choice in ONE_HOT.items():
        mark = name_key(row[column])
        number = int(mark in YES) if mark in YES or mark in NO else row.number(column) or 0
        if number not in (0, 1):
            raise row.error(column, f"{shown(row[column])} must be 1 or 0.")
        if number:
            marked.append(choice)
    if len(marked) != 1:
        raise row.error("", f"exactly one of {', '.join(ONE_HOT)} must be 1.")
    return marked[0]
