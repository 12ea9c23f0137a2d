"""A list of raters as people paste it: typed, or copied from a spreadsheet or an email's To line."""

import csv
import re
from itertools import takewhile

from analysis.errors import InputError
from analysis.tables import name_key, valid_text
from clinstudy.rating.raters import MAX_RATERS

Person = tuple[str, str]  # name and address; either may be empty
MAX_CHARACTERS = 300 * MAX_RATERS
_ADDRESS = re.compile(r"(?<![\w.+%'-])'?(\w[\w.+%'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8})")
_BULLET = re.compile(r"^\s*(?:(?:to|cc|bcc):|[-*•–·]\s|\d{1,4}[.)\t])\s*", re.IGNORECASE)
_TRIM = " \t,;:|<>()[]\"'“”‘’-–—"
_NAME_HEADINGS = ("title", "name", "fullname", "rater", "ratername", "firstname", "givenname", "lastname", "surname")
_ADDRESS_HEADINGS = ("email", "emailaddress", "mail", "address")


def parse_people(text: str) -> list[Person]:
    """In the order given. Someone who is listed twice counts once."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The list is too long. A study has at most {MAX_RATERS:,} raters.")
    text = re.sub(r"(?i)mailto:|[\u200b-\u200f\u202a-\u202e\ufeff]", "", valid_text(text))
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip().strip(_TRIM)]
    start, separator, columns = _header([line for _, line in lines[:5]])
    people: list[Person] = []
    for number, line in lines[start:]:
        try:
            people += _row(line, separator, columns) if len(columns) > 1 else _line(_BULLET.sub("", line))
        except InputError as error:
            raise InputError(f"Line {number}, {line.strip()[:80]!r}: {error}") from None
    if not people:
        raise InputError("Give at least one rater: a name, an email address, or both.")
    return _distinct(_paired(people))


def _distinct(people: list[Person]) -> list[Person]:
    seen: dict[str, Person] = {}
    for name, email in people:
        earlier = seen.get(key := email or name.casefold(), ("", ""))[0]
        if name and earlier and name.casefold() != earlier.casefold():
            raise InputError(f"{email} is listed for both {earlier[:80]!r} and {name[:80]!r}.")
        seen[key] = earlier or name, email
    return list(seen.values())


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Where the people start and, under a spreadsheet's header, its separator and columns. A title may precede it."""
    for index, line in enumerate(takewhile(lambda line: "@" not in line, lines)):
        separator = next((mark for mark in "\t;," if mark in line), ",")
        columns = [name_key(cell.strip(_TRIM).replace("-", "")) for cell in line.split(separator)]
        if set(columns) & {*_NAME_HEADINGS[1:], *_ADDRESS_HEADINGS} and (index == 0 or len(columns) > 1):
            return index + 1, separator, columns
    return 0, "", []


def _row(line: str, separator: str, columns: list[str]) -> list[Person]:
    cells = next(csv.reader([line[:2000]], delimiter=separator, skipinitialspace=True))
    if len(cells) > len(columns) and "".join(cells[len(columns) :]).strip():
        raise InputError("it has more columns than the header. Put a name with a comma in quotes.")
    values = dict(zip(columns, cells, strict=False))
    addresses = _addresses(line)
    if len(addresses) > 1:
        raise InputError("give each rater one address.")
    name = _name(" ".join(values.get(heading, "") for heading in _NAME_HEADINGS))
    return [(name, addresses[0] if addresses else "")] if name or addresses else []


def _addresses(line: str) -> list[str]:
    if "@" in _ADDRESS.sub("", line):
        raise InputError("this is not a whole email address.")
    return list(dict.fromkeys(address.lower() for address in _ADDRESS.findall(line)))


def _line(line: str) -> list[Person]:
    entries = line.split(";")
    # A semicolon after a name with its address separates people, and one between them separates columns.
    if len(entries) > 1 and any(_ADDRESS.search(entry) and _name(_ADDRESS.sub("", entry)) for entry in entries):
        return [person for entry in entries for person in _line(entry)]
    if not _addresses(line):
        return [(name, "") for name in _names_alone(line)]
    parts = _ADDRESS.split(line)  # text, address, text, address, ..., text
    texts, addresses = [_name(text) for text in parts[::2]], [address.lower() for address in parts[1::2]]
    if len(set(addresses)) == 1:
        # In a spreadsheet's row, what follows the name and the address is something else, such as a specialty.
        return [(texts[0] or _name(parts[-1].strip(_TRIM).split("\t")[0]), addresses[0])]
    if texts[0] and texts[-1]:
        raise InputError("it is not clear whose address is whose. Put each rater on a line of their own.")
    names = texts[1:] if texts[-1] else texts[:-1]
    return list(zip((re.sub(r"^and\b ?", "", name) for name in names), addresses, strict=True))


def _names_alone(line: str) -> list[str]:
    """A comma may set off a surname or a degree. Between two full names it is ambiguous."""
    names = [name for part in line.split(";") if (name := _name(part))]
    for name in names:
        parts = [part.split() for part in name.split(",") if not re.fullmatch(r"(?:\s*[A-Z][A-Za-z.]?[A-Z.]+)+", part)]
        if len(parts) > 2 or sum(len(words) > 1 for words in parts) > 1:
            raise InputError("this may be several people. Put each rater on a line of their own.")
    return names


def _name(text: str) -> str:
    name = " ".join(text.replace('"', " ").split()).strip(_TRIM)
    return name + ")" if name.count("(") > name.count(")") else name


def _paired(people: list[Person]) -> list[Person]:
    """A list that is a name, then an address, then a name and so on, line by line."""
    names, addresses = people[::2], people[1::2]
    if len(names) == len(addresses) and not any(email for _, email in names) and not any(n for n, _ in addresses):
        return [(name, email) for (name, _), (_, email) in zip(names, addresses, strict=True)]
    return people
