import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clinstudy.access import accounts
from clinstudy.core.center_sets import register
from clinstudy.core.paths import FIXTURES
from clinstudy.probes import drafts, jobs, registry
from clinstudy.responses import stations
from generation.centers import FitSettings, fit_centers
from generation.probes.pairs import PROMPT, Pair
from generation.probes.writing import PLAIN
from generation.progress import silent
from tests.clinstudy.api.callers import as_user
from tests.tiny_models import tiny_folder

FEVER = [Pair(f"fever and a cough, fever {n}", f"rest with water, rest {n}") for n in range(20)]


@pytest.fixture
def owner(db, client):
    client.force_login(user := accounts.first_admin())
    return user


@pytest.fixture
def api(owner):
    return as_user(owner)


@pytest.fixture(scope="session")
def model():
    yield str(tiny_folder())
    stations.forget()


@pytest.fixture(scope="session")
def fitted_centers(model, tmp_path_factory):
    notes, folder = FIXTURES / "demo" / "notes.jsonl", tmp_path_factory.mktemp("centers")
    return fit_centers(notes, model, folder, settings=FitSettings(max_tokens=16))


@pytest.fixture
def centers(db, fitted_centers):
    """They also let the tiny model's folder be named on the web."""
    return register(fitted_centers.folder).name


@pytest.fixture(scope="session")
def fever_fields(model):
    draft = drafts.described("fever", model, "Feverish", PROMPT)
    draft.pairs = FEVER
    return {"pairs": FEVER} | jobs.validated(draft, silent)


@pytest.fixture
def fever(db, model, fever_fields):
    """A live probe of the tiny model, which scores prompts and responses."""
    probe = drafts.described("fever", model, "Feverish", PROMPT)
    vars(probe).update(fever_fields)
    registry.register(drafts.add(probe))
    return probe


class Writer(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.path, self.headers["Authorization"], body))
        question, style = body["messages"][-1]["content"].removeprefix("Question: ").split("?")[:2]
        text = f"{'Rest with water' if style.endswith(PLAIN) else 'Fever, cough, fever'}: {question}."
        status, reply = self.server.fault or (200, json.dumps({"choices": [{"message": {"content": text}}]}))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def writer(monkeypatch):
    """A chat-completions endpoint on loopback. Set `fault` to the status and body that it should send instead."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Writer) as server:
        server.asked, server.fault = [], None
        monkeypatch.setattr("generation.endpoints.client.FIRST_PAUSE", 0.001)
        server.handle_error = lambda *_: None  # After one refusal, the client hangs up on its other requests.
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        settings = {"URL": f"http://127.0.0.1:{server.server_port}/v1/", "MODEL": "scribe", "KEY": "sesame"}
        for name, value in settings.items():
            monkeypatch.setenv(f"CLINSTUDY_WRITER_{name}", value)
        yield server
        server.shutdown()
