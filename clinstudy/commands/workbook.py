import argparse
from pathlib import Path

from analysis.errors import InputError
from clinstudy.commands.terminal import confirm
from clinstudy.core.audit import COMMAND_LINE
from clinstudy.core.states import find
from clinstudy.raters.roster import find_rater
from clinstudy.workbooks import uploads
from generation.files import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    out = actions.add_parser("export", help="Write a rater's workbook, without their answers")
    out.add_argument("slug")
    out.add_argument("rater", help="name or number")
    out.add_argument("file", type=Path)
    out.set_defaults(action=export)
    back = actions.add_parser("import", help="Check a returned workbook, and record all of its answers or none")
    back.add_argument("slug")
    back.add_argument("file", type=Path)
    back.add_argument("--preview", action="store_true", help="check it, and record nothing")
    back.add_argument(
        "--conflicts", choices=uploads.ON_CONFLICT, help="what to do with stored answers that may be newer"
    )
    back.set_defaults(action=import_)


def run(args: argparse.Namespace) -> None:
    args.action(args)


def export(args: argparse.Namespace) -> None:
    from clinstudy.workbooks.handouts import export_workbook

    rater = find_rater(find(args.slug), args.rater)
    if args.file.exists():
        raise InputError(f"{args.file} exists, and may hold a rater's answers. Choose another name, or delete it.")
    content = export_workbook(rater, COMMAND_LINE)
    with replacing(args.file) as partial:
        partial.write_bytes(content)
    print(f"Wrote the workbook of {rater.name} to {args.file}.")


def import_(args: argparse.Namespace) -> None:
    with args.file.open("rb") as file:
        upload = uploads.receive(find(args.slug), file, COMMAND_LINE)
    found = uploads.preview(upload)
    print(f"The workbook of {upload.handout.rater.name} matches the seal. {found.summary()}")
    if found.caution:
        print(found.caution)
    if args.preview:
        return
    if found.conflicts and not args.conflicts:
        raise InputError(f"{found.refusal} Add --conflicts keep, or --conflicts overwrite.")
    confirm("Import it?")
    uploads.apply(upload, COMMAND_LINE, args.conflicts, found.token)
    print("Imported.")
