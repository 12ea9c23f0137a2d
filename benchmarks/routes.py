"""One study's whole life, three ways: through the pages, the API and the commands. `timed(name)` times a block."""

import json
import re
import time
from io import BytesIO
from urllib.parse import urlsplit

import openpyxl

from benchmarks.installation import BACKGROUND, PAIRS, Caller, choice, enrol

BY_HAND = 10  # the cases that the second rater judges one request at a time


def filled(workbook):
    """The first rater answers everything in Excel."""
    book = openpyxl.load_workbook(BytesIO(workbook))
    columns = {}
    for row in book["Ratings"].iter_rows():
        if not columns:
            headings = [" ".join(str(cell.value).split()) for cell in row]
            columns = {heading: index for index, heading in enumerate(headings) if "Case" in headings}
        elif position := row[columns["Case"]].value:
            for pair in PAIRS:
                row[columns["Pick: " + " vs ".join(pair)]].value = choice(1, position, pair).capitalize()
    book.save(file := BytesIO())
    return file.getvalue()


def changes(positions):
    return [
        {"position": position, "item": f"overall:{pair}", "value": choice(2, position, pair)}
        for position in positions
        for pair in PAIRS
    ]


def rate_the_rest(installation, link, first, cases):
    rater = installation.api(link.split("/")[-2])
    rater.post("rating/consent/", json=BACKGROUND)
    for start in range(first, cases + 1, 1000):
        rater.post("rating/answers/", json={"changes": changes(range(start, min(start + 1000, cases + 1)))})


def settle(installation):
    """Waits for background work, which would otherwise be charged to the next step."""
    while installation.query("SELECT 1 FROM clinstudy_job WHERE state IN ('queued', 'running')"):
        time.sleep(0.05)


def visit(timed, caller, addresses):
    for name, address in addresses.items():
        with timed(name):
            caller.get(address)


def pages(installation, responses, cases, timed):
    admin, at = Caller(installation.site), "/studies/pages/"
    link = urlsplit(installation.run("account", "link").split()[-1]).path
    admin.get(link)
    admin.post(link)
    with timed("create a study"):
        admin.post("/new/", {"start": "own", "title": "Pages"})
    with timed("import responses"):
        form = {"action": "upload", "adopt": "on"}
        admin.post(at + "responses/", form, files={"file": (responses.name, responses.read_bytes())})
    visit(
        timed, admin, {"list studies": "/", "show a study": at, "list cases": at + "cases/", "design": at + "design/"}
    )
    with timed("review"):
        admin.post(at + "review/", {"action": "check"})
    with timed("seal"):
        admin.post(at + "review/", {"action": "seal", "sure": "on"})
    with timed("add two raters"):
        letters = admin.post(at + "raters/", {"action": "add", "people": "Rater 1\nRater 2"}).text
    link, rater = list(dict.fromkeys(re.findall(r"/r/[\w-]+/", letters)))[1], Caller(installation.site)
    with timed("consent"):
        signature = re.search('data-rater="(.+?)"', rater.get(link).text)[1]
        rater.post("/rate/pages/", BACKGROUND | {"agree": "on"})
    with timed("render the responses ahead"):
        settle(installation)
    with timed(f"read and judge {BY_HAND} cases"):
        for position in range(1, BY_HAND + 1):
            rater.get(f"/rate/pages/case/{position}/")
            for change in changes([position]):
                rater.post("/rate/pages/save/", change | {"kind": "choice", "base": 0, "rater": signature})
    visit(timed, rater, {"list a rater's cases": "/rate/pages/cases/"})
    rate_the_rest(installation, link, BY_HAND + 1, cases)
    with timed("export a workbook"):
        workbook = admin.post(at + "raters/1/workbook/").content
    workbook = filled(workbook)
    with timed("import a workbook"):
        preview = admin.post(at + "raters/workbooks/", files={"file": ("back.xlsx", workbook)}).text
        admin.post(at + "raters/workbooks/", {"upload": re.search(r'name="upload" value="(\w+)"', preview)[1]})
    sealed = {"progress": "raters/", "comments": "comments/", "audit trail": "audit/"}
    visit(timed, admin, {name: at + address for name, address in sealed.items()})
    visit(timed, admin, {"pre-registration": at + "preregistration.html"})
    with timed("exclude a case"):
        admin.post(at + "exclusions/", {"kind": "case", "name": "case-0", "reason": "Off topic."})
    with timed("unseal"):
        admin.post(at + "unseal/", {"sure": "on"}, allow_redirects=False)
    with timed("results"):
        results = admin.get(at + "results/").text
    with timed("figures"):
        for figure in re.findall(r'<img src="([^"]+)"', results):
            admin.get(figure)
    pair = at + "results/cases/?case=case-1"
    visit(timed, admin, {"view a pair": pair, "bundle": at + "results/files/bundle.zip"})
    with timed("export everything"):
        admin.post(at + "results/export/prepare/")
        settle(installation)
        admin.get(at + "results/files/export.zip")
    visit(timed, admin, {"lab page": "/lab/", "account": "/account/", "members": at + "members/"})


