"""What a type of question provides. The page, the API, workbooks and bundles know a question by this alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple

from pydantic import Field

from analysis.errors import InputError
from analysis.plan import Measurable
from analysis.sections import Section, Text

if TYPE_CHECKING:
    from analysis.questions.results import TypeResults

Target = Literal["case", "response", "pair", "criterion"]
Place = Literal["step", "response", "case"]
KEY_PATTERN = r"^[A-Za-z][A-Za-z0-9_-]{0,39}$"
ABSTAIN = "abstain"


class Option(NamedTuple):
    value: str
    label: str
    keys: str = ""  # shortcuts besides its number, with spaces between them


OUTSIDE_MY_EXPERTISE = Option(ABSTAIN, "Outside my expertise")
NOT_APPLICABLE = Option("n/a", "Not applicable")


@dataclass(frozen=True)
class Widget:
    """How an item is answered on the page. `name` is its template and its script, both in a folder `rating/widgets`."""

    name: str
    text: str
    options: tuple[Option, ...] = ()
    place: Place = "step"  # a step of its own, under its response, or under the whole case
    shuffled: bool = False  # each rater gets the options in an order of their own
    settings: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Cell:
    """How an item is answered in a workbook.

    A spreadsheet completes what is typed from the other texts in its column, the heading included: with "Abstain"
    above, A and Enter give "Abstain". So no heading or label may begin with another answer of the same column.
    """

    heading: str = ""  # where it has a column to itself, which only a "pick" and what a setting adds can have
    options: tuple[Option, ...] = ()  # its dropdown list
    # One of a list, a tick for each option, a lone letter, a short code or a scale's point.
    # Or else typed freely: a number, an order of the letters, or words.
    entry: Literal["list", "ticks", "pick", "code", "points", "number", "order", "words"] = "list"
    hint: str = ""  # shown beside it, in place of the options' labels
    unit: str = ""


class Vote(NamedTuple):
    """What an answer says of one pair of responses."""

    pair: str  # their letters, the left one first
    choice: str  # "left", "right", "tie" or "abstain"
    strength: int | None = None  # of a graded preference: 0 for a tie, and from 1 for the response that was chosen


class Offsets(NamedTuple):
    """Where a passage starts, and where the text after it does, in code points."""

    start: int
    end: int
    source: int = 0  # 0 is the response. The case's sources count from 1


@dataclass(frozen=True, eq=False)
class Item:
    """One question about one thing: the case, a response, a pair, or a response and a line of the rubric."""

    question: "Question"
    letters: str = ""  # the responses that it is about
    criterion: int | None = None  # counted from 1
    part: str = ""  # which of several answers this is, for a type that takes several, such as one for each passage

    @property
    def name(self) -> str:
        """As an answer stores it, beside the question's `kind`."""
        return self.question.item_name(self) + (f":{self.part}" if self.part else "")

    @property
    def key(self) -> tuple[str, str]:
        return self.question.kind, self.name


class Branch(Section):
    """A question is shown only if an earlier one, about the same response or about the case, got one of these."""

    question: str
    answers: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(min_length=1, max_length=20)


def place_among(count: int, impression: float) -> int:
    """Turns a simulated rater's impression into one of `count` places, from 0, that are about equally likely."""
    return min(int(NormalDist().cdf(impression) * count), count - 1)


