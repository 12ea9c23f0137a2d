"""The text inside a prompt or response that a model's API has wrapped in parts, a message or a reply."""

import ast
import re
from contextlib import suppress

from analysis.errors import InputError
from analysis.tables import Structured, name_key, parse_json, valid_text

TEXT_FIELDS = {"text", "content", "parts", "message", "answer", "response", "output", "completion", "generatedtext"}
# Fields about a reply, which a rater loses nothing by not seeing.
ABOUT = {
    "model", "modelname", "modelid", "provider", "id", "object", "created", "createdat", "index", "type",
    "usage", "tokens", "latency", "finishreason", "stopreason", "done", "logprobs",
}  # fmt: skip
TEXT_PARTS = ("text", "input_text", "output_text")
REASONING_PARTS = ("thinking", "redacted_thinking", "reasoning")
_LONGEST_LITERAL = 200_000
# A text in quotes or an object's end, and the white space after it if another item follows at once.
_PYTHON_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s+(?=['"{]))?""")


def decoded(text: str, where: str) -> object:
    """JSON, or the same in Python's spelling, with single quotes, which is how pandas writes a list into a cell."""
    try:
        return parse_json(text, where)
    except InputError:
        if "'" not in text or len(text) > _LONGEST_LITERAL:
            raise
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            literal = _PYTHON_ITEM.sub(_with_comma, text.strip())
            return ast.literal_eval(_WithoutNumpy().visit(ast.parse(literal, mode="eval")))
        if re.match(r"[\s\[{]+'", text):
            raise InputError(f"{where}: this looks like a list, but cannot be read. Write it as JSON.") from None
        raise


def _with_comma(item: re.Match[str]) -> str:
    """numpy writes no comma between an array's items, and Python would join two such texts into one."""
    return f"{item[1]}, " if item[2] else item[1]


class _WithoutNumpy(ast.NodeTransformer):
    """A table that has been through Parquet holds `array(['a'], dtype=object)` and `np.int64(5)`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_numpy = re.fullmatch(r"array|np\.(u?int\d+|float\d+|str_)", ast.unparse(node.func))
        return self.visit(node.args[0]) if is_numpy and len(node.args) == 1 else node


def wrapping(cell: str, where: str) -> object | None:
    """The list or object that a cell holds, or None if it is text. A model's answer may itself be written in JSON."""
    if isinstance(cell, Structured):
        return parse_json(cell, where)
    if re.match(r"""\s*(\[\s*)?\{\s*["']""", cell):
        with suppress(InputError):
            value = decoded(cell, where)
            return value if _comes_from_an_api(value) else None
    return None


def _comes_from_an_api(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_comes_from_an_api, value))
    fields = fields_of(value)
    if "model" in fields or "modelversion" in fields or "role" in fields:
        return not fields.keys().isdisjoint({*TEXT_FIELDS, "choices", "candidates"})
    return "text" in fields and fields.get("type") in TEXT_PARTS


def fields_of(value: object) -> dict[str, object]:
    return {name_key(str(key)): field for key, field in value.items()} if isinstance(value, dict) else {}


def response_text(cell: str, where: str) -> str:
    wrapped = wrapping(cell, where)
    text = cell if wrapped is None else valid_text(content_text(wrapped, where))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def content_text(value: object, where: str) -> str:
    """Leaves out the model's reasoning and all that is said about the reply. Anything else is refused, not dropped."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        parts = [part for part in value if not _is_reasoning(part)]
        if len(parts) > 1 and not all(map(_is_part, parts)):
            raise InputError(
                f"{where}: only text can be shown to raters, and this has several texts or another kind of content."
            )
        return "\n\n".join(content_text(part, where) for part in parts)
    fields = fields_of(value)
    if "role" in fields and name_key(str(fields["role"])) not in ("assistant", "model", "ai"):
        raise InputError(f"{where}: this is a message from {fields['role']!r:.30}, and not the model's reply.")
    replies = fields.get("choices", fields.get("candidates"))
    if isinstance(replies, list) and all(map(fields_of, replies)):
        return content_text(replies, where)
    texts = [name for name in fields if name in TEXT_FIELDS]
    is_message = "role" in fields and not fields.get("toolcalls")
    if len(texts) == 1 and (is_message or _is_part(value) or fields.keys() <= {*texts, *ABOUT}):
        return content_text(fields[texts[0]], where)
    found = f" Its fields are {', '.join(map(str, value))!r:.100}." if isinstance(value, dict) else ""
    raise InputError(f"{where}: only text can be shown to raters, and this has another kind of content.{found}")


def _is_part(value: object) -> bool:
    fields = fields_of(value)
    return isinstance(fields.get("text"), str) and (len(fields) == 1 or fields.get("type") in TEXT_PARTS)


def _is_reasoning(value: object) -> bool:
    fields = fields_of(value)
    return fields.get("type") in REASONING_PARTS or fields.get("thought") is True
