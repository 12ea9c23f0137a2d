"""What a command has to say about a file that it accepted."""

import sys


def print_notice(notice: str) -> None:
    """On standard error, so that --json stays JSON."""
    print(f"note: {notice}", file=sys.stderr)
