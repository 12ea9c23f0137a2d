"""Reading files of responses: a row for each response, a column for each model, or a file for each model."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from analysis.errors import InputError
from analysis.manifest import SourceDocument
from analysis.origins import Origin
from analysis.spec import MAX_CONDITIONS
from analysis.tables import AS_IT_IS, TEXTS, Reading, Row, Source, id_key, read_table, source_name
from analysis.tables.header import MissingColumns, likely_headings
from clinstudy.responses import origin_columns
from clinstudy.responses.logs import LoggedResponse, is_log, read_logs
from clinstudy.studies import sources
from clinstudy.studies.contents import response_text
from clinstudy.studies.conversations import parse_prompt
from clinstudy.studies.drafts import MAX_KEY, MAX_TEXT

Messages = list[dict[str, str]]
KnownCase = tuple[str, Messages, list[SourceDocument]]  # with its key first
PER_MODEL = "response."  # and then the condition's name


@dataclass(frozen=True)
class Layout:
    """What the user says about their files."""

    reading: Reading = AS_IT_IS
    condition: str = ""  # of every response
    by_person: bool = False

    @property
    def per_model(self) -> dict[str, str]:
        """Where each model has a column, the conditions by column."""
        columns = [column for column in self.reading.columns if column.startswith(PER_MODEL)]
        return {column: column.removeprefix(PER_MODEL).strip() for column in columns}


PLAIN = Layout()


@dataclass
class Answer:
    messages: Messages
    text: str
    score: float | None
    line: int
    origin: Origin = field(default_factory=Origin)
    reasoning: str = ""


@dataclass
class ResponsesFile:
    name: str
    cases: dict[str, dict[str, Answer]] = field(default_factory=dict)  # by case, then condition
    conditions: list[str] = field(default_factory=list)
    sources: dict[str, list[SourceDocument]] = field(default_factory=dict)  # by case, for those that have any
    notices: list[str] = field(default_factory=list)


def read_responses(
    given: Source | list[Source],
    known_conditions: list[str],
    known_cases: Iterable[KnownCase] = (),
    layout: Layout = PLAIN,
) -> ResponsesFile:
    """Several files are read as one. Those of them that do not name their conditions are named after themselves."""
    if layout.per_model and layout.condition:
        raise InputError("With a column for each model, the columns name the conditions. Leave out the other name.")
    files = given if isinstance(given, list) else [given]
    file = ResponsesFile(" + ".join(map(source_name, files)))
    reader = _Reader(file, known_conditions, known_cases, layout)
    logs = [source for source in files if is_log(source)]
    for source in (source for source in files if source not in logs):
        own_name = PurePath(source_name(source).removesuffix(".gz")).stem
        reader.read(source, own_name if len(files) > 1 else "")
    for logged in read_logs(logs, file.notices.append) if logs else ():
        reader.take_logged(logged)
    if layout.by_person:
        _mark_as_written_by_a_person(file)
    return file


class _Reader:
    """Names that differ only in letter case, spacing, a final full stop or .0 are one, spelled as it first was."""

    def __init__(self, file: ResponsesFile, conditions: list[str], cases: Iterable[KnownCase], layout: Layout) -> None:
        self.file, self.layout, self.per_model = file, layout, layout.per_model
        self.conditions = {_folded(name): name for name in conditions}
        self.known = list(cases)
        self.keys = {_folded(key): key for key, _, _ in self.known}
        self.keys_by_content: dict[str, set[str]] = {}
        self.drafted = frozenset(self.keys)

    def read(self, source: Source, unnamed_condition: str) -> None:
        row = None
        self.keys_by_content.clear()
        for row in self._rows(source, named=bool(self.layout.condition or unnamed_condition)):
            key = self._key(row)
            _take_sources(self.file, key, row)
            for column, condition in (self.per_model or {"response": self._condition(row, unnamed_condition)}).items():
                self._take(row, column, key, self.conditions.setdefault(_folded(condition), condition))
        if row is None:
            raise InputError(f"{source_name(source)} has no responses.")
        if self.per_model and row.table.found.intersection(origin_columns.LABELS):
            raise InputError(f"{row.table.name}: one origin cannot describe several models. Import each by itself.")
        if "case" not in row.table.found:
            self.file.notices.append(f"{row.table.name} has no ids, so rows with the same prompt are one case.")
        self.file.notices += sources.shown_notice(row.table)

    def take_logged(self, logged: LoggedResponse) -> None:
        """Where the log has no prompt, the importer fills in the one that the draft has."""
        if not logged.messages and _folded(logged.case) not in self.drafted:
            raise InputError(
                f"{logged.where}: there is no prompt for the case {logged.case[:60]!r}."
                " Give the batch's input file with its output, or add the cases to the study first."
            )
        text = logged.reply.text.replace("\r\n", "\n").replace("\r", "\n")
        if not 0 < len(logged.case) <= MAX_KEY:
            raise InputError(f"{logged.where}: a case's name must have 1 to {MAX_KEY} characters.")
        if max(len(text), sum(len(message["content"]) for message in logged.messages)) > MAX_TEXT:
            raise InputError(f"{logged.where}: a prompt or response may have at most {MAX_TEXT:,} characters.")
        key = self.keys.setdefault(_folded(logged.case), logged.case)
        name = self.layout.condition.strip() or logged.condition
        condition = self.conditions.setdefault(_folded(name), name)
        answers = self._room_for(key, condition, logged.where)
        answers[condition] = Answer(logged.messages, text, None, logged.line, logged.origin, logged.reply.reasoning)

    def _rows(self, source: Source, named: bool) -> Iterable[Row]:
        texts = list(self.per_model or ["response"])
        required = texts if named or self.per_model else ["condition", *texts]
        optional = ["case", "prompt", "condition", "score", sources.COLUMN, *origin_columns.LABELS]
        reading = self.layout.reading
        if self.per_model:
            # One score or condition in a row would not say which model it is about.
            optional = [column for column in optional if column not in ("score", "condition")]
            chosen = {ours: theirs for ours, theirs in reading.columns.items() if theirs or ours in optional}
            reading = replace(reading, columns=chosen)
        try:
            yield from read_table(
                source,
                required,
                [column for column in optional if column not in required],
                verbatim=["prompt", origin_columns.SETTINGS, *texts],
                numbers=["score", origin_columns.TOKENS_IN, origin_columns.TOKENS_OUT],
                prefixes=[sources.PREFIX],
                limits=TEXTS,
                notify=self.file.notices.append,
                reading=reading,
            )
        except MissingColumns as refusal:
            if "condition" not in required or not refusal.headings or likely_headings(["condition"], refusal.headings):
                raise
            raise InputError(
                f"{refusal}. If one model or person wrote them all, name the condition instead (--condition NAME)."
                f" If each model has a column, name each (--column {PER_MODEL}NAME=HEADING)."
            ) from None

    def _condition(self, row: Row, unnamed: str) -> str:
        return self.layout.condition.strip() or (row.filled("condition") if "condition" in row.table.found else unnamed)

    def _key(self, row: Row) -> str:
        if "case" not in row.table.found:
            return self._key_by_content(row)
        if len(row.filled("case")) > MAX_KEY:
            raise row.error("case", f"a case's name may have at most {MAX_KEY} characters")
        return self.keys.setdefault(_folded(row["case"]), row["case"])

    def _key_by_content(self, row: Row) -> str:
        if not self.keys_by_content:
            self._index_cases()
        documents = sources.sources_in(row)
        content = sources.key_from_words(_prompt(row, {}, has_sources=bool(documents)), documents)
        key, *others = sorted(self.keys_by_content.setdefault(content, {content}))
        if others:
            raise row.error("prompt", f"the cases {key!r} and {others[0]!r} both have this prompt. Add their ids.")
        return key

    def _index_cases(self) -> None:
        """Those of the draft and of earlier files. Only a file without ids needs this."""
        file = self.file
        read = [
            (key, next(iter(each.values())).messages, file.sources.get(key, [])) for key, each in file.cases.items()
        ]
        for key, messages, documents in (*self.known, *read):
            self.keys_by_content.setdefault(sources.key_from_words(messages, documents), set()).add(key)

    def _room_for(self, key: str, condition: str, where: str) -> dict[str, Answer]:
        """The case's answers so far, once it is sure that this condition's may join them."""
        file = self.file
        answers = file.cases.setdefault(key, {})
        if condition in answers:
            raise InputError(f"{where}: case {key!r} already has {condition!r}, in row {answers[condition].line}")
        if condition not in file.conditions:
            file.conditions.append(condition)
        if len(file.conditions) > MAX_CONDITIONS:
            raise InputError(f"{where}: a study has at most {MAX_CONDITIONS} conditions: {file.conditions}")
        return answers

    def _take(self, row: Row, column: str, key: str, condition: str) -> None:
        file = self.file
        if max(len(row[column]), len(row["prompt"])) > MAX_TEXT:
            raise row.error(column, f"a prompt or response may have at most {MAX_TEXT:,} characters")
        answers = self._room_for(key, condition, row.where("condition"))
        known = not answers and "prompt" not in row.table.found and _folded(key) in self.drafted
        # A case of the study keeps its prompt, so a later file need only have its id.
        messages = [] if known else _prompt(row, answers, has_sources=key in file.sources)
        text = response_text(row[column], row.where(column))
        score = None if self.per_model else row.number("score")
        answers[condition] = Answer(messages, text, score, row.line, origin_columns.origin_in(row))


def _mark_as_written_by_a_person(file: ResponsesFile) -> None:
    if len(file.conditions) > 1:
        raise InputError(
            f"{file.name} has several conditions, so it is not clear which a person wrote. Import that one by itself,"
            f" or say it in a column {origin_columns.AUTHOR}."
        )
    for answers in file.cases.values():
        for answer in answers.values():
            answer.origin["author"] = "person"


def _prompt(row: Row, earlier: dict[str, Answer], has_sources: bool) -> Messages:
    """People often give a case's prompt in its first row only, or merge the cells. A source can do without one."""
    if earlier and not row["prompt"].strip():
        return next(iter(earlier.values())).messages
    if has_sources and not row["prompt"].strip():
        return []
    if "prompt" not in row.table.found:
        if empty := sources.source_columns(row.table):
            raise row.error(empty[0], "the cell is empty, and a case needs a source or a prompt.")
        raise InputError(
            f"{row.table.name} has no column 'prompt'. A case needs a prompt or a source."
            " If it has another heading, say which (--column prompt=HEADING)."
        )
    return parse_prompt(row.filled("prompt"), row.where("prompt"))


def _take_sources(file: ResponsesFile, key: str, row: Row) -> None:
    found = sources.sources_in(row)
    if found and sources.wording(file.sources.setdefault(key, found)) != sources.wording(found):
        raise InputError(
            f"{row.where()}: case {key!r} has another source in an earlier row. A source is a document that raters"
            " read beside all of a case's responses. If the column means something else, rename it."
        )


def _folded(name: str) -> str:
    return id_key(" ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip("."))
