"""A study's results as a document."""

from dataclasses import dataclass, replace
from typing import Any

from analysis.plan import ALL, predictor_words
from analysis.report import plots
from analysis.report.catalogue import TABLES
from analysis.report.document import Block, Bullets, Document, Section, Table
from analysis.report.methods import methods
from analysis.report.numbers import counted, p_statement, percent
from analysis.scores import LENGTH

Results = dict[str, Any]
LEAD_LABELS = {
    "sealed": "The pre-registered test",
    "supplied": "The primary test of the supplied plan",
    "default": "The default primary test (not pre-registered)",
}
EXCLUSIONS = {"none": "none", "all": "all, with those made after unsealing"}


def study_document(results: Results) -> Document:
    maker = _Maker(frozenset(results["simulated_raters"]))
    several = bool(results["other_questions"])
    findings = _findings(results, results, maker, f": {results['question']}" * several)
    sections = [*findings[:3], Section("tests", "Planned tests", _planned(results, maker)), *findings[3:]]
    conduct = maker.tables(results, "unsafe", "tags", "guesses", "consistency")
    conduct += maker.table("probes_on_passages", results.get("probes_on_passages", []))
    sections.append(Section("conduct", "Safety and blinding", conduct))
    for number, part in enumerate(results["other_questions"], 2):
        sections += _findings(results, part, replace(maker, prefix=f"q{number}_"), f": {part['question']}")
    flow = maker.tables(results, "case_flow", "judgment_flow", "raters")
    conditions = results["study"]["conditions"]
    described = any(row["model"] or row["prompt"] or row["steering"] for row in conditions)
    sections += [
        Section("flow", "Cases and raters", flow),
        Section("exclusions", "Exclusions", _exclusions(results, maker)),
        Section(
            "methods",
            "Methods",
            [*methods(results), *maker.table("conditions", conditions if described else [])],
        ),
    ]
    counts, primary = results["counts"], results["primary"]
    return Document(
        title=results["study"]["title"] or "Results of the blinded comparison",
        sections=[section for section in sections if section.blocks],
        lead=primary["sentence"] if primary else results["notes"]["counts"],
        lead_label=LEAD_LABELS[results["plan_source"]] + f", on the question “{results['question']}”" * several,
        subtitle=f"{counted(counts['judgments'], 'judgment')} of {counted(counts['cases'], 'case')} by "
        f"{counted(counts['raters'], 'rater')}, with {counted(counts['ties'], 'tie')}. "
        "Figures in brackets are 95% intervals. Anything outside the planned tests is exploratory.",
        warning=_warning(results),
    )


def summary_table(document: Document, results: Results) -> Table:
    """What the top of the report says, for the workbook's first sheet."""
    items = {
        "Study": document.title,
        document.lead_label: document.lead,
        "Data": document.subtitle,
        "Fingerprint": results["study"]["fingerprint"],
    }
    rows = [{"item": item, "text": text} for item, text in items.items() if text]
    rows += [{"item": "Deviation", "text": text} for text in results["deviations"]]
    return replace(TABLES["summary"], rows=rows, warning=document.warning)


def _warning(results: Results) -> str:
    simulated, raters = len(results["simulated_raters"]), len(results["raters"])
    if not simulated:
        return ""
    who = (
        "The raters are"
        if simulated == raters
        else f"{simulated} of the {raters} raters {'is' if simulated == 1 else 'are'}"
    )
    return f"{who} simulated. These results are not evidence of what clinicians prefer."


@dataclass(frozen=True)
class _Maker:
    """Fills the catalogue's tables. An empty one is left out."""

    simulated: frozenset[str]
    prefix: str = ""
    suffix: str = ""  # of a variant's titles; its tables are folded

    def table(self, key: str, rows: list[Results], note: str = "") -> list[Block]:
        blank = TABLES[key]
        made = replace(
            blank,
            key=self.prefix + key,
            title=blank.title + self.suffix,
            rows=[self._worded(row) for row in rows],
            caption=f"{blank.caption} {note}".strip(),
            folded=blank.folded or bool(self.suffix),
        )
        return [made] if rows else [note] * bool(note)

    def tables(self, part: Results, *keys: str) -> list[Block]:
        return [block for key in keys for block in self.table(key, part[key], part.get("notes", {}).get(key, ""))]

    def variant(self, key: str, words: str) -> "_Maker":
        """Keys name files, so they hold numbers and never a user's text."""
        return replace(self, prefix=f"{self.prefix}{key}_", suffix=f" ({words})")

    def _worded(self, row: Results) -> Results:
        raters = (key for key in ("rater", "rater_a", "rater_b") if row.get(key) in self.simulated)
        return row | {key: f"{row[key]} (simulated)" for key in raters if "simulated" not in row[key].lower()}


