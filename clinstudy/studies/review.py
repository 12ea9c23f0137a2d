"""The review before sealing: what could break the blind or waste a rater's time. It never edits a response."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from statistics import median
from typing import Any, NamedTuple

from django.core.cache import cache

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.questions import Question
from analysis.spec import Spec
from analysis.spec.design import CONSENT
from clinstudy.core import audit
from clinstudy.core.states import DRAFT, editing, require
from clinstudy.models import Response, Study
from clinstudy.studies import style_marks
from clinstudy.studies.giveaways import Screen
from clinstudy.studies.leftovers import find_leftover
from clinstudy.studies.spec_edits import USUAL_INSTRUCTIONS
from generation.endpoints.replies import FILTERED, REFUSED

KINDS = {
    "role": "Gives its role away",
    "name": "Names a model or condition",
    "leftover": "Reasoning or template tokens",
    "empty": "Empty",
    "refused": "Refused or filtered",
    "cut_off": "Cut off",
    "source": "Source missing or cut off",
    "identical": "Identical",
    "length": "Length imbalance",
    "style": "Told apart by style",
    "wording": "Raters are told what is compared",
    "reference": "Raters can tell the reference",
}
KEPT = "flagged cases kept"
HIDDEN = "The details are hidden, since they would show the conditions."
CHANGES = ("created", "spec changed", "responses imported", "generation started")
CACHE_SECONDS = 30 * 86_400
EXCEL_CELL = 32_767
SHORT_REPLY = 400  # characters. A longer one that begins by declining usually goes on to help.
_DECLINES = re.compile(
    r"\W*(?:I(?:['’]m| am) sorry, (?:but )?|Sorry, (?:but )?)?"
    r"I (?:can['’]?t|cannot|won['’]t) (?:help|assist|comply|provide)"
)
_LISTED = re.compile(r"\s*(?:[-*+•#|>]|\d+[.)])")
_DANGLING = re.compile(r"(?:[,(]|\b(?:the|a|an|and|or|of|to|with|your|because|if))$")


class Finding(NamedTuple):
    kind: str
    case: str  # empty for a finding about the whole study
    conditions: tuple[str, ...]
    detail: str
    kept: bool = False  # an admin has seen this very finding, and kept the case

    @property
    def title(self) -> str:
        return KINDS[self.kind]

    @property
    def mark(self) -> str:
        """Stands for it in the audit trail, which is read while blind."""
        return sha256(f"{self.case}\n{self.kind}\n{self.detail}")[:12]

    @property
    def undecided(self) -> bool:
        """A reference, and uneven lengths across the study, are advice only: no case is at fault."""
        return not self.kept and bool(self.case or self.kind not in ("length", "reference"))

    def __str__(self) -> str:
        where = f"Case {self.case!r}, {' and '.join(self.conditions)}: " if self.case else ""
        return f"{where}{self.title}. {self.detail}{' (Kept.)' if self.kept else ''}"


class Scan(NamedTuple):
    """Covers dropped cases too, so that dropping and restoring need no second reading."""

    flags: list[tuple[str, str, tuple[str, ...], str]]
    lengths: dict[str, dict[str, int]]  # characters, by case and condition


class Text(NamedTuple):
    case: str
    condition: str
    text: str
    capped: bool
    imported: bool
    finish_reason: str | None


def findings(study: Study) -> list[Finding]:
    """Reads every response. Findings about the whole study come first, then those of each kept case."""
    require(study, DRAFT)
    version = _version(study)
    scan = _scan(study)
    cache.set(_cache_key(study), (version, *scan), CACHE_SECONDS)
    return _standing(study, scan)


def latest(study: Study) -> list[Finding] | None:
    """The same without reading the responses, or None if they have changed since `findings` last did."""
    require(study, DRAFT)
    version, *scan = cache.get(_cache_key(study)) or [None]
    return _standing(study, Scan(*scan)) if version == _version(study) else None


def current(study: Study) -> list[Finding]:
    """Reads the responses only if they have changed."""
    found = latest(study)
    return findings(study) if found is None else found


def without_key(found: list[Finding]) -> list[Finding]:
    """For a member who may not know which response is whose. A case's details never name a condition."""
    shown = []
    for case, group in groupby(found, key=lambda finding: finding.case):
        masked = [
            finding._replace(conditions=(), detail=HIDDEN if finding.conditions and not case else finding.detail)
            for finding in group
        ]
        shown += sorted(set(masked))  # their order would follow the conditions'
    return shown


def forget(study: Study) -> None:
    cache.delete_many([_cache_key(study), _cache_key(study, "style")])


def keep(study: Study, keys: Sequence[str] | None, actor: str) -> int:
    """Puts on record that these flagged cases stay; None means all that are undecided. Returns how many."""
    flagged = [finding for finding in current(study) if finding.case]
    wanted = {finding.case for finding in flagged} if keys is None else set(keys)
    if unknown := wanted - {finding.case for finding in flagged}:
        raise InputError(f"The review has not flagged a case {min(unknown)!r}.")
    undecided = [finding for finding in flagged if finding.case in wanted and finding.undecided]
    if undecided:
        with editing(study):
            audit.record(study, actor, KEPT, **decision(undecided))
    return len({finding.case for finding in undecided})


