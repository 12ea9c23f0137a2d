"""Progress bars and questions, shared by the commands."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from analysis.errors import InputError


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields `progress(step, done, total)`, which draws one bar per step on standard error."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        steps: dict[str, TaskID] = {}

        def progress(step: str, done: int, total: int) -> None:
            if step not in steps:
                steps[step] = bars.add_task(escape(step))
            bars.update(steps[step], completed=done, total=total)

        yield progress


def confirm(question: str) -> None:
    """Asks only at a terminal, so that scripts never hang."""
    if sys.stdin.isatty() and input(f"{question} [y/N] ").strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was changed.")
