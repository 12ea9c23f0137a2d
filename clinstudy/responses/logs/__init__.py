"""Responses as other programs log them: OpenAI's batch files and Inspect's logs."""

import os
from collections.abc import Sequence

from analysis.errors import InputError
from analysis.tables import Notify, Source, source_name
from clinstudy.responses.logs.inspect_logs import is_inspect_log, read_inspect_log
from clinstudy.responses.logs.logged import LoggedResponse
from clinstudy.responses.logs.openai_batches import is_batch_file, read_batch_files

__all__ = ["LoggedResponse", "is_log", "read_logs"]


def is_log(source: Source) -> bool:
    if isinstance(source, str | os.PathLike) and not os.path.isfile(source):
        return False  # A pipe can be read only once, so it is left for the reader of tables.
    return is_inspect_log(source) or is_batch_file(source)


def read_logs(sources: Sequence[Source], notify: Notify) -> list[LoggedResponse]:
    """The files of one import come together, because a batch's prompts and its replies are in different files."""
    batches = [source for source in sources if not is_inspect_log(source)]
    found = [each for source in sources if source not in batches for each in read_inspect_log(source, notify)]
    found += read_batch_files(batches, notify)
    if not found:
        raise InputError(f"There are no responses in {', '.join(map(source_name, sources))}.")
    return found
