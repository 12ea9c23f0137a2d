"""The three rating platforms, each started on loopback with the same pairs, and driven as its own page drives it.

Each is a context manager that yields `enter(number)`, which signs a rater in and returns their save-and-next.
With `scales`, a case is the first answer of its pair alone, rated on that many five-point scales.
"""

import gzip
import json
import os
import re
import secrets
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

ROOT = Path(__file__).resolve().parents[1]
CORES = min(os.cpu_count() or 2, 4)
ANCHORS = ["Very poor", "Poor", "Acceptable", "Good", "Very good"]


class Client:
    """Keeps its connection and its cookies, and does little else, because it shares the cores with the server."""

    def __init__(self, port):
        self.connection = HTTPConnection("127.0.0.1", port, timeout=120)
        self.cookies, self.headers = {}, {"Accept-Encoding": "gzip"}

    def ask(self, path, *, form=None, data=None):
        headers, body = self.headers | {"Cookie": "; ".join(map("=".join, self.cookies.items()))}, None
        if form is not None:
            body, headers["Content-Type"] = urlencode(form).encode(), "application/x-www-form-urlencoded"
        elif data is not None:
            body, headers["Content-Type"] = json.dumps(data).encode(), "application/json"
        self.connection.request("GET" if body is None else "POST", path, body, headers)
        reply = self.connection.getresponse()
        content = reply.read()
        self.cookies |= dict(line.split(";")[0].split("=", 1) for line in reply.headers.get_all("Set-Cookie", []))
        if reply.status in (302, 303):
            return self.ask(urlsplit(reply.headers["Location"])._replace(scheme="", netloc="").geturl())
        if reply.status >= 400:
            raise RuntimeError(f"{path} answered {reply.status}: {content[:300]!r}")
        return (gzip.decompress(content) if reply.headers["Content-Encoding"] == "gzip" else content).decode()


@contextmanager
def served(command, folder, env):
    """`command` is a function of the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(command(port), cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True)
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        else:
            raise RuntimeError((folder / "server.log").read_text()[-2000:])
        yield port
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def gunicorn(venv, application, *options):
    program = [venv / "bin/gunicorn", "--no-control-socket", "--keep-alive", "120", "--timeout", "300"]
    return lambda port: [*program, "--bind", f"127.0.0.1:{port}", *options, application]


def output(command, env):
    return subprocess.run(command, env=env, check=True, text=True, stdout=subprocess.PIPE).stdout


ENROL = """
import sys
from clinstudy.core.startup import start
start()
from clinstudy.core.states import find
from clinstudy.raters.roster import add_raters, new_link
people = [(f"Rater {number + 1}", "") for number in range(int(sys.argv[1]))]
print(*(new_link(rater, "command line") for rater in add_raters(find("bench"), people, "command line")))
"""


def wait_for_jobs(database):
    """The first consent has the worker render the study's responses. The result reports that wait apart."""
    deadline = time.monotonic() + 300
    with closing(sqlite3.connect(database)) as connection:
        while connection.execute("SELECT 1 FROM clinstudy_job WHERE state IN ('queued', 'running')").fetchall():
            if time.monotonic() > deadline:
                raise RuntimeError("The worker did not render the responses.")
            time.sleep(0.2)


@contextmanager
def clinstudy(folder, pairs, raters, scales=0, plain_form=False):
    """`clinstudy serve` as it comes: SQLite, with every judgment flushed to disk before the reply.

    The page's script saves each scale as it is answered. The `plain_form` sends them all at once.
    """
    env = {name: value for name, value in os.environ.items() if not re.match("CLINSTUDY_|DATABASE_URL|CELERY_", name)}
    env |= {"CLINSTUDY_HOME": str(folder / "home"), "PYTHONPATH": str(ROOT)}
    rows = [
        {"case": pair["id"], "prompt": pair["prompt"], "condition": side, "response": pair[side]}
        for pair in pairs
        for side in (["first"] if scales else ["first", "second"])
    ]
    (folder / "responses.jsonl").write_text("\n".join(map(json.dumps, rows)))
    program = [sys.executable, "-m", "clinstudy"]
    if scales:
        scale = '[[questions]]\nkey = "axis{0}"\ntype = "scale"\ntext = "How good is it on axis {0}?"\nlabels = {1}\n'
        questions = "".join(scale.format(number, json.dumps(ANCHORS)) for number in range(scales))
        (folder / "spec.toml").write_text(f'[[conditions]]\nname = "first"\n{questions}')
        output([*program, "study", "create", "bench", "--spec", folder / "spec.toml"], env)
    output([*program, "study", "import", "bench", folder / "responses.jsonl"], env)
    output([*program, "study", "seal", "bench", "--yes"], env)
    links = output([sys.executable, "-c", ENROL, str(raters)], env).split()

    def enter(number):
        client = Client(port)
        signature = re.search('data-rater="(.+?)"', client.ask(urlsplit(links[number]).path))[1]
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        page = client.ask("/rate/bench/", form={"specialty": "Simulated", "experience": "Student", "agree": "on"})
        wait_for_jobs(folder / "home/clinstudy.sqlite3")

        questions = [("scale", f"axis{number}:A", "4") for number in range(scales)] or [("choice", "overall:AB", "A")]

        def place():
            return re.search(r'data-position="(\d+)" data-onward="(.+?)"', page).groups()

        def save(kind, item, value):
            change = {"position": place()[0], "kind": kind, "item": item, "value": value, "base": 0}
            reply = client.ask("/rate/bench/save/", form=change | {"rater": signature, "milliseconds": 9000})
            assert json.loads(reply)["answer"] == {"value": value, "revision": 1}

        def save_and_next():
            nonlocal page
            save(*questions[-1])
            page = client.ask(place()[1])
            return page

        def send_the_form():
            nonlocal page
            form = dict(re.findall(r'type="hidden" name="(.+?)" value="(.*?)"', page)) | {"go": "skip"}
            form |= {f"{kind}({item})": value for kind, item, value in questions}
            page = client.ask(f"/rate/bench/case/{place()[0]}/", form=form)
            assert 'role="status">Saved' in page
            return page

        save_and_next.earlier_answers = lambda: [save(*question) for question in questions[:-1]]
        return send_the_form if plain_form else save_and_next

    with served(lambda port: [*program, "serve", "--port", str(port)], folder, env) as port:
        yield enter


