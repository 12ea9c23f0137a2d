"""Candidate cases, from HealthBench, HealthBench Professional or a table of your own."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.errors import InputError
from analysis.manifest import SourceDocument
from analysis.tables import (
    AS_IT_IS,
    TEXTS,
    Notify,
    Reading,
    Row,
    Source,
    Structured,
    cell_text,
    id_key,
    ignore,
    name_key,
    parse_number,
    read_table,
    source_name,
    valid_text,
)
from clinstudy.studies import sources as documents
from clinstudy.studies.contents import decoded, fields_of
from clinstudy.studies.conversations import Message, parse_prompt
from clinstudy.studies.downloads import OFFICIAL, Progress, download

STRATA = ("consensus", "hard", "professional", "rest")  # in the order in which a cohort takes them
PAPER_STRATA = STRATA[:3]
# Each field's column in your own table, in HealthBench and in HealthBench Professional.
KEY = ("case", "prompt_id", "id")
PROMPT = ("prompt", "conversation")
RUBRIC = ("rubric", "rubrics", "rubric_items")
_MARKS = ("type", "example_tags")  # where red teaming is marked
_ATTRIBUTE = "case."
MAX_ATTRIBUTES, MAX_ATTRIBUTE_LENGTH = 20, 200


@dataclass(frozen=True)
class Candidate:
    key: str
    messages: list[Message]
    rubric: list[dict[str, Any]] = field(default_factory=list)
    stratum: str = "rest"
    red_teaming: bool = False
    source: str = field(default="", compare=False)  # file and row, for messages
    sources: list[SourceDocument] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    own: bool = field(default=False, compare=False)  # from the user's own table, and not from HealthBench


def read_cases(
    sources: Iterable[Source], progress: Progress | None = None, notify: Notify = ignore, reading: Reading = AS_IT_IS
) -> list[Candidate]:
    """One candidate per case, in an order that the order of files and rows does not change.

    A source is a path, an open binary file or a name in OFFICIAL, which is downloaded. `reading` is about the others.
    """
    files = ((_located(source, progress), AS_IT_IS if str(source) in OFFICIAL else reading) for source in sources)
    return merge_repeats(case for file, how in files for case in _read_file(file, notify, how))


def merge_repeats(candidates: Iterable[Candidate]) -> list[Candidate]:
    """HealthBench's files overlap. A case in several takes its earliest stratum and its fullest rubric."""
    cases: dict[str, Candidate] = {}
    for case in candidates:
        earlier = cases.setdefault(id_key(case.key), case)
        if earlier is case:
            continue
        if (earlier.messages, earlier.sources) != (case.messages, case.sources):
            differing = "sources" if earlier.messages == case.messages else "prompts"
            raise InputError(
                f"Case {case.key[:60]!r} has two different {differing} ({earlier.source}; {case.source}). "
                "Give each case an id of its own."
            )
        cases[id_key(case.key)] = replace(
            min(earlier, case, key=_position),
            rubric=max(earlier.rubric, case.rubric, key=lambda rubric: (len(rubric), repr(rubric))),
            attributes=dict(sorted([*earlier.attributes.items(), *case.attributes.items()])),
            red_teaming=earlier.red_teaming or case.red_teaming,
            own=earlier.own or case.own,
        )
    return sorted(cases.values(), key=_position)


def _position(case: Candidate) -> tuple[int, str, str]:
    """By stratum, then by id, with 2 before 10. HealthBench's ids are random, so its first N are a fair sample."""
    return STRATA.index(case.stratum), re.sub(r"\d+", lambda digits: digits[0].zfill(20), case.key), case.key


def _located(source: Source, progress: Progress | None) -> Source:
    if isinstance(source, str | os.PathLike) and str(source) in OFFICIAL and not os.path.isfile(source):
        return download(str(source), progress)
    return source


