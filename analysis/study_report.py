"""A study's results as a document."""

from dataclasses import replace

from analysis.number_text import counted
from analysis.questions.results import CONDUCT, Heading, reports
from analysis.report import planned
from analysis.report.catalogue import TABLES
from analysis.report.document import Block, Document, Note, Section, Table
from analysis.report.estimates import forest
from analysis.report.methods import methods
from analysis.report.questions import not_reported, question_sections
from analysis.report.rating_tables import ANSWER_FLOW, CONSISTENCY
from analysis.report.tables import Maker, Row, each_question


def study_document(results: Row) -> Document:
    """A section with nothing to show is left out."""
    maker = Maker(frozenset(results["simulated_raters"]))
    by_question, files = question_sections(results, maker)
    by_type = _blocks_by_type(results, maker)
    conduct = by_type.pop(CONDUCT, []) + maker.tables(results, "consistency")
    conduct += maker.filled(CONSISTENCY, results["rating_consistency"])
    conduct += maker.table("probes_on_passages", results.get("probes_on_passages", []))
    answers = ANSWER_FLOW if results["rated_questions"] else TABLES["judgment_flow"]
    flow = maker.tables(results, "case_flow") + maker.filled(answers, results["judgment_flow"])
    flow += maker.tables(results, "raters")
    exclusions = maker.table("exclusions", results["exclusions"])
    exclusions += planned.sensitivity(results, replace(maker, question=results["question"]))
    conditions = results["study"]["conditions"]
    described = any(row["model"] or row["prompt"] or row["steering"] for row in conditions)
    method: list[Block] = [*methods(results), *not_reported(results)]
    sections = [
        Section("tests", "Planned tests", planned.planned_tests(results, maker)),
        *_primary_first([*by_question, *(Section(*heading, blocks) for heading, blocks in by_type.items())], results),
        Section(*CONDUCT, conduct),
        Section("flow", "Cases and raters", flow if exclusions else [*flow, "Nothing was excluded."]),
        Section("exclusions", "Exclusions", exclusions),
        Section("methods", "Methods", method + maker.table("conditions", conditions if described else [])),
    ]
    terms = planned.terms(results)
    return Document(
        title=results["study"]["title"]
        or f"Results of the blinded {'comparison' if each_question(results) else 'rating'}",
        sections=[section for section in sections if section.blocks],
        lead=planned.lead(results),
        lead_label=planned.lead_label(results),
        lead_link=planned.lead_link(results),
        subtitle=_size(results),
        warning=_warning(results),
        opening=[*planned.further_findings(results), *([Note(terms)] if terms else []), *forest(results)],
        files=files,
    )


def _primary_first(sections: list[Section], results: Row) -> list[Section]:
    """The sections about pairs come first, unless the primary question is a rating: then its own section does."""
    primary = results["question"]
    if primary not in {row["question"] for row in results["rated_questions"]}:
        return sections

    def reports_primary(section: Section) -> bool:
        tables = [block for block in section.blocks if isinstance(block, Table) and block.key != "rated_questions"]
        return any(row.get("question") == primary for table in tables for row in table.rows)

    return sorted(sections, key=reports_primary, reverse=True)


def _blocks_by_type(results: Row, maker: Maker) -> dict[Heading, list[Block]]:
    found: dict[Heading, list[Block]] = {}
    for report in reports():
        rows = report.rows(results)
        tables = [block for blank in report.tables for block in maker.filled(blank, rows.get(blank.key, []))]
        found.setdefault(report.section, []).extend([*report.figures(results), *tables] if tables else [])
    return found


def _size(results: Row) -> str:
    size = _answers_given(results) if results["rated_questions"] else _judgments_made(results)
    return f"{size}. Anything outside the planned tests is exploratory, with 95% intervals in brackets."


def _answers_given(results: Row) -> str:
    answers, cases = (results[key][-1]["count"] for key in ("judgment_flow", "case_flow"))
    raters = sum(bool(row["analysed"]) for row in results["raters"])
    questions = len(results["rated_questions"]) + len(each_question(results))
    return (
        f"{counted(answers, 'answer')} about {counted(cases, 'case')} by {counted(raters, 'rater')}, "
        f"in a study of {counted(questions, 'question')}"
    )


def _judgments_made(results: Row) -> str:
    counts, questions = results["counts"], len(each_question(results))
    size = (
        f"{counted(counts['judgments'], 'judgment')} of {counted(counts['cases'], 'case')} by "
        f"{counted(counts['raters'], 'rater')}, with {counted(counts['ties'], 'tie')}"
    )
    if questions > 1:
        size += f", on the primary question of {questions}"
    return size


def summary_table(document: Document, results: Row) -> Table:
    """What the top of the report says, for the workbook's first sheet."""
    items = [
        ("Study", document.title),
        (document.lead_label, document.lead),
        *((block.title, each.sentence) for block in planned.further_findings(results) for each in block.findings),
        ("Terms", planned.terms(results)),
        ("Data", document.subtitle),
        ("Fingerprint", results["study"]["fingerprint"]),
    ]
    rows = [{"item": item, "text": text} for item, text in items if text]
    rows += [{"item": "Deviation", "text": text} for text in results["deviations"]]
    return replace(TABLES["summary"], rows=rows, warning=document.warning)


def _warning(results: Row) -> str:
    simulated, raters = len(results["simulated_raters"]), len(results["raters"])
    if not simulated:
        return ""
    who = (
        "The raters are"
        if simulated == raters
        else f"{simulated} of the {raters} raters {'is' if simulated == 1 else 'are'}"
    )
    verb = "prefer" if each_question(results) else "think"
    return f"{who} simulated. These results are not evidence of what clinicians {verb}."
