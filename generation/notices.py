"""What long work has to tell its user, such as the disk that it needs. It arrives through this package's log."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOGGER = logging.getLogger("generation")

# By model id: why it runs by a slower path in this process. It holds for every later job too.
slow_paths: dict[str, str] = {}


class _Listener(logging.Handler):
    def __init__(self, listen: Callable[[str], object]) -> None:
        super().__init__()
        self._listen, self._heard = listen, set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if (notice := record.getMessage()) not in self._heard:
            self._heard.add(notice)
            self._listen(notice)


@contextmanager
def notices_to(listen: Callable[[str], object]) -> Iterator[None]:
    """Inside it, each notice goes once to `listen`, and nowhere else."""
    before = LOGGER.handlers, LOGGER.level, LOGGER.propagate
    LOGGER.handlers, LOGGER.propagate = [_Listener(listen)], False
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.handlers, level, LOGGER.propagate = before
        LOGGER.setLevel(level)
