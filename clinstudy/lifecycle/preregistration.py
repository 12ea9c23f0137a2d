"""The pre-registration document: the sealed design and plan in words. It holds no response, score or secret."""

from django.db.models import Count, Q

from analysis.chapters import find_chapter
from analysis.plan import describe_plan
from analysis.report.document import Bullets, Column, Document, Section, Table
from analysis.spec import Spec
from clinstudy.models import Response, Study
from clinstudy.results.seal_record import seal_receipt
from clinstudy.studies.design_words import origin, outside_origin, pairs_in_words, rating_in_words
from clinstudy.studies.question_words import question_in_words


def html(study: Study) -> str:
    """One self-contained file, to print or to upload to a registry."""
    from analysis.report.html import standalone

    return standalone(document(study))


def document(study: Study) -> Document:
    """Made only of what was sealed, so it reads the same on any later day."""
    spec, sealed = study.spec, seal_receipt(study)
    references = {"Ethics reference": spec.ethics_reference, "Registration": spec.registration}
    seal = [
        f"Fingerprint (SHA-256): {sealed['fingerprint']}",
        f"Sealed at: {sealed['sealed_at']}",
        *(f"{name}: {value}" for name, value in references.items() if value),
    ]
    proof = (
        "The fingerprint is the hash of a manifest that fixes this design, every case and response, every score and"
        " prediction, and the secret from which each rater's layout follows. No rating could be recorded before it."
        " After unsealing, anyone can check the study's bundle against it with: clinstudy verify bundle.zip"
        " --fingerprint, followed by the value above."
    )
    withdrawal = "are excluded from" if spec.consent.on_withdrawal == "exclude" else "stay in"
    work = "comparison" if len(spec.conditions) > 1 else "evaluation"
    questions = [" ".join([f"{q.key}: {q.text}", *question_in_words(spec, q)]) for q in spec.questions]
    return Document(
        title=study.title,
        subtitle=f"Pre-registration of a blinded {work} by clinicians",
        sections=[
            Section("seal", "The seal", [Bullets(seal), proof]),
            Section("plan", "Analysis plan", [Bullets(describe_plan(spec.plan)), _rules(spec)]),
            Section("cases", "Cases", [_cases(study)]),
            Section("conditions", "Conditions", _conditions(study)),
            Section("rating", "Rating and blinding", [Bullets([*rating_in_words(spec), *pairs_in_words(spec)])]),
            Section("questions", "Questions", [Bullets(questions)]),
            Section("instructions", "Instructions to raters", spec.instructions.split("\n\n")),
            Section(
                "consent",
                "Consent",
                [
                    *spec.consent.text.split("\n\n"),
                    f"The judgments of a rater who withdraws {withdrawal} the analysis.",
                ],
            ),
        ],
    )


def _rules(spec: Spec) -> str:
    sentences = ["Excluded cases and abstentions leave every statistic."]
    if any(question.not_applicable for question in spec.questions):
        sentences.append("So does the answer “Not applicable”.")
    if any(question.show_if for question in spec.questions):
        sentences.append("An answer is left out if a change to an earlier one has hidden its question.")
    if any(question.compares for question in spec.questions):
        sentences.append("Ties leave the sign tests and stay in the agreement coefficients.")
    sentences.append("The primary result honours only exclusions made before unsealing, each with its reason.")
    return " ".join(sentences)


def _cases(study: Study) -> str:
    counts = study.cases.aggregate(
        screened=Count("id"), kept=Count("id", Q(dropped="")), unscored=Count("id", Q(practice=True))
    )
    cohort, chapter = study.spec.cohort, find_chapter(study.spec.cohort.chapter)
    return (
        f"Cases screened: {counts['screened']:,}. Dropped before the seal, each with its reason in the manifest:"
        f" {counts['screened'] - counts['kept']:,}. Unscored practice cases: {counts['unscored']:,}."
        f" To be analysed: {counts['kept'] - counts['unscored']:,}."
        + (f" Chapter: {chapter.title} (ICD-9-CM {chapter.codes})." if chapter else "")
        + (f" Sources: {', '.join(cohort.sources)}." if cohort.sources else "")
    )


def _conditions(study: Study) -> list[str | Table]:
    spec = study.spec
    responses = Response.objects.filter(case__study=study, case__dropped="", imported=False)
    generated = set(responses.values_list("condition", flat=True).distinct())
    rows = [
        {"name": c.name, "role": c.role or "None", "origin": origin(spec, c)}
        if c.name in generated
        else {"name": c.name, "role": c.role or ("None" if c.hosted else "Not stated"), "origin": outside_origin(c)}
        for c in spec.conditions
    ]
    columns = [Column("name", "Condition"), Column("role", "Role"), Column("origin", "Responses")]
    sampling = (
        f"Responses were sampled at temperature {spec.model.temperature:g}, up to {spec.model.ceiling:,} tokens."
        " All conditions of a case share one seed."
    )
    table = Table("conditions", "What is compared" if len(rows) > 1 else "What is rated", columns, rows)
    return [table, sampling] if generated else [table]
