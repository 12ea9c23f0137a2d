import argparse
import os
import signal
import sys
import threading
import warnings
from contextlib import suppress
from importlib import import_module

from celery.exceptions import SecurityWarning
from celery.signals import worker_ready
from django.db import Error

from clinstudy.operations.processes import queues_served_here, stop_with_parent
from clinstudy.queue.heartbeat import beat_forever, sign_off
from clinstudy.queue.kinds import MODEL, PLAIN
from clinstudy.queue.loop import work_forever
from clinstudy.queue.tasks import app


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--queue", choices=[MODEL, PLAIN], help="default: both, or plain if torch is not installed")


def run(args: argparse.Namespace) -> None:
    queues = [args.queue] if args.queue else queues_served_here()
    if not set(queues) <= set(queues_served_here()):
        import_module("torch")  # Fails with the advice to install the models extra.
    stop_with_parent()

    @worker_ready.connect(weak=False)
    def begin(**_: object) -> None:
        # A job may take hours, so on a signal it is returned to the queue. Its finished parts are already saved.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: threading.Thread(target=_leave, args=[0]).start())
        for target in (work_forever, beat_forever):
            threading.Thread(target=target, args=[queues], daemon=True).start()

    warnings.filterwarnings("ignore", category=SecurityWarning)  # about unpickling as root; these messages are JSON
    options = ["--pool=solo", "--loglevel=WARNING", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", f"--queues={','.join(queues)}", *options])
    print("The worker no longer listens to the broker, so it stops.", file=sys.stderr, flush=True)
    _leave(1)  # Celery reports success even after a fatal error, and a service manager would not start it again.


def _leave(status: int) -> None:
    with suppress(Error):
        sign_off()
    os._exit(status)
