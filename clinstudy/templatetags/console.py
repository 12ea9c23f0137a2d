"""The frame around every page of a study."""

from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html

from clinstudy.models import Member, Study

register = template.Library()

# URL name, title, and the states in which the tab is shown.
TABS = [
    ("study", "Overview", "draft sealed unsealed"),
    ("design", "Design", "draft sealed unsealed"),
    ("cases", "Cases", "draft sealed unsealed"),
    ("generation", "Responses", "draft"),
    ("review", "Review and seal", "draft"),
    ("raters", "Raters", "draft sealed unsealed"),
    ("comments", "Comments", "sealed unsealed"),
    ("exclusions", "Exclusions", "sealed unsealed"),
    ("unseal", "Unseal", "sealed"),
    ("results", "Results", "unsealed"),
    ("members", "Members", "draft sealed unsealed"),
    ("audit", "Audit trail", "draft sealed unsealed"),
]
ADMINS_ONLY = ("comments", "unseal")


@register.simple_tag(takes_context=True)
def study_tabs(context: template.Context, member: Member) -> list[dict[str, Any]]:
    tabs: list[dict[str, Any]] = []
    for name, title, states in TABS:
        if member.study.state in states.split() and (member.role == Member.Role.ADMIN or name not in ADMINS_ONLY):
            tabs.append({"url": reverse(name, args=[member.study.slug]), "title": title})
    above = [tab for tab in tabs if context["request"].path.startswith(tab["url"])]
    if above:
        above[-1]["current"] = True
    return tabs


@register.filter
def roughly(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 2:
        return "a minute or so"
    return f"about {minutes} minutes" if minutes < 100 else f"about {round(minutes / 60)} hours"


@register.simple_tag
def state_badge(study: Study) -> str:
    if study.state == Study.State.SEALED:
        label, tone = ("Sealed, rating closed" if study.rating_closed else "Sealed, rating open"), ""
    else:
        label, tone = ("Draft", "warning") if study.state == Study.State.DRAFT else ("Unsealed", "success")
    return format_html('<span class="badge {}">{}</span>', tone, label)
