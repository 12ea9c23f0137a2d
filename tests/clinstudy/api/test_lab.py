from clinstudy.core import files
from clinstudy.models import Job
from tests.clinstudy import factories


def test_jobs_are_queued_with_their_files_and_can_be_cancelled(api, owner):
    def start(address, **fields):
        notes = factories.upload("notes.csv", "text,chapter\n")
        return api("POST", address, **{"notes": notes, "model": "owner/model"} | fields)["id"]

    fit, run = start("lab/centers/", name="knees"), start("lab/experiments/", experiment="all")
    assert [(job["id"], job["state"]) for job in api.rows("lab/jobs/")] == [(run, "queued"), (fit, "queued")]
    params = Job.objects.get(pk=run).params
    assert (params["quick"], files.get(*params["uploads"]["notes"][1:])) == (True, b"text,chapter\n")

    api("GET", f"lab/jobs/{run}/report/", status=404)
    api("DELETE", f"lab/jobs/{run}/")
    assert api("GET", f"lab/jobs/{run}/")["state"] == "cancelled"


def test_a_folder_on_the_server_is_no_model(api, tmp_path):
    notes = factories.upload("notes.csv", "text,chapter\n")
    refusal = api("POST", "lab/experiments/", experiment="all", model=str(tmp_path), notes=notes, status=400)
    assert "only at the command line" in refusal["detail"]
