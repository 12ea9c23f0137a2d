"""Past each stated limit comes a refusal, from a server that may use only so much memory and processor time."""

import gzip
import json
from http.client import HTTPConnection
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import requests

from analysis.tables import TEXTS
from tests.clinstudy.conftest import Installation
from tests.clinstudy.operations.helpers import RELEASE, capped, unpack_home

FACTS = json.loads((RELEASE / "facts.json").read_text())
TOKEN = {"Authorization": f"Bearer {FACTS['api_token']}"}
HEADER = b"case,prompt,condition,response\n"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A process that passes a cap is killed, so its request gets no reply."""
    installation = unpack_home(RELEASE, Installation(tmp_path_factory.mktemp("limits")))
    installation.env |= {"WEB_CONCURRENCY": "1", "CLINSTUDY_RATE_LIMIT": "5", "OPENBLAS_NUM_THREADS": "1"}
    with installation.serve("--no-workers", preexec_fn=capped(DATA=700 * 2**20, CPU=20)) as server:
        address = f"http://127.0.0.1:{server.port}/api/"
        requests.post(f"{address}studies/", json={"slug": "draft", "preset": "own"}, headers=TOKEN).raise_for_status()
        yield address


def refused(reply, status=400):
    assert reply.status_code == status, reply.text
    return reply.json()["detail"]


def upload(api, name, content, to="draft/responses/"):
    form = {"adopt": True} if to.endswith("responses/") else {}
    return refused(requests.post(f"{api}studies/{to}", form, files={"file": (name, content)}, headers=TOKEN))


def test_upload_size(api):
    connection = HTTPConnection(api.split("/")[2], timeout=30)
    connection.request("POST", "/api/studies/draft/responses/", headers=TOKEN | {"Content-Length": str(2**28 + 1)})
    reply = connection.getresponse()  # before a byte of the body is sent
    assert (reply.status, json.load(reply)) == (413, {"detail": "The upload is over the limit of 256 MB."})


def test_unpacked_size(api):
    megabyte = gzip.compress((b" " * 99_999 + b"\n") * 10)
    assert "250 MB when unpacked" in upload(api, "r.csv.gz", gzip.compress(HEADER) + megabyte * 5000)
    assert "line longer than the limit" in upload(api, "r.csv.gz", gzip.compress(b"a" * 10**6) * 5000)
    book = BytesIO((RELEASE / "half-filled.xlsx").read_bytes())
    with ZipFile(book, "a", ZIP_DEFLATED, compresslevel=1) as archive, archive.open("xl/more.xml", "w") as part:
        for _ in range(251):
            part.write(bytes(10**6))
    for to in ("draft/responses/", "open/workbooks/"):
        assert "MB when unpacked" in upload(api, "r.xlsx", book.getvalue(), to)


def test_rows(api):
    rows = b"".join(b"%d,Why?,a,Rest.\n" % number for number in range(10 * TEXTS.rows))
    for to in ("draft/responses/", "draft/cases/upload/"):
        assert "limit of 200,000 rows" in upload(api, "r.csv", HEADER + rows, to)


def test_nesting(api):
    deep = b"[" * 1_000_000 + b"]" * 1_000_000
    assert "nest" in upload(api, "r.jsonl", b'{"case": "a", "condition": "a", "response": "", "prompt": %s}' % deep)
    assert "nest" in refused(
        requests.post(f"{api}studies/", deep, headers=TOKEN | {"Content-Type": "application/json"})
    )
    spec = {"file": ("spec.toml", b"title = " + b"[" * 100_000)}
    assert "depth exceeded" in refused(requests.put(f"{api}studies/draft/spec.toml", files=spec, headers=TOKEN))


def test_request_rate(api):
    """Last, since it uses up this address's allowance."""
    with requests.Session() as session:
        reply = next(reply for _ in range(300) if (reply := session.get(f"{api}account/")).status_code != 401)
    assert "over 5 requests a second" in refused(reply, 429) and 0 < int(reply.headers["Retry-After"]) <= 10
