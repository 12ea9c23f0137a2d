import argparse
import sys
from itertools import count
from pathlib import Path

from analysis.canonical import digest
from analysis.errors import InputError
from analysis.spec import Spec, parse_spec
from clinstudy.access.accounts import first_admin, sign_in_link
from clinstudy.commands import job_watch, serve
from clinstudy.commands.terminal import progress_bars
from clinstudy.core.addresses import DEFAULT_PORT
from clinstudy.core.audit import COMMAND_LINE
from clinstudy.core.center_sets import center_set
from clinstudy.core.paths import FIXTURES
from clinstudy.lab import lab_jobs
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import CenterSet, Job, Study
from clinstudy.operations.processes import Supervisor, queues_served_here
from clinstudy.raters.roster import add_raters, new_link
from clinstudy.rating.simulation import rate_by_simulation
from clinstudy.responses import generation
from clinstudy.studies import drafts
from clinstudy.studies.downloads import OFFICIAL
from generation.files import file_hash

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIMULATED = ("Simulated rater 1", "Simulated rater 2")
YOU = "Demo rater"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    demo = FIXTURES / "demo"
    parser.add_argument(
        "--cases", nargs="+", default=[str(demo / "cases.jsonl")], metavar="F", help="HealthBench files"
    )
    parser.add_argument("--notes", type=Path, default=demo / "notes.jsonl", metavar="F", help="labelled notes")
    parser.add_argument("--model", default=MODEL, metavar="ID")
    parser.add_argument("--limit", type=int, metavar="N", help="keep at most this many cases")
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N")
    parser.add_argument("--finish", type=Path, metavar="DIR", help="unseal, export there and exit, in place of serving")


def run(args: argparse.Namespace) -> None:
    """Every step looks at what is already stored, so running it again resumes."""
    job_watch.require_model_worker()
    if args.finish:
        args.finish.mkdir(parents=True, exist_ok=True)
    else:
        serve.require_free("127.0.0.1", args.port)
    study = _study(_spec(args), args.cases, may_be_unsealed=bool(args.finish))
    with Supervisor() as supervisor:
        if study.state == Study.State.DRAFT:
            with progress_bars() as progress:
                _fit_centers(study.spec, args.notes, supervisor, progress)
                job_watch.generate(study, supervisor, progress)
            _drop_failures(study)
            seal(study, COMMAND_LINE)
        _describe(study)
        if study.state == Study.State.SEALED:
            _simulate_raters(study)
        if args.finish:
            _finish(study, args.finish)
        else:
            serve.serve(supervisor, "127.0.0.1", args.port, queues_served_here(), lambda: _print_links(study))


def _spec(args: argparse.Namespace) -> Spec:
    """Its names carry the inputs' hashes, so other inputs make another study."""
    sources = [name if name in OFFICIAL else f"{Path(name).name} (SHA-256 {file_hash(name)})" for name in args.cases]
    centers = f"demo-{digest([args.model, file_hash(args.notes)])[:12]}"
    settings = {
        "title": "Demo: musculoskeletal advice",  # raters see it, so it says nothing of the conditions
        "cohort": {"chapter": "musculoskeletal", "sources": sources, "limit": args.limit, "screen_own": True},
        "model": {"id": args.model, "centers": centers, "max_tokens": 192, "token_ceiling": 384},
        "rating": {"show_rubric": True},
    }
    return parse_spec(settings, "The demo")


def _study(spec: Spec, cases: list[str], may_be_unsealed: bool) -> Study:
    for number in count(1):
        slug = "demo" if number == 1 else f"demo-{number}"
        study = Study.objects.filter(slug=slug).first() or drafts.create(slug, spec)
        same = (study.spec.cohort, study.spec.model) == (spec.cohort, spec.model)
        if same and (may_be_unsealed or study.state != Study.State.UNSEALED):
            break
    if not study.cases.exists():
        try:
            if not drafts.add_cases(study, cases, COMMAND_LINE)[0]:
                raise InputError("No case is left in the musculoskeletal cohort. `clinstudy cohort` gives the reasons.")
        except InputError:
            study.delete()
            raise
    return study


def _fit_centers(spec: Spec, notes: Path, supervisor: Supervisor, progress: job_watch.Progress) -> None:
    name = spec.model.centers
    if CenterSet.objects.filter(name=name).exists():
        return
    job = Job.objects.filter(kind="centers", state__in=Job.OPEN, params__name=name).first()
    if job is None:
        with notes.open("rb") as file:
            job = lab_jobs.start_centers(name, spec.model.id, file)
    job_watch.follow(job, supervisor, progress)


def _drop_failures(study: Study) -> None:
    for key, error in {response.case.key: response.error for response in generation.failures(study)}.items():
        drafts.drop_cases(study, [key], f"Generation failed: {error}", COMMAND_LINE)
        print(f"Dropped case {key!r}: {error}", file=sys.stderr)


def _describe(study: Study) -> None:
    about = center_set(study.spec.model.centers).about
    kept = study.cases.filter(dropped="").count()
    scores = ", ".join(f"{name.replace('_', ' ')} {auc:.3f}" for name, auc in about["scores"].items())
    print(f"Study {study.slug}: {kept:,} cases kept, {study.cases.count() - kept:,} dropped.")
    print(f"Held-out macro AUC at layer {about['peak_layer']}: {scores}.")
    print(f"Fingerprint: {study.fingerprint}")


def _simulate_raters(study: Study) -> None:
    present = set(study.raters.values_list("name", flat=True))
    add_raters(study, [(name, "") for name in SIMULATED if name not in present], COMMAND_LINE, simulated=True)
    for rater in study.raters.filter(simulated=True):
        rate_by_simulation(rater)
    print("Two simulated raters have rated every case. They choose at random, so their result means nothing.")


def _print_links(study: Study) -> None:
    rater = study.raters.filter(name=YOU).first() or add_raters(study, [(YOU, "")], COMMAND_LINE)[0]
    print(f"Sign in as the admin: {sign_in_link(first_admin())}")
    print(f"Rate as a rater: {new_link(rater, COMMAND_LINE)}", flush=True)


def _finish(study: Study, folder: Path) -> None:
    from clinstudy.results.export import export_study

    if study.state == Study.State.SEALED:
        unseal(study, COMMAND_LINE)
    export_study(study, folder, COMMAND_LINE)
    print(f"Unsealed, and wrote the results to {folder}. Start with report.html.")
