"""A folder for each type of question. Importing a type registers it."""

from analysis.questions.base import ABSTAIN, KEY_PATTERN, Cell, Item, Option, Question, Widget
from analysis.questions.choice import Choice
from analysis.questions.comment import Comment
from analysis.questions.guess import Guess
from analysis.questions.number import Number
from analysis.questions.preference import Preference
from analysis.questions.ranking import Ranking
from analysis.questions.registry import TYPES, AnyQuestion, erasable_kinds, register
from analysis.questions.safety import Safety
from analysis.questions.scale import Scale
from analysis.questions.span import Span
from analysis.questions.tag import Tag
from analysis.questions.text import FreeText

__all__ = [
    "ABSTAIN",
    "KEY_PATTERN",
    "TYPES",
    "AnyQuestion",
    "Cell",
    "Choice",
    "Comment",
    "FreeText",
    "Guess",
    "Item",
    "Number",
    "Option",
    "Preference",
    "Question",
    "Ranking",
    "Safety",
    "Scale",
    "Span",
    "Tag",
    "Widget",
    "erasable_kinds",
    "register",
]
