"""Runs a study through the REST API, from a file of responses to its tables.

    export CLINSTUDY_TOKEN=$(clinstudy account token)
    python examples/run_study.py trial fixtures/demo/responses.csv --simulate 2

With people, name each with --rater. The first run seals the study and prints their links. Run it again to see their
progress: once all have finished, it unseals the study, which cannot be undone, and downloads the tables.
"""

import argparse
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests

FILES = ("judgments.csv", "results.json", "tables.xlsx", "report.html", "bundle.zip")


class Api:
    def __init__(self, site: str, token: str) -> None:
        self.site, self.session = site.rstrip("/"), requests.Session()
        self.session.headers["Authorization"] = f"Bearer {token}"

    def call(self, method: str, path: str, **options: Any) -> requests.Response:
        reply = self.session.request(method, f"{self.site}/api/{path}", timeout=300, **options)
        if not reply.ok:
            sys.exit(f"{method} {path}: {reply.status_code} {reply.text[:1000]}")
        return reply

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=query).json()

    def post(self, path: str, **body: Any) -> Any:
        return self.call("POST", path, json=body).json()

    def every(self, path: str) -> Iterator[Any]:
        offset = 0
        while rows := self.get(path, offset=offset)["results"]:
            yield from rows
            offset += len(rows)


def seal(api: Api, study: str, responses: Path) -> None:
    with responses.open("rb") as file:
        api.call("POST", f"{study}/responses/", files={"file": file}, data={"adopt": True})
    for finding in api.every(f"{study}/review/"):
        print(f"Review: {finding['case']} {finding['title']}. {finding['detail']}")
    print("Sealed. Lodge this fingerprint before rating starts:", api.post(f"{study}/seal/")["fingerprint"])


def invite(api: Api, study: str, people: list[str], simulated: bool) -> list[dict[str, Any]]:
    added = api.post(f"{study}/raters/", pasted="\n".join(people), simulated=simulated)["raters"]
    return api.post(f"{study}/raters/invite/", raters=[rater["number"] for rater in added])["letters"]


def rate_at_random(site: str, link: str, seed: int) -> None:
    """A rater's token is the last part of their personal link."""
    api, chance = Api(site, link.rstrip("/").rpartition("/")[2]), random.Random(seed)
    position = api.post("rating/consent/", specialty="Simulated")["progress"]["next"]
    while position:
        changes = [
            {
                "position": position,
                "kind": q["kind"],
                "item": q["item"],
                "value": chance.choice(q["options"][:-1])["value"],
            }
            for q in api.get(f"rating/cases/{position}/")["questions"]
        ]
        position = api.post("rating/answers/", changes=changes)["progress"]["next"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("slug")
    parser.add_argument("responses", type=Path)
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--rater", action="append", help="a name, an address, or both")
    who.add_argument("--simulate", type=int, metavar="N", help="N simulated raters, who choose at random")
    parser.add_argument("--site", default=os.environ.get("CLINSTUDY_URL", "http://127.0.0.1:8000"))
    parser.add_argument("--out", type=Path, default=Path("results"))
    args = parser.parse_args()
    api = Api(args.site, os.environ.get("CLINSTUDY_TOKEN") or sys.exit("Set CLINSTUDY_TOKEN to an API token."))
    study = f"studies/{args.slug.lower()}"

    if args.slug.lower() not in [found["slug"] for found in api.every("studies/")]:
        api.post("studies/", slug=args.slug, preset="own")
    if api.get(f"{study}/")["state"] == "draft":
        seal(api, study, args.responses)
    if not api.get(f"{study}/raters/")["count"]:
        people = args.rater or [f"Simulated {number + 1}" for number in range(args.simulate)]
        for letter in invite(api, study, people, simulated=not args.rater):
            if args.rater:
                print(f"Rater {letter['rater']}: {letter['link']}")
            else:
                rate_at_random(args.site, letter["link"], seed=letter["rater"])
    if api.get(f"{study}/")["state"] == "sealed":
        if outstanding := api.get(f"{study}/unseal/")["outstanding"]:
            print("Not unsealed yet:", *outstanding, sep="\n  ")
            return
        if not api.post(f"{study}/unseal/")["unsealed"]:
            print("A second admin must approve unsealing.")
            return

    args.out.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        (args.out / name).write_bytes(api.call("GET", f"{study}/files/{name}").content)
    print(api.get(f"{study}/results/")["primary"]["sentence"])
    print(f"The tables are in {args.out}.")


if __name__ == "__main__":
    main()
