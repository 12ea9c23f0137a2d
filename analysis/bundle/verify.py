"""Rechecking a bundle, with no database and no network."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import IO

from analysis.bundle import checks
from analysis.bundle.answers import openings
from analysis.bundle.archive import (
    BUNDLE_FORMAT,
    FINGERPRINTED,
    INDEX,
    JUDGMENT_LINES,
    RECORD_FILES,
    RESULTS,
    Archive,
    index_of,
    record_files,
    trace_file,
    trace_hashes,
)
from analysis.bundle.progress import Progress, silent
from analysis.bundle.records import CLOSING, SEAL, Records, require_known
from analysis.bundle.reproduction import Corrected, compare_results
from analysis.bundle.tabulate import Analysis, analyze_records
from analysis.canonical import sha256_of_pieces
from analysis.errors import InputError
from analysis.manifest import method_of
from analysis.method import HISTORY, current_method
from analysis.number_text import counted
from analysis.scores import IMPORTED
from analysis.traces import Trace

# What records of the wrong shape raise. A stranger's bundle may hold anything, and must fail, not crash.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
REPRODUCTION = "The results follow from the records"
ALWAYS_UNPROVEN = (
    "The sentences and notes in results.json. Wording is not compared: --out writes it afresh.",
    "That a trace came from the named model. Scores are rederived from traces, and no model is run.",
    "Who the raters were, and that nobody with the database, the shell or a memory of the draft broke the blind.",
    "That this was the only study sealed. Only the registry shows how many receipts were lodged.",
)


@dataclass
class Verdict:
    checks: dict[str, list[str]] = field(default_factory=dict)  # each check's problems, by its title
    fingerprints: dict[str, str] = field(default_factory=dict)  # the bundle's own, by receipt
    notes: list[str] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)
    corrected: list[Corrected] = field(default_factory=list)  # where a later method explains a difference
    records: Records | None = None  # as read
    analysis: Analysis | None = None  # as recomputed

    @property
    def problems(self) -> list[str]:
        return [problem for problems in self.checks.values() for problem in problems]

    @property
    def superseded(self) -> list[Corrected]:
        """The bundle's own results that a correction has changed or removed, without those that are merely new."""
        return [each for each in self.corrected if each.kind != "added"]

    @property
    def records_intact(self) -> bool:
        """This verdict owes nothing to any statistic."""
        return not any(problems for title, problems in self.checks.items() if title != REPRODUCTION)

    @property
    def results_reproduced(self) -> bool:
        return self.checks.get(REPRODUCTION) == []

    @property
    def verified(self) -> bool:
        return self.records_intact and self.results_reproduced


def verify(
    source: IO[bytes], fingerprints: Sequence[str] = (), authority: bytes = b"", progress: Progress = silent
) -> Verdict:
    """`fingerprints` come from the receipts, and `authority` holds the root certificates that the caller trusts."""
    return _Verification(Archive(source), fingerprints, authority, progress).run()


