"""The compose file's commands, settings and health checks, run as plain processes with every address on loopback.

No image is built. Storage is SeaweedFS if `weed` is on the path, and otherwise the tests' own S3 server.
"""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
import requests
import yaml

from tests import servers
from tests.clinstudy.conftest import ROOT
from tests.clinstudy.operations.helpers import RELEASE, signed_in

DOCKER = ROOT / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


@pytest.fixture
def configured(tmp_path):
    script = [sys.executable, shutil.copy(DOCKER / "configure.py", tmp_path), "localhost", "--certificate", "internal"]
    subprocess.run(script, check=True)
    written = (tmp_path / ".env").read_text()
    assert subprocess.run(script).returncode == 1 and (tmp_path / ".env").read_text() == written
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    return dict(line.split("=", 1) for line in written.splitlines())


def test_only_the_proxy_is_exposed_and_nothing_runs_as_root():
    stages = re.split(r"(?m)^FROM \S+ AS (\S+)", (DOCKER / "Dockerfile").read_text())
    users = {name: re.findall(r"(?m)^USER (\w+)", text) for name, text in zip(stages[1::2], stages[2::2], strict=True)}
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["proxy"]
    for name, service in SERVICES.items():
        assert (service.get("user") or users[service["build"]["target"]][-1]) not in ("0", "root"), name
        assert service["healthcheck"]["test"] and service["cap_drop"] == ["ALL"], name
    assert [SERVICES[name]["networks"] for name in ("database", "broker", "storage")] == [["inside"]] * 3


def test_every_setting_is_documented():
    code = "".join(path.read_text() for path in (ROOT / "clinstudy").rglob("*.py"))
    settings = set(re.findall(r'(?:environ\.get|environment\.\w+)\("(\w+)"', code))
    assert len(settings) > 15
    assert settings - set(re.findall(r"`(\w+)`", (DOCKER.parent / "docs/deployment.md").read_text())) == set()


class Stack:
    def __init__(self, values, folder, stack):
        self.values, self.folder, self.stack = values, folder, stack
        free = (port for port in iter(servers.free_port, 0) if port < 55_000)  # SeaweedFS also takes port + 10,000
        self.ports = dict(zip((443, 2020, 6379, 8000, 8080, 8333, 8888, 9333), free, strict=False))

    def here(self, text):
        text = re.sub(r"\$\{(\w+)[^}]*\}", lambda variable: self.values[variable[1]], text)
        text = re.sub(r"\b(web|database|broker|storage)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        return re.sub(r"\b\d{4}\b", lambda port: str(self.ports.get(int(port[0]), port[0])), text)

    def options(self, name):
        (home := self.folder / name).mkdir(exist_ok=True)  # no disk in common
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        env = {key: self.here(value) for key, value in SERVICES[name]["environment"].items()}
        return {"env": env | {"PATH": path, "HOME": str(home), "CLINSTUDY_HOME": str(home)}, "cwd": home}

    def start(self, name, port=None, command=None):
        log = self.stack.enter_context((self.folder / f"{name}.log").open("a"))
        command = command or list(map(self.here, SERVICES[name]["command"]))
        # A worker has no port, so it is given one that already answers.
        server = servers.Server(self.ports[port or 6379], command, stdout=log, stderr=log, **self.options(name))
        return self.stack.enter_context(server)

    def run(self, name, *command, **options):
        return subprocess.run(command, capture_output=True, **self.options(name), **options)

    def healthy(self, name):
        return self.run(name, *map(self.here, SERVICES[name]["healthcheck"]["test"][1:])).returncode == 0

    def start_database(self, postgres):
        self.ports[5432], env = postgres.port, self.options("database")["env"]
        with psycopg.connect(postgres.url(), autocommit=True) as database:
            database.execute(f"CREATE ROLE {env['POSTGRES_USER']} LOGIN PASSWORD '{env['POSTGRES_PASSWORD']}'")
            database.execute(f"CREATE DATABASE {env['POSTGRES_USER']} OWNER {env['POSTGRES_USER']}")

    def start_storage(self):
        if shutil.which("weed"):
            (script := self.folder / "storage.sh").write_text(self.here((DOCKER / "storage.sh").read_text()))
            self.start("storage", 8333, ["sh", script])
            servers.wait_until(lambda: self.healthy("storage"), 120, "the bucket")
            assert requests.get(self.here("http://storage:8333/clinstudy/")).status_code == 403
        else:
            servers.new_bucket(server := self.stack.enter_context(servers.s3()))
            self.ports[8333] = server.port

    def start_proxy(self):
        """Returns the root of the certificate that it made itself."""
        ports = f"{{\n\thttp_port {servers.free_port()}\n\thttps_port {self.ports[443]}\n"
        text = self.here((DOCKER / "Caddyfile").read_text()).replace("{\n", ports, 1)
        text = text.replace("{$TLS}", "{$TLS}\n\tbind 127.0.0.1").replace("lb_try_duration 10s", "")
        (self.folder / "Caddyfile").write_text(text.replace("admin off", "admin off\n\tauto_https disable_redirects"))
        self.start("proxy", 443, [servers.program("caddy"), "run", "--config", self.folder / "Caddyfile"])
        servers.wait_until(lambda: list(self.folder.glob("proxy/**/localhost.crt")), what="the certificate")
        return str(next(self.folder.glob("proxy/**/root.crt")))


def test_the_services_work_together(configured, postgres, tmp_path):
    known = json.loads((RELEASE / "facts.json").read_text())
    for name in ("caddy", "redis-server", "wget"):
        servers.program(name)
    with ExitStack() as stack:
        services = Stack(configured, tmp_path, stack)
        configured["DOMAIN"] = f"localhost:{services.ports[443]}"
        site = f"https://{configured['DOMAIN']}"
        services.start_database(postgres)
        services.start("broker", 6379)
        services.start_storage()
        web, tls = services.start("web", 8000), {"verify": services.start_proxy()}
        services.start("worker")
        backup = (RELEASE / "backup.zip").read_bytes()
        services.run("web", "clinstudy", "restore", "-", input=backup, check=True)
        for name in ("database", "broker", "web", "proxy", "worker"):
            servers.wait_until(lambda name=name: services.healthy(name), what=name)
        assert services.run("web", "clinstudy", "doctor").returncode == 0

        admin, results = signed_in(site, known["admin"], **tls), f"{site}/studies/finished/results/"
        assert all(cookie.secure for cookie in admin.cookies)
        headers = {"Origin": site, "X-CSRFToken": admin.cookies["csrftoken"]}
        admin.post(f"{results}export/prepare/", headers=headers, **tls).raise_for_status()
        export = servers.wait_until(lambda: admin.get(f"{results}files/export.zip", **tls), 120, "the export")
        assert b"bundle.zip" in export.content and "max-age" in export.headers["Strict-Transport-Security"]

        rater, link = requests.Session(), f"{site}/r/{known['rater_token']}/"
        assert rater.get(link, **tls).url == f"{site}/rate/open/"
        web.kill()
        assert not services.healthy("web")
        assert [rater.get(url, **tls).status_code for url in (link, f"{site}/rate/open/")] == [502, 502]
    logs = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert '"status":502' in logs and known["rater_token"] not in logs
    assert not [name for name, value in configured.items() if len(value) == 64 and value in logs]
