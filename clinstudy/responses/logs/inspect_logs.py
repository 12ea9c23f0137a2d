"""The logs of the Inspect evaluation framework: `.eval`, which is a zip of JSON files, and `.json`."""

import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO, Any

from analysis.errors import InputError
from analysis.tables import TEXTS, Notify, Source, cell_text, parse_json, source_name
from analysis.tables.cells import shown
from analysis.tables.files import ZIP, head, too_large, unpacked
from clinstudy.responses.logs.logged import LoggedResponse, expecting, failure, name_failures, settings_in
from clinstudy.studies.conversations import Message, parse_prompt, spoken
from generation.endpoints.replies import CUT_OFF, REFUSED, Reply, split_reasoning

# Inspect compresses with Zstandard, which Python's own zipfile reads only from 3.14.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

Record = dict[str, Any]
HEADERS = ("header.json", "_journal/start.json")  # a run that was killed has only the second
FINISH_REASONS = {"max_tokens": CUT_OFF, "model_length": CUT_OFF, "unknown": ""}
INPUT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
_JSON_LOG = re.compile(rb'"eval"\s*:\s*\{.*"run_id"\s*:', re.DOTALL)
_DAMAGE = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)


def is_inspect_log(source: Source) -> bool:
    with unpacked(source) as stream:
        if head(stream) != ZIP:
            return bool(_JSON_LOG.search(head(stream, 4096)))
        with suppress(*_DAMAGE, ValueError), zipfile.ZipFile(stream) as archive:
            return not set(archive.namelist()).isdisjoint(HEADERS)
    return source_name(source).endswith(".eval")  # so that a damaged one is not taken for a damaged workbook


def read_inspect_log(source: Source, notify: Notify) -> list[LoggedResponse]:
    """The case is the sample's id, and the condition is the model."""
    name = source_name(source)
    with unpacked(source) as stream, expecting("a whole Inspect log", name):
        records = _from_archive(stream, name) if head(stream) == ZIP else _from_json(stream, name)
        header = next(records)
        if (status := header.get("status", "started")) != "success":
            notify(f"The run in {name} did not finish (its status is {shown(status)}), so samples may be missing.")
        return _responses(header, records, name, notify)


def _from_json(stream: IO[bytes], name: str) -> Iterator[Record]:
    """The header, and then each sample."""
    content = stream.read(TEXTS.unpacked_bytes + 1)
    if len(content) > TEXTS.unpacked_bytes:
        raise too_large(name, TEXTS.unpacked_bytes)
    log = parse_json(content.decode("utf-8-sig"), name)
    yield log
    yield from log.get("samples") or []


def _from_archive(stream: IO[bytes], name: str) -> Iterator[Record]:
    """The header, and then each sample. One that was run again is in the archive twice, and its name gives the last."""
    try:
        with zipfile.ZipFile(stream) as archive:
            if sum(part.file_size for part in archive.infolist()) > TEXTS.unpacked_bytes:
                raise too_large(name, TEXTS.unpacked_bytes)
            parts = dict.fromkeys(archive.namelist())
            headers = [part for part in HEADERS if part in parts]
            samples = [part for part in parts if part.startswith("samples/") and part.endswith(".json")]
            for part in [headers[0], *samples]:
                yield parse_json(archive.read(part).decode(), f"{name}, {shown(part)}")
    except _DAMAGE:
        raise InputError(f"{name} is a damaged or incomplete Inspect log. Copy it again.") from None


