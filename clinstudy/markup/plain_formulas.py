"""A formula on one line, for a cell. It is read from the same MathML that the browser draws."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from clinstudy.markup.formulas import mathml

_SMALL = {
    "sup": dict(zip("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻", strict=True)),
    "sub": dict(zip("0123456789+-−", "₀₁₂₃₄₅₆₇₈₉₊₋₋", strict=True)),
}
_SPACED = set("=+×÷≈≤≥<>→±")


def formula_text(latex: str) -> str | None:
    drawn = mathml(latex, "inline")
    try:
        return drawn and " ".join(_linear(fromstring(drawn)).split())
    except ParseError:
        return None


def raised_or_lowered(text: str, which: str) -> str:
    if set(text) <= _SMALL[which].keys():
        return "".join(_SMALL[which][character] for character in text)
    return ("^" if which == "sup" else "_") + _grouped(text)


def _grouped(text: str) -> str:
    text = text.strip()
    return text if text.replace(".", "").isdecimal() or text.isalpha() else f"({text})"


def _linear(node: Element) -> str:
    parts = [_linear(child) for child in node]
    match node.tag.rpartition("}")[2], parts:
        case "mfrac", [top, bottom]:
            return f"({_grouped(top)} / {_grouped(bottom)})"
        case "msup" | "mover", [base, above]:
            return base + raised_or_lowered(above, "sup")
        case "msub" | "munder", [base, below]:
            return base + raised_or_lowered(below, "sub")
        case "msubsup" | "munderover", [base, below, above]:
            return base + raised_or_lowered(below, "sub") + raised_or_lowered(above, "sup")
        case "msqrt", _:
            return f"√{_grouped(''.join(parts))}"
        case "mroot", [base, degree]:
            return f"{raised_or_lowered(degree, 'sup')}√{_grouped(base)}"
        case "mtable", _:
            return "; ".join(parts)
        case "mspace" | "mtd", _:
            return " " + "".join(parts)
    text = node.text or ""
    return f" {text} " if text in _SPACED else text + "".join(parts)
