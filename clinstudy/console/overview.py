from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clinstudy.access.decorators import study_view
from clinstudy.models import Member


@login_required
def home(request: HttpRequest) -> HttpResponse:
    members = Member.objects.filter(user=request.user.pk, active=True).select_related("study")
    return render(request, "console/home.html", {"members": members})


@study_view()
def study(request: HttpRequest, member: Member) -> HttpResponse:
    return render(request, "console/study.html", {"study": member.study, "member": member})
