"""A study's answers about single responses and whole cases as a ratings table, a column at a time."""

from collections.abc import Mapping

from analysis.bundle.judgments_table import about_showings
from analysis.bundle.meanings import Meanings
from analysis.bundle.records import Records
from analysis.ratings import Ratings


def ratings_table(records: Records, meanings: Meanings, labels: Mapping[int, str]) -> Ratings:
    """`labels` name the raters, by number."""
    singles = meanings.singles()
    answers, asked = singles.answers, singles.items
    text = {name: column.take(answers.showing) for name, column in about_showings(records, answers, labels).items()}
    text |= {
        "condition": singles.conditions(),
        "question": singles.by_item([item.question.name for item in asked]),
        "value": singles.values(),
        "criterion": singles.by_item([str(item.criterion or "") for item in asked]),
        "part": singles.by_item([item.part for item in asked]),
    }
    return Ratings(text, answers.seconds)