def _findings(results: Results, part: Results, maker: _Maker, suffix: str) -> list[Section]:
    disputes = [pair | judgment for pair in part["disagreements"] for judgment in pair["judgments"]]
    raters = maker.tables(part, "reliability", "inter_rater", "disagreement_summary")
    raters += maker.table("disagreements", disputes, part["notes"].get("disagreements", ""))
    sections = {
        "prediction": ("Prediction", _prediction(part, results["predictor"], maker)),
        "preferences": ("Preferences", _preferences(part, maker)),
        "ranking": ("Ranking", _ranking(part, maker)),
        "reliability": ("Agreement between raters", raters),
        "checks": ("Checks on the rating", maker.tables(part, "position_bias", "circular", "time")),
    }
    return [Section(maker.prefix + key, title + suffix, blocks) for key, (title, blocks) in sections.items()]


def _prediction(part: Results, predictor: str | None, maker: _Maker) -> list[Block]:
    words, blocks = predictor_words(predictor), list[Block]()
    if part["agreement_curve"]:
        blocks.append(
            f"In each pair, the response that is higher on {words} is predicted to win, and the gap is by how much it "
            "is higher. Agreement is how often raters chose that response, ties aside. Chance is 50%."
        )
        blocks.append(plots.agreement_figure(maker.prefix + "agreement", part["agreement_curve"], words))
    blocks += [_against_length(row, words) for row in part["rivals"] if row["rival"] == LENGTH and row["n"]]
    if missing := sum(row["no_prediction"] for row in part["agreement_by_gap"][:1]):
        blocks.append(
            f"With equal or missing scores there is no prediction. This leaves out {counted(missing, 'judgment')}."
        )
    blocks += maker.tables(part, "agreement_by_gap", "rivals", "trend", "agreement_by_rater", "agreement_curve")
    for number, other in enumerate(part["other_predictors"], 1):
        variant = maker.variant(f"rival{number}", f"predictor: {other['predictor']}")
        blocks += variant.tables(other, "agreement_by_gap", "agreement_by_rater", "trend")
    for number, model in enumerate(part["by_model"], 1):
        blocks += maker.variant(f"model{number}", f"model: {model['model']}").tables(
            model, "agreement_by_gap", "preference"
        )
    return blocks


def _against_length(row: Results, words: str) -> str:
    verdict = "did better than" if row["difference"] > 0 else "did worse than"
    if row["p_case"] > 0.05:
        verdict = "was not clearly different from"
    return (
        f"As a predictor, {words} {verdict} simply picking the longer response: {percent(row['share'])} against "
        f"{percent(row['rival_share'])} agreement ({p_statement(row['p_case'])})."
    )


def _preferences(part: Results, maker: _Maker) -> list[Block]:
    pooled = [row for row in part["preference"] if row["rater"] == ALL]
    if not pooled:
        return [part["notes"]["counts"]]
    figure = plots.preference_figure(maker.prefix + "preferences", pooled)
    return [figure, *maker.table("preference", pooled), *maker.table("preference_by_rater", part["preference"])]


def _ranking(part: Results, maker: _Maker) -> list[Block]:
    plain, adjusted = part["ranking"], part["adjusted_ranking"]
    if not plain["conditions"]:
        return [plain["note"]]
    return [
        plots.ranking_figure(maker.prefix + "ranking", plain["conditions"], adjusted["conditions"]),
        *maker.table("ranking", plain["conditions"]),
        *[plain["note"]] * bool(plain["note"]),
        *maker.table("adjusted_ranking", adjusted["conditions"], adjusted["note"]),
        *maker.table("style_effects", adjusted["effects"]),
    ]


def _test_rows(part: Results) -> list[Results]:
    tests = [("primary", part["primary"]), *(("secondary", row) for row in part["secondary"])]
    return [
        row
        | {
            "role": role,
            "description": row["description"]
            + f", on “{row['question']}”" * (row["question"] != part["primary"]["question"]),
        }
        for role, row in tests
        if row
    ]


def _planned(results: Results, maker: _Maker) -> list[Block]:
    blocks = maker.table("planned_tests", _test_rows(results))
    if results["deviations"]:
        return [*blocks, "Deviations from the plan:", Bullets(results["deviations"])]
    return blocks + ["No deviation from the sealed plan was found."] * (results["plan_source"] == "sealed")


def _exclusions(results: Results, maker: _Maker) -> list[Block]:
    blocks = maker.table("exclusions", results["exclusions"]) or ["Nothing was excluded."]
    if results["sensitivity"]:
        rows = [results["primary"] | {"exclusions": "those made before unsealing (the main result)"}]
        rows += [each["primary"] | {"exclusions": EXCLUSIONS[each["exclusions"]]} for each in results["sensitivity"]]
        blocks += maker.table("sensitivity", rows)
    for each in results["sensitivity"]:
        variant = maker.variant(f"excl_{each['exclusions']}", f"exclusions: {EXCLUSIONS[each['exclusions']]}")
        blocks += variant.table("planned_tests", _test_rows(each)) + variant.tables(
            each, "agreement_by_gap", "preference"
        )
    return blocks