def _read_file(source: Source, notify: Notify, reading: Reading) -> list[Candidate]:
    name = source_name(source)
    cases, stated, healthbench, only_consensus_criteria = [], [], False, True
    notices: list[str] = []
    professional = False
    for row in read_table(
        source,
        [PROMPT],
        [KEY, RUBRIC, "stratum", "theme", documents.COLUMN, *_MARKS],
        prefixes=[documents.PREFIX, _ATTRIBUTE],
        verbatim=["prompt", "rubric"],
        lenient=_MARKS,
        limits=TEXTS,
        notify=notices.append,
        reading=reading,
    ):
        items = _rubric_items(row["rubric"], row.where("rubric"))
        headings = row.table.headings
        healthbench = headings.get("case") == "promptid"
        professional = headings.get("rubric") == "rubricitems"
        only_consensus_criteria &= bool(items) and all("level:cluster" in str(item.get("tags")) for item in items)
        stratum = name_key(row["stratum"]) or ("professional" if professional else "")
        if stratum and stratum not in STRATA:
            raise row.error("stratum", f"{row['stratum'][:30]!r} is not one of {', '.join(STRATA)}.")
        stated.append(stratum)
        messages = parse_prompt(row["prompt"], row.where("prompt"))
        read = [] if healthbench or professional else documents.sources_in(row)
        cases.append(
            Candidate(
                key=row.filled("case") if "case" in headings else documents.key_from_words(messages, read),
                messages=messages,
                rubric=list(_criteria(items, row.where("rubric"))),
                red_teaming="redteam" in name_key(row["type"] + row["example_tags"]),
                attributes=_attributes(row),
                source=row.where(),
                sources=read,
                # A table of your own may also call its ids prompt_id.
                own=not (professional or (healthbench and headings.get("rubric") == "rubrics")),
            )
        )
    if not cases:
        raise InputError(f"{name} has a header but no cases.")
    if not healthbench and not professional:  # whose further columns are expected
        for notice in [*notices, *documents.shown_notice(row.table)]:
            notify(notice)
    else:
        for notice in row.table.notices:
            notify(notice)
    default = _file_stratum(name, only_consensus_criteria) if healthbench else "rest"
    return [replace(case, stratum=stratum or default) for case, stratum in zip(cases, stated, strict=True)]


def _attributes(row: Row) -> dict[str, str]:
    """From the columns `case.NAME`. The theme may also have a column `theme`, or be among HealthBench's tags."""
    found = {"theme": row["theme"] or _tagged("theme", row["example_tags"])}
    for column in row:
        if column.startswith(_ATTRIBUTE) and row[column]:
            found[column.removeprefix(_ATTRIBUTE).lower()] = row[column]
    if len(found) > MAX_ATTRIBUTES or any(len(name + value) > MAX_ATTRIBUTE_LENGTH for name, value in found.items()):
        limit = f"{MAX_ATTRIBUTES} attributes, such as its theme, of {MAX_ATTRIBUTE_LENGTH} characters each"
        raise InputError(f"{row.where()}: a case may have at most {limit}.")
    return {name: value for name, value in found.items() if value}


def _tagged(kind: str, tags: str) -> str:
    """HealthBench writes a tag as `theme:hedging`. `tags` is a list of them, as text."""
    found = re.search(rf"\b{kind}:([\w -]{{1,100}})", tags)
    return found[1].strip() if found else ""


def _file_stratum(name: str, only_consensus_criteria: bool) -> str:
    """HealthBench's rows do not name their subset. Consensus shows in its rubrics; Hard only in the file's name."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    named = next((stratum for stratum in PAPER_STRATA if stratum in words), None)
    return named or ("consensus" if only_consensus_criteria and "oss" not in words else "rest")


def _rubric_items(text: str, where: str) -> list[dict[str, Any]]:
    """A list, in JSON or as pandas writes it, or one criterion a line."""
    is_list = isinstance(text, Structured) or re.match(r"""\s*\[\s*[{"'\]]""", text)
    items: Any = decoded(text, where) if is_list else filter(str.strip, text.split("\n"))
    if isinstance(items, dict):
        items = [items]
    return [item if isinstance(item, dict) else {"criterion": item, "points": 1} for item in items]


def _criteria(items: list[dict[str, Any]], where: str) -> Iterator[dict[str, Any]]:
    for number, item in enumerate(items, 1):
        fields = fields_of(item)
        criterion = fields.get("criterion", fields.get("criteriontext"))
        points = parse_number(cell_text(fields.get("points")), f"{where}, item {number}")
        if not isinstance(criterion, str) or points is None:
            raise InputError(f"{where}, item {number}: a rubric item needs a criterion and its points.")
        line = {"criterion": valid_text(criterion).strip(), "points": int(points) if points.is_integer() else points}
        axis = cell_text(fields.get("axis")).strip() or _tagged("axis", cell_text(fields.get("tags")))
        yield line | {"axis": axis} if axis else line
