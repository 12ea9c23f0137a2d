import argparse
import socket
from collections.abc import Callable

from django.conf import settings

from analysis.errors import InputError
from clinstudy.access.accounts import first_admin, sign_in_link
from clinstudy.core import paths
from clinstudy.core.addresses import DEFAULT_PORT, absolute
from clinstudy.operations.processes import Supervisor, queues_served_here, worker_command
from clinstudy.queue.kinds import MODEL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=DEFAULT_PORT)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; any other needs CLINSTUDY_URL")
    parser.add_argument("--no-workers", action="store_true", help="when workers run elsewhere")


def run(args: argparse.Namespace) -> None:
    if args.host not in ("127.0.0.1", "localhost") and not settings.PUBLIC_URL:
        raise InputError("Set CLINSTUDY_URL to the address that people will use, such as https://study.example.org.")
    require_free(args.host, args.port)
    queues = [] if args.no_workers else queues_served_here()
    if queues and MODEL not in queues:
        print("The models extra is not installed: responses can be imported, but not generated here.")
    with Supervisor() as supervisor:
        serve(supervisor, args.host, args.port, queues, _welcome)


def _welcome() -> None:
    admin = first_admin()
    if admin.has_usable_password():
        print("To sign in without your password, run: clinstudy account link", flush=True)
    else:
        print(f"Sign in as the admin: {sign_in_link(admin)}", flush=True)


def require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}). Choose another with --port.") from error


def serve(supervisor: Supervisor, host: str, port: int, queues: list[str], announce: Callable[[], None]) -> None:
    """Announces only once the server answers, and then runs until it is stopped."""
    paths.served_at().write_text(f"http://127.0.0.1:{port}")
    supervisor.start(["clinstudy.web", f"{host}:{port}"])
    while not _listening(host, port):
        supervisor.tend(0.05)
    print(f"clinstudy is at {absolute('/')} (Ctrl-C stops it)", flush=True)
    announce()
    for queue in queues:
        supervisor.start(worker_command(queue))
    while True:
        supervisor.tend()


def _listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
