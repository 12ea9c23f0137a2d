"""Which chapter a conversation is about, by the term lists in analysis/terms."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

TERM, HINT = 3, 1  # points for a condition or procedure, and for a word that only suggests the chapter
MAX_REPEATS = 2  # further mentions of a term that earn a point each
FALLBACK = "symptoms"  # as in ICD-9, it takes only what no other chapter does
_REACH = 5  # words between a body site and its complaint, or a cue and the term it discounts
_CLAUSE_END = re.compile(r"[.;!?\n]|\b(?:but|now|presents?|presenting|presented|who)\b")
Phrase = tuple[str, ...]


class Entry(NamedTuple):
    kind: str
    chapter: str


class Mention(NamedTuple):
    phrase: Phrase
    text: str
    chapter: str
    points: int


@dataclass
class Lexicon:
    phrases: dict[Phrase, Entry] = field(default_factory=dict)
    stems: dict[str, Entry] = field(default_factory=dict)
    openers: dict[str, int] = field(default_factory=dict)  # a first word, and the length of its longest phrase
    look_alikes: dict[str, set[Phrase]] = field(default_factory=dict)
    complaints: set[str] = field(default_factory=set)

    def add(self, term: str, entry: Entry) -> Phrase:
        phrase = tuple(map(_spelling, words(term)))
        if term.endswith("*"):
            known = self.stems.setdefault(phrase[0], entry)
        else:
            known = self.phrases.setdefault(phrase, entry)
            self.openers[phrase[0]] = max(len(phrase), self.openers.get(phrase[0], 0))
        if known != entry:
            raise ValueError(f"{term!r} is listed as both {known} and {entry}")
        return phrase


@dataclass(frozen=True)
class Topic:
    chapter: str | None
    terms: dict[str, list[str]]  # by chapter, the words that counted for it, strongest first
    scores: dict[str, int]
    look_alikes: dict[str, tuple[str, str]]  # by chapter, the word that rules it out and where that word belongs


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"['’]", "", text.lower()))


@lru_cache(maxsize=1 << 16)
def _spelling(word: str) -> str:
    """One form for British and American, singular and plural. Short words stay, since they may be abbreviations."""
    if len(word) > 4:
        word = re.sub("ies$", "y", re.sub("[ao]e(?=..)", "e", word).replace("our", "or"))
    return word.removesuffix("s") if len(word) > 3 and word not in ("aids", "acls") else word


def _listed(text: str) -> list[str]:
    return [term.strip() for term in text.split(",") if term.strip()]


@cache
def lexicon() -> Lexicon:
    result = Lexicon()
    for path in sorted(Path(__file__).with_name("terms").glob("*.toml")):
        lists = tomllib.loads(path.read_text(encoding="utf-8"))
        result.complaints.update(map(_spelling, _listed(lists.pop("complaints", ""))))
        for chapter, terms in lists.pop("look_alikes", {}).items():
            phrases = (result.add(term, Entry("terms", chapter)) for term in _listed(terms))
            result.look_alikes.setdefault(path.stem, set()).update(phrases)
        for kind, terms in lists.items():
            for term in _listed(terms):
                result.add(term, Entry(kind, path.stem))
    return result


@lru_cache(maxsize=1 << 16)
def _stem_of(word: str) -> str | None:
    return next((word[:end] for end in range(len(word), 3, -1) if word[:end] in lexicon().stems), None)


def _matches(spelled: list[str]) -> Iterator[tuple[int, Phrase, Entry]]:
    """Left to right, the longest phrase first: a stress fracture is not also a fracture."""
    known, start = lexicon(), 0
    while start < len(spelled):
        length = known.openers.get(spelled[start], 0)
        while length and tuple(spelled[start : start + length]) not in known.phrases:
            length -= 1
        if length:
            phrase = tuple(spelled[start : start + length])
            yield start, phrase, known.phrases[phrase]
        elif stem := _stem_of(spelled[start]):
            yield start, (stem,), known.stems[stem]
        start += length or 1


def listed_words(text: str) -> int:
    """How many of the text's words are in the lists, which are English. Abbreviations could be in any language."""
    return sum(len(word) > 3 for _, phrase, _ in _matches(list(map(_spelling, words(text)))) for word in phrase)


def _mentions(clause: str) -> Iterator[Mention]:
    written = words(clause)
    spelled = list(map(_spelling, written))
    cue, cue_ends = "", 0
    for start, phrase, (kind, chapter) in _matches(spelled):
        end = start + len(phrase)
        if kind in ("denials", "background"):
            cue, cue_ends = kind, end + _REACH
        elif kind != "neutral" and not (cue == "denials" and start < cue_ends):
            near = spelled[max(start - _REACH, 0) : end + _REACH]
            strong = kind == "terms" or (kind == "sites" and not lexicon().complaints.isdisjoint(near))
            points = TERM if strong and start >= cue_ends else HINT
            yield Mention(phrase, " ".join(written[start:end]), chapter, points)


def topic_of(text: str) -> Topic:
    """The chapter with the most points, given at least one firm term and no tie."""
    mentions = [mention for clause in _CLAUSE_END.split(text.lower()) for mention in _mentions(clause)]
    repeats = Counter(mention.phrase for mention in mentions if mention.points == TERM)
    strongest: dict[Phrase, Mention] = {}
    for mention in sorted(mentions, key=lambda mention: -mention.points):
        strongest.setdefault(mention.phrase, mention)

    scores: Counter[str] = Counter()
    terms: dict[str, list[str]] = {}
    look_alikes: dict[str, tuple[str, str]] = {}
    for phrase, written, chapter, points in strongest.values():
        scores[chapter] += points + min(max(repeats[phrase] - 1, 0), MAX_REPEATS)
        terms.setdefault(chapter, []).append(written)
        for resembled, phrases in lexicon().look_alikes.items():
            if points == TERM and phrase in phrases:
                look_alikes.setdefault(resembled, (written, chapter))

    firm = {mention.chapter for mention in strongest.values() if mention.points == TERM}
    # A painful wrist counts for injury once a fracture is named.
    contest = Counter({chapter: scores[chapter] for chapter in firm - look_alikes.keys()})
    for resembled, (_, chapter) in look_alikes.items():
        if chapter in contest:
            contest[chapter] += scores[resembled]
    if len(contest) > 1:
        contest.pop(FALLBACK, None)
    leaders = [chapter for chapter, score in contest.items() if score == max(contest.values())]
    return Topic(leaders[0] if len(leaders) == 1 else None, terms, {c: scores[c] for c in firm}, look_alikes)
