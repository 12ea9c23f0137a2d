"""An unsealed study's records and results, kept in memory until something that they depend on changes.

Nothing is cached on disk, because results hold comments, and a comment must be erasable.
"""

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import Any

from analysis.bundle.answers import Showing, showings
from analysis.bundle.tabulate import Analysis, analyze_records
from analysis.exports import JUDGMENTS, export_file, export_names
from analysis.method import HISTORY
from analysis.traces import Trace
from clinstudy.models import Study
from clinstudy.results.closing import closing_bytes
from clinstudy.results.records import read_records, trace_reader
from clinstudy.studies.states import UNSEALED, require

EXPORTED = "exported"


class Opened:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.records = read_records(study, closing_bytes(study))
        self.trace_bytes = trace_reader(study)
        self._figures: dict[str, bytes] = {}

    def trace(self, sha256: str) -> Trace:
        return Trace.from_bytes(self.trace_bytes(sha256))

    @cached_property
    def pseudonymous(self) -> Analysis:
        return analyze_records(self.records, self.trace)

    @cached_property
    def named(self) -> Analysis:
        return analyze_records(self.records, self.trace, dict(self.study.raters.values_list("number", "name")))

    def analysis(self, names: bool = False) -> Analysis:
        return self.named if names else self.pseudonymous

    @cached_property
    def file_names(self) -> list[str]:
        return export_names(self.pseudonymous.results)

    def file(self, name: str, names: bool = False) -> bytes:
        """One of `file_names`."""
        table, results = self.analysis(names)
        return export_file(name, results, table if name == JUDGMENTS else None)

    def figure(self, name: str) -> bytes:
        if name not in self._figures:
            self._figures[name] = self.file(name)
        return self._figures[name]

    @cached_property
    def showings_by_case(self) -> dict[str, list[Showing]]:
        found = defaultdict(list)
        for showing in showings(self.records):
            if not showing.repeat:
                found[showing.case].append(showing)
        return dict(found)


def edition(study: Study) -> str:
    """Changes with every exclusion, erasure and timestamp, because each is an event, and with the method."""
    last = study.events.exclude(action=EXPORTED).latest("number")
    return f"{last.hash}:{study.raters.filter(erased=True).count()}:{HISTORY.version}"


def opened(study: Study) -> Opened:
    require(study, UNSEALED)
    return _opened(study, edition(study))


@lru_cache(maxsize=3)
def _opened(study: Study, edition: str) -> Opened:
    return Opened(study)


def study_results(study: Study, *, names: bool = False) -> dict[str, Any]:
    """What results.json holds. The caller checks that whoever asks for names is an admin."""
    return opened(study).analysis(names).results
