"""The experiments, their settings and the form of their results. None of this needs torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from analysis.errors import InputError
from generation.centers.about import ModelIdentity
from generation.centers.settings import FitSettings

EXPERIMENTS = {
    "existence": "Existence: can the label be read from the model's states?",
    "specificity": "Specificity: what do the features respond to?",
    "causal": "Causal use: does adding a center change the answer?",
    "persistence": "Persistence: does the center stay active while the model writes?",
    "priming": "Priming: does a role move the center?",
    "steering": "Steering: does the center improve a written diagnosis?",
    "transfer": "Transfer: do the centers hold in another register?",
    "select": "Selection: is the most dominant of several responses better?",
}
VERDICTS = {True: "Found", False: "Null", None: "Not run"}
ANSWER_BY = ("letter", "name")
ALPHA = 0.05
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class LabSettings:
    """The defaults have the paper's sizes. Counts of notes are per label, in each half that the experiment uses."""

    fit: FitSettings = field(default_factory=FitSettings)
    quick: bool = False  # the sizes are those of QUICK, or derived from them; the report says so
    answer_by: str = "letter"  # causal and priming: how the model names a label
    shuffle_labels: bool = False  # a negative control, in which every experiment should find nothing
    layers: int | None = None  # evenly spaced layers to study besides the peak and steering layers; None for all
    prompt_tokens: int | None = None  # of a note in a prompt; None for as many as the fit reads
    strengths: tuple[float, ...] = (1, 3, 10, 30, 100)  # each is also tried with a minus sign
    sweep_notes: tuple[int, int] = (500, 500)  # to choose on, to report on
    persistence_notes: int = 10
    persistence_tokens: int = 2000
    priming_notes: int = 20
    doses: tuple[float, ...] = (0.55, 1.0, 1.77)
    diagnosis_notes: tuple[int, int] = (20, 100)  # to choose on, to report on
    diagnosis_tokens: int = 48
    candidates: int = 8
    fit_source: str | None = None  # transfer: the value of `source` to fit on
    other_notes: str | Path | None = None  # transfer: a file in the other register
    combine: tuple[str | Path, ...] = ()  # steering: the lab folders of other models, for Fisher's method

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            numbers = [n for n in (value if isinstance(value, tuple) else [value]) if type(n) in (int, float)]
            if any(not 0 < number < 1e9 for number in numbers):
                raise InputError(f"The setting {name} must be a positive number, not {value}.")
        if self.answer_by not in ANSWER_BY:
            raise InputError(f"The setting answer_by must be letter or name, not {self.answer_by!r}.")
        if not (self.strengths and self.doses and self.candidates >= 2):
            raise InputError("The lab needs a strength, a dose and two or more candidates.")


QUICK = LabSettings(
    fit=FitSettings(per_label=20, max_tokens=96),
    quick=True,
    layers=8,
    prompt_tokens=64,
    sweep_notes=(1, 2),
    persistence_notes=1,
    persistence_tokens=128,
    priming_notes=1,
    doses=(0.55, 1.77),
    diagnosis_notes=(1, 4),
    diagnosis_tokens=16,
    candidates=4,
)


class Run(TypedDict):
    """What a run was made on. Each experiment's `result.json` begins with it."""

    format: int
    model: ModelIdentity
    shuffled_labels: bool
    quick: bool
    notes: dict[str, Any]  # the fields of NotesUsed


@dataclass(frozen=True)
class Result:
    found: bool | None  # None where the experiment could not run on these notes
    finding: str
    headline: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Rows] = field(default_factory=dict)


@dataclass(frozen=True)
class NotesUsed:
    file: str
    sha256: str
    labels: int
    selection: int  # notes in that half
    evaluation: int
    sources: dict[str, int]  # notes of each `source`, if the file has that column
    left_out: list[str]  # labels with too few notes


class NotApplicable(InputError):
    """These notes do not allow an experiment. Among several, the others go on."""
