"""Whether a frozen probe fires on the passages that raters tagged."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from analysis.bundle.answers import Standing
from analysis.bundle.meanings import Meanings, Passage
from analysis.bundle.records import Records, probe_signs
from analysis.traces import Trace


def tokens_within(offsets: NDArray, passages: Iterable[Passage]) -> NDArray[np.bool_]:
    inside = np.zeros(len(offsets), dtype=bool)
    for passage in passages:
        inside |= (offsets[:, 0] < passage.end) & (offsets[:, 1] > passage.start)
    return inside


def probes_on_passages(records: Records, read_trace: Callable[[str], Trace]) -> list[dict[str, Any]]:
    """A row per probe and tag. Each response is its own control: tokens with the tag against tokens with no tag.

    A token's score is that of the state which had just read it: the trace's next row. The last token has none.
    """
    probes = probe_signs(records.manifest)
    measured: dict[tuple[str, str], dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for (case, condition), passages in sorted(_tagged(records).items()) if probes else ():
        if not (sha256 := records.sealed_cases[case]["responses"][condition]["trace_sha256"]):
            continue
        trace = read_trace(sha256)
        read = trace.offsets[:-1]
        untagged = ~tokens_within(read, passages)
        for tag in {passage.tag for passage in passages}:
            inside = tokens_within(read, (passage for passage in passages if passage.tag == tag))
            for probe in probes.keys() & trace.probes.keys() if inside.any() and untagged.any() else ():
                scores = trace.probes[probe][1:].astype(np.float64)
                measured[probe, tag][case].append(_contrast(scores[inside], scores[untagged]))
    return [{"probe": probe, "tag": tag} | _summary(measured[probe, tag]) for probe, tag in sorted(measured)]


def _tagged(records: Records) -> dict[tuple[str, str], list[Passage]]:
    standing, tagged = Standing(records.exclusions), defaultdict(list)
    for passage in Meanings.of_study(records).first_showings().passages():
        if not passage.source and not standing.reason(passage.case, passage.rater):
            tagged[passage.case, passage.condition].append(passage)
    return tagged


def _contrast(tagged: NDArray, untagged: NDArray) -> tuple[float, float, float]:
    """Both means, and the chance that a tagged token outscores an untagged one."""
    ordered = np.sort(untagged)
    below = (np.searchsorted(ordered, tagged, "left") + np.searchsorted(ordered, tagged, "right")) / 2
    return tagged.mean(), untagged.mean(), below.mean() / len(untagged)


def _summary(by_case: dict[str, list]) -> dict[str, Any]:
    """Student's interval over cases: tags are often in only a few, where the bootstrap is far too narrow."""
    tagged, untagged, auroc = np.array([np.mean(responses, axis=0) for responses in by_case.values()]).T
    difference, cases = tagged - untagged, len(by_case)
    low = high = None
    finding = "one case, so no interval"
    if cases > 1:
        half = stdtrit(cases - 1, 0.975) * difference.std(ddof=1) / np.sqrt(cases)
        low, high = difference.mean() - half, difference.mean() + half
        finding = "higher where tagged" if low > 0 else "lower where tagged" if high < 0 else "no clear difference"
    return {
        "cases": cases,
        "responses": sum(map(len, by_case.values())),
        "tagged": tagged.mean(),
        "untagged": untagged.mean(),
        "difference": difference.mean(),
        "ci_low": low,
        "ci_high": high,
        "auroc": auroc.mean(),
        "finding": finding,
    }
