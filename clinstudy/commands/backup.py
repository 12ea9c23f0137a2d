import argparse
import os
import shutil
import sys
from pathlib import Path

from django.conf import settings

from clinstudy.commands.terminal import progress_bars
from clinstudy.operations.backup import back_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the zip to write, or - for standard output")


def run(args: argparse.Namespace) -> None:
    piped = str(args.file) == "-"
    path = settings.HOME / f"backup-{os.getpid()}.zip" if piped else args.file
    with progress_bars() as progress:
        index = back_up(path, progress)
    if piped:
        with path.open("rb") as file:
            path.unlink()
            shutil.copyfileobj(file, sys.stdout.buffer)
    advice = "Keep the backup private: it holds the key to the blind."
    print(f"Backed up {index.summary}. {advice}", file=sys.stderr if piped else sys.stdout)
