"""A study's steps, of which the first that is not done is the next."""

from typing import NamedTuple

from analysis.errors import InputError
from analysis.number_text import counted
from clinstudy.core.states import DRAFT, UNSEALED
from clinstudy.lifecycle.seal import provisional_plan
from clinstudy.lifecycle.unseal import standing_request
from clinstudy.models import Response, Study
from clinstudy.raters.oversight import progress
from clinstudy.responses import generation
from clinstudy.studies.question_needs import rubric_problem
from clinstudy.studies.spec_edits import asks_about


class Step(NamedTuple):
    title: str
    done: bool
    note: str
    button: str
    page: str  # a URL name that takes the slug


def steps(study: Study) -> list[Step]:
    if study.state == DRAFT:
        return [*_preparing(study), *(Step(title, False, "", "", "") for title in LATER)]
    return [Step("Prepare and seal", True, "The design, cases and responses are fixed.", "", "design"), *_rating(study)]


LATER = ("Invite raters", "Collect the ratings", "Unseal", "Read the results")


def generates(study: Study) -> bool:
    return any(condition.hosted or study.spec.model_of(condition) for condition in study.spec.conditions)


def untraced(study: Study) -> bool:
    """Whether uploaded responses still wait to be scored by their condition's model."""
    traced = [condition.name for condition in study.spec.conditions if study.spec.model_of(condition)]
    return generation.responses_of(study).filter(imported=True, trace_key="", condition__in=traced).exists()


def design_problem(study: Study) -> str:
    spec = study.spec
    try:
        if generates(study):
            generation.check(spec, {each.name for each in spec.conditions if each.hosted or spec.model_of(each)})
        provisional_plan(study)
    except InputError as error:
        return str(error)
    return ""


def _preparing(study: Study) -> list[Step]:
    status = generation.status(study)
    problem = design_problem(study)
    cases = status.total // len(study.spec.conditions)
    complete = 0 < status.total == status.done and not status.active and not untraced(study)
    ready = f"{status.done:,} of {status.total:,} responses are ready."
    design = Step("Check the design", not problem, problem or _summary(study, bool(cases)), "Open the design", "design")
    checked = "no response gives its condition away" if len(study.spec.conditions) > 1 else "the responses are sound"
    note = f"Check that {checked}, then fix the study for good."
    seal = Step("Review and seal", False, note, "Review the responses", "review")
    if not generates(study):
        note = ready if cases else "A spreadsheet with a row for each response."
        return [
            Step("Upload the responses", complete, note, "Upload responses", "generation"),
            *_rubrics(study, cases),
            design,
            seal,
        ]
    note = f"{counted(cases, 'case')} kept." if cases else "Upload them, type them, or fetch HealthBench."
    failed = f" {status.failed:,} failed." if status.failed else ""
    button = "Watch the generation" if status.active else "Go to generation"
    adding = Step("Add cases", cases > 0, note, "Add cases", "cases")
    if uploaded := [each.name for each in study.spec.conditions if not each.hosted and not study.spec.model_of(each)]:
        there = generation.responses_of(study).filter(condition__in=uploaded, state=Response.State.DONE).count()
        note = f"The responses of {', '.join(uploaded)} come from a file, which also gives the cases."
        adding = Step(
            "Upload the responses", 0 < there == cases * len(uploaded), note, "Upload responses", "generation"
        )
    return [
        design,
        adding,
        *_rubrics(study, cases),
        Step("Generate the responses", complete, ready + failed if cases else "", button, "generation"),
        seal,
    ]


def _summary(study: Study, has_cases: bool) -> str:
    names, asks = study.spec.condition_names, f"It asks {counted(len(study.spec.questions), 'question')}"
    if not has_cases and not generates(study):
        return f"{asks}."  # the conditions are yet to come from the file
    return f"{asks}, and compares {', '.join(names)}." if len(names) > 1 else f"{asks} about {names[0]}."


def _rubrics(study: Study, cases: int) -> list[Step]:
    if not asks_about(study.spec, "criterion"):
        return []
    problem = rubric_problem(study)
    note = problem or ("Every case has one." if cases else "From HealthBench, or a spreadsheet of your own.")
    return [Step("Add the rubrics", cases > 0 and not problem, note, "Add rubrics", "cases-add")]


def _rating(study: Study) -> list[Step]:
    raters = [row for row in progress(study) if row.present]
    waiting = sum(row.to_invite and not (row.done or row.rater.has_workbook) for row in raters)
    done = sum(row.done for row in raters)
    total = sum(row.total for row in raters)
    closed, unsealed = study.rating_closed, study.state == UNSEALED
    invited = f"{counted(len(raters), 'rater')}." + (f" Still without a link: {waiting:,}." if waiting else "")
    if not raters and not closed:
        invited = "First lodge the receipt below with your registry. Then give each clinician a personal link."
    rated = f"{done:,} of {total:,} assigned cases are rated." if total else ""
    finished = bool(total) and not any(row.owes for row in raters)
    unsealing = "Read the comments and make any exclusions first, while you are still blind."
    if standing_request(study):
        unsealing = "One admin has asked to unseal, and another must approve."
    return [
        Step(LATER[0], closed or (bool(raters) and not waiting), invited, "Invite raters", "raters"),
        Step(LATER[1], closed or finished, rated, "See each rater's progress", "raters"),
        Step(LATER[2], unsealed, "" if unsealed else unsealing, "Close and unseal", "" if unsealed else "unseal"),
        Step(
            LATER[3],
            False,
            "Tables, figures and a bundle that anyone can verify." if unsealed else "",
            "Open the results",
            "results" if unsealed else "",
        ),
    ]
