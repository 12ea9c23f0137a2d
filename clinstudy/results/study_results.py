"""An unsealed study's results. A small study's are computed at once; a large one's come from `stored_files`."""

import json
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any

from analysis.bundle.archive import RESULTS
from analysis.bundle.passages_table import passages_csv
from analysis.bundle.progress import Progress, silent
from analysis.bundle.tabulate import Analysis, analyze_records, tabulate
from analysis.exports import export_file, export_names, table_files
from analysis.traces import Trace
from clinstudy.core.states import UNSEALED, require
from clinstudy.models import Study
from clinstudy.results.closing_record import closing_bytes
from clinstudy.results.records import read_records, trace_reader
from clinstudy.results.stored_files import edition, is_large, stored_file


class LoadedStudy:
    """A study's records in memory, and all that is computed from them. The options are those of `read_records`."""

    def __init__(
        self,
        study: Study,
        *,
        copy_judgments: Callable[[bytes], object] | None = None,
        progress: Progress = silent,
    ) -> None:
        self.study = study
        closing = closing_bytes(study)
        self.records = read_records(study, closing, copy_judgments=copy_judgments, progress=progress)
        self.trace_bytes = trace_reader(study)

    def trace(self, sha256: str) -> Trace:
        return Trace.from_bytes(self.trace_bytes(sha256))

    def _names(self, names: bool) -> dict[int, str] | None:
        return dict(self.study.raters.values_list("number", "name")) if names else None

    def analysis(self, names: bool = False) -> Analysis:
        return analyze_records(self.records, self.trace, self._names(names))

    def table_csv(self, name: str, names: bool = False) -> Iterable[bytes]:
        """judgments.csv or ratings.csv."""
        tables = tabulate(self.records, self._names(names))
        return table_files(tables.judgments, tables.ratings)[name]

    def passages_csv(self, names: bool = False) -> bytes:
        return passages_csv(self.records, self._names(names))


class Report:
    """The results, and the files that follow from them alone: all but the judgments, the passages and the bundle."""

    def __init__(self, results: dict[str, Any]) -> None:
        self.results = results
        self._figures: dict[str, bytes] = {}

    @cached_property
    def file_names(self) -> list[str]:
        return export_names(self.results)

    def file(self, name: str) -> bytes:
        return export_file(name, self.results)

    def figure(self, name: str) -> bytes:
        if name not in self._figures:
            self._figures[name] = self.file(name)
        return self._figures[name]


def report(study: Study, *, names: bool = False) -> Report:
    """For a large study, it waits for the worker. The caller checks that whoever asks for names is an admin."""
    require(study, UNSEALED)
    return _report(study, edition(study), names)


@lru_cache(maxsize=6)
def _report(study: Study, edition: str, names: bool) -> Report:
    if not is_large(study):
        return Report(LoadedStudy(study).analysis(names).results)
    with stored_file(study, RESULTS, names) as file:
        return Report(json.load(file))


def study_results(study: Study, *, names: bool = False) -> dict[str, Any]:
    """What results.json holds."""
    return report(study, names=names).results
