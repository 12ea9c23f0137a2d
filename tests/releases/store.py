"""Stores a small study as this release writes it, for every later release to open.

    python -m tests.releases.store

It writes tests/releases/VERSION/. Run it once for each release, and never again for one that has been published.
The cases are model-written, the responses come from a tiny model with random weights, and the raters are simulated.
"""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

ACTOR = "command line"
ADMIN = {"login": "admin@example.org", "password": "the password of a test"}
ANSWERS = {(1, "A vs B"): "A", (1, "A vs C"): "Tie", (1, "B vs C"): "C", (1, "Comment"): "=Ü, a model-written comment"}


def generated(slug, owner):
    from analysis.spec import parse_spec
    from clinstudy.core.paths import FIXTURES
    from clinstudy.lifecycle.seal import seal
    from clinstudy.queue.runner import drain
    from clinstudy.responses import generation
    from clinstudy.studies import drafts

    spec = {
        "cohort": {"chapter": "musculoskeletal", "limit": 2},
        "model": {"id": "tiny", "centers": "tiny", "max_tokens": 8, "token_ceiling": 8},
        "rating": {"link_days": 3650},
    }
    study = drafts.create(slug, parse_spec(spec), owner)
    drafts.add_cases(study, [FIXTURES / "demo/cases.jsonl"], ACTOR)
    generation.start(study, ACTOR)
    drain("model")
    seal(study, ACTOR)
    return study


def fill(out, admin):
    """Returns the finished study, and the rater whose workbook is still out."""
    from clinstudy.core.paths import FIXTURES
    from clinstudy.lab import lab_jobs
    from clinstudy.lifecycle.unseal import unseal
    from clinstudy.queue.runner import drain
    from clinstudy.raters.roster import add_raters
    from clinstudy.rating.simulation import rate_by_simulation
    from clinstudy.results.export import export_study
    from tests.clinstudy.workbooks.sheets import Book, bring_back
    from tests.tiny_models import save_tiny_model

    save_tiny_model(Path("tiny"), "llama")
    with (FIXTURES / "demo/notes.jsonl").open("rb") as notes:
        lab_jobs.start_centers("tiny", "tiny", notes, admin)
    drain("model")

    raters, studies = {}, {slug: generated(slug, admin) for slug in ("finished", "open")}
    for slug, study in studies.items():
        first, raters[slug] = add_raters(study, [("Rater 1", ""), ("Rater 2", "")], ACTOR, simulated=True)
        rate_by_simulation(first)
    bring_back(studies["finished"], Book.of(raters["finished"]).fill(ANSWERS).saved())
    unseal(studies["finished"], ACTOR)
    export_study(studies["finished"], "export", ACTOR)
    shutil.copy("export/bundle.zip", out)
    (out / "half-filled.xlsx").write_bytes(Book.of(raters["open"]).fill(ANSWERS).saved())
    return studies["finished"], raters["open"]


def install(fill, out):
    from clinstudy.access import accounts, tokens
    from clinstudy.models import Link
    from clinstudy.operations.backup import back_up
    from clinstudy.queue import leases
    from clinstudy.raters.roster import new_link
    from clinstudy.results.closing_record import closing_receipt
    from generation.progress import silent

    leases.me = lambda: "host:1:0000"  # in place of this machine's name
    admin = accounts.first_admin()
    accounts.set_email(admin, ADMIN["login"])
    admin.set_password(ADMIN["password"])
    admin.save()
    finished, rater = fill(out, admin)
    facts = {
        "fingerprints": {"finished": finished.fingerprint, "open": rater.study.fingerprint},
        "closing": closing_receipt(finished)["fingerprint"],
        "rater_token": new_link(rater, ACTOR).split("/")[-2],
        "api_token": tokens.issue(admin, "test"),
        "admin": ADMIN,
    }
    Link.objects.update(expires_at="2999-01-01T00:00:00Z")
    (out / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    back_up(out / "backup.zip", silent)
    (out / "backup.zip").chmod(0o644)


def store(fill, suffix=""):
    out = Path(__file__).resolve().with_name(version("clinstudy") + suffix)
    out.mkdir()  # Fails if this release has been stored already.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in ("DATABASE_URL", "CELERY_BROKER_URL", "CLINSTUDY_S3", "CLINSTUDY_URL"):
            os.environ.pop(name, None)
        os.environ["CLINSTUDY_HOME"] = str(home := Path(scratch, "home"))
        from clinstudy.core.startup import start

        start()
        install(fill, out)
        with closing(sqlite3.connect(home / "clinstudy.sqlite3")) as database:
            database.execute("VACUUM INTO 'clinstudy.sqlite3'")
        with ZipFile(out / "home.zip", "w", ZIP_DEFLATED) as archive:
            archive.write("clinstudy.sqlite3")
            for path in sorted(home.glob("files/*/*")):
                archive.write(path, path.relative_to(home))
    print(f"Wrote {out}")


if __name__ == "__main__":
    store(fill)
