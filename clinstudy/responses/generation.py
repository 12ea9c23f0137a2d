"""Starting, watching, cancelling and retrying a draft's generation. A worker's part is `generation_job` or `hosted`."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from analysis.errors import InputError
from analysis.spec import Spec
from clinstudy.access import twins
from clinstudy.core import audit
from clinstudy.core.center_sets import center_set
from clinstudy.core.endpoints import endpoint_named
from clinstudy.core.states import editing
from clinstudy.models import Job, Response, Study
from clinstudy.queue import dispatch, leases
from clinstudy.queue.kinds import GENERATING
from clinstudy.queue.runner import Progress
from clinstudy.responses import hosted

State = Response.State
UNFINISHED = (State.WAITING, State.RUNNING)


class NotAgreed(InputError):
    """Case texts would go to an endpoint that the admin has not agreed to."""


@dataclass(frozen=True)
class Status:
    job: Job | None  # the latest
    total: int
    done: int
    running: int
    failed: int
    seconds_left: float | None

    @property
    def active(self) -> bool:
        return self.job is not None and self.job.state in Job.OPEN


def responses_of(study: Study | None) -> QuerySet[Response]:
    return Response.objects.filter(case__study=study, case__dropped="")


def local_responses(study: Study | None) -> QuerySet[Response]:
    """Those that a local model writes or replays. A hosted model's is one of them once its reply has come."""
    hosted_names = [condition.name for condition in study.spec.conditions if condition.hosted] if study else []
    return responses_of(study).exclude(imported=False, condition__in=hosted_names)


def claimable(study: Study | None) -> QuerySet[Response]:
    return local_responses(study).filter(Q(state=State.WAITING) | leases.lapsed())


def has_work(job: Job) -> bool:
    """Also true once every response has ended, since someone must then end the job."""
    return claimable(job.study).exists() or not local_responses(job.study).filter(state__in=UNFINISHED).exists()


def check(spec: Spec, generated: set[str]) -> None:
    """Refuses now what a worker would find out only after loading a model."""
    centers_by_model: dict[str, str] = {}
    for condition in spec.conditions:
        name = condition.name
        model = spec.model_of(condition)
        centers = spec.centers_of(condition)
        if name in generated and condition.hosted:
            endpoint_named(condition.hosted.endpoint)
        elif name in generated and not model:
            raise InputError(f"The condition {name!r} has no model. Name one, or import its responses.")
        unset = condition.role is None and name.casefold() in ("aligned", "adversarial")
        if name in generated and unset and not spec.cohort.chapter:
            raise InputError(f"The condition {name!r} takes its role from the chapter. Choose one, or write the role.")
        if (condition.steer or condition.best_of > 1) and not centers:
            raise InputError(f"The condition {name!r} steers or selects, which needs concept centers.")
        if centers_by_model.setdefault(model, centers) != centers:
            raise InputError(
                f"The conditions of {model} must share one set of centers, or their scores cannot be compared."
            )
        if centers and not spec.target:
            raise InputError("Choose a chapter, so that it is known which concept's dominance to score.")
        wanted = {spec.target, condition.steer and condition.steer.label or spec.target}
        if centers and (unknown := wanted - set(center_set(centers).about["labels"])):
            raise InputError(f"The centers {centers!r} have no {min(unknown)!r}. They were not fitted for that label.")


def start(study: Study, actor: str, *, retry: bool = False, send_to: Collection[str] = ()) -> Job:
    """Queues every missing response, and every imported one that the spec's model has yet to trace.

    No case leaves this installation unless `send_to` names its endpoint.
    """
    with editing(study):
        spec, rows = study.spec, responses_of(study)
        cases = list(study.cases.filter(dropped="").order_by("id").values_list("id", flat=True))
        if not cases:
            raise InputError("The study has no cases. Add some first.")
        present = set(rows.values_list("case", "condition"))
        missing = [(case, name) for case in cases for name in spec.condition_names if (case, name) not in present]
        check(spec, {name for _, name in missing})
        if actor != audit.COMMAND_LINE:  # whoever has the shell can read the key anyway
            unwritten = rows.filter(imported=False, trace_key="").exclude(state=State.DONE)
            conditions = {name for _, name in missing} | set(unwritten.values_list("condition", flat=True))
            twins.refuse_regenerating(study, conditions)
        Response.objects.bulk_create([Response(case_id=case, condition=name) for case, name in missing], 500)
        if retry:
            rows.filter(state=State.FAILED).update(state=State.WAITING, attempts=0, error="")
        return _enqueue(study, actor, send_to)


