import argparse
import sys
from pathlib import Path

from clinstudy.commands.terminal import progress_bars
from clinstudy.operations.backup import back_up, send_backup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the zip to write, or - for standard output")


def run(args: argparse.Namespace) -> None:
    piped = str(args.file) == "-"
    with progress_bars() as progress:
        index = send_backup(sys.stdout.buffer, progress) if piped else back_up(args.file, progress)
    advice = "Keep the backup private: it holds the key to the blind."
    print(f"Backed up {index.summary}. {advice}", file=sys.stderr if piped else sys.stdout)
