"""Choose the labelled notes: one per patient, a capped number per label, in two halves.

Every choice follows a seeded hash of the patient and the text, so the order of the rows changes nothing. The notes are
read twice, and only the chosen texts are ever held. No message quotes a note.
"""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.chapters import KEYS, chapter_of, find_chapter
from analysis.errors import InputError
from analysis.tables import LARGE, Notify, Source, Table, id_key, ignore, name_key, open_table
from generation.progress import Progress, silent

MIN_NOTES = 4  # two in each half
MAX_LABELS = 500
MAX_LABEL_LENGTH = 80
TEXT = ("text", "note", "note_text")
CODE = ("icd_code", "code")
VERSION = ("icd_version", "version")
NOTE_COLUMNS = (
    ("label", "chapter"),
    CODE,
    VERSION,
    "seq_num",
    "hadm_id",
    ("patient", "subject_id", "patient_id", "group"),
    "source",
)


class Note(NamedTuple):
    text: str
    label: str
    source: str = ""


@dataclass(frozen=True)
class Corpus:
    labels: tuple[str, ...]
    selection: list[Note]  # makes every choice
    evaluation: list[Note]  # gives every reported number
    left_out: dict[str, int] = field(default_factory=dict)  # labels with too few notes, and how many each has
    skipped: dict[str, int] = field(default_factory=dict)  # rows, by reason

    def classes(self, notes: Iterable[Note]) -> np.ndarray:
        places = {label: place for place, label in enumerate(self.labels)}
        return np.array([places[note.label] for note in notes], dtype=int)


class _Candidate(NamedTuple):
    rank: bytes
    patient: bytes
    digest: bytes
    label: str
    line: int


def read_corpus(
    path: str | Path,
    diagnoses: str | Path | None = None,
    *,
    per_label: int = 1000,
    seed: int = 0,
    progress: Progress = silent,
) -> Corpus:
    skipped: Counter[str] = Counter()
    progress("Choosing notes", 0, 2)
    groups = _by_label(_one_per_patient(_candidates(path, diagnoses, seed, skipped), skipped))
    progress("Choosing notes", 1, 2)
    kept = {label: notes[:per_label] for label, notes in groups.items() if len(notes) >= MIN_NOTES}
    skipped["over the cap for a label"] = sum(len(groups[label]) - len(notes) for label, notes in kept.items())
    if not 2 <= len(kept) <= MAX_LABELS:
        reasons = "".join(f"; {count} rows: {reason}" for reason, count in (+skipped).items())
        raise InputError(
            f"{Path(path).name} has {len(kept)} labels with notes from {MIN_NOTES} or more patients, "
            f"and a fit takes 2 to {MAX_LABELS}{reasons}."
        )
    label_at = {note.line: label for label, notes in kept.items() for note in notes}
    with _open_notes(path) as table:
        notes = {n: Note(_clean(cells[0]), label_at[n], cells[-1]) for n, cells in table.rows() if n in label_at}
    progress("Choosing notes", 2, 2)
    expected = KEYS if set(groups) <= set(KEYS) else groups
    return Corpus(
        labels=tuple(kept),
        selection=[notes[note.line] for chosen in kept.values() for note in chosen[0::2]],
        evaluation=[notes[note.line] for chosen in kept.values() for note in chosen[1::2]],
        left_out={label: len(groups.get(label, ())) for label in expected if label not in kept},
        skipped=dict(sorted((+skipped).items())),
    )


def check_columns(notes: Source, notify: Notify) -> None:
    """Reads only the header. A patient's column under an unknown name would put one patient in both halves."""
    with _open_notes(notes, notify):
        pass


def _open_notes(notes: Source, notify: Notify = ignore) -> AbstractContextManager[Table]:
    return open_table(notes, [TEXT], NOTE_COLUMNS, numbers=["seq_num"], limits=LARGE, notify=notify)


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\xa0", " ").replace("\0", ""))


def _identifier(cell: str) -> str:
    return id_key(cell).casefold()


def _candidates(
    path: str | Path, diagnoses: str | Path | None, seed: int, skipped: Counter[str]
) -> Iterator[_Candidate]:
    with _open_notes(path) as table:
        label_of = _labeller(table, path, diagnoses)
        for line, (text, given, code, version, sequence, admission, patient, _) in table.rows():
            if not text:
                skipped["no text"] += 1
            elif sequence and table.number(sequence, line, "seq_num") != 1:
                skipped["not the principal diagnosis"] += 1
            elif not (label := label_of(line, given, code, version, admission)):
                skipped["no label, or a code outside the chapters"] += 1
            else:
                digest = hashlib.sha256(_clean(text).encode()).digest()[:16]
                who = _identifier(patient or admission).encode() or digest
                yield _Candidate(hashlib.sha256(b"%d %b %b" % (seed, who, digest)).digest(), who, digest, label, line)


