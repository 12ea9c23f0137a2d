"""The input, output and error files of OpenAI's Batch API, for chat completions."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from analysis.errors import InputError
from analysis.tables import TEXTS, Notify, Source, cell_text, read_jsonl, source_name
from analysis.tables.cells import shown
from clinstudy.responses.logs.logged import LoggedResponse, expecting, failure, name_failures, settings_in
from clinstudy.studies.conversations import Message, parse_prompt
from generation.endpoints.replies import read_completion

Record = dict[str, Any]
EXPECTED = "a line of a batch of chat completions (/v1/chat/completions)"


class Request(NamedTuple):
    model: str
    messages: list[Message]
    settings: dict[str, Any]


class Result(NamedTuple):
    case: str
    record: Record
    name: str  # of its file
    line: int


def is_batch_file(source: Source) -> bool:
    with suppress(InputError), closing(read_jsonl(source)) as records:  # type: ignore[type-var]
        for _, record in records:
            return "custom_id" in record and (_is_request(record) or _is_result(record))
    return False


def _is_request(record: Record) -> bool:
    return isinstance(record.get("body"), dict)


def _is_result(record: Record) -> bool:
    response = record.get("response")
    return "body" in response if isinstance(response, dict) else response is None and bool(record.get("error"))


def read_batch_files(sources: Sequence[Source], notify: Notify) -> list[LoggedResponse]:
    """The case is the `custom_id`, and the condition is the model. Results come in any order."""
    requests, results = _sorted_out(sources)
    names = ", ".join(map(source_name, sources))
    if requests and not results:
        raise InputError(f"{names} holds a batch's requests, but no replies. Give its output file with it.")
    found, failures = [], []
    for result in results:
        where = f"{result.name}, line {result.line}"
        with expecting(EXPECTED, where):
            if cause := _why_failed(result.record):
                failures.append(failure(f"case {shown(result.case)}, line {result.line} of {result.name}", cause))
            else:
                found.append(_response(result, requests.get(result.case, []), where))
    _refuse_missing_inputs(found, requests)
    answered = {result.case for result in results}
    failures += [failure(f"case {shown(case)}", "it is not in the output") for case in requests if case not in answered]
    name_failures("the batch", failures, notify, others_succeeded=bool(found))
    # The order of a batch's results is chance, and must not decide the order of the study's cases.
    return sorted(found, key=lambda each: (len(each.case), each.case))


def _sorted_out(sources: Sequence[Source]) -> tuple[dict[str, list[Request]], list[Result]]:
    requests: dict[str, list[Request]] = defaultdict(list)
    results = []
    for source in sources:
        name = source_name(source)
        for line, record in read_jsonl(source, TEXTS):
            where = f"{name}, line {line}"
            if not (case := cell_text(record.get("custom_id")).strip()):
                raise InputError(f"{where}: there is no custom_id, which names the case.")
            if not _is_request(record):
                results.append(Result(case, record, name, line))
                continue
            with expecting(EXPECTED, where):
                body = record["body"]
                request = Request(
                    cell_text(body.get("model")), parse_prompt(body["messages"], where), settings_in(body)
                )
            if request not in requests[case]:
                requests[case].append(request)
    return requests, results


def _refuse_missing_inputs(found: list[LoggedResponse], requests: dict[str, list[Request]]) -> None:
    """One model's reply would otherwise be sealed with another's system message and settings."""
    models: dict[str, set[str]] = defaultdict(set)
    for each in found:
        models[each.case].add(each.condition)
        if 0 < len(requests.get(each.case, [])) < len(models[each.case]):
            raise InputError(f"{each.where}: this case has more replies than requests. Give every batch's input file.")


def _why_failed(record: Record) -> str:
    response = record.get("response") or {}
    body = response.get("body") or {}
    if error := record.get("error") or body.get("error"):
        return str(error.get("message") or error.get("code") or error) if isinstance(error, dict) else str(error)
    if (status := cell_text(response.get("status_code", 200))) != "200":
        return f"status {status}"
    calls_a_tool = (body["choices"][0].get("message") or {}).get("tool_calls")
    return "the model called a tool" if calls_a_tool else ""


def _response(result: Result, requests: list[Request], where: str) -> LoggedResponse:
    body = result.record["response"]["body"]
    if len(body["choices"]) > 1:
        raise InputError(f"{where}: there are several replies to one request. Run the batch with n = 1.")
    reply = read_completion(body)
    if not reply.model:
        raise InputError(f"{where}: the reply does not name its model, which would be its condition.")
    request = _request_for(reply.model, requests, where)
    created = body.get("created")
    return LoggedResponse(
        case=result.case,
        condition=reply.model,
        messages=request.messages if request else [],
        reply=replace(reply, settings=request.settings) if request else reply,
        date=datetime.fromtimestamp(float(created), UTC).isoformat(timespec="seconds") if created else "",
        knows_settings=request is not None,
        line=result.line,
        where=where,
    )


def _request_for(version: str, requests: list[Request], where: str) -> Request | None:
    """Batches for several models share their ids. A version begins with the name by which its model was asked for."""
    if len(requests) <= 1:
        return next(iter(requests), None)
    model = max((each.model for each in requests if version.startswith(each.model)), key=len, default=None)
    fitting = [each for each in requests if each.model == model]
    if len(fitting) != 1:
        raise InputError(f"{where}: several different requests have this custom_id. Import one batch at a time.")
    return fitting[0]