@contextmanager
def potato(venv, folder, pairs, raters, scales=0):
    """gunicorn with one worker and eight threads, as Potato's own container runs it. It supports no second worker."""
    items = [{"id": pair["id"], "text": pair["prompt"], "answers": [pair["first"], pair["second"]]} for pair in pairs]
    if scales:
        items = [{"id": pair["id"], "text": f"{pair['prompt']}\n\n{pair['first']}"} for pair in pairs]
    (folder / "items.jsonl").write_text("\n".join(map(json.dumps, items)))
    scheme = {"annotation_type": "pairwise", "name": "overall", "description": "Which is better?"}
    config = {
        "annotation_task_name": "bench",
        "task_dir": ".",
        "output_annotation_dir": "output",
        "data_files": ["items.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "text"},
        "login": {"type": "url_direct", "url_argument": "invite"},
        "secret_key": secrets.token_hex(),
        "annotation_schemes": [scheme | {"items_key": "answers", "allow_tie": True, "randomize_order": True}],
    }
    chosen = {"overall:selection": "A"}
    if scales:
        scale = {"annotation_type": "radio", "labels": [*ANCHORS, "Outside my expertise"], "horizontal": True}
        config["annotation_schemes"] = [
            scale | {"name": f"axis{number}", "description": f"How good is it on axis {number}?"}
            for number in range(scales)
        ]
        chosen = {f"axis{number}:Good": "Good" for number in range(scales)}
    (folder / "config.yaml").write_text(json.dumps(config))

    def enter(number):
        client = Client(port)
        page = client.ask(f"/?invite=rater{number}")

        def save_and_next():
            nonlocal page
            item = re.search(r'id="instance_id"[^>]*value="(.+?)"', page)[1]
            answer = {"instance_id": item, "annotations": chosen, "span_annotations": []}
            assert json.loads(client.ask("/updateinstance", data=answer))["status"] == "success"
            # Its own page makes three requests of this. Asking for the next page in the reply is faster.
            page = client.ask("/annotate", data={"action": "next_instance", "instance_id": item})
            return page

        return save_and_next

    command = gunicorn(venv, "potato.flask_server:create_app('config.yaml')", "--workers", "1", "--threads", "8")
    with served(command, folder, os.environ) as port:
        yield enter


OFFLINE = {
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
}
ACCOUNTS = """
import sys
from argparse import Namespace
from label_studio import server
server._setup_env()
server._apply_database_migrations()
options = dict(password=sys.argv[1], quiet_mode=True, enable_legacy_api_token=True)
for n in range(int(sys.argv[2])):
    server._create_user(Namespace(username=f"rater{n}@example.org", user_token=f"{sys.argv[1]}{n}", **options), {})
"""
LAYOUT = """<View><Text name="prompt" value="$prompt"/><Text name="a" value="$first"/><Text name="b" value="$second"/>
<Pairwise name="overall" toName="a,b"/></View>"""


@contextmanager
def label_studio(venv, postgres, folder, pairs, raters):
    """gunicorn with a worker per core, through the API alone, which leaves out the cost of its page.

    It gets PostgreSQL, since on SQLite it fails under eight clients. All sizes share it, since it is slow to set up.
    """
    package = next(venv.glob("lib/python*/site-packages/label_studio"))
    data = folder.parent / "label-studio-data"
    env = os.environ | OFFLINE | {"LABEL_STUDIO_BASE_DATA_DIR": str(data), "PYTHONPATH": str(package)}
    env |= {"DJANGO_SETTINGS_MODULE": "label_studio.core.settings.label_studio", "LOG_LEVEL": "ERROR"}
    env |= {"DJANGO_DB": "postgresql", "POSTGRE_HOST": "127.0.0.1", "POSTGRE_PORT": str(postgres.port)}
    if not data.exists():
        data.mkdir()
        (data / "token").write_text(secrets.token_hex(16))
        output([venv / "bin/python", "-c", ACCOUNTS, (data / "token").read_text(), str(raters)], env)

    def signed_in(number):
        client = Client(port)
        client.headers["Authorization"] = f"Token {(data / 'token').read_text()}{number}"
        return client

    def enter(number):
        client = signed_in(number)
        task = client.ask(f"/api/projects/{project}/next/")

        def save_and_next():
            nonlocal task
            result = {"from_name": "overall", "to_name": "overall", "type": "pairwise", "value": {"selected": "left"}}
            client.ask(f"/api/tasks/{json.loads(task)['id']}/annotations/", data={"result": [result], "lead_time": 9})
            task = client.ask(f"/api/projects/{project}/next/")
            return task

        return save_and_next

    command = gunicorn(venv, "label_studio.core.wsgi:application", "--workers", str(CORES), "--preload")
    with served(command, folder, env) as port:
        owner = signed_in(0)
        settings = {"title": "bench", "label_config": LAYOUT, "maximum_annotations": raters}
        project = json.loads(owner.ask("/api/projects/", data=settings))["id"]
        owner.ask(f"/api/projects/{project}/import", data=[{"data": pair} for pair in pairs])
        yield enter