def _one_per_patient(candidates: Iterable[_Candidate], skipped: Counter[str]) -> list[_Candidate]:
    patients, texts, kept = set(), set(), []
    for note in sorted(candidates):
        if note.digest in texts:  # a copy in the other half would be a leak
            skipped["a repeated text"] += 1
        elif note.patient in patients:
            skipped["another note of the same patient"] += 1
        else:
            patients.add(note.patient)
            texts.add(note.digest)
            kept.append(note)
    # Ranked afresh: the lowest of a patient's many ranks would favour frequent patients under the cap.
    return sorted(kept, key=lambda note: hashlib.sha256(note.rank).digest())


def _by_label(notes: Sequence[_Candidate]) -> dict[str, list[_Candidate]]:
    """Merges spellings that differ in case or spacing. Chapters come first, in their own order."""
    spellings = Counter(note.label for note in notes)
    usual: dict[str, str] = {}
    names = {}
    for spelling in sorted(spellings, key=lambda spelling: (-spellings[spelling], spelling)):
        chapter = find_chapter(spelling)
        names[spelling] = chapter.key if chapter else usual.setdefault(name_key(id_key(spelling)), spelling)
    groups = defaultdict(list)
    for note in notes:
        groups[names[note.label]].append(note)
    return {label: groups[label] for label in (*KEYS, *sorted(groups)) if label in groups}


def _labeller(
    table: Table, path: str | Path, diagnoses: str | Path | None
) -> Callable[[int, str, str, str, str], str | None]:
    """A function from a row's line, label, code, version and admission to its label."""
    if diagnoses:
        if "hadm_id" not in table.found:
            raise InputError(f"{table.name} has no column 'hadm_id', which joins it to the diagnoses.")
        principal = _principal_chapters(diagnoses)
        return lambda line, label, code, version, admission: principal.get(_identifier(admission))
    if "label" in table.found:
        return lambda line, label, code, version, admission: _checked(label, table, line)
    if "icd_code" not in table.found:
        raise InputError(
            f"{table.name} has no column 'label', 'chapter' or 'icd_code'. "
            "Add one, or for MIMIC-IV give diagnoses_icd.csv.gz with --diagnoses."
        )
    usual = "" if "icd_version" in table.found else _only_version(path)
    return lambda line, label, code, version, admission: _chapter(code, version or usual, table, line)


def _checked(label: str, table: Table, line: int) -> str:
    if len(label) > MAX_LABEL_LENGTH:  # probably a note in the wrong column, which must not reach the artifact
        raise InputError(f"{table.where(line, 'label')}: a label has at most {MAX_LABEL_LENGTH} characters.")
    return label


def _principal_chapters(path: str | Path) -> dict[str, str | None]:
    chapters: dict[str, str | None] = {}
    with open_table(path, ["hadm_id", "seq_num", CODE, VERSION], limits=LARGE) as table:
        for line, (admission, sequence, code, version) in table.rows():
            if admission and table.number(sequence, line, "seq_num") == 1:
                admission, chapter = _identifier(admission), _chapter(code, version, table, line)
                # An admission with principal diagnoses in two chapters belongs to neither.
                chapters[admission] = chapter if chapters.get(admission, chapter) == chapter else None
    return chapters


def _evident_version(code: str) -> str:
    """ICD-9 codes start with a digit and ICD-10 codes with a letter, but both have E and V codes."""
    return "" if code[:1].upper() in "EV" else "9" if code[0].isdigit() else "10"


def _only_version(path: str | Path) -> str:
    with open_table(path, [CODE], limits=LARGE) as table:
        versions = {_evident_version(code) for _, (code,) in table.rows()} - {""}
    return versions.pop() if len(versions) == 1 else ""


def _chapter(code: str, version: str, table: Table, line: int) -> str | None:
    if not code:
        return None
    if not (version := version or _evident_version(code)):
        raise InputError(f"{table.where(line, 'icd_code')}: ICD-9 and ICD-10 both have E and V codes. Add icd_version.")
    try:
        return chapter_of(code, version)
    except InputError:
        raise InputError(f"{table.where(line, 'icd_version')}: write 9 or 10.") from None