class _Verification:
    records: Records

    def __init__(self, archive: Archive, given: Sequence[str], authority: bytes, progress: Progress) -> None:
        self.archive, self.given, self.authority, self.progress = archive, given, authority, progress
        self.verdict = Verdict()
        self.hashes: dict[str, str] = {}
        self.stamped: set[str] = set()

    def run(self) -> Verdict:
        self.check("Every file matches the index", self.index)
        self.verdict.fingerprints = {kind: self.hashes.get(name, "") for kind, name in FINGERPRINTED.items()}
        if self.given:
            self.check("The bundle is the one on the receipt", self.receipts)
        if not self.check("The records can be read", self.read):
            return self.verdict
        records = self.verdict.records = self.records
        self.check("The bundle holds the sealed traces, and no other file", self.members)
        self.check("Cases, responses and gaps match the manifest", lambda: checks.cases_and_gaps(records))
        self.check("Scores follow from the responses and traces", lambda: checks.scores(records, self.trace))
        self.check("Layouts follow from the secret", lambda: chain(checks.layouts(records), checks.pairs(records)))
        self.check("The audit trail is one chain", lambda: checks.audit_trail(records))
        self.check("Raters, layouts and judgments match the closing record", lambda: checks.closing(records))
        self.check("No revision of a judgment is skipped", lambda: checks.revisions(records))
        self.check("Comments and backgrounds match their hashes", lambda: checks.erasable(records))
        self.check("Exclusions match the audit trail", lambda: checks.exclusions(records))
        if self.authority or records.events("timestamped"):
            self.check("Timestamps are signed, and of these fingerprints", self.timestamps)
        self.check(REPRODUCTION, self.results)
        if self.verdict.verified:
            self.verdict.unproven[:0] = self.unproven()
        return self.verdict

    def check(self, title: str, problems: Callable[[], Iterator[str]]) -> bool:
        found = self.verdict.checks[title] = []
        try:
            for problem in problems():
                found.append(problem)
        except InputError as error:
            found.append(str(error))
        except MALFORMED as error:
            found.append(f"The records are not as the format says ({type(error).__name__}: {error!s:.200}).")
        return not found

    def trace(self, trace_sha256: str) -> Trace:
        return Trace.from_bytes(self.archive.read(trace_file(trace_sha256)))

    def index(self) -> Iterator[str]:
        for done, (name, copies) in enumerate(self.archive.copies.items(), 1):
            self.progress("Hashing files", done, len(self.archive.copies))
            if copies > 1:
                yield f"{name} is in the bundle {copies} times."
            try:
                if name != INDEX:
                    self.hashes[name] = self.archive.sha256(name)
            except InputError as error:
                yield str(error)
        index = self.archive.json(INDEX)
        bundle_format = require_known(INDEX, index["format"], BUNDLE_FORMAT)
        listed = index["files"]
        yield from (f"{name} is missing." for name in listed if name not in self.archive.copies)
        for name, found in self.hashes.items():
            if found != listed.get(name):
                yield f"{name} has been changed." if name in listed else f"{name} has been added."
        if self.archive.read(INDEX) != index_of(listed, bundle_format):
            yield f"{INDEX} has been changed."

    def receipts(self) -> Iterator[str]:
        for fingerprint in self.given:
            if fingerprint not in self.verdict.fingerprints.values():
                yield f"{fingerprint} is the fingerprint of neither manifest.json nor closing.json."

    def read(self) -> Iterator[str]:
        self.records = self.archive.records()
        rewritten = {name: sha256_of_pieces(pieces) for name, pieces in record_files(self.records)}
        for name, found in (rewritten | {JUDGMENT_LINES: self.records.judgments.sha256}).items():
            if found != self.hashes[name]:
                yield f"{name} is not in canonical form."

    def members(self) -> Iterator[str]:
        pinned = {trace_file(each): each for each in trace_hashes(self.records.manifest)}
        for event in self.records.events("timestamped"):
            pinned |= event["details"]["files"]
        for name, expected in pinned.items():
            if self.hashes.get(name) != expected:
                yield f"{name} is not the file that was recorded." if name in self.hashes else f"{name} is missing."
        for name in sorted(self.hashes.keys() - {*pinned, *RECORD_FILES, RESULTS}):
            yield f"{name} is no part of this study's records."

    def timestamps(self) -> Iterator[str]:
        if not (events := self.records.events("timestamped")):
            yield "An authority was given, but the bundle has no timestamp."
        from analysis.bundle.timestamps import check_timestamp

        for event in events:
            kind, (root, reply) = event["details"]["receipt"], sorted(event["details"]["files"])
            try:
                roots = self.authority or self.archive.read(root)
                stamp = check_timestamp(self.archive.read(reply), self.verdict.fingerprints[kind], roots)
            except InputError as error:
                yield f"{reply}: {error}"
                continue
            self.stamped.add(kind)
            note = f"{stamp.authority} stamped the {kind} fingerprint at {stamp.time:%Y-%m-%d %H:%M:%S} UTC."
            rows = chain.from_iterable(self.archive.judgment_blocks())
            times = (datetime.fromisoformat(row.time).replace(microsecond=0) for row in rows)
            if kind == SEAL and (earlier := sum(time < stamp.time for time in times)):
                note += f" By the study's own clock, that was after {counted(earlier, 'answer')} from raters."
            self.verdict.notes.append(note)
            if not self.authority:
                self.verdict.unproven.append(
                    f"That the root certificate of {reply} is a real authority's ({stamp.root}, SHA-256"
                    f" {stamp.root_sha256}). It came with the bundle: give your own copy with --authority."
                )

    def results(self) -> Iterator[str]:
        records, stored = self.records, self.archive.json(RESULTS)
        version = require_known(RESULTS, stored["format_version"], HISTORY.version)
        sealed = method_of(records.manifest)
        now = current_method()
        self.verdict.notes.append(
            f"Sealed with release {sealed['release']} (method {sealed['version']}). The bundle's results are by method"
            f" {version}, and were recomputed with release {now['release']} (method {now['version']})."
        )
        # Otherwise a forger could claim an old method, and with it every correction since.
        if version < max(sealed["version"], method_of(records.closing)["version"]):
            raise InputError(f"{RESULTS} claims method {version}, which is older than the study's own records.")
        self.verdict.analysis = analyze_records(records, self.trace)
        recomputed = self.verdict.analysis.results | {"format_version": version}
        found = compare_results(stored, recomputed, HISTORY, HISTORY.since(version, records.circumstances))
        self.verdict.corrected = found.corrected
        for failure in found.failures:
            yield f"{RESULTS}: {failure}."

    def unproven(self) -> Iterator[str]:
        records, own = self.records, self.verdict.fingerprints
        if not self.given:
            yield "That this is the study that was registered. It agrees with itself: give a receipt's --fingerprint."
        elif own[CLOSING] not in self.given:
            yield (
                "That the judgments and blind exclusions are those held at unsealing. The seal's receipt is older than"
                " they are: give the closing receipt too."
            )
        if SEAL not in self.stamped:
            yield "That the seal came before the rating. Compare the registry's date for the receipt with the study's."
        yield (
            "That the audit trail and the exclusions are complete after unsealing. No receipt covers that part, and it"
            " never changes the primary result."
        )
        if erased := len(checks.salted_hashes(records) - openings(records).keys()):
            yield f"What stood in the comments and backgrounds that were replaced, erased or left out ({erased:,})."
        if self.verdict.superseded:
            yield (
                "That the bundle's values of the corrected results are what the earlier method gave. Rely on the"
                " recomputed ones."
            )
        if records.left_out:
            yield f"Why {counted(len(records.left_out), 'rater')} withdrew, and how their ratings would have counted."
        if IMPORTED in records.manifest["predictors"]:
            yield "How the imported scores were made. They were sealed as given, with no trace to rederive them from."
        yield from ALWAYS_UNPROVEN