def decision(kept: list[Finding]) -> dict[str, Any]:
    """The audit trail's details for keeping these findings. They name no condition."""
    details = {
        "cases": list(dict.fromkeys(finding.case for finding in kept if finding.case)),
        "findings": [finding.mark for finding in kept],
    }
    if general := sorted({finding.title for finding in kept if not finding.case}):
        details["whole_study"] = general
    return details


def _cache_key(study: Study, part: str = "cases") -> str:
    return f"review:2:{part}:{study.pk}"


def _version(study: Study) -> tuple[str | None, int]:
    change = study.events.filter(action__in=CHANGES).order_by("number").values_list("hash", flat=True).last()
    return change, Response.objects.filter(case__study=study, state=Response.State.DONE).count()


def _standing(study: Study, scan: Scan) -> list[Finding]:
    cases = set(study.cases.filter(dropped="").values_list("key", flat=True))
    decisions = study.events.filter(action=KEPT).values_list("details", flat=True)
    marks = {mark for details in decisions for mark in details["findings"]}
    names = study.spec.condition_names
    lengths = {case: by_condition for case, by_condition in scan.lengths.items() if case in cases}
    place = {case: number for number, case in enumerate(scan.lengths)}
    found = [
        *_wording(study),
        *_recurring_reference(study.spec),
        *_styles(study, [case for case in lengths if len(lengths[case]) == len(names)]),
        *_imbalances(names, list(lengths.values())),
        *(Finding(*flag) for flag in sorted(scan.flags, key=lambda flag: place.get(flag[1], 0)) if flag[1] in cases),
    ]
    return [finding._replace(kept=True) if marks and finding.mark in marks else finding for finding in found]


def _wording(study: Study) -> Iterator[Finding]:
    """Reads the study's own texts that raters see. The closing question describes the conditions on purpose."""
    spec, screen = study.spec, Screen(study.spec)
    texts = [
        ("The title", spec.title),
        ("The instructions", spec.instructions),
        ("The consent text", spec.consent.text),
        ("The ethics reference", spec.ethics_reference),
        *((f"The question {question.key!r}", _shown_words(question)) for question in spec.questions),
        ("The tags", ", ".join(spec.rating.tags)),
    ]
    for place, text in texts:
        if text not in (*USUAL_INSTRUCTIONS, CONSENT) and (named := screen.compared_in(text)):
            yield Finding("wording", "", (), f"{place}: raters read {_listed(named)} there. Reword it in the design.")
    if named := screen.compared_in(study.slug):
        detail = f"The short name: raters read {_listed(named)} in their pages' address. Start again under another."
        yield Finding("wording", "", (), detail)


def _shown_words(question: Question) -> str:
    """Its text, help, labels, options and the like, and its key, which heads a workbook's column."""
    settings = question.model_dump(exclude={"type", "target", "show_if"}).values()
    texts = [text for setting in settings for text in (setting if isinstance(setting, list) else [setting])]
    return "\n".join(text for text in texts if isinstance(text, str))


def _recurring_reference(spec: Spec) -> Iterator[Finding]:
    if spec.rating.reference and spec.pairs_in_a_case > 1:
        detail = (
            "Its response is in every pair of a case, so raters can tell which it is."
            " To keep them blind to it, ask for one pair in each case (pairs_per_case)."
        )
        yield Finding("reference", "", (), detail)


def _listed(names: list[str]) -> str:
    return " and ".join(f"“{name}”" for name in names)


