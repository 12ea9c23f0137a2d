"""A list of raters as people paste it: typed, or copied from a spreadsheet or an email's To line."""

import csv
import re
from itertools import takewhile
from typing import NamedTuple

from analysis.errors import InputError
from analysis.tables import name_key, valid_text
from clinstudy.raters.roster import MAX_RATERS, Person

MAX_CHARACTERS = 300 * MAX_RATERS
MAX_ROW = 2000
_ADDRESS = re.compile(r"(?<![\w.+%'-])'?(\w[\w.+%'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8})")
_BULLET = re.compile(r"^\s*(?:(?:to|cc|bcc):|[-*•–·]\s|\d{1,4}[.)\t])\s*", re.IGNORECASE)
_TRIM = " \t,;:|<>()[]\"'“”‘’-–—"
_SPECIALTY = re.compile(
    r"olog(y|ist)\b|iatr|pa?edic|surge(ry|on)\b|\b(medicine|care|practi\w+|hospital|consultant|physician|nurse)\b", re.I
)
# Headings, as `_heading` gives them. The parts of a name are in the order in which they are joined.
_NAME_PARTS = ("title", "firstname", "givenname", "forename", "name", "fullname", "lastname", "familyname", "surname")
_ROLES = ("rater", "reviewer", "clinician", "doctor", "physician", "participant", "expert", "evaluator", "annotator")
_ADDRESS_HEADINGS = ("email", "emailaddress", "mail", "address")
_SERIALS = ("", "#", "no", "nr", "number", "id", "title")


class Pasted(NamedTuple):
    people: list[Person]  # in the order given; someone who is listed twice counts once
    unused: list[str]  # what is in no name or address, such as a header or a specialty, line by line


class _Table(NamedTuple):
    start: int  # the first line after the header
    separator: str
    width: int
    names: list[int]  # the columns that make up a name


def parse_people(text: str) -> list[Person]:
    return read_list(text).people


def read_list(text: str) -> Pasted:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The list is too long. A study has at most {MAX_RATERS:,} raters.")
    text = re.sub(r"(?i)mailto:|[\u200b-\u200f\u202a-\u202e\ufeff]", "", valid_text(text))
    numbered = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip().strip(_TRIM)]
    lines = [line for _, line in numbered]
    table = _table(lines)
    # Where every line has as many semicolons, they separate columns and not people.
    in_columns = len(lines) > 1 and len({line.rstrip("; ").count(";") for line in lines}) == 1
    found = []
    unused = [" ".join(line.split()) for line in lines[: table.start]]
    for number, line in numbered[table.start :]:
        try:
            people = _row(line, table) if table.width > 1 else _line(line := _BULLET.sub("", line), in_columns)
        except InputError as error:
            raise InputError(f"Line {number}, {line.strip()[:80]!r}: {error}") from None
        rest = _rest(line, people)
        found += [(person, rest) for person in people]
        unused.append(rest)
    if not found:
        raise InputError("Give at least one rater: a name, an email address, or both.")
    paired = _paired([person for person, _ in found])
    return Pasted(_distinct([(person, "") for person in paired] or found), list(filter(None, unused)))


def _rest(line: str, people: list[Person]) -> str:
    used = {word.strip(_TRIM) for name, _ in people for word in name.split()}
    words = (word.strip(_TRIM) for word in re.split(r"[\s,;]+", _ADDRESS.sub(" ", line)))
    return " ".join(word for word in words if word not in used and any(map(str.isalnum, word)))


def _distinct(found: list[tuple[Person, str]]) -> list[Person]:
    """Takes each person with the rest of their line, which may show that one name stands for two people."""
    seen: dict[tuple[str, str], Person] = {}
    for (name, email), rest in found:
        key = (email, "") if email else (name.casefold(), rest)
        earlier = seen.get(key, ("", ""))[0]
        if name and earlier and name.casefold() != earlier.casefold():
            raise InputError(f"{email} is listed for both {earlier[:80]!r} and {name[:80]!r}.")
        seen[key] = earlier or name, email
    return list(seen.values())


def _table(lines: list[str]) -> _Table:
    """Finds a spreadsheet's header, which a title may precede."""
    for index, line in enumerate(takewhile(lambda line: "@" not in line, lines[:5])):
        separator = next((mark for mark in "\t;," if mark in line), ",")
        cells = _cells(line, separator)
        headings = [_heading(cell) for cell in cells]
        below = [_cells(row, separator) for row in lines[index + 1 : index + 21]]
        first = next((at for at, heading in enumerate(headings) if heading not in _SERIALS), 0)
        # A role further right, as in "Tom Lee, doctor", is no heading.
        familiar = headings[first] in _ROLES or set(headings) & {*_NAME_PARTS[1:], *_ADDRESS_HEADINGS}
        if len(cells) == 1 and familiar and index == 0 and not (below and len(below[0]) > 1 and "@" not in lines[1]):
            return _Table(1, separator, 1, [0])
        if len(cells) > 1 and (familiar or (index == 0 and _heads(cells, below, first))):
            return _Table(index + 1, separator, len(cells), _name_columns(headings, below))
    return _Table(0, "", 0, [])