def api(installation, responses, cases, timed):
    admin, at = installation.api(), "studies/api/"
    with timed("create a study"):
        admin.post("studies/", json={"slug": "api", "preset": "own"})
    with timed("import responses"):
        admin.post(at + "responses/", {"adopt": True}, files={"file": (responses.name, responses.read_bytes())})
    draft = {"list studies": "studies/", "show a study": at, "list cases": at + "cases/", "design": at + "spec.toml"}
    visit(timed, admin, draft | {"review": at + "review/"})
    with timed("seal"):
        admin.post(at + "seal/")
    with timed("add two raters"):
        link = enrol(admin, "api", 2)[1]
    rater = installation.api(link.split("/")[-2])
    with timed("consent"):
        rater.post("rating/consent/", json=BACKGROUND)
    with timed(f"read and judge {BY_HAND} cases"):
        for position in range(1, BY_HAND + 1):
            rater.get(f"rating/cases/{position}/")
            for change in changes([position]):
                rater.post("rating/answers/", json={"changes": [change]})
    visit(timed, rater, {"list a rater's cases": "rating/cases/"})
    with timed("judge the other cases in bulk"):
        rate_the_rest(installation, link, BY_HAND + 1, cases)
    with timed("export a workbook"):
        workbook = admin.post(at + "raters/1/workbook/").content
    workbook = filled(workbook)
    with timed("import a workbook"):
        upload = admin.post(at + "workbooks/", files={"file": ("back.xlsx", workbook)}).json()["upload"]
        admin.post(f"{at}workbooks/{upload}/apply/", json={})
    sealed = {"progress": "progress/", "comments": "comments/", "audit trail": "audit/"}
    visit(timed, admin, {name: at + address for name, address in sealed.items()})
    visit(timed, admin, {"pre-registration": at + "preregistration.html"})
    with timed("exclude a case"):
        admin.post(at + "exclusions/", json={"case": "case-0", "reason": "Off topic."})
    with timed("unseal"):
        admin.post(at + "unseal/")
    visit(timed, admin, {"results": at + "results/"})
    with timed("figures"):
        for name in admin.get(at + "files/").json()["files"]:
            if name.endswith(".svg"):
                admin.get(f"{at}files/{name}")
    visit(timed, admin, {"view a pair": at + "traces/?case=case-1", "bundle": at + "files/bundle.zip"})
    with timed("export everything"):
        admin.post(at + "export/", json={})
        settle(installation)
        admin.get(at + "files/export.zip")
    visit(timed, admin, {"account": "account/", "members": at + "members/", "API schema": "schema/"})


def commands(installation, responses, cases, timed):
    folder = installation.folder

    def run(name, *arguments):
        with timed(name):
            return installation.run(*arguments)

    prompts = {row["case"]: row["prompt"] for row in map(json.loads, responses.read_text().splitlines())}
    (folder / "cases.jsonl").write_text("\n".join(json.dumps({"case": k, "prompt": v}) for k, v in prompts.items()))
    run("screen a cohort", "cohort", folder / "cases.jsonl", "--chapter", "musculoskeletal")
    run("plan the size", "power", "--agreement", 0.6)
    run("import responses", "study", "import", "commands", responses)
    run("list studies", "study", "list")
    run("seal", "study", "seal", "commands", "--yes")
    with timed("add two raters"):
        links = [installation.run("study", "add-rater", "commands", f"Rater {n}").split()[-1] for n in (1, 2)]
    rate_the_rest(installation, links[1], 1, cases)
    run("export a workbook", "workbook", "export", "commands", 1, folder / "out.xlsx")
    (folder / "back.xlsx").write_bytes(filled((folder / "out.xlsx").read_bytes()))
    run("import a workbook", "workbook", "import", "commands", folder / "back.xlsx")
    run("exclude a case", "study", "drop", "commands", "case-0", "--reason", "Off topic.")
    run("unseal", "study", "unseal", "commands", "--yes")
    run("export everything", "study", "export", "commands", folder / "out")
    run("results", "analyze", folder / "out/judgments.csv", "--json")
    run("verify", "verify", folder / "out/bundle.zip")
    run("doctor", "doctor")
    run("back up", "backup", folder / "backup.zip")
    copy = type(installation)(folder / "copy")
    copy.run("study", "list")
    with timed("restore"):
        copy.run("restore", folder / "backup.zip")


ROUTES = {"page": pages, "api": api, "command": commands}
