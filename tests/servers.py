"""Real servers on loopback, started for the tests and stopped after them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from glob import glob
from pathlib import Path

import pytest


def program(*names):
    """A missing program skips the test, except in CI, where it fails it."""
    path = os.pathsep.join([*sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"]])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="clinstudy-postgres-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, name, *arguments):
        subprocess.run([program(name), *arguments], cwd=self.folder, user=self.user, check=True, capture_output=True)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def url(self, name="postgres"):
        return f"postgres://postgres@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"db{time.monotonic_ns()}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", name)
        return self.url(name)


@contextmanager
def postgres():
    server = Postgres()
    server.start()
    try:
        yield server
    finally:
        server.stop()
        shutil.rmtree(server.folder)


class Server:
    """A program that listens on one port, and can be killed and started again."""

    def __init__(self, port, command, **options):
        self.port, self.command, self.options = port, command, options

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        options = {"stdout": subprocess.DEVNULL, "start_new_session": True} | self.options
        self.process = subprocess.Popen(self.command, **options)
        wait_until(lambda: listening(self.port) or self.process.poll() is not None, what=self.command[0])
        assert self.process.poll() is None, f"{self.command} ended"

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, 9)
        self.process.wait()


def redis():
    port = free_port()
    return Server(port, [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""])


def s3():
    """An S3-compatible server. It keeps its objects in memory, and needs its bucket made after each start."""
    port = free_port()
    return Server(
        port, [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], stderr=subprocess.DEVNULL
    )


def new_bucket(server):
    """The bucket's options, as CLINSTUDY_S3 takes them."""
    import boto3

    url = f"http://127.0.0.1:{server.port}"
    client = boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id="test", aws_secret_access_key="test")
    client.create_bucket(Bucket="clinstudy")
    options = {"endpoint_url": url, "region_name": "us-east-1", "access_key": "test", "secret_key": "test"}
    return json.dumps({"bucket_name": "clinstudy", **options})
