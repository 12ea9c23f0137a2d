"""How many passages, and how many responses, got each tag."""

from collections import Counter

from analysis.plan import alphabetical
from analysis.questions.results import CONDUCT, Given, Report, Rows
from analysis.report.document import Column, Table

TAG_COUNTS = Table(
    "tags",
    "Tagged passages",
    [
        Column("tag", "Tag"),
        Column("condition", "Condition"),
        Column("passages", "Passages", "whole"),
        Column("responses", "Responses", "whole"),
    ],
    [],
)
REPORT = Report(CONDUCT, [TAG_COUNTS])


def statistics(given: Given) -> Rows:
    # Two tabs can put the same tag on one passage, as its first and its second. It counts once.
    tags = {each._replace(part=":".join(each.part.split(":")[:2])) for each in given.ratings}
    passages = Counter((each.value, each.condition) for each in tags)
    responses = Counter((tag, condition) for tag, condition, _ in {(t.value, t.condition, t.case) for t in tags})
    conditions = alphabetical({each.condition for each in tags} | set(given.conditions))
    return {
        "tags": [
            {"tag": tag, "condition": name, "passages": passages[tag, name], "responses": responses[tag, name]}
            for tag in alphabetical({each.value for each in tags})
            for name in conditions
        ]
    }
