"""A folder for each type of question. Importing a type registers it."""

from analysis.questions.base import ABSTAIN, KEY_PATTERN, Cell, Item, Option, Question, Widget
from analysis.questions.comment import Comment
from analysis.questions.guess import Guess
from analysis.questions.preference import Preference
from analysis.questions.registry import TYPES, AnyQuestion, erasable_kinds, register, stored_kinds
from analysis.questions.safety import Safety
from analysis.questions.tag import Tag

__all__ = [
    "ABSTAIN",
    "KEY_PATTERN",
    "TYPES",
    "AnyQuestion",
    "Cell",
    "Comment",
    "Guess",
    "Item",
    "Option",
    "Preference",
    "Question",
    "Safety",
    "Tag",
    "Widget",
    "erasable_kinds",
    "register",
    "stored_kinds",
]
