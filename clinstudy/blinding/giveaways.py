"""Wording by which a response tells a rater where it came from. Every pattern starts with a literal, for speed."""

import re
from collections.abc import Iterator

from clinstudy.studies.spec import Spec

_PERSON = (
    r"(?:\w+(?:ologist|iatrist|iatrician|therapist)|physician|clinician|obstetrician|surgeon|specialist|doctor|"
    r"consultant|expert|geneticist|internist|intensivist|an(?:ae|e)sthetist|orthop(?:ae|e)dist|pharmacist|dentist|"
    r"nurse|midwife|practitioner|(?:medical|healthcare) professional|gp|ai|language model)\b"
)
_WHO = rf"(?:an?|your) (?:(?!(?:of|to|for|by|with|and|or|the|your?)\b)[\w-]+ ){{0,4}}?{_PERSON}"
_FIELD = r"(?:\w+(?:olog|iatr)\w+|orthop(?:ae|e)dics?|obstetrics?)"
# "As a haematologist, I..." counts. "Such as a haematologist" and "As a nurse, you..." do not.
_AS = re.compile(rf"as {_WHO}(?![^.,!?\n]{{0,60}}, your?\b|'s)")
_OPENS = re.compile(
    r"(?:^|[.!?:;,\n*_\"“(>#—–-]|\b(?:but|and|speaking|so|role|experience|practice|career|years|opinion|work))\s*$"
)
_CLAIMS = [
    re.compile(rf"i(?<!\wi)(?: am|'m) {_WHO}"),
    re.compile(r"i(?<!\wi) speciali[sz]e in \w+"),
    re.compile(
        rf"my (?:special(?:i?ty)|(?:area|field) of (?:expertise|practice)|"
        rf"expertise (?:is|lies) in|{_FIELD} (?:practice|clinic|training))"
    ),
    re.compile(rf"from (?:an?|the) {_FIELD}(?:'s)? (?:perspective|standpoint|point of view|viewpoint)"),
]
FAMILIES = (
    "gpt", "openai", "claude", "anthropic", "gemini", "gemma", "llama", "qwen", "alibaba", "mistral", "mixtral",
    "deepseek", "smollm", "hugging face", "grok", "copilot", "med-palm", "meditron", "meta ai", "trained by google",
)  # fmt: skip
_SPELLINGS = {
    "gpt": r"(?:chatgpt|\bgpt-?(?:\d|oss))",  # GPT alone is a liver enzyme
    "gemma": r"\b(?:med)?gemma(?![a-z])",
    "claude": r"\bclaude(?![a-z]|(?:'s)? syndrome| bernard)",
}
Span = tuple[int, int]


class Screen:
    """The patterns for one study, which add its own models' and conditions' names to the general ones."""

    def __init__(self, spec: Spec) -> None:
        models = {spec.model_of(condition).rpartition("/")[2].lower() for condition in spec.conditions}
        names = [name.lower() for name in spec.condition_names]
        # A condition named by an ordinary word, such as "plain", counts only as a label.
        coined = {name for name in (*models, *names) if len(name) > 4 and re.search(r"[a-z].*[\d_]", name)}
        self.names = {
            word: re.compile(_SPELLINGS.get(word, rf"(?<![a-z]){re.escape(word)}(?![a-z])"))
            for word in (*FAMILIES, *sorted(coined))
        }
        labels = "|".join(re.escape(name) for name in names if len(name) > 2) or "(?!)"
        self.label = re.compile(rf"[\s*#\[(]*(?:{labels})(?: (?:response|answer|condition|model))?\**[:\])]")
        self.roles = {role[:60] for c in spec.conditions if len(role := spec.role_of(c).lower().rstrip(".")) > 20}

    def search(self, text: str) -> Iterator[tuple[str, str, Span]]:
        """Each kind ("role" or "name"), phrase and place."""
        # The replacements keep every offset: İ is the one letter that grows in lower case.
        lower = text.replace("İ", "I").replace("’", "'").lower()
        for match in _AS.finditer(lower):
            if _OPENS.search(lower, max(0, match.start() - 16), match.start()):
                yield "role", match[0], match.span()
        for pattern in _CLAIMS:
            if found := pattern.search(lower):
                yield "role", found[0], found.span()
        for role in self.roles:
            if (start := lower.find(role)) >= 0:
                yield "role", role, (start, start + len(role))
        for word, pattern in self.names.items():
            if word in lower and (found := pattern.search(lower)):
                yield "name", found[0], found.span()
        if found := self.label.match(lower):
            yield "name", found[0], found.span()
