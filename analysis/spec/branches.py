"""What must hold among a spec's questions, so that every case can be completed."""

from collections.abc import Sequence

from analysis.questions import Item, Question

# By a question's target, the targets that have exactly one answer for it to follow.
OPENERS = {
    "case": ("case",),
    "pair": ("case",),
    "response": ("case", "response"),
    "criterion": ("case", "response", "criterion"),
}


def check_questions(questions: Sequence[Question]) -> None:
    """Raises ValueError, as a spec's validators do."""
    earlier: dict[str, Question] = {}
    for question in questions:
        if branch := question.show_if:
            _check_branch(question, earlier.get(branch.question), branch.answers)
        earlier[question.key] = question
    if not any(question.required and not question.show_if for question in questions):
        raise ValueError("at least one question must be required, and always shown")


def _check_branch(question: Question, opener: Question | None, answers: Sequence[str]) -> None:
    if opener is None or not opener.can_branch:
        raise ValueError(f"the question {question.key!r} can only follow an earlier scale or choice")
    if opener.target not in OPENERS[question.target]:
        about = f"each {question.target}, so it cannot follow one about each {opener.target}"
        raise ValueError(f"the question {question.key!r} is asked about {about}")
    offered = [option.value for option in opener.options(Item(opener))]
    if unknown := [answer for answer in answers if answer not in offered]:
        raise ValueError(f"{unknown[0]!r} is not an answer to {opener.key!r}, which has {', '.join(offered)}")
