"""What a model's machinery leaves in a response: reasoning, chat template tokens and citation marks."""

import re

# The HTML that models write on purpose. Any other closing tag ends a block that was not meant for the reader.
_HTML = (
    "a|abbr|b|blockquote|body|br|button|caption|center|code|dd|del|details|div|dl|dt|em|font|form|h[1-6]|head|html|i|"
    "ins|kbd|label|li|mark|ol|p|pre|script|small|span|strong|style|sub|summary|sup|table|tbody|td|tfoot|th|thead|"
    "title|tr|u|ul"
)
_TAGS = [
    r"<[|｜][^<>\n]{1,40}>",  # <|im_end|>
    r"<\w{1,20}\|>",
    r"<(?:think(?:ing)?|thought|reasoning|scratchpad|(?:start|end)_of_\w+|[be]os|pad|unk|unused\d+|<SYS>)>",
    rf"</(?!(?:{_HTML})>)[a-z][\w:-]{{0,30}}>",
]
# Each starts with a literal, for speed.
_ANYWHERE = [
    re.compile("|".join(_TAGS)),
    re.compile(r"\[/?(?:INST|THINK|SYSTEM_PROMPT|TOOL_CALLS)\]"),
    re.compile(r"◁/?think▷"),
    re.compile(r"【[\d:]+†"),
    re.compile(r"cite\W?turn\d+[a-z]+\d+"),
    re.compile(r"oaicite:\d"),
    re.compile(r"assistantfinal"),
    re.compile(r"\n(?:### (?:Human|Assistant|Instruction):|(?:user|assistant|model)\n)"),
]
_OPENING = re.compile(r"[\s*#>]*(?:Thinking(?: [Pp]rocess:|\.\.\.|…)|Thought for \d|(?:assistant|model)\n|Assistant:)")


def find_leftover(text: str) -> re.Match[str] | None:
    return _OPENING.match(text) or next(filter(None, (pattern.search(text) for pattern in _ANYWHERE)), None)
