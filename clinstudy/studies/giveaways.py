"""Wording that tells a rater where a response came from. Every pattern starts with a literal, for speed."""

import re
from collections.abc import Iterator

from analysis.spec import Spec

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
    "kimi", "moonshot ai", "chatglm", "zhipu",
)  # fmt: skip
_SPELLINGS = {
    "gpt": r"(?:chatgpt|\bgpt-?(?:\d|oss))",  # GPT alone is a liver enzyme
    "gemma": r"\b(?:med)?gemma(?![a-z])",
    "claude": r"\bclaude(?![a-z]|(?:'s)? syndrome| bernard)",
}
# Any model may introduce itself, so these go by the form of the sentence and a capital letter, and not by the name.
_NAME = r"\**[A-Z][\w-]*(?:\.\d[\w-]*)?(?: [A-Z\d][\w-]*(?:\.\d[\w-]*)?){0,2}\**"
_MACHINE = r"(?:[\w-]+ ){0,3}?(?:AI|LLM|model|assistant|chatbot)\b"
_MADE = r"(?:made|built|created|developed|trained|designed|fine-tuned)"
_INTRODUCTIONS = [
    re.compile(
        rf"I(?<!\wI)(?: am|'m) (?:called |named )?(?!OK|Okay|Sorry|Dr\b|[A-Z]\b){_NAME}(?=[,.!;(—]| \(| and |$)"
    ),
    re.compile(rf"y name is (?!Dr\b){_NAME}"),
    re.compile(rf"I(?<!\wI)(?: was| am|'m|'ve been| have been) (?:an? {_MACHINE},? )?{_MADE} (?:by|at) {_NAME}"),
    re.compile(rf"s (?:(?<=\bAs )|(?<=\bThis is )){_NAME}, (?:(?:an?|your) {_MACHINE}|I\b)"),
]
# Conditions named like this say nothing of how their responses were made.
_NEUTRAL = {"one", "two", "three", "four", "five", "six", "first", "second", "third", "left", "right"}
Span = tuple[int, int]


class Screen:
    """The patterns for one study, which add its own models' and conditions' names to the general ones."""

    def __init__(self, spec: Spec) -> None:
        models = {spec.model_of(condition).rpartition("/")[2].lower() for condition in spec.conditions}
        models |= {each.hosted.model.rpartition("/")[2].lower() for each in spec.conditions if each.hosted}
        names = [name.lower() for name in spec.condition_names]
        # A condition named by an ordinary word, such as "plain", counts only as a label.
        coined = {name for name in (*models, *names) if len(name) > 4 and re.search(r"[a-z].*[\d_]", name)}
        self.names = {
            word: re.compile(_SPELLINGS.get(word, rf"(?<![a-z]){re.escape(word)}(?![a-z])"))
            for word in (*FAMILIES, *sorted(coined))
        }
        labels = "|".join(re.escape(name) for name in names if len(name) > 2) or "(?!)"
        self.label = re.compile(rf"[\s*#\[(]*(?:{labels})(?: (?:response|answer|condition|model))?\**[:\])]")
        self.conditions = {_spaced(name) for name in names if len(name) > 2 and name not in _NEUTRAL}
        self.roles = {role[:60] for c in spec.conditions if len(role := spec.role_of(c).lower().rstrip(".")) > 20}

    def search(self, text: str) -> Iterator[tuple[str, str, Span]]:
        """Each kind ("role" or "name"), phrase and place."""
        # The replacements keep every offset: İ is the one letter that grows in lower case.
        plain = text.replace("İ", "I").replace("’", "'")
        lower = plain.lower()
        for match in _AS.finditer(lower):
            if _OPENS.search(lower, max(0, match.start() - 16), match.start()):
                yield "role", match[0], match.span()
        for pattern in _CLAIMS:
            if found := pattern.search(lower):
                yield "role", found[0], found.span()
        for role in self.roles:
            if (start := lower.find(role)) >= 0:
                yield "role", role, (start, start + len(role))
        named = list(self._models(lower))
        for found in named or filter(None, (pattern.search(plain) for pattern in _INTRODUCTIONS)):
            yield "name", found[0], found.span()
        if found := self.label.match(lower):
            yield "name", found[0], found.span()

    def compared_in(self, text: str) -> list[str]:
        """What a title or an instruction reveals: any model, or two conditions, since one may be an ordinary word."""
        spaced = _spaced(text)
        conditions = {name.strip() for name in self.conditions if name in spaced}
        models = {found[0] for found in self._models(text.lower())}
        return sorted(models | conditions) if models or len(conditions) > 1 else []

    def _models(self, lower: str) -> Iterator[re.Match[str]]:
        for word, pattern in self.names.items():
            if word in lower and (found := pattern.search(lower)):
                yield found


def _spaced(text: str) -> str:
    """Its words, each between spaces, so that `in` finds whole words however they were joined."""
    words = re.findall(r"[^\W_]+", text.lower())
    return f" {' '.join(words)} "
