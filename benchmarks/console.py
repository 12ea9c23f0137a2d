"""Times the console of `clinstudy serve` over HTTP with a large study, while a rater in another study keeps saving.

python -m benchmarks.console [--cases 5000] [--raters 50] [--json]

Each case has three responses of about 2,000 characters, and one case in ten is flagged by the review. The raters are
added before the seal and all rate everything, so sealing also writes every assignment. The sealed pages are timed
with nine tenths of the rating done, by simulation.
"""

import argparse
import csv
import io
import json
import os
import random
import re
import statistics
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.rating_tools import ROOT, Client, served

STUDY, CONDITIONS = "/studies/large/", ("first", "second", "third")
ADVICE = "as a rule my advice is that I would rest the knee from an early stage and see your doctor if pain lasts"
WORDS = ADVICE.split()
ALWAYS = [
    "",
    "design/",
    "cases/",
    "cases/?page=50",
    "cases/?q=stage",
    "cases/?show=dropped",
    "raters/",
    "raters/1/",
    "audit/",
]
DRAFT = ["responses/", "review/", "cases/add/", "design/conditions/", "design/plan/"]
SEALED = ["comments/", "exclusions/", "unseal/", "preregistration.html"]


def responses_file(cases):
    rng, file = random.Random(0), io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["case", "prompt", "condition", "response", "score"])
    for case in range(cases):
        prompt = " ".join(rng.choices(WORDS, k=100))
        for condition in CONDITIONS:
            text = "\n\n".join(" ".join(rng.choices(WORDS, k=110)) + "." for _ in range(4))
            role = "As a surgeon, I agree. " * (case % 10 == 0 and condition == "third")
            writer.writerow([case, prompt, condition, role + text, rng.random()])
    upload = io.BytesIO(file.getvalue().encode())
    upload.name = "responses.csv"
    return upload


def visitor(port, link, form=None):
    client = Client(port)
    client.ask(urlsplit(link).path)
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    client.ask(form.pop("to") if form else urlsplit(link).path, form=form or {})
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    return client


def upload(client, path, fields):
    from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

    cookies = "; ".join(map("=".join, client.cookies.items()))
    headers = client.headers | {"Cookie": cookies, "Content-Type": MULTIPART_CONTENT}
    client.connection.request("POST", path, encode_multipart(BOUNDARY, fields), headers)
    reply = client.connection.getresponse()
    assert (reply.read() or reply.status) == 302


@contextmanager
def saving(client):
    """Changes an answer twenty times a second. Yields the seconds that each save took."""
    waits, stop, faults = [], threading.Event(), []

    def keep_saving():
        try:
            while not stop.wait(0.05):
                change = {"position": 1, "kind": "choice", "item": "overall:AB", "value": "AB"[len(waits) % 2]}
                waits.append(seconds(client.ask, "/rate/small/save/", form=change | {"base": len(waits)}))
        except Exception as error:
            faults.append(error)

    thread = threading.Thread(target=keep_saving)
    thread.start()
    try:
        yield waits
    finally:
        stop.set()
        thread.join()
    assert not faults, faults


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def page_times(client, study, pages):
    """The median of five visits, in milliseconds."""
    case = study.cases.filter(dropped="").first().pk
    paths = ["/", *(STUDY + page for page in (*ALWAYS, f"cases/{case}/", *pages))]
    return {path: round(1000 * statistics.median(seconds(client.ask, path) for _ in range(5))) for path in paths}


def simulate_rating(study):
    """In SQL, since saving half a million judgments one by one would take far longer than the benchmark."""
    from django.db import connection

    from clinstudy.models import Assignment

    rated = Assignment.objects.filter(rater__study=study, position__lte=study.cases.count() * 9 // 10)
    rated.update(done=True, answered=3)
    kinds = [("choice", f"overall:{pair}", "tie", "", 1) for pair in ("AB", "AC", "BC")]
    with connection.cursor() as cursor:
        for row in [*kinds, ("comment", "", "0" * 64, "A simulated comment.", 20)]:
            cursor.execute(
                "INSERT INTO clinstudy_judgment (assignment_id, kind, item, value, text, revision, source,"
                " submitted_by, upload, created_at, salt) SELECT id, %s, %s, %s, %s, 1, 'simulated', '', '',"
                " CURRENT_TIMESTAMP, '' FROM clinstudy_assignment WHERE done AND id %% %s = 0",
                row,
            )


def measure(port, cases, raters):
    from clinstudy.access.accounts import first_admin, sign_in_link
    from clinstudy.lifecycle.seal import seal
    from clinstudy.raters.roster import add_raters, new_link
    from clinstudy.responses.importer import import_new
    from clinstudy.studies.presets import from_preset

    small, _ = import_new("small", responses_file(5))
    seal(small, "command line")
    link = new_link(add_raters(small, [("Rater 1", "")], "command line", simulated=True)[0], "command line")
    rater = visitor(
        port, link, {"to": "/rate/small/", "specialty": "Simulated", "experience": "Student", "agree": "on"}
    )
    study, file = from_preset("own", "large", first_admin()), responses_file(cases)
    add_raters(study, [(f"Rater {number + 1}", "") for number in range(raters)], "command line", simulated=True)
    admin = visitor(port, sign_in_link(first_admin()))

    with saving(rater) as waits:
        imported = seconds(upload, admin, f"{STUDY}responses/", {"action": "upload", "adopt": "on", "file": file})
        reviewed = seconds(admin.ask, f"{STUDY}review/", form={"action": "check"})
        pages = {"draft": page_times(admin, study, DRAFT)}
        sealed = seconds(admin.ask, f"{STUDY}review/", form={"action": "seal", "sure": "on"})
    simulate_rating(study)
    admin.connection.close()  # It has been idle for longer than the server keeps it.
    pages["sealed"] = page_times(admin, study, SEALED)
    slowest = max((time, f"{path} ({state})") for state in pages for path, time in pages[state].items())
    return {
        "cases": cases,
        "responses": cases * len(CONDITIONS),
        "raters": raters,
        "import_seconds": round(imported, 2),
        "review_seconds": round(reviewed, 2),
        "seal_seconds": round(sealed, 2),
        "other_rater_saves": len(waits),
        "other_rater_median_save_ms": round(1000 * statistics.median(waits)),
        "other_rater_slowest_save_ms": round(1000 * max(waits)),
        "slowest_page": slowest[1],
        "slowest_page_ms": slowest[0],
        "page_ms": pages,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--raters", type=int, default=50)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if re.match("CLINSTUDY_|DATABASE_URL|CELERY_", name)]:
            del os.environ[name]
        os.environ.update(CLINSTUDY_HOME=f"{scratch}/home", PYTHONPATH=str(ROOT))
        from clinstudy.core.startup import start

        start()
        serve = [sys.executable, "-m", "clinstudy", "serve", "--no-workers", "--port"]
        with served(lambda port: [*serve, str(port)], Path(scratch), os.environ) as port:
            result = measure(port, args.cases, args.raters)
    lines = (f"{name}: {value}" for name, value in result.items() if name != "page_ms")
    print(json.dumps(result, indent=1) if args.json else "\n".join(lines))


if __name__ == "__main__":
    main()
