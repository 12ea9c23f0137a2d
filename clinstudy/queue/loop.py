"""The thread that runs a worker's jobs, one at a time.

Jobs run outside Celery's task, which only wakes this thread. A task is acknowledged when it ends, and RabbitMQ
disconnects a consumer that takes over 30 minutes to acknowledge.
"""

import logging
from collections.abc import Sequence

from clinstudy.queue.runner import drain
from clinstudy.queue.tasks import wanted

log = logging.getLogger(__name__)


def work_forever(queues: Sequence[str]) -> None:
    while wanted.wait():
        wanted.clear()
        for queue in queues:
            try:
                drain(queue)
            except Exception:  # The heartbeat wakes this thread again, so it must be there.
                log.exception("The worker could not look for work")
