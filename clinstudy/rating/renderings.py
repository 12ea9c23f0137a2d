"""Responses rendered ahead of time, because parsing Markdown takes longer than all the rest of a judgment.

The table is only a cache. The seal does not cover it, so each row is signed for the text that it stands for.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import markdown_it
from django.core.signing import BadSignature, Signer
from django.utils.safestring import SafeString, mark_safe

from analysis.canonical import sha256
from clinstudy.jobs.queue import enqueue
from clinstudy.models import Case, Job, Rendering, Response, Study
from clinstudy.rating import formulas, markdown, parsing
from clinstudy.rating.sql import marks, rows

KIND = "pages"
BATCH = 100
# Any change to the renderer outdates what it made.
VERSION = sha256(
    markdown_it.__version__ + "".join(Path(str(m.__file__)).read_text("utf-8") for m in (formulas, markdown, parsing))
)[:16]


def rendered(texts: list[str]) -> list[SafeString]:
    """Each text as `markdown.render` gives it, with offsets."""
    keys = [_key(text) for text in texts]
    stored = dict(rows(f"SELECT name, signed FROM clinstudy_rendering WHERE name IN ({marks(len(keys))})", *keys))
    return [_checked(key, stored.get(key, "")) or _render(text) for key, text in zip(keys, texts, strict=True)]


def _key(text: str) -> str:
    return VERSION + sha256(text)


def _checked(key: str, signed: str) -> SafeString | None:
    try:
        return mark_safe(Signer(salt=key).unsign(signed))
    except BadSignature:
        return None


@lru_cache(maxsize=256)
def _render(text: str) -> SafeString:
    return markdown.render(text, offsets=True)


def request(study: Study) -> None:
    """Until the job has run, and if it never does, pages render what they need themselves."""
    jobs = study.jobs.filter(kind=KIND, params__version=VERSION, state__in=[*Job.OPEN, Job.State.DONE])
    if not jobs.exists():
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
        made = [Rendering(name=_key(text), signed=Signer(salt=_key(text)).sign(_render(text))) for text in texts]
        Rendering.objects.bulk_create(made, update_conflicts=True, unique_fields=["name"], update_fields=["signed"])
        done += len(batch)
    return {"cases": done}
