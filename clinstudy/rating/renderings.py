"""Responses rendered ahead of time, because parsing Markdown is the slowest part of a rating page and of a workbook.

The table is only a cache. The seal does not cover it, so each row is signed for the text that it stands for.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from django.core.signing import BadSignature, Signer
from django.db.models import QuerySet
from django.utils.safestring import SafeString, mark_safe

from analysis.canonical import sha256
from clinstudy import markup
from clinstudy.core.prepared import prepared
from clinstudy.markup import markdown, plain
from clinstudy.models import Case, Job, Rendering, Response, Study
from clinstudy.queue.dispatch import enqueue

KIND = "pages"
BATCH = 100
PAGE, CELL = "p", "c"  # HTML for the rating page, and plain text for a workbook
# Any change to a renderer outdates what it made.
SOURCES = [path.read_text("utf-8") for path in sorted(Path(markup.__file__).parent.glob("*.py"))]
VERSION = sha256("".join([*SOURCES, *map(version, ("markdown-it-py", "latex2mathml", "nh3"))]))[:15]


def rendered(texts: list[str], as_written: bool = False) -> list[SafeString]:
    """Each text as HTML, with offsets."""
    if as_written:
        return [markdown.render_as_written(text) for text in texts]
    stored = _stored(PAGE, texts)
    return [mark_safe(stored[text]) if text in stored else _render(text) for text in texts]


def plain_texts(texts: Iterable[str], as_written: bool = False) -> dict[str, str]:
    """Each text's `plain_text`. What is new is stored, since the next rater's workbook has the same responses."""
    if as_written:
        return {text: text for text in texts}
    found: dict[str, str] = {}
    remaining = iter(set(texts))
    while batch := list(islice(remaining, 3 * BATCH)):
        found |= _stored(CELL, batch)
        made = {text: plain.plain_text(text) for text in batch if text not in found}
        _store([_row(CELL, text, shown) for text, shown in made.items()])
        found |= made
    return found


def _key(form: str, text: str) -> str:
    return VERSION + form + sha256(text)


def _stored(form: str, texts: list[str]) -> dict[str, str]:
    keys, found = {_key(form, text): text for text in texts}, {}
    for key, signed in _signed(list(keys)):
        with suppress(BadSignature):
            found[keys[key]] = Signer(salt=key).unsign(signed)
    return found


@prepared
def _signed(names: list[str]) -> QuerySet[Rendering, tuple[str, str]]:
    return Rendering.objects.filter(name__in=names).values_list("name", "signed")


def _row(form: str, text: str, shown: str) -> Rendering:
    return Rendering(name=(key := _key(form, text)), signed=Signer(salt=key).sign(shown))


def _store(made: list[Rendering]) -> None:
    made.sort(key=lambda row: row.name)  # Two writers that lock rows in one order cannot deadlock.
    Rendering.objects.bulk_create(made, update_conflicts=True, unique_fields=["name"], update_fields=["signed"])


@lru_cache(maxsize=256)
def _render(text: str) -> SafeString:
    return markdown.render(text, offsets=True)


def request(study: Study) -> None:
    """Until the job has run, and if it never does, pages render what they need themselves."""
    jobs = study.jobs.filter(kind=KIND, params__version=VERSION, state__in=[*Job.OPEN, Job.State.DONE])
    if not study.spec.rating.plain_text and not jobs.exists():
        enqueue(KIND, study, version=VERSION)


def run(job: Job, progress: Callable[[str, int, int], None]) -> dict[str, Any]:
    Rendering.objects.exclude(name__startswith=VERSION).delete()
    cases = list(Case.objects.filter(study=job.study_id, dropped="").values_list("id", flat=True))
    remaining, done = iter(cases), 0
    while batch := list(islice(remaining, BATCH)):
        progress("Rendering responses", done, len(cases))
        texts = set(Response.objects.filter(case__in=batch).values_list("text", flat=True))
        for messages in Case.objects.filter(id__in=batch).values_list("messages", flat=True):
            texts |= {message["content"] for message in messages if message["role"] == "assistant"}
        forms: dict[str, Callable[[str], str]] = {PAGE: _render, CELL: plain.plain_text}
        _store([_row(form, text, show(text)) for text in texts for form, show in forms.items()])
        done += len(batch)
    return {"cases": done}
