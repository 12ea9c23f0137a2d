"""What a member may see of a case's responses."""

from analysis.canonical import sha256
from clinstudy.models import Case, Response
from clinstudy.studies.states import SEALED


def preview_texts(case: Case) -> dict[str, str]:
    """By condition, in the order shown. While sealed, the order follows the texts' hashes, and so tells nothing."""
    texts = dict(case.responses.filter(state=Response.State.DONE).values_list("condition", "text"))
    order = [name for name in case.study.spec.condition_names if name in texts]
    if case.study.state == SEALED:
        order.sort(key=lambda name: sha256(texts[name]))
    return {name: texts[name] for name in order}
