"""The processes that `serve` keeps alive: the web server and the embedded workers."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from importlib.util import find_spec
from typing import Self

from clinstudy.queue.kinds import MODEL, PLAIN

log = logging.getLogger(__name__)
PARENT = "CLINSTUDY_PARENT"


def queues_served_here() -> list[str]:
    return [MODEL, PLAIN] if find_spec("torch") else [PLAIN]


def worker_command(queue: str) -> list[str]:
    return ["clinstudy", "worker", "--queue", queue]


def stop_with_parent() -> None:
    """A supervisor that is killed outright cannot stop its children, so each watches for that itself."""
    parent = os.environ.pop(PARENT, None)

    def watch() -> None:
        while str(os.getppid()) == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    if parent:
        threading.Thread(target=watch, daemon=True).start()


class Supervisor:
    """Runs Python modules as child processes, and starts again any that ends."""

    def __init__(self) -> None:
        self._children: dict[tuple[str, ...], tuple[subprocess.Popen[bytes], float]] = {}

    def __enter__(self) -> Self:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        return self

    def __exit__(self, *_: object) -> None:
        for child, _started in self._children.values():
            child.terminate()
        for child, _started in self._children.values():
            try:
                child.wait(10)
            except subprocess.TimeoutExpired:
                child.kill()

    def start(self, command: list[str]) -> None:
        if tuple(command) not in self._children:
            # -P: a folder named `analysis` in the working directory must not stand in for the package.
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", *command],
                env=os.environ | {PARENT: str(os.getpid())},
                stdin=subprocess.DEVNULL,
            )
            self._children[tuple(command)] = child, time.monotonic()

    def tend(self, seconds: float = 0.2) -> None:
        time.sleep(seconds)
        for command, (child, started) in list(self._children.items()):
            if child.poll() is not None and time.monotonic() - started > 2:
                log.warning(
                    "`%s` ended with status %s, and is being started again.", " ".join(command), child.returncode
                )
                del self._children[command]
                self.start(list(command))
