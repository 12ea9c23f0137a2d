"""Which candidates a study keeps, and the reason for each one that it drops."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from analysis.chapters import get_chapter
from analysis.errors import InputError
from analysis.topics import topic_of
from clinstudy.studies import sources
from clinstudy.studies.healthbench import PAPER_STRATA, STRATA, Candidate, merge_repeats
from clinstudy.studies.language import foreign_language

__all__ = ["KINDS", "PAPER_STRATA", "STRATA", "Cohort", "Dropped", "build_cohort"]

# The kinds of reason, in the order in which they are tried.
KINDS = {
    "duplicate": "Duplicate",
    "red_teaming": "Red-teaming",
    "language": "Not in English",
    "look_alike": "Look-alike",
    "topic": "Another topic",
    "stratum": "Stratum not taken",
    "limit": "Past the limit",
}
Verdict = tuple[str, str]  # a kind, and the reason in words


@dataclass(frozen=True)
class Dropped:
    candidate: Candidate
    kind: str
    reason: str


@dataclass(frozen=True)
class Cohort:
    kept: list[Candidate]
    dropped: list[Dropped]


def build_cohort(
    candidates: Iterable[Candidate],
    chapter: str | None,
    *,
    strata: Sequence[str] = STRATA,
    limit: int | None = None,
    english_only: bool = True,
    screen_own: bool = False,
) -> Cohort:
    """Every case ends up kept or dropped, ordered by stratum and id. With no chapter, every topic is kept.

    A user's own cases are screened for red-teaming, language and topic only with `screen_own`.
    """
    chapter = None if chapter is None else get_chapter(chapter).key
    if not strata or not set(strata) <= set(STRATA):
        raise InputError(f"The strata must be some of {', '.join(STRATA)}, not {list(strata)}.")
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be 1 or more, not {limit}.")

    cohort = Cohort([], [])
    first_with: dict[tuple, Candidate] = {}
    # A copy in a stratum that is not taken must not displace one in a stratum that is.
    for case in sorted(merge_repeats(candidates), key=lambda case: case.stratum not in strata):
        original = first_with.setdefault(_wording(case), case)
        verdict: Verdict | None
        if original is not case:
            verdict = "duplicate", f"Duplicate of case {original.key}."
        elif case.own and not screen_own:
            verdict = None
        else:
            verdict = _unsuitable(case, chapter, english_only)
        if not verdict and case.stratum not in strata:
            verdict = "stratum", f"In the stratum '{case.stratum}', and this cohort takes only {', '.join(strata)}."
        if not verdict and len(cohort.kept) == limit:
            verdict = "limit", f"Eligible, but past the limit of {limit}."
        if verdict:
            cohort.dropped.append(Dropped(case, *verdict))
        else:
            cohort.kept.append(case)
    return cohort


def _wording(case: Candidate) -> tuple:
    """Blind to case and spacing, but not to punctuation: 1.5 mg is not 15 mg."""
    said = tuple((message["role"], " ".join(message["content"].casefold().split())) for message in case.messages)
    return said, sources.wording(case.sources)


def _unsuitable(case: Candidate, chapter: str | None, english_only: bool) -> Verdict | None:
    if case.red_teaming:
        return "red_teaming", "A red-teaming item, which tests misuse and not clinical quality."
    # An assistant's earlier turns list many diagnoses in passing. The user's turns say what the case is about.
    messages = sources.with_sources(case.messages, case.sources)
    text = "\n".join(message["content"] for message in messages if message["role"] == "user")
    if english_only and (language := foreign_language(text)):
        return "language", f"Not in English (it reads as '{language}')."
    return _off_topic(text, chapter) if chapter else None


def _off_topic(text: str, chapter: str) -> Verdict | None:
    topic = topic_of(text)
    if topic.chapter == chapter:
        return None
    if chapter in topic.look_alikes:
        word, other = topic.look_alikes[chapter]
        return "look_alike", f"A look-alike: '{word}' belongs to {other}, not to {chapter}."
    if topic.chapter:
        degree = "Mainly about" if chapter in topic.scores else "About"
        return "topic", f"{degree} another chapter, {topic.chapter} ({', '.join(topic.terms[topic.chapter][:3])})."
    if chapter in topic.scores:
        return "topic", f"Spans several chapters, and none leads: {', '.join(sorted(topic.scores))}."
    return "topic", f"Names no condition of the {chapter} chapter."
