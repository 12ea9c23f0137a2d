"""A case's sources: long documents, such as a transcript or a chart, that its responses are checked against."""

from collections.abc import Sequence

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.manifest import SourceDocument
from analysis.tables import Row, Table, valid_text
from clinstudy.studies.conversations import Message, spoken

COLUMN, PREFIX = "source", "source."
UNTITLED = "Source"
MAX_SOURCES, MAX_TITLE, MAX_LENGTH = 20, 100, 1_000_000


def source_columns(table: Table) -> list[str]:
    return [name for name in table.columns if name in table.found and name.partition(".")[0] == COLUMN]


def sources_in(row: Row) -> list[SourceDocument]:
    titled = [(column.removeprefix(PREFIX), row[column]) for column in source_columns(row.table)]
    return documents([(UNTITLED if title == COLUMN else title, text) for title, text in titled], row.where())


def documents(titled: Sequence[tuple[str, str]], where: str) -> list[SourceDocument]:
    """From (title, text) pairs. One without text is left out, since not every case has every kind of document."""
    found = [
        SourceDocument(title=valid_text(title), text=valid_text(text).replace("\r\n", "\n").replace("\r", "\n").strip())
        for title, text in titled
        if text.strip()
    ]
    if len(found) > MAX_SOURCES or sum(len(each["text"]) for each in found) > MAX_LENGTH:
        raise InputError(f"{where}: a case may have {MAX_SOURCES} sources, with {MAX_LENGTH:,} characters in all.")
    if any(len(each["title"]) > MAX_TITLE for each in found):
        raise InputError(f"{where}: a source's title may have at most {MAX_TITLE} characters.")
    return found


def shown_notice(table: Table) -> list[str]:
    """A column of this name may have been meant as a remark on where a case came from."""
    if COLUMN not in table.found:
        return []
    return [f"Raters will read the column 'source' of {table.name} as a document. Rename it if they should not."]


def wording(sources: Sequence[SourceDocument]) -> tuple[tuple[str, ...], ...]:
    """Equal for sources that differ only in spacing, titles and order."""
    return tuple(sorted(tuple(each["text"].split()) for each in sources))


def key_from_words(messages: list[Message], sources: Sequence[SourceDocument]) -> str:
    """For a case without an id. It is the same in every file, whatever the order of the rows."""
    return f"case-{sha256(repr((spoken(messages), wording(sources))))[:10]}"


def with_sources(messages: list[Message], sources: Sequence[SourceDocument]) -> list[Message]:
    """The conversation as a model is given it: the documents open the user's first message."""
    if not sources:
        return messages
    opening = "\n\n".join(f"{each['title']}:\n{each['text']}" for each in sources)
    for place, message in enumerate(messages):
        if message["role"] == "user":
            first = {"role": "user", "content": f"{opening}\n\n{message['content']}"}
            return [*messages[:place], first, *messages[place + 1 :]]
    return [*messages, {"role": "user", "content": opening}]


def opening_words(messages: list[Message], sources: Sequence[SourceDocument]) -> str:
    """What tells a case from the others in a list. Cases with sources often share their prompt, or have none."""
    text = sources[0]["text"] if sources else next(each["content"] for each in messages if each["role"] == "user")
    return text[:400]
