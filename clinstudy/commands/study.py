import argparse
import sys
from pathlib import Path

from analysis.errors import InputError
from clinstudy.commands.notices import print_notice
from clinstudy.commands.reading_options import add_reading_options, reading_of
from clinstudy.commands.terminal import confirm, progress_bars
from clinstudy.core import audit
from clinstudy.core.states import SEALED, find, require
from clinstudy.models import Rater, Study

ACTOR = audit.COMMAND_LINE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="ACTION")
    commands.add_parser("list", help="Show every study and its state").set_defaults(action=list_studies)
    commands.add_parser("presets", help="Show the starting points").set_defaults(action=list_presets)

    def action(name: str, function: object, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("slug", help="the study's short name")
        command.set_defaults(action=function)
        return command

    def design_options(command: argparse.ArgumentParser, required: bool) -> None:
        options = command.add_mutually_exclusive_group(required=required)
        options.add_argument("--spec", type=Path, help="the new draft's design, as a file")
        options.add_argument("--preset", help="the new draft's starting point, from `study presets`")

    design_options(action("create", create, "Make a draft from a spec or a starting point"), required=True)
    for name, function, summary in (
        ("add-cases", add_cases, "Screen case files, and add their cases"),
        ("add-rubrics", add_rubrics, "Give the draft's cases their rubrics from case files"),
    ):
        from_files = action(name, function, summary)
        from_files.add_argument("files", nargs="+", help="paths, or official HealthBench names")
        if function is add_cases:
            add_reading_options(from_files)
    generating = action("generate", generate, "Generate the missing responses, and retry the failed ones")
    generating.add_argument(
        "--send-to", action="append", default=[], metavar="ENDPOINT", help="agree to send the case texts there"
    )
    importing = action("import", import_, "Add your own responses, creating the draft if need be")
    importing.add_argument("files", nargs="+", type=Path, metavar="file", help="several are joined by id or by prompt")
    add_reading_options(importing)
    importing.add_argument("--condition", default="", metavar="NAME", help="the condition of every response")
    importing.add_argument("--by-person", action="store_true", help="a person wrote these responses")
    importing.add_argument("--start-again", action="store_true", help="first remove the draft's cases and responses")
    importing.add_argument("--replace", action="store_true", help="replace cases of the same id with another prompt")
    importing.add_argument("--adopt", action="store_true", help="take an existing draft's conditions from the file")
    design_options(importing, required=False)
    dropping = action("drop", drop, "Drop a case from the draft, or exclude it from a sealed study's analysis")
    dropping.add_argument("case")
    dropping.add_argument("--reason", required=True)
    sealing = action("seal", seal, "Freeze the predictions, and print the fingerprint")
    sealing.add_argument("--yes", action="store_true", help="do not ask, and keep whatever the review flags")
    adding = action("add-rater", add_rater, "Add a rater, and mail or print their personal link")
    adding.add_argument("name")
    adding.add_argument("--email", default="")
    correcting = action("correct-rater", correct_rater, "Correct a rater's name or address")
    correcting.add_argument("rater", help="name or number")
    correcting.add_argument("--name")
    correcting.add_argument("--email")
    action("link", link, "Mail or print another link for a rater").add_argument("rater", help="name or number")
    unsealing = action("unseal", unseal, "End rating and open the results, for good")
    unsealing.add_argument("--yes", action="store_true", help="do not ask, even if work is outstanding")
    action("export", export, "Write the tables, report and bundle").add_argument("folder", type=Path)


def run(args: argparse.Namespace) -> None:
    args.action(args)


def list_studies(_: argparse.Namespace) -> None:
    for study in Study.objects.order_by("slug"):
        print(f"{study.slug:<24}{study.state:<10}{study.fingerprint}".rstrip())


def list_presets(_: argparse.Namespace) -> None:
    from clinstudy.studies.presets import presets

    for preset in presets().values():
        print(f"{preset.key:<12}{preset.name}. {preset.summary}")


def _new_draft(args: argparse.Namespace) -> Study:
    from clinstudy.studies.from_files import create_from_file
    from clinstudy.studies.presets import from_preset

    return create_from_file(args.slug, args.spec, print_notice) if args.spec else from_preset(args.preset, args.slug)


def create(args: argparse.Namespace) -> None:
    study = _new_draft(args)
    kept = study.cases.filter(dropped="").count()
    print(f"Created the draft {study.slug}: {kept:,} cases kept, {study.cases.count() - kept:,} dropped.")


def _case_files(args: argparse.Namespace) -> list[str | Path]:
    from clinstudy.studies.downloads import OFFICIAL

    return [name if name in OFFICIAL else Path(name) for name in args.files]


def add_cases(args: argparse.Namespace) -> None:
    from clinstudy.studies import drafts

    kept, dropped = drafts.add_cases(find(args.slug), _case_files(args), ACTOR, print_notice, reading_of(args))
    print(f"Cases kept: {kept:,}. Dropped: {dropped:,}.")


def add_rubrics(args: argparse.Namespace) -> None:
    from clinstudy.studies import rubrics

    print(f"Cases given a rubric: {rubrics.add_rubrics(find(args.slug), _case_files(args), ACTOR, print_notice):,}.")


def generate(args: argparse.Namespace) -> None:
    from clinstudy.commands import job_watch
    from clinstudy.operations.processes import Supervisor
    from clinstudy.responses import generation, hosted

    study, send_to = find(args.slug), set(args.send_to)
    destinations = hosted.destinations(study)
    for destination in destinations:
        print(destination)
    if sys.stdin and sys.stdin.isatty() and (others := {each.endpoint for each in destinations} - send_to):
        confirm("Send them?")
        send_to |= others
    with Supervisor() as supervisor, progress_bars() as progress:
        try:
            job_watch.generate(study, supervisor, progress, send_to)
        except generation.NotAgreed:
            needed = " ".join(sorted({f"--send-to {each.endpoint}" for each in destinations}))
            raise InputError(f"Nothing was sent. To agree to sending the case texts, add {needed}.") from None
    status = generation.status(study)
    print(f"{status.done:,} of {status.total:,} responses are ready.")
    for response in generation.failures(study):
        print(f"Case {response.case.key!r}, {response.condition}: {response.error}")
    if status.failed:
        raise InputError(f"{status.failed:,} responses failed. Generate again, or drop their cases with `study drop`.")


def import_(args: argparse.Namespace) -> None:
    from analysis.spec import Spec
    from clinstudy.responses.importer import import_new, import_responses
    from clinstudy.responses.response_files import Layout
    from clinstudy.studies import drafts

    layout = Layout(reading_of(args), args.condition, args.by_person)
    options = {"replace": args.replace, "start_again": args.start_again, "layout": layout, "notify": print_notice}
    if args.spec or args.preset:
        study = _new_draft(args)
        adopt = args.adopt or bool(args.preset) or study.spec.conditions == Spec().conditions
        try:
            count = import_responses(study, args.files, ACTOR, adopt=adopt, **options)
        except BaseException:
            drafts.delete(study)  # so that the same command works once the file is mended
            raise
    elif existing := Study.objects.filter(slug__iexact=args.slug).first():
        study, count = existing, import_responses(existing, args.files, ACTOR, adopt=args.adopt, **options)
    else:
        study, count = import_new(args.slug, args.files, notify=print_notice, layout=layout)
    print(f"Imported {count:,} responses into {study.slug}. Its conditions: {', '.join(study.spec.condition_names)}.")


def drop(args: argparse.Namespace) -> None:
    from clinstudy.lifecycle.exclusion import exclude
    from clinstudy.studies.drafts import drop_cases

    study = find(args.slug)
    case = study.cases.filter(key=args.case).first()
    if case and study.state != Study.State.DRAFT:
        exclude(case, args.reason, ACTOR)
    elif case:
        drop_cases(study, [case.key], args.reason, ACTOR)
    else:
        raise InputError(f"The study has no case {args.case!r}.")
    print(f"Case {case.key!r} is out of the analysis.")


def seal(args: argparse.Namespace) -> None:
    from clinstudy.lifecycle import seal
    from clinstudy.studies import review

    def approve(findings: list[review.Finding]) -> None:
        for finding in findings:
            print(f"Review: {finding}", flush=True)
        if args.yes:
            return
        if any(finding.undecided for finding in findings):
            raise InputError(
                "Not sealed, because of the review's findings. Mend them, or drop their cases with `study drop`."
                " To seal all the same, on the record, add --yes."
            )
        confirm("Seal the study? Its spec, cases and responses can then never change.")

    study = find(args.slug)
    fingerprint = seal.seal(study, ACTOR, approve)
    print(f"Sealed {study.slug}. Lodge this fingerprint with a registry before rating starts:\n{fingerprint}")


def add_rater(args: argparse.Namespace) -> None:
    from clinstudy.raters.roster import add_raters

    (rater,) = add_raters(find(args.slug), [(args.name, args.email)], ACTOR)
    _hand_out_link(rater, f"{rater.name} is rater {rater.number}. ", "Their personal link:\n")


def correct_rater(args: argparse.Namespace) -> None:
    from clinstudy.raters.roster import correct, find_rater

    if args.name is None and args.email is None:
        raise InputError("Give --name, --email, or both.")
    rater = find_rater(find(args.slug), args.rater)
    readdressed = correct(rater, args.name or rater.name, rater.email if args.email is None else args.email, ACTOR)
    print(f"Rater {rater.number} is {rater.name}, with {rater.email or 'no address'}.")
    if readdressed:
        print("Any link mailed to the old address no longer works. `study link` makes another.")


def link(args: argparse.Namespace) -> None:
    from clinstudy.raters.roster import find_rater

    _hand_out_link(find_rater(find(args.slug), args.rater))


def _hand_out_link(rater: Rater, opening: str = "", label: str = "") -> None:
    from clinstudy.raters.invitations import by_mail, invite
    from clinstudy.raters.roster import new_link

    if not by_mail(rater.email):
        print(opening + label + new_link(rater, ACTOR))
    elif not rater.study.rating_open:
        print(f"{opening}Nothing was mailed, because rating is not open. Once it is, `study link` mails their link.")
    else:
        (letter,) = invite(rater.study, [rater], ACTOR)
        if letter.emailed:
            print(f"{opening}Their link was mailed to {rater.email}.")
        else:
            print("The mail server did not take the message. Pass the link on yourself.", file=sys.stderr)
            print(opening + label + letter.link)


def unseal(args: argparse.Namespace) -> None:
    from clinstudy.lifecycle import unseal
    from clinstudy.results.closing_record import closing_receipt

    study = find(args.slug)
    require(study, SEALED)
    outstanding = unseal.outstanding(study)
    for item in outstanding:
        print(f"Outstanding: {item}", file=sys.stderr)
    if not args.yes:
        if outstanding:
            raise InputError("Not unsealed, because work is outstanding. To end rating all the same, add --yes.")
        confirm("Unseal the study? Rating ends for good.")
    unseal.unseal(study, ACTOR)
    print(
        f"Unsealed {study.slug}. This second fingerprint covers the judgments:\n{closing_receipt(study)['fingerprint']}"
    )


def export(args: argparse.Namespace) -> None:
    from clinstudy.results.export import export_study

    export_study(find(args.slug), args.folder, ACTOR)
    print(f"Wrote the results to {args.folder}. Start with report.html.")
