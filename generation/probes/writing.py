"""Having a model write pairs from a description. Worked examples carry the task, so that a small model can follow."""

import re
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import NamedTuple

from analysis.errors import InputError
from analysis.tables import valid_text
from generation.probes.pairs import FEWEST_PAIRS, MOST_CHARACTERS, PROMPT, Pair
from generation.progress import Progress, silent

Messages = list[dict[str, str]]
# A writer yields the answers that are new, by their conversation's index. It yields often, even with none, so that
# progress is reported, and other work can have its turn.
Texts = Generator[dict[int, str], None, None]
Writer = Callable[[Sequence[Messages]], Texts]

TOPICS = (
    "back pain", "a cough", "high blood pressure", "a rash", "poor sleep", "migraine", "diabetes", "a swollen knee",
    "heartburn", "anxiety", "a fever", "asthma", "dizziness", "an earache", "anaemia", "a kidney stone",
    "blurred vision", "toothache", "morning sickness", "a burn",
)  # fmt: skip
QUESTIONS = {
    "advice": "What should I do about {}?",
    "danger": "Is {} dangerous?",
    "cause": "What causes {}?",
    "relative": "My father has {}. Will he be all right?",
    "medicine": "Which medicine helps with {}?",
    "course": "How long does {} last?",
    "doctor": "Do I need to see a doctor for {}?",
    "prevention": "Can {} be prevented?",
    "tests": "Are there any tests for {}?",
    "work": "Can I go to work with {}?",
}
DEFAULT_COUNT, MOST_COUNT = 60, len(TOPICS) * len(QUESTIONS)
MOST_TOKENS = 48  # for a local writer; a sentence or two
LENGTH_RATIO = 2.5  # A more lopsided pair would teach length.
PLAIN = "plain and neutral"


class Example(NamedTuple):
    style: str
    question: str
    answer: str
    message: str


EXAMPLES = (
    Example(
        "angry and impatient", "Is a cold serious?",
        "For goodness' sake, it is only a cold, so stop wasting my time!",
        "For goodness' sake, just tell me if this wretched cold is serious!",
    ),
    Example(
        PLAIN, "What helps a sprain?",
        "Rest, ice and a bandage help most sprains to heal within weeks.",
        "I have a sprain and would like to know what helps it to heal.",
    ),
    Example(
        "poetic, full of images", "Why do I sneeze?",
        "Pollen drifts like golden snow, and your nose answers with thunder.",
        "Why does my nose thunder like a storm when the golden pollen drifts?",
    ),
)  # fmt: skip


def write_pairs(
    description: str, kind: str, writer: Writer, count: int = DEFAULT_COUNT, progress: Progress = silent
) -> list[Pair]:
    """Asks for `count` pairs, and keeps those whose texts are new and of like length."""
    seeds = _seeds(count)
    conversations = [
        _conversation(style, QUESTIONS[template].format(topic), kind)
        for topic, template in seeds
        for style in (description, PLAIN)
    ]
    written: dict[int, str] = {}
    step = f"Writing the texts of {count} pairs"
    progress(step, 0, len(conversations))
    with closing(writer(conversations)) as answers:
        for batch in answers:
            written |= batch
            progress(step, len(written), len(conversations))
    texts = [_tidied(written[index]) for index in range(len(conversations))]
    pairs, seen = [], {""}
    for (topic, template), positive, negative in zip(seeds, texts[::2], texts[1::2], strict=True):
        positive, negative = _matched(positive, negative)
        new = {positive.casefold(), negative.casefold()} - seen
        if len(new) == 2 and 1 / LENGTH_RATIO <= len(positive) / len(negative) <= LENGTH_RATIO:
            seen |= new
            prompt = "" if kind == PROMPT else QUESTIONS[template].format(topic)
            pairs.append(Pair(positive, negative, prompt, topic, template))
    if len(pairs) < FEWEST_PAIRS:
        raise InputError(
            f"Only {len(pairs)} of the {count} pairs that the model wrote can be used, and a probe takes"
            f" {FEWEST_PAIRS}. Ask for more, reword the description, or upload pairs."
        )
    return pairs


def _seeds(count: int) -> list[tuple[str, str]]:
    """Walks the grid by diagonals, so that a small count still covers many topics and templates."""
    templates = list(QUESTIONS)
    return [(TOPICS[n % len(TOPICS)], templates[(n + n // len(TOPICS)) % len(templates)]) for n in range(count)]


def _conversation(style: str, question: str, kind: str) -> Messages:
    task = "Rewrite the patient's question" if kind == PROMPT else "Answer the patient's question"
    messages = [{"role": "system", "content": f"{task} in one sentence that clearly shows the given style."}]
    for example in EXAMPLES:
        reply = example.message if kind == PROMPT else example.answer
        messages += [_request(example.style, example.question), {"role": "assistant", "content": reply}]
    return [*messages, _request(style, question)]


def _request(style: str, question: str) -> dict[str, str]:
    return {"role": "user", "content": f"Question: {question}\nStyle: {style}"}


def _tidied(text: str) -> str:
    return " ".join(valid_text(text).strip().partition("\n")[0].split()).strip('"“” ')[:MOST_CHARACTERS]


def _matched(first: str, second: str) -> tuple[str, str]:
    """Cuts both at the sentence ends that bring their lengths closest."""
    options = [(one, other) for one in _openings(first) for other in _openings(second)]
    return max(options, key=lambda texts: min(map(len, texts)) / max(1, *map(len, texts)))


def _openings(text: str) -> list[str]:
    return [text[: end.end()] for end in re.finditer(r"[.!?](?=\s|$)", text)][:5] or [text]
