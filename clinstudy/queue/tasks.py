"""Celery, and its one task: look in the database for work."""

from threading import Event

from celery import Celery
from django.conf import settings

wanted = Event()  # set when the database may hold new work
app = Celery("clinstudy")
app.conf.update(
    broker_url=settings.BROKER_URL,
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    broker_heartbeat=0,  # a model that is loading can keep other threads waiting for a long time
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"max_retries": 0, "socket_connect_timeout": 2},
)
if settings.BROKER_URL == "filesystem://":
    app.conf.broker_url = "filesystem://localhost//"  # kombu warns of an address without a host
    folder = settings.HOME / "broker"
    folder.mkdir(exist_ok=True)
    app.conf.broker_transport_options = {
        "data_folder_in": str(folder),
        "data_folder_out": str(folder),
        "control_folder": str(settings.HOME / "broker-control"),
        "polling_interval": 0.05,
    }


@app.task(name="clinstudy.work")
def work(queue: str) -> None:
    """`queue` only routes the message. The worker looks at all of its queues."""
    wanted.set()
