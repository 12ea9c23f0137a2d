"""The pre-registration document: the sealed design and plan in words. It holds no response, score or secret."""

from django.db.models import Count, Q

from analysis.chapters import find_chapter
from analysis.plan import describe_plan
from analysis.report.document import Bullets, Column, Document, Section, Table
from analysis.spec import Condition, Spec
from clinstudy.models import Response, Study
from clinstudy.results.seal_record import seal_receipt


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
    rules = (
        "Excluded cases and abstentions leave every statistic. Ties leave the sign tests and stay in the agreement"
        " coefficients. The primary result honours only exclusions made before unsealing, each with its reason."
    )
    withdrawal = "are excluded from" if spec.consent.on_withdrawal == "exclude" else "stay in"
    return Document(
        title=study.title,
        subtitle="Pre-registration of a blinded comparison by clinicians",
        sections=[
            Section("seal", "The seal", [Bullets(seal), proof]),
            Section("plan", "Analysis plan", [Bullets(describe_plan(spec.plan)), rules]),
            Section("cases", "Cases", [_cases(study)]),
            Section("conditions", "Conditions", _conditions(study)),
            Section("rating", "Rating and blinding", [Bullets(rating_in_words(spec))]),
            Section("questions", "Questions", [Bullets([f"{q.key}: {q.text}" for q in spec.questions])]),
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
        else {"name": c.name, "role": c.role or "Not stated", "origin": "Imported"}
        for c in spec.conditions
    ]
    columns = [Column("name", "Condition"), Column("role", "Role"), Column("origin", "Responses")]
    sampling = (
        f"Responses were sampled at temperature {spec.model.temperature:g}, up to {spec.model.ceiling:,} tokens."
        " All conditions of a case share one seed."
    )
    table = Table("conditions", "What is compared", columns, rows)
    return [table, sampling] if generated else [table]


def origin(spec: Spec, condition: Condition) -> str:
    parts = [spec.model_of(condition).rpartition("/")[2] or "Imported"]
    if condition.steer:
        parts.append(f"steered along {condition.steer.label or spec.target} at dose {condition.steer.dose:g}")
    if condition.best_of > 1:
        parts.append(f"best of {condition.best_of} by dominance")
    return ", ".join(parts)


def rating_in_words(spec: Spec) -> list[str]:
    rating = spec.rating
    sentences = [
        f"Raters per case: {rating.raters_per_case}, with balanced overlap."
        if rating.raters_per_case
        else "Every rater rates every case.",
        "Raters compare responses two at a time under the letters alone, and may answer tie or abstain.",
        "All raters share one random order and lettering."
        if rating.shared_layout
        else "Each rater has their own random order and lettering.",
        rating.show_rubric and "Raters see each case's rubric.",
        rating.plain_text and "Responses are shown as plain text, with no formatting.",
        rating.safety_question and "Raters also judge each response acceptable or unsafe.",
        rating.tags and f"Raters may tag passages as: {', '.join(rating.tags)}.",
        rating.practice_cases and f"Unscored practice cases: {rating.practice_cases}.",
        rating.repeats and f"Hidden repeats, used only for a rater's own consistency: {rating.repeats}.",
        rating.guess_cases and f"Cases in which raters guess the conditions at the end: {rating.guess_cases}.",
        "Unsealing needs two admins." if spec.second_approval else "One admin can unseal.",
    ]
    return [sentence for sentence in sentences if isinstance(sentence, str)]