def _enqueue(study: Study, actor: str, send_to: Collection[str]) -> Job:
    """Local and hosted models work at the same time, in a job each."""
    requests = hosted.unanswered(study).filter(state=State.WAITING)
    waiting = set(requests.values_list("condition", flat=True).distinct())
    endpoints = sorted({each.hosted.endpoint for each in study.spec.conditions if each.hosted and each.name in waiting})
    if not set(endpoints) <= set(send_to):
        where = " ".join(map(str, hosted.destinations(study)))
        raise NotAgreed(f"This sends the case texts out. {where} Agree to send to: {', '.join(endpoints)}.")
    local = _queue_replays(study)
    if endpoints or not _open_jobs(study).exists():
        details = {"sent_to": [endpoint_named(name).host for name in endpoints]} if endpoints else {}
        audit.record(study, actor, "generation started", responses=_unfinished(study), **details)
    jobs = [_job(study, "request")] if endpoints else []
    if local:
        jobs.append(_job(study, "generate"))
    # With nothing to do, a job that ends at once still tells the caller so.
    return jobs[0] if jobs else _job(study, "generate" if uses_local_models(study.spec) else "request")


def _queue_replays(study: Study) -> bool:
    """Says whether a local model has work."""
    traced = [condition.name for condition in study.spec.conditions if study.spec.model_of(condition)]
    untraced = responses_of(study).filter(imported=True, trace_key="", state=State.DONE, condition__in=traced)
    untraced.update(state=State.WAITING, attempts=0, error="")
    return local_responses(study).filter(state__in=UNFINISHED).exists()


def _job(study: Study, kind: str) -> Job:
    return _open_jobs(study).filter(kind=kind).first() or dispatch.enqueue(kind, study, responses=_unfinished(study))


def _open_jobs(study: Study) -> QuerySet[Job]:
    return study.jobs.filter(kind__in=GENERATING, state__in=Job.OPEN)


def _unfinished(study: Study) -> int:
    return responses_of(study).filter(state__in=UNFINISHED).count()


def uses_local_models(spec: Spec) -> bool:
    return any(spec.model_of(condition) for condition in spec.conditions)


def run_requests(job: Job, progress: Progress) -> dict[str, int]:
    """The job `request`. Where a hosted model's weights are also local, its replies are then traced by replay."""
    assert job.study is not None
    hosted.request_responses(job, progress)
    with editing(job.study):
        if _queue_replays(job.study):
            _job(job.study, "generate")
    return {"failed": failures(job.study).count()}


def retry(study: Study, actor: str, *, send_to: Collection[str] = ()) -> Job:
    return start(study, actor, retry=True, send_to=send_to)


def cancel(study: Study, actor: str) -> None:
    """Finished responses stay, and starting again does the rest."""
    with editing(study):
        for job in _open_jobs(study):
            dispatch.cancel(job)
            audit.record(study, actor, "generation cancelled")
        unfinished = responses_of(study).filter(state__in=UNFINISHED)
        unfinished.filter(imported=True).update(state=State.DONE, worker="")
        unfinished.update(state=State.WAITING, worker="", attempts=0)


def status(study: Study) -> Status:
    counts = dict(responses_of(study).values_list("state").annotate(Count("id")))
    total = study.cases.filter(dropped="").count() * len(study.spec.conditions)
    job = _open_jobs(study).order_by("id").first() or _last_ended(study)
    left = sum(counts.get(state, 0) for state in UNFINISHED)
    seconds_left = None
    if job and job.state == Job.State.RUNNING and job.started_at and (ended := job.params["responses"] - left) > 0:
        seconds_left = (timezone.now() - job.started_at).total_seconds() * left / ended
    done, running, failed = (counts.get(state, 0) for state in (State.DONE, State.RUNNING, State.FAILED))
    return Status(job, total, done, running, failed, seconds_left)


def _last_ended(study: Study) -> Job | None:
    """Of two jobs that ran together, the one that failed has more to say."""
    ended = list(study.jobs.filter(kind__in=GENERATING).order_by("-id")[:2])
    if len(ended) == 2 and ended[1].error and ended[1].ended_at and ended[1].ended_at > ended[0].created_at:
        return ended[1]
    return ended[0] if ended else None


def failures(study: Study) -> QuerySet[Response]:
    """Each has its cause in `error`."""
    return responses_of(study).filter(state=State.FAILED).select_related("case").order_by("id")