def _responses(header: Record, samples: Iterable[Record], name: str, notify: Notify) -> list[LoggedResponse]:
    run = header["eval"]
    condition = run["model"].rpartition("/")[2]
    settings = settings_in((run.get("model_generate_config") or {}) | (header.get("plan", {}).get("config") or {}))
    found, failures = [], []
    later_epochs = reworded = 0
    for number, sample in enumerate(samples, 1):
        case = cell_text(sample["id"]).strip()
        where = f"{name}, sample {shown(case)}"
        with expecting("a sample as Inspect logs it", where):
            if int(sample.get("epoch", 1)) != 1:
                later_epochs += 1
            elif cause := _why_failed(sample):
                failures.append(failure(f"sample {shown(case)}", cause))
            else:
                messages, reply = _prompt(sample, where), _reply(sample["output"], settings, where)
                reworded += not _was_sent_as_it_is(messages, sample)
                date = datetime.fromisoformat(sample.get("completed_at") or run["created"]).isoformat("T", "seconds")
                found.append(LoggedResponse(case, condition, messages, reply, date, True, number, where))
    name_failures(name, failures, notify, others_succeeded=bool(found))
    if later_epochs:
        notify(f"{name} has several epochs. The first was taken, and later samples were left out: {later_epochs:,}.")
    if reworded:
        notify(
            f"Samples of {name} whose solver reworded the input or added turns: {reworded:,}."
            " Raters get the sample's input and the last reply."
        )
    # Samples are logged as they finish, which must not decide the order of the study's cases.
    return sorted(found, key=lambda each: (len(each.case), each.case))


def _why_failed(sample: Record) -> str:
    output = sample.get("output") or {}
    if error := sample.get("error"):
        # Inspect's message begins with the whole request, and ends with the cause.
        return error["message"].replace("\\n", "\n").strip().rpartition("\n")[2] or "an error"
    if not output.get("choices"):
        return output.get("error") or "the model gave no reply"
    return "the last reply calls a tool" if output["choices"][0]["message"].get("tool_calls") else ""


def _prompt(sample: Record, where: str) -> list[Message]:
    """The sample's input, after the system messages that the model got."""
    given = sample["input"]
    turns = [{"role": "user", "content": given}] if isinstance(given, str) else given
    system = [message for message in sample.get("messages") or turns if message["role"] == "system"]
    return parse_prompt([*system, *(message for message in turns if message["role"] != "system")], where)


def _was_sent_as_it_is(messages: list[Message], sample: Record) -> bool:
    sent = [{"role": each["role"], "content": _parts(each["content"], "text")} for each in sample.get("messages", [])]
    return not sent or spoken(sent[:-1]) == spoken(messages)


def _parts(content: Any, kind: str) -> str:
    if isinstance(content, str):
        return content if kind == "text" else ""
    # Redacted reasoning is a provider's cipher text, and only its summary can be read.
    texts = (part.get("summary") if part.get("redacted") else part[kind] for part in content if part["type"] == kind)
    return "\n".join(filter(None, texts))


def _reply(output: Record, settings: dict[str, Any], where: str) -> Reply:
    if len(output["choices"]) > 1:
        raise InputError(f"{where}: there are several replies. Run the task with one choice.")
    choice, usage = output["choices"][0], output.get("usage") or {}
    content = choice["message"]["content"]
    parts = [] if isinstance(content, str) else content
    if other := next((part["type"] for part in parts if part["type"] in ("image", "audio", "video", "document")), None):
        raise InputError(f"{where}: the reply has a part of the type {other!r}, and raters can be shown only text.")
    thought, text = split_reasoning(_parts(content, "text"))
    stop = cell_text(choice.get("stop_reason"))[:200]
    return Reply(
        text=text.strip(),
        reasoning="\n\n".join(filter(None, (_parts(content, "reasoning"), thought))).strip(),
        finish_reason=REFUSED if any(part.get("refusal") for part in parts) else FINISH_REASONS.get(stop, stop),
        model=cell_text(output.get("model"))[:200],
        input_tokens=_tokens(usage, INPUT_TOKENS),
        output_tokens=_tokens(usage, ["output_tokens"]),
        settings=settings,
    )


def _tokens(usage: Record, kinds: Iterable[str]) -> int | None:
    total = sum(int(usage.get(kind) or 0) for kind in kinds)
    return total if 0 < total < 10**9 else None
