"""Runs schemathesis against a throwaway installation on loopback: `python -m tests.fuzz_api [EXAMPLES]`.

It needs the `schemathesis` program on PATH. No worker runs, so no model is ever fetched.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import servers

ROOT = Path(__file__).parents[1]
# These make the server contact another host, so they are never given generated input.
OUTBOUND = ["add_timestamp", "fetch_official_cases"]
# These would end the state or the access that the other operations need, so they come last.
FINAL = ["delete_draft", "seal_study", "unseal_study", "open_or_close_rating", "revoke_token", "revoke_links"]
FINAL += ["replace_rater", "withdraw_rater", "erase_rater", "finish_rating", "withdraw"]


def prepare():
    """A study in each state. Returns an account's token and a rater's."""
    from clinstudy.core.startup import start

    start()
    from clinstudy.access import accounts, tokens
    from clinstudy.lifecycle.unseal import unseal
    from clinstudy.raters.roster import new_link
    from tests.clinstudy import factories

    owner = accounts.first_admin()
    factories.rater(factories.draft("draft", owner=owner))
    rater, finished = (factories.rater(factories.sealed(slug, owner=owner)) for slug in ("sealed", "unsealed"))
    factories.rate_all(rater)
    factories.rate_all(finished)
    unseal(finished.study, "member 1")
    return tokens.issue(owner, "fuzz"), new_link(rater, "member 1").split("/")[-2]


def main(examples):
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith(("CLINSTUDY_", "EMAIL_", "DATABASE_", "CELERY_"))]:
            del os.environ[name]
        os.environ["CLINSTUDY_HOME"] = home
        admin, rater = prepare()
        port = servers.free_port()

        def fuzz(token, slug, paths, *, only=(), without=()):
            config = Path(home, "schemathesis.toml")
            config.write_text(f'[parameters]\n"path.slug" = "{slug}"\n"path.number" = 1\n"path.position" = 1\n')
            command = ["schemathesis", "--config-file", config, "run", f"http://127.0.0.1:{port}/api/schema/"]
            command += ["--header", f"Authorization: Bearer {token}", "--max-examples", examples, "--seed", "1"]
            command += ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "coverage,fuzzing"]
            command += [f"--exclude-operation-id={name}" for name in (*OUTBOUND, *without)]
            command += [f"--include-operation-id={name}" for name in only] or [f"--include-path-regex={paths}"]
            return subprocess.run([*command, "--warnings", "off"], cwd=home).returncode

        web = [sys.executable, "-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "clinstudy.wsgi"]
        with servers.Server(port, web, cwd=ROOT, env=os.environ | {"HOME": home}):
            statuses = [
                fuzz(rater, "sealed", "^/api/rating/", without=FINAL),
                fuzz(admin, "draft", "^/api/(?!rating/)", without=FINAL),
                *(fuzz(admin, slug, "{slug}", without=FINAL) for slug in ("sealed", "unsealed")),
                fuzz(rater, "sealed", "", only=FINAL[-2:]),
                fuzz(admin, "sealed", "", only=FINAL[:-2]),
            ]
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if len(sys.argv) > 1 else "20"))
