import argparse
import json

import django

from analysis.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--worker", action="store_true", help="check only that a worker on this host is alive")


def run(args: argparse.Namespace) -> None:
    django.setup()  # Unlike the other commands, it neither needs the database nor migrates it.
    from clinstudy.operations import doctor

    findings = doctor.examine(doctor.OWN_WORKER if args.worker else doctor.CHECKS)
    if args.json:
        print(json.dumps([finding._asdict() for finding in findings], indent=1))
    else:
        for check, status, found, remedy in findings:
            print(f"{check:<10}{status:<8}{found}")
            if remedy:
                print(f"{'':<18}{remedy}")
    if failed := [finding.check for finding in findings if finding.status == doctor.FAILED]:
        raise InputError(f"To be mended: {', '.join(failed)}.")
