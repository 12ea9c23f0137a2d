"""The shapes of requests and replies. A reply holds the fields that its shape lists, and no others."""

from typing import Any

from rest_framework import serializers
from rest_framework.fields import BooleanField, CharField, IntegerField, ListField

from clinstudy.models import Job

MAX_LIST = 100_000


class Shape(serializers.Serializer):
    def to_internal_value(self, data: Any) -> Any:
        """A misspelt field would otherwise be left at its default, without a word."""
        values = super().to_internal_value(data)
        if unknown := set(data) - set(self.fields) - ({"limit", "offset"} if self.context.get("paged") else set()):
            raise serializers.ValidationError({min(unknown)[:60]: ["There is no such field."]})
        return values


def shape(name: str, /, **fields: Any) -> Any:
    return type(name, (Shape,), fields)


def text(about: str | None = None, **options: Any) -> CharField:
    """A text that may be left out, or be empty."""
    return CharField(default="", allow_blank=True, help_text=about, **options)


def flag(about: str | None = None) -> BooleanField:
    return BooleanField(default=False, help_text=about)


def whole(about: str | None = None, **options: Any) -> IntegerField:
    return IntegerField(min_value=0, max_value=2**31 - 1, help_text=about, **options)


def texts(about: str | None = None, **options: Any) -> ListField:
    return ListField(child=CharField(), max_length=MAX_LIST, help_text=about, **options)


def with_notices(name: str, reply: Any) -> Any:
    """The reply to an upload. A route adds to `Call.notices`."""
    about = "Present if there is something to know about the file, such as columns that were not used."
    return type(name, (reply,), {"notices": texts(about, required=False)})


File = shape("File", file=serializers.FileField())
Count = shape("Count", count=IntegerField())
Message = shape("Message", role=CharField(), content=CharField())
SourceDocument = shape("SourceDocument", title=CharField(), text=CharField())
Criterion = shape("Criterion", criterion=CharField(), points=serializers.FloatField())
Answer = shape("Answer", kind=CharField(), item=CharField(), value=CharField(), revision=IntegerField())
PlacedAnswer = shape("PlacedAnswer", position=IntegerField(), **Answer._declared_fields)
Refusal = shape(
    "Refusal",
    detail=CharField(help_text="The cause, in one line."),
    problems=texts("For a workbook: each problem, with its cell.", required=False),
    current=PlacedAnswer(many=True, required=False, help_text="For a conflict: the answers as they now stand."),
)
JobStatus = shape(
    "Job",
    id=IntegerField(),
    kind=CharField(),
    state=serializers.ChoiceField(Job.State.values),
    step=CharField(),
    done=IntegerField(),
    total=IntegerField(),
    error=CharField(),
    worker_notices=serializers.ListField(
        child=CharField(), help_text="What the job needs in disk, memory and downloads, and any slower path it takes."
    ),
)