class Question(Section):
    """A type is a subclass with a `type` of its own, and its settings are the subclass's fields."""

    type: str
    key: str = Field(pattern=KEY_PATTERN)
    text: Text = Field(min_length=1)
    target: Target
    help: Annotated[Text, Field(max_length=2000)] = ""
    required: bool = True  # a case is incomplete without it, unless its branch hides it
    not_applicable: bool = False
    show_if: Branch | None = None

    kind: ClassVar[str]  # what its answers are stored as, in at most 10 characters. It is hashed, so it never changes.
    erasable: ClassVar[bool] = False  # a rater's own words, of which the records hold only a salted hash
    closing: ClassVar[bool] = False  # asked once the ratings are final, because it describes the conditions
    has_parts: ClassVar[bool] = False
    only_parts: ClassVar[bool] = True  # False if a type with parts also takes an answer about the whole
    annotates: ClassVar[bool] = False  # each answer is a note on another question's answer to the same item
    columns: ClassVar[tuple[str, ...]] = ()  # of the ratings table, for what its statistics must know of the texts
    compares: ClassVar[bool] = False  # it needs two responses or more. About the case, it is about them all
    can_branch: ClassVar[bool] = False  # another question's `show_if` may name it
    in_specs: ClassVar[bool] = True  # False for a type that a setting of the study turns on

    @property
    def name(self) -> str:
        """In tables and filters. A key cannot hold a dot, so what a setting adds never clashes with the spec's own."""
        return self.key if self.in_specs else f"{self.target}.{self.key}"

    @property
    def reads_sources(self) -> bool:
        """Whether a rater needs the case's sources to answer it."""
        return False

    @property
    def companions(self) -> list["Question"]:
        """Questions that come with it, for answers of another kind."""
        return []

    @property
    def ways_out(self) -> tuple[Option, ...]:
        """The answers that count as missing."""
        return (NOT_APPLICABLE, OUTSIDE_MY_EXPERTISE) if self.not_applicable else (OUTSIDE_MY_EXPERTISE,)

    def item_name(self, item: Item) -> str:
        return ":".join(str(piece) for piece in (self.key, item.letters, item.criterion) if piece)

    def options(self, item: Item) -> tuple[Option, ...]:
        """The answers to choose from, for a type that has a list of them."""
        return ()

    def parse(self, item: Item, value: str) -> str:
        """The answer as it is stored. `value` is not empty, and has no white space at its ends."""
        if value not in [option.value for option in self.options(item)]:
            raise InputError(f"{value[:40]!r} is not an answer to this question.")
        return value

    def chosen(self, value: str) -> list[str]:
        """The values of the options that an answer picks."""
        return [value]

    def check_part(self, item: Item, texts: Sequence[str]) -> None:
        """Refuses a part that the case does not have. `texts` are the item's response, and then the case's sources."""
        if offsets := self.passage(item):
            start, end, source = offsets
            if source >= len(texts) or not start < end <= len(texts[source]):
                text = f"source {source}" if source else f"response {item.letters}"
                raise InputError(f"Characters {start} to {end} are not a passage of {text}.")

    def widget(self, item: Item) -> Widget:
        return Widget("options", self.text, self.options(item))

    def cell(self, item: Item, several: bool) -> Cell | None:
        """None if only the browser can ask it. With `several` questions of this type, a heading must name its own."""
        return None

    def instruction(self, several: bool) -> str:
        """The question as a workbook's first sheet puts it, or nothing."""
        return f"{self.key}: {self.text}" if several else self.text

    def subject(self, item: Item) -> str:
        """How a sentence to the rater names their answer."""
        about = f" for response {item.letters}" if item.letters else ""
        return f"Your answer to “{self.text}”{about}"

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        """A simulated rater's answer, or none. Their impression of each response, by letter, is normal around zero."""
        return ""

    def simulate_parts(self, item: Item, impressions: Mapping[str, float], texts: Sequence[str]) -> dict[str, str]:
        """A simulated rater's answers, by part. `texts` are the item's response, and then the case's sources."""
        return {}

    def in_words(self, item: Item, value: str, behind: Mapping[str, str]) -> str:
        """An answer as a researcher reads it. `behind` gives each letter's condition."""
        return value

    def passage(self, item: Item) -> Offsets | None:
        """For an answer about a passage."""
        return None

    def cells_for(self, item: Item, value: str, texts: Sequence[str]) -> tuple[str, ...]:
        """One for each of `columns`. `texts` are the item's response, and then the case's sources."""
        return ()

    def pairs(self, item: Item) -> list[str]:
        """The pairs of responses that an answer decides between. Each becomes a row of the judgments table."""
        return []

    def votes(self, item: Item, value: str) -> list[Vote]:
        """One for each of `pairs`."""
        return []

    def measurable(self) -> Measurable:
        """What a plan can test on its answers. For a mean, its `results` must also give `values`."""
        return Measurable(self.name)

    @classmethod
    def results(cls) -> "TypeResults | None":
        """The statistics of its rows in the ratings table. Import them here, so that pages start without SciPy."""
        return None
