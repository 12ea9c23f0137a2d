"""What one cell holds: valid text, a name or a number."""

import json
import math
import re
import unicodedata
from datetime import datetime, time

from analysis.errors import InputError

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NAME_FILLER = re.compile(r"[\s_\-\ufeff\u200b]+")
LARGEST_NUMBER = 1e100  # so that products of gaps cannot overflow
_MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[., '’])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?")
# One mark before exactly three digits: thousands in one country, a fraction in the next.
EITHER_WAY = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(r"(-?\d+)[.,]00?")
# What a spreadsheet shows in place of a value. A CSV file has them in its author's language.
SPREADSHEET_ERRORS = frozenset({
    "#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!",
    "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA", "#ERROR!", *(f"Err:{code}" for code in range(501, 541)),
    "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D", "#¡VALOR!", "#¡REF!", "#¿NOMBRE?",
    "#¡DIV/0!", "#¡NUM!", "#VALOR!", "#VALORE!", "#RIF!", "#NOME?", "#N/B", "#WAARDE!", "#VERW!", "#NAAM?",
})  # fmt: skip


class Structured(str):
    """The JSON of a value that its file gave as a list or an object, and not as text."""

    __slots__ = ()


def valid_text(text: str) -> str:
    """Replaces what a database or UTF-8 cannot hold, NUL and lone surrogates, with U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", text)


def name_key(name: str) -> str:
    """The same for every way of typing a name: `Left condition`, `left_condition`, `LeftCondition`."""
    return _NAME_FILLER.sub("", unicodedata.normalize("NFKC", name)).casefold()


def id_key(text: str) -> str:
    """The same for 1 and 1.0, which is how pandas writes 1 in a column that has gaps. 1.1 and 1.10 stay apart."""
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def cell_text(value: object) -> str:
    """A spreadsheet's or JSON's value as a CSV file would hold it, so that the id 1.0 is "1" in every format."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list | dict):
        return Structured(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def sheet_text(value: object) -> str:
    """Line ends inside a cell differ with the program that saved it."""
    return cell_text(value).replace("\r\n", "\n").replace("\r", "\n")


def shown(text: str) -> str:
    """A value as a one-line message quotes it."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def parse_number(text: str, where: str, *, decimal_comma: bool = False) -> float | None:
    """A finite number, or None for an empty cell or `NA`. `1,234` is refused unless commas are known to be decimal."""
    plain = re.sub("[\xa0\u2009\u202f]", " ", text).strip().replace("−", "-")
    if plain.casefold() in _MISSING:
        return None
    if EITHER_WAY.fullmatch(plain):
        if "," in plain and not decimal_comma:
            raise ambiguous_number(plain, where)
    elif grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped["group"], "")
    if len(plain) < 400 and _DECIMAL.fullmatch(plain):
        if abs(value := float(plain.replace(",", "."))) > LARGEST_NUMBER:
            raise InputError(f"{where}: {shown(text)} is too large a number.")
        return value
    raise InputError(f"{where}: {shown(text)} is not a number. Write it like 0.25, or leave the cell empty.")


def ambiguous_number(text: str, where: str) -> InputError:
    whole = re.sub("[.,]", "", text)
    fraction = text.replace(",", ".")
    return InputError(
        f"{where}: {shown(text)} could mean {whole} or {fraction}. "
        "Save the file as .xlsx, or with commas between the cells, a decimal point and no thousands separator."
    )
