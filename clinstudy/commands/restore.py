import argparse
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryFile

from django.conf import settings

from clinstudy.commands.terminal import progress_bars
from clinstudy.operations.restore import restore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a zip that `clinstudy backup` wrote, or - for standard input")


def run(args: argparse.Namespace) -> None:
    piped = str(args.file) == "-"
    with TemporaryFile(dir=settings.HOME) if piped else args.file.open("rb") as file, progress_bars() as progress:
        if piped:
            shutil.copyfileobj(sys.stdin.buffer, file)
        index = restore(file, "The input" if piped else args.file.name, progress)
    print(f"Restored {index.summary}. Links, passwords and tokens work as they did.")