def _heading(cell: str) -> str:
    """One form for "Names", "Reviewer name" and "Name"."""
    heading = name_key(cell.strip(_TRIM + ".").replace("-", ""))
    if heading.removesuffix("s") in (*_NAME_PARTS, *_ROLES, *_ADDRESS_HEADINGS):
        heading = heading.removesuffix("s")
    return "name" if heading.removesuffix("name") in _ROLES and heading not in _ROLES else heading


def _heads(cells: list[str], below: list[list[str]], first: int) -> bool:
    """Whether unfamiliar words are a header: they stand above addresses, or one word stands above full names."""
    columns = [[row[at] for row in below if at < len(row) and row[at]] for at in range(len(cells))]
    if not below or any(len(row) == 1 for row in below):
        return False
    above_addresses = any(cell and _all_addresses(column) for cell, column in zip(cells, columns, strict=True))
    one_word = len(cells[first].split()) == 1
    if above_addresses:
        return one_word or all(len(row) == len(cells) for row in below)
    return one_word and all(len(cell.split()) > 1 for cell in columns[first])


def _all_addresses(column: list[str]) -> bool:
    return bool(column) and all(_ADDRESS.fullmatch(cell) for cell in column)


def _name_columns(headings: list[str], below: list[list[str]]) -> list[int]:
    """Those headed as parts of a name, or else the first whose cells are neither numbers nor addresses."""
    if set(headings) & set(_NAME_PARTS[1:]):
        return [headings.index(part) for part in _NAME_PARTS if part in headings]
    for at in sorted(range(len(headings)), key=lambda at: headings[at] not in _ROLES):
        column = [row[at] for row in below if at < len(row)]
        if headings[at] not in _SERIALS and any(re.search(r"[^\W\d]", _ADDRESS.sub("", cell)) for cell in column):
            return [at]
    return []


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line[:MAX_ROW]], delimiter=separator, skipinitialspace=True))]


def _row(line: str, table: _Table) -> list[Person]:
    cells = _cells(line, table.separator)
    if any(cells[table.width :]):
        raise InputError("it has more columns than the header. Put a name with a comma in quotes.")
    addresses = _addresses(line)
    if len(addresses) > 1:
        raise InputError("give each rater one address.")
    name = _name(_ADDRESS.sub("", " ".join(cells[at] for at in table.names if at < len(cells))))
    return [(name, addresses[0] if addresses else "")] if name or addresses else []


def _addresses(line: str) -> list[str]:
    if "@" in _ADDRESS.sub("", line):
        raise InputError("this is not a whole email address.")
    return list(dict.fromkeys(address.lower() for address in _ADDRESS.findall(line)))


def _line(line: str, in_columns: bool) -> list[Person]:
    entries = [entry for entry in line.split(";") if _name(entry)]
    found = _addresses(line)
    # A semicolon after a name with its address separates people, and one between them separates columns.
    named_addresses = any(_ADDRESS.search(entry) and _name(_ADDRESS.sub("", entry)) for entry in entries)
    if len(entries) > 1 and (named_addresses or not found):
        first, *others = entries
        others = [entry for entry in others if "@" in entry or not (in_columns or _describes(entry, first))]
        return [person for entry in (first, *others) for person in _line(entry, in_columns)]
    if not found:
        return [(_one_name(line), "")] if entries else []
    parts = _ADDRESS.split(line)  # text, address, text, address, ..., text
    texts = [_leading_name(text) for text in parts[::2]]
    addresses = [address.lower() for address in parts[1::2]]
    if len(set(addresses)) == 1:
        return [(texts[0] or texts[-1], addresses[0])]
    if texts[0] and texts[-1]:
        raise InputError("it is not clear whose address is whose. Put each rater on a line of their own.")
    names = texts[1:] if texts[-1] else texts[:-1]
    return list(zip((re.sub(r"^and\b ?", "", name) for name in names), addresses, strict=True))


def _describes(entry: str, person: str) -> bool:
    """Whether what follows a person is about them, such as a specialty: one word after a full name is no other."""
    return bool(_SPECIALTY.search(entry)) or len(entry.split()) == 1 < len(person.split())


def _leading_name(text: str) -> str:
    """In a row without a header, the name is the first cell, or the first two if it is a single word."""
    cells = [cell for cell in re.split(r"[\t;]", text) if _name(cell)]
    split = len(cells) > 1 and len(cells[0].split()) == 1 and not _SPECIALTY.search(cells[1])
    return _name(" ".join(cells[: 2 if split else 1]))


def _one_name(line: str) -> str:
    """A comma may set off a surname or a degree. Between two full names it is ambiguous."""
    name = _leading_name(line)
    parts = [part.split() for part in name.split(",") if not re.fullmatch(r"(?:\s*[A-Z][A-Za-z.]?[A-Z.]+)+", part)]
    if len(parts) > 2 or sum(len(words) > 1 for words in parts) > 1:
        raise InputError("this may be several people. Put each rater on a line of their own.")
    return name


def _name(text: str) -> str:
    name = " ".join(text.replace('"', " ").split()).strip(_TRIM)
    return name + ")" if name.count("(") > name.count(")") else name


def _paired(people: list[Person]) -> list[Person]:
    """The people of a list that is a name, then an address, then a name and so on. Of any other list, none."""
    names, addresses = people[::2], people[1::2]
    if len(names) == len(addresses) and not any(email for _, email in names) and not any(n for n, _ in addresses):
        return [(name, email) for (name, _), (_, email) in zip(names, addresses, strict=True)]
    return []
