"""passages.csv: the words that raters tagged or marked, with a row for each tag or mark on a passage."""

from collections.abc import Iterator, Mapping

from analysis.bundle.answers import Standing
from analysis.bundle.meanings import Meanings
from analysis.bundle.records import Records
from analysis.bundle.tabulate import rater_labels
from analysis.judgments.columns import as_reason
from analysis.spreadsheet import csv_bytes

PASSAGES = "passages.csv"
COLUMNS = (
    *("case", "rater", "condition", "tag", "text", "start", "end", "excluded", "excluded_after", "simulated"),
    *("question", "source", "note"),
)


def passages_csv(records: Records, names: Mapping[int, str] | None = None) -> bytes:
    """Raters go by pseudonyms unless `names` are given."""
    return csv_bytes(COLUMNS, _rows(records, rater_labels(records, names)))


def _rows(records: Records, labels: Mapping[int, str]) -> Iterator[tuple[str | int, ...]]:
    marked, standing = Meanings.of_study(records).first_showings().passages(), Standing(records.exclusions)
    simulated = {rater["number"] for rater in records.raters if rater["simulated"]}
    place = {case: index for index, case in enumerate(records.sealed_cases)}
    passages = sorted(marked, key=lambda each: (place[each.case], each))
    sources = {case["key"]: case.get("sources", []) for case in records.cases}
    for case, rater, condition, start, end, tag, source, question, note in passages:
        marked_in = sources[case][source - 1] if source else {"title": "", "text": records.texts[case, condition]}
        words, about = marked_in["text"][start:end], (question, marked_in["title"], note)
        excluded = as_reason(standing.reason(case, rater))
        excluded_after = as_reason(standing.reason(case, rater, after_unsealing=True))
        flag = "yes" if rater in simulated else ""
        yield case, labels[rater], condition, tag, words, start, end, excluded, excluded_after, flag, *about
