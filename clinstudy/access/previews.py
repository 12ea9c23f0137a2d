"""What a member may see of a study's responses, and of its key: which response came from which condition."""

from analysis.canonical import sha256
from clinstudy.access import twins
from clinstudy.access.roles import ADMIN
from clinstudy.core.states import SEALED, UNSEALED
from clinstudy.models import Case, Member, Response


def key_hidden(member: Member, case: Case | None = None) -> str:
    """Why the member may not see the key, of one case or of the whole study. Empty if they may."""
    study = member.study
    if study.state == UNSEALED:
        return ""
    if study.state == SEALED:
        return "The study is sealed, so which response is whose stays hidden."
    if member.role != ADMIN:
        return "Researchers see which response is whose only once the study is unsealed."
    cases = study.cases.filter(pk=case.pk) if case else study.cases.all()
    if twins.holds_responses_of(cases, twins.blind_to([member.user_id])):
        return "Another study of yours has the same responses and is still blind, so which is whose stays hidden."
    return ""


def preview_texts(case: Case, *, hidden: bool) -> dict[str, str]:
    """By condition, in the order shown. With the key `hidden`, the order follows the texts' hashes."""
    texts = dict(case.responses.filter(state=Response.State.DONE).values_list("condition", "text"))
    order = case.study.spec.condition_names
    if hidden and len(texts) < len(order):
        # Other pages name the conditions that are missing, so showing the rest would reveal their conditions.
        return {}
    if hidden:
        order.sort(key=lambda name: sha256(texts[name]))
    return {name: texts[name] for name in order if name in texts}