def _styles(study: Study, whole_cases: list[str]) -> Iterator[Finding]:
    """Reads an even sample of the kept cases, and again only when that sample changes."""
    size = min(len(whole_cases), style_marks.MOST_CASES)
    sample = [whole_cases[index * len(whole_cases) // size] for index in range(size)]
    version = (_version(study), sample)
    cached_version, found = cache.get(_cache_key(study, "style")) or (None, {})
    if cached_version != version:
        texts: dict[str, dict[str, str]] = {case: {} for case in sample}
        responses = Response.objects.filter(case__study=study, case__key__in=sample).order_by("id")
        for case, condition, text in responses.values_list("case__key", "condition", "text"):
            texts[case][condition] = text
        found = style_marks.tells(list(texts.values()))
        cache.set(_cache_key(study, "style"), (version, found), CACHE_SECONDS)
    for condition, tells in found.items():
        detail = (
            f"Raters may learn to recognise {condition}. Of {size} of its responses, {style_marks.described(tells)}."
        )
        yield Finding("style", "", (condition,), detail)


def _scan(study: Study) -> Scan:
    screen = Screen(study.spec)
    scan = Scan([], {})
    done = Response.objects.filter(case__study=study, state=Response.State.DONE).order_by("case_id", "id")
    rows = done.values_list("case__key", "condition", "text", "capped", "imported", "origin__finish_reason").iterator()
    for case, group in groupby(map(Text._make, rows), key=lambda row: row.case):
        texts = list(group)
        scan.lengths[case] = {row.condition: len(row.text) for row in texts}
        scan.flags.extend((kind, case, *rest) for kind, *rest in (*_giveaways(screen, texts), *_defects(texts)))  # type: ignore[misc]
    if len(study.spec.conditions) == 1:  # a role then sets no response apart from another
        scan.flags[:] = [flag for flag in scan.flags if flag[0] != "role"]
    scan.flags.extend(("source", case, (), detail) for case, detail in _source_defects(study))
    return scan


def _source_defects(study: Study) -> Iterator[tuple[str, str]]:
    lengths = {
        case: [len(source["text"]) for source in sources]
        for case, sources in study.cases.order_by("id").values_list("key", "sources").iterator()
    }
    expected = any(lengths.values()) or any(question.reads_sources for question in study.spec.questions)
    for case, own in lengths.items():
        if expected and not own:
            yield case, "Raters would have no source to check this case against."
        elif EXCEL_CELL in own:
            yield case, "A source is exactly as long as an Excel cell allows."


def _giveaways(screen: Screen, texts: list[Text]) -> Iterator[tuple[str, tuple[str, ...], str]]:
    """A phrase that every response of the case has gives none of them away."""
    hits = [list(screen.search(row.text)) for row in texts]
    shared = set.intersection(*({phrase for _, phrase, _ in found} for found in hits)) if len(hits) > 1 else set()
    for row, found in zip(texts, hits, strict=True):
        for kind, (start, end) in {kind: span for kind, phrase, span in found[::-1] if phrase not in shared}.items():
            yield kind, (row.condition,), _quoted(row.text, start - 40, end + 60)


def _defects(texts: list[Text]) -> Iterator[tuple[str, tuple[str, ...], str]]:
    alike: dict[str, list[str]] = {}
    for row in texts:
        if refusal := _refusal(row):
            yield "refused", (row.condition,), refusal
        if not (words := " ".join(row.text.split())):
            yield (
                "empty",
                (row.condition,),
                "It reached the token cap before its answer began." if row.capped else "The response has no text.",
            )
            continue
        alike.setdefault(words, []).append(row.condition)
        if leftover := find_leftover(row.text):
            yield "leftover", (row.condition,), _quoted(row.text, leftover.start() - 40, leftover.end() + 60)
        if cause := _cut_off(row):
            yield "cut_off", (row.condition,), f"{cause} {_quoted(words, len(words) - 80, len(words))}"
    for words, conditions in alike.items():
        if len(conditions) > 1:
            yield "identical", tuple(conditions), f"Raters would compare a text with itself: {_quoted(words, 0, 80)}"
    if alike:
        short = min(alike, key=len)
        long = max(alike, key=len)
        if len(long) >= max(5 * len(short), len(short) + 500):
            yield "length", (alike[long][0], alike[short][0]), f"{len(long):,} characters against {len(short):,}."


def _refusal(row: Text) -> str:
    if row.finish_reason == FILTERED:
        return "The provider's content filter stopped it."
    if row.finish_reason == REFUSED or (len(row.text) < SHORT_REPLY and _DECLINES.match(row.text)):
        return f"The model declined to answer: {_quoted(row.text, 0, 100)}"
    return ""


def _cut_off(row: Text) -> str:
    if row.capped:
        return "It reached the token ceiling:"
    if not row.imported:
        return ""
    if len(row.text) == EXCEL_CELL:
        return "It is exactly as long as an Excel cell allows:"
    last = row.text.rstrip().rpartition("\n")[2]
    unfinished = last[-1].isalpha() and last.count(" ") >= 7 and not _LISTED.match(last) and "://" not in last[-80:]
    return "It stops in mid-sentence:" if unfinished or _DANGLING.search(last, max(0, len(last) - 10)) else ""


def _quoted(text: str, start: int, end: int) -> str:
    excerpt = " ".join(text[max(0, start) : end].split())
    before = "…" if start > 0 else ""
    after = "…" if end < len(text) else ""
    return f"“{before}{excerpt}{after}”"


def _imbalances(conditions: list[str], lengths: list[dict[str, int]]) -> Iterator[Finding]:
    """Flags a condition that is the longer in three cases of four, with a median a quarter longer or more."""
    for pair in combinations(conditions, 2):
        both = [case for case in lengths if pair[0] in case and pair[1] in case]
        if len(both) < 4:
            continue
        typical = {name: median(case[name] for case in both) for name in pair}
        short, long = sorted(pair, key=typical.__getitem__)
        longer = sum(case[long] > case[short] for case in both)
        if typical[long] >= 1.25 * typical[short] and longer >= 0.75 * len(both):
            detail = (
                f"{long} is longer than {short} in {longer:,} of {len(both):,} cases (median {typical[long]:,.0f}"
                f" characters against {typical[short]:,.0f}). Raters may learn to tell them apart, or prefer length."
            )
            yield Finding("length", "", (long, short), detail)
