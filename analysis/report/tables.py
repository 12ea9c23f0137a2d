"""Filling the catalogue's tables with rows of the results."""

from dataclasses import dataclass, replace
from typing import Any

from analysis.plan import ALL
from analysis.report.catalogue import TABLES
from analysis.report.document import Block, CaseFilter, Table
from analysis.stats.preference import CONSENSUS

Row = dict[str, Any]
RATER_KEYS = ("rater", "rater_a", "rater_b")
WITHOUT_CASES = {"case_flow", "judgment_flow", "conditions", "style_effects"}


def each_question(results: Row) -> list[Row]:
    """Those about pairs. The results hold the primary question's tables at their top level."""
    rated = {row["question"] for row in results["rated_questions"]}
    return [part for part in (results, *results["other_questions"]) if part["question"] not in rated]


def planned_rows(part: Row) -> list[Row]:
    return [part["primary"], *part["secondary"]] if part["primary"] else []


def case_filter(row: Row, table: str = "") -> CaseFilter:
    """Picks the cases behind a row. What the row pools is left open."""
    found: dict[str, str | list[str]] = {key: row[key] for key in ("question", "tag", "case") if row.get(key)}
    if row.get("comparison") not in (None, ALL):
        found["comparison"] = row["comparison"]
    if row.get("condition") and table != "guesses":  # whose condition is the one guessed, and not the true one
        found["condition"] = row["condition"]
    if raters := [row[key] for key in RATER_KEYS if row.get(key) not in (None, ALL, CONSENSUS)]:
        found["rater"] = raters
    if table == "disagreement_summary":
        found["disagreement"] = "any"
    return found


@dataclass(frozen=True)
class Maker:
    """An empty table is left out."""

    simulated: frozenset[str]
    question: str = ""  # that the rows are about, if they are about one
    prefix: str = ""
    suffix: str = ""  # of a variant's titles; its tables are folded

    def table(self, key: str, rows: list[Row], note: str = "") -> list[Block]:
        return self.filled(TABLES[key], rows, note)

    def filled(self, blank: Table, rows: list[Row], note: str = "") -> list[Block]:
        key = blank.key
        made = replace(
            blank,
            key=self.prefix + key,
            title=blank.title + self.suffix,
            rows=[self._worded(key, row) for row in rows],
            caption=f"{blank.caption} {note}".strip(),
            folded=blank.folded or bool(self.suffix),
        )
        return [made] if rows else []

    def tables(self, part: Row, *keys: str) -> list[Block]:
        return [block for key in keys for block in self.table(key, part[key], part.get("notes", {}).get(key, ""))]

    def variant(self, key: str, words: str) -> "Maker":
        """Keys name files, so they hold numbers and never a user's text."""
        return replace(self, prefix=f"{self.prefix}{key}_", suffix=f" ({words})")

    def _worded(self, table: str, row: Row) -> Row:
        row = {"question": self.question} | row
        if table not in WITHOUT_CASES:
            row["link"] = case_filter(row, table)
        raters = (key for key in RATER_KEYS if row.get(key) in self.simulated)
        return row | {key: f"{row[key]} (simulated)" for key in raters if "simulated" not in row[key].lower()}
