"""What a spreadsheet shows for a number or a date: 15%, 5 mg or 2-Jan. openpyxl gives only the value and its format."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from analysis.errors import InputError
from analysis.tables.cells import cell_text

Moment = datetime | date | time | timedelta

_PART = re.compile(
    r"""(?P<literal>"[^"]*"|\\.|\[\$[^\]]*\])
    | (?P<padding>[_*].|\[[a-z]{3,}\d*\])
    | (?P<general>General|@)
    | (?P<fraction>(?:[#0]+\\?\ )?[?#]+/[?#\d]+)
    | (?P<digits>(?:[#0?]+(?:,[#0?]+)*(?:\.[#0?]*)?|\.[#0?]+)(?:E[+-]0+)?)
    | (?P<clock>AM/PM|\[(?:h+|m+|s+)\]|y+|m+|d+|h+|s+)
    | (?P<end>;)
    | (?P<sign>.)""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# These look different in each country, and the file does not say which its author saw.
_LOCAL_DATES = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(F[48]00|x-sys)", re.IGNORECASE)
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


class UnknownFormat(ValueError):
    """The format has a part, such as a condition, whose effect is not reproduced here."""


def displayed(value: float | Moment | str | None, number_format: str) -> object:
    if isinstance(value, bool):
        return str(value).upper()
    if value is None or isinstance(value, str) or (isinstance(value, int) and number_format == "General"):
        return value
    try:
        return as_shown(value, number_format)
    except (UnknownFormat, ArithmeticError, IndexError):
        raise InputError(
            f"the value {cell_text(value)} is shown in a format that cannot be read. Type it into a Text cell."
        ) from None


def as_shown(value: float | Moment, number_format: str) -> str:
    sections = _sections(number_format)
    if not isinstance(value, int | float):
        return cell_text(value) if _LOCAL_DATES.match(number_format) else _moment(value, sections[0])
    # The sections are for positive numbers, negative ones and zero. The second writes its own sign.
    if value < 0 and len(sections) > 1:
        return _number(-value, sections[1])
    if value == 0 and len(sections) > 2:
        return _number(value, sections[2])
    return ("-" if value < 0 else "") + _number(abs(value), sections[0])


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[list[tuple[str, str]]]:
    """Each section's parts, as (kind, text)."""
    sections: list[list[tuple[str, str]]] = [[]]
    for part in _PART.finditer(number_format):
        kind, text = str(part.lastgroup), part[0]
        if kind == "end":
            sections.append([])
        elif kind == "literal":
            currency = re.fullmatch(r"\[\$([^-\]]*).*", text)
            sections[-1].append((kind, currency[1] if currency else text[1:].removesuffix('"')))
        elif kind != "padding":
            sections[-1].append((kind, text))
    return sections


def _number(value: float, parts: list[tuple[str, str]]) -> str:
    places = sum(kind in ("general", "fraction", "digits") for kind, _ in parts)
    if places > 1 or any(kind == "clock" or (kind == "sign" and text in "[,") for kind, text in parts):
        raise UnknownFormat
    exact = Decimal(f"{value:.15g}") * 100 ** parts.count(("sign", "%"))
    writers = {"general": _general, "fraction": _fraction, "digits": _digits}
    return "".join(writers[kind](exact, text) if kind in writers else text for kind, text in parts).strip()


def _general(value: Decimal, _pattern: str) -> str:
    return f"{value.normalize():f}"


def _digits(value: Decimal, pattern: str) -> str:
    mantissa, _, exponent = pattern.upper().partition("E")
    whole, _, decimals = mantissa.partition(".")
    if exponent:
        if whole != "0":
            raise UnknownFormat
        rounded = Context(prec=len(decimals) + 1, rounding=ROUND_HALF_UP).plus(value)
        return f"{_digits(rounded.scaleb(-rounded.adjusted()), mantissa)}E{rounded.adjusted():+0{len(exponent)}}"
    rounded = value.quantize(Decimal(1).scaleb(-len(decimals)), context=_EXACT)
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    before = before.lstrip("0").zfill(whole.count("0"))
    after = after.rstrip("0").ljust(decimals.count("0"), "0")
    return f"{before}.{after}" if after else before


def _fraction(value: Decimal, pattern: str) -> str:
    denominator = pattern.partition("/")[2]
    if denominator.isdigit() and int(denominator):
        below = int(denominator)
        above = int((value * below).to_integral_value(ROUND_HALF_UP))
    else:
        above, below = Fraction(value).limit_denominator(10 ** len(denominator) - 1).as_integer_ratio()
    if " " not in pattern:
        return f"{above}/{below}"
    whole, above = divmod(above, below)
    if not above:
        return str(whole)
    return f"{whole} {above}/{below}" if whole else f"{above}/{below}"


def _moment(value: Moment, parts: list[tuple[str, str]]) -> str:
    if any(kind not in ("clock", "literal", "sign") for kind, _ in parts):
        raise UnknownFormat
    codes = [text.lower() for kind, text in parts if kind == "clock"]
    fields = _fields(value, twelve_hours="am/pm" in codes)
    written = []
    for before, code, after in zip(["", *codes], codes, [*codes[1:], ""], strict=False):
        if code in ("m", "mm") and ("h" in before or "s" in after):
            code = code.replace("m", "n")  # beside hours or seconds it means minutes, not the month
        if code not in fields:
            raise UnknownFormat
        written.append(fields[code])
    texts = iter(written)
    return "".join(next(texts) if kind == "clock" else text for kind, text in parts).strip()


def _fields(value: Moment, *, twelve_hours: bool) -> dict[str, str]:
    """The text for each code of a date format."""
    numbers: dict[str, int] = {}
    fields: dict[str, str] = {}
    if isinstance(value, timedelta):
        seconds = round(value.total_seconds())
        for unit, total in (("h", seconds // 3600), ("m", seconds // 60), ("s", seconds)):
            fields |= {f"[{unit}]": str(total), f"[{unit * 2}]": f"{total:02}"}
        numbers |= {"n": seconds // 60 % 60, "s": seconds % 60}
    if isinstance(value, date):
        numbers |= {"m": value.month, "d": value.day}
        names = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A"}
        fields |= {code: value.strftime(directive) for code, directive in names.items()}
    if isinstance(value, datetime | time):
        numbers |= {"h": (value.hour % 12 or 12) if twelve_hours else value.hour, "n": value.minute, "s": value.second}
        fields["am/pm"] = "AM" if value.hour < 12 else "PM"
    for code, number in numbers.items():
        fields |= {code: str(number), code * 2: f"{number:02}"}
    return fields
