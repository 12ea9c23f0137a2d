"""What the commands share at the terminal: safe output, progress bars and questions."""

import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

from analysis.errors import InputError
from generation.notices import notices_to

YES = ("y", "yes")
PIPE_SECONDS = 2  # how long to wait for a piped answer, since a script may hold a pipe open and never write to it
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
# The bars of a model's download move the cursor in these two ways.
_REDRAW = re.compile(r"\r|(?:\x1b\[A)+\Z|")


def printable(text: str) -> str:
    """Spells out the characters that a terminal would obey. It spells them as JSON does, so JSON keeps its value."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class PrintableStream:
    """Stands in for standard output or error, so that no response, name or file can clear or rewrite the screen."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.rich_proxied_file = stream  # Rich writes its own styles here, past the filter

    def write(self, text: str) -> int:
        start = redraw.end() if (redraw := _REDRAW.match(text)) else 0
        self.stream.write(text[:start] + printable(text[start:]))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields `progress(step, done, total)`, which draws one bar per step on standard error, under any notices."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with (
        Progress(*columns, console=console, redirect_stdout=False) as bars,
        notices_to(partial(console.print, markup=False, highlight=False, soft_wrap=True)),
    ):
        steps: dict[str, TaskID] = {}

        def progress(step: str, done: int, total: int) -> None:
            if step not in steps:
                steps[step] = bars.add_task(escape(printable(step)))
            bars.update(steps[step], completed=done, total=total)

        yield progress


def confirm(question: str) -> None:
    """Goes ahead on a yes, typed or piped, and for a script that gives no answer at all."""
    if sys.stdin is None:
        return
    if sys.stdin.isatty():
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in YES:
            raise InputError("Nothing was changed.")
    elif (answer := _piped_line()) and answer.strip().lower() not in YES:
        raise InputError(
            "Nothing was changed, because the answer on standard input was not yes."
            " If that was not meant as an answer, run the command with < /dev/null."
        )


def _piped_line() -> str:
    waiting, _, _ = select.select([sys.stdin], [], [], PIPE_SECONDS)
    return sys.stdin.buffer.readline(100).decode(errors="replace") if waiting else ""
