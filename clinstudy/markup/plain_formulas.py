"""A formula on one line, for a cell. It is read from the same MathML that the browser draws."""

import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from clinstudy.markup.formulas import mathml

_SMALL = {
    "sup": dict(zip("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻", strict=True)),
    "sub": dict(zip("0123456789+-−", "₀₁₂₃₄₅₆₇₈₉₊₋₋", strict=True)),
}
_ALREADY_RAISED = {"∘": "°", "°": "°", "′": "′", "″": "″", "®": "®", "™": "™"}
_SIMPLE_FRACTION = re.compile(r"\((\d+) / (\d+)\)")
_ACCENTS = {"¯": "\u0304", "―": "\u0304", "^": "\u0302", "˙": "\u0307", "⏟": "", "⏞": ""}
_SPACED = {*"=≠+×÷≈≤≥<>→⇒±", "ln"}


def formula_text(latex: str) -> str | None:
    drawn = mathml(latex, "inline")
    try:
        # The sanitiser writes HTML, and this is the one entity of it that XML lacks.
        return drawn and " ".join(_linear(fromstring(drawn.replace("&nbsp;", " "))).split())
    except (ParseError, RecursionError):
        return None


def raised_or_lowered(text: str, which: str) -> str:
    if set(text) <= _SMALL[which].keys():
        return "".join(_SMALL[which][character] for character in text)
    if which == "sup" and text in _ALREADY_RAISED:
        return _ALREADY_RAISED[text]
    return ("^" if which == "sup" else "_") + _grouped(text)


def _script(text: str, which: str) -> str:
    """A space ends one that stays on the line, so that what follows is not read as part of it."""
    if text in _ACCENTS:
        return _ACCENTS[text]
    shown = raised_or_lowered(text.strip(), which)
    return f"{shown} " if shown.startswith(("^", "_")) else shown


def _grouped(text: str) -> str:
    text = text.strip()
    return text if text.replace(".", "").isdecimal() or text.isalpha() else f"({text})"


def _linear(node: Element) -> str:
    parts = [_linear(child) for child in node]
    for place in range(1, len(parts)):
        # "2(1 / 2) tablets" would read as a product.
        if parts[place - 1].isdecimal() and (fraction := _SIMPLE_FRACTION.fullmatch(parts[place])):
            parts[place] = f" {fraction[1]}/{fraction[2]}"
    match node.tag.rpartition("}")[2], parts:
        case "mfrac", [top, bottom] if node.get("linethickness") == "0":
            return f"{top} choose {bottom}"
        case "mfrac", [top, bottom]:
            return f"({_grouped(top)} / {_grouped(bottom)})"
        case "msup" | "mover", [base, above]:
            return base + _script(above, "sup")
        case "msub" | "munder", [base, below]:
            return base + _script(below, "sub")
        case "msubsup" | "munderover", [base, below, above]:
            return base + _script(below, "sub") + _script(above, "sup")
        case "msqrt", _:
            return f"√({''.join(parts).strip()})"
        case "mroot", [base, degree]:
            return f"{raised_or_lowered(degree, 'sup')}√({base.strip()})"
        case "menclose", _ if "strike" in node.get("notation", ""):
            return f" [struck out: {''.join(parts).strip()}] "
        case "mtable", _:
            return "; ".join(parts)
        case "mspace" | "mtd", _:
            return " " + "".join(parts)
    text = node.text or ""
    return f" {text} " if text in _SPACED else text + "".join(parts)
