"""The planned tests in a report: as sentences at its top, and as tables."""

from analysis.findings import as_worded, overall_winner
from analysis.plan import question_words
from analysis.report.document import Block, Bullets, CaseFilter, Finding, Findings
from analysis.report.measures import measure_of
from analysis.report.tables import Maker, Row, case_filter, planned_rows

LEAD_LABELS = {
    "sealed": "The pre-registered test",
    "supplied": "The primary test of the supplied plan",
    "default": "The default primary test (not pre-registered)",
}
EXCLUSIONS = {"none": "none", "all": "all, with those made after unsealing"}


def lead(results: Row) -> str:
    if not results["primary"]:
        return results["plan_sentences"][0] if results["plan"] else results["notes"]["counts"]
    family = [row for row in planned_rows(results) if row["family"] == "primary"]
    return f"{overall_winner(family, results['conditions'])} {results['primary']['sentence']}".strip()


def lead_label(results: Row) -> str:
    label = LEAD_LABELS[results["plan_source"]]
    if not results["primary"]:
        return "No planned test" if results["plan"] else label
    if results["primary"]["p"] is None and results["primary"]["estimate"] is not None:
        label = label.replace("test", "estimate")
    if results["other_questions"] or results.get("rated_questions") or "quantity" in results["primary"]:
        return f"{label}, on the question “{question_words(results['question'])}”"
    return label


def lead_link(results: Row) -> CaseFilter | None:
    return case_filter(results["primary"]) if results["primary"] else None


def further_findings(results: Row) -> list[Findings]:
    """Every planned result but the leading one. Within a family, the clear ones come first."""
    titles = {"primary": "The primary test's other comparisons", "secondary": "Secondary tests"}
    blocks = []
    for family, title in titles.items():
        rows = sorted((row for row in results["secondary"] if row["family"] == family), key=_unclear)
        findings = [Finding(_sentence(row, results), row["significant"], case_filter(row)) for row in rows]
        if findings:
            blocks.append(Findings(title, findings))
    return blocks


def _unclear(row: Row) -> bool:
    return not row["significant"]


def _sentence(row: Row, results: Row) -> str:
    if row["question"] == results["question"]:
        return row["sentence"]
    return f"On “{question_words(row['question'])}”: {row['sentence']}"


def terms(results: Row) -> str:
    """Explains the words that the sentences use."""
    explanations = dict.fromkeys(measure_of(row).explanation for row in planned_rows(results))
    return " ".join(filter(None, ["CI is the confidence interval.", *explanations])) if explanations else ""


def planned_tests(results: Row, maker: Maker) -> list[Block]:
    blocks = maker.table("planned_tests", _table_rows(results))
    if results["deviations"]:
        blocks += ["Deviations from the plan:", Bullets(results["deviations"])]
    elif results["plan_source"] == "sealed":
        blocks.append("No deviation from the sealed plan was found.")
    return blocks


def sensitivity(results: Row, maker: Maker) -> list[Block]:
    if not results["sensitivity"]:
        return []
    primary = _table_rows(results)[0]
    rows, variants = [primary | {"exclusions": "those made before unsealing (the main result)"}], []
    for each in results["sensitivity"]:
        words, tests = EXCLUSIONS[each["exclusions"]], _table_rows(each)
        # Other exclusions may put another comparison in the lead, and the rows must compare like with like.
        alike = (row for row in tests if row["family"] == "primary" and row["comparison"] == primary["comparison"])
        rows.append(next(alike, tests[0]) | {"exclusions": words})
        variant = maker.variant(f"excl_{each['exclusions']}", f"exclusions: {words}")
        variants += variant.table("planned_tests", tests) + variant.tables(each, "agreement_by_gap", "preference")
    return maker.table("sensitivity", rows, f"It asks {primary['description']}.") + variants


def _table_rows(part: Row) -> list[Row]:
    rows = []
    for row in map(as_worded, planned_rows(part)):
        measure = measure_of(row)
        first = row.get("first") or "the first"
        second = row.get("second") or "the second"
        shown = {
            "role": row["family"],
            "meaning": measure.meaning.format(first=first, second=second),
            "kind": measure.kind,
            # The leading test's `p` is the corrected one, and every other's is not.
            "p_uncorrected": row.get("p_uncorrected", row["p"]),
            "p_holm": row.get("p_holm", row["p"]) if row["family_size"] > 1 else None,
        }
        if row["question"] != part["primary"]["question"]:
            shown["description"] = f"{row['description']}, on “{question_words(row['question'])}”"
        rows.append({**row, **shown})
    return rows
