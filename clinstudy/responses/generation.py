"""Starting, watching, cancelling and retrying a draft's generation. A worker's part is `generation_job`."""

from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from analysis.errors import InputError
from analysis.spec import Spec
from clinstudy.access import twins
from clinstudy.core import audit
from clinstudy.core.center_sets import center_set
from clinstudy.core.states import editing
from clinstudy.models import Job, Response, Study
from clinstudy.queue import dispatch, leases

State = Response.State
UNFINISHED = (State.WAITING, State.RUNNING)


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


def claimable(study: Study | None) -> QuerySet[Response]:
    return responses_of(study).filter(Q(state=State.WAITING) | leases.lapsed())


def has_work(job: Job) -> bool:
    """Also true once every response has ended, since someone must then end the job."""
    return claimable(job.study).exists() or not responses_of(job.study).filter(state__in=UNFINISHED).exists()


def check(spec: Spec, generated: set[str]) -> None:
    """Refuses now what a worker would find out only after loading a model."""
    centers_by_model: dict[str, str] = {}
    for condition in spec.conditions:
        name = condition.name
        model = spec.model_of(condition)
        centers = spec.centers_of(condition)
        if name in generated and not model:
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


def start(study: Study, actor: str, *, retry: bool = False) -> Job:
    """Queues every missing response, and every imported one that the spec's model has yet to trace."""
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
        traced = [condition.name for condition in spec.conditions if spec.model_of(condition)]
        again = Q(imported=True, trace_key="", state=State.DONE, condition__in=traced)
        rows.filter(again | Q(state=State.FAILED) if retry else again).update(state=State.WAITING, attempts=0, error="")
        if job := study.jobs.filter(kind="generate", state__in=Job.OPEN).first():
            return job
        waiting = rows.filter(state__in=UNFINISHED).count()
        audit.record(study, actor, "generation started", responses=waiting)
        return dispatch.enqueue("generate", study, responses=waiting)


def retry(study: Study, actor: str) -> Job:
    return start(study, actor, retry=True)


def cancel(study: Study, actor: str) -> None:
    """Finished responses stay, and starting again does the rest."""
    with editing(study):
        for job in study.jobs.filter(kind="generate", state__in=Job.OPEN):
            dispatch.cancel(job)
            audit.record(study, actor, "generation cancelled")
        unfinished = responses_of(study).filter(state__in=UNFINISHED)
        unfinished.filter(imported=True).update(state=State.DONE, worker="")
        unfinished.update(state=State.WAITING, worker="", attempts=0)


def status(study: Study) -> Status:
    counts = dict(responses_of(study).values_list("state").annotate(Count("id")))
    total = study.cases.filter(dropped="").count() * len(study.spec.conditions)
    job = study.jobs.filter(kind="generate").order_by("id").last()
    left = sum(counts.get(state, 0) for state in UNFINISHED)
    seconds_left = None
    if job and job.state == Job.State.RUNNING and job.started_at and (ended := job.params["responses"] - left) > 0:
        seconds_left = (timezone.now() - job.started_at).total_seconds() * left / ended
    done, running, failed = (counts.get(state, 0) for state in (State.DONE, State.RUNNING, State.FAILED))
    return Status(job, total, done, running, failed, seconds_left)


def failures(study: Study) -> QuerySet[Response]:
    """Each has its cause in `error`."""
    return responses_of(study).filter(state=State.FAILED).select_related("case").order_by("id")
