"""What the console's pages share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from clinstudy.access.decorators import View, study_view
from clinstudy.access.roles import ADMIN, require_admin
from clinstudy.core.states import DRAFT, WrongState
from clinstudy.models import Member

PAGE_SIZE = 50
TABLES = ".csv,.tsv,.txt,.xlsx,.xls,.ods,.parquet,.jsonl,.json,.eval,.gz"


def study_page(view: View) -> View:
    """Any member may read it, and only an admin may send its forms."""

    @wraps(view)
    def checked(request: HttpRequest, member: Member, **arguments: Any) -> HttpResponseBase:
        if request.method not in ("GET", "HEAD"):
            require_admin(member)
        return view(request, member, **arguments)

    return study_view()(checked)


def study_action(view: View) -> View:
    return study_view(ADMIN)(require_POST(view))


def show(request: HttpRequest, member: Member, template: str, **context: Any) -> HttpResponse:
    """A page that answers a form with itself has refused it, and says so in its status."""
    study, admin = member.study, member.role == ADMIN
    context |= {"study": study, "spec": study.spec, "member": member, "admin": admin}
    context["editable"] = admin and study.state == DRAFT
    status = context.get("status_code", 400 if request.method == "POST" else 200)
    return render(request, f"console/{template}.html", context, status=status)


def sent(request: HttpRequest, action: str | None = None) -> tuple[Any, Any]:
    """The arguments that bind a form, if it is the one that was sent."""
    if request.method == "POST" and action in (None, request.POST.get("action")):
        return request.POST, request.FILES
    return None, None


def unconfirmed(request: HttpRequest, question: str, consequence: str, button: str, back: str) -> HttpResponse | None:
    """A page that asks before a step that cannot be undone, and sends the same form again. None once it has."""
    if "sure" in request.POST:
        return None
    fields = [(name, value) for name, value in request.POST.items() if name != "csrfmiddlewaretoken"]
    context = {"question": question, "consequence": consequence, "button": button, "back": back, "fields": fields}
    return render(request, "console/confirm.html", context)


@contextmanager
def refusals_in(form: forms.BaseForm, field: str | None = None) -> Iterator[None]:
    """Shows a refusal beside what was typed. One that no retyping could mend goes on to the refusal page."""
    try:
        yield
    except WrongState:
        raise
    except InputError as error:
        form.add_error(field, str(error))


def paged(request: HttpRequest, rows: Any) -> Page:
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))


def attachment(name: str, content: str | bytes, content_type: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, content_type=content_type, headers=headers)


def unknown_action() -> InputError:
    return InputError("The form named no action that this page has. Reload the page.")


class Paragraphs(forms.CharField):
    """A browser sends every line end as CRLF, which would make an untouched text look changed."""

    def __init__(self, label: str, rows: int = 4, **options: Any) -> None:
        super().__init__(label=label, widget=forms.Textarea({"rows": rows}), **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class ModelField(forms.CharField):
    """`check` refuses a model that may not be named through the web."""

    def __init__(self, check: Callable[[str], str], **options: Any) -> None:
        super().__init__(max_length=300, help_text="Its Hugging Face id.", **options)
        self.check = check

    def clean(self, value: Any) -> str:
        try:
            return self.check(super().clean(value))
        except InputError as error:
            raise forms.ValidationError(str(error)) from error


class SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


def table_field(label: str, help_text: str, *, required: bool = True) -> forms.FileField:
    widget = forms.FileInput({"accept": TABLES})
    return forms.FileField(label=label, help_text=help_text, required=required, widget=widget)


def tick(label: str, help_text: str = "", *, required: bool = False) -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=required)
