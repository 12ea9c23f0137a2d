"""The kinds of background work. Each names a function `run(job, progress)` that returns the job's result."""

from typing import NamedTuple

MODEL, PLAIN = "model", "plain"  # the queues: one served with torch, one without


class Kind(NamedTuple):
    title: str
    queue: str
    function: str
    has_work: str = ""  # for a job that workers share: the function that says whether another can join in
    urgent: bool = False  # someone is watching, so it runs in the pauses of a longer job

    @property
    def shared(self) -> bool:
        """Several workers take part at once, and lease its rows in place of the job."""
        return bool(self.has_work)


GENERATING = ("generate", "request")  # a draft's responses, from local models and from hosted ones
KINDS = {
    "generate": Kind(
        "Generating responses",
        MODEL,
        "clinstudy.responses.generation_job.run",
        has_work="clinstudy.responses.generation.has_work",
    ),
    "request": Kind("Requesting responses", PLAIN, "clinstudy.responses.generation.run_requests"),
    "centers": Kind("Fitting concept centers", MODEL, "clinstudy.lab.lab_jobs.fit_centers"),
    "lab": Kind("Running experiments", MODEL, "clinstudy.lab.lab_jobs.run_lab"),
    "probe_pairs": Kind("Writing a probe's pairs", MODEL, "clinstudy.probes.jobs.write_pairs"),
    "probe_fit": Kind("Validating a probe", MODEL, "clinstudy.probes.jobs.fit"),
    "chat": Kind("Answering in the monitor", MODEL, "clinstudy.probes.jobs.answer", urgent=True),
    "pages": Kind("Preparing the rating pages", PLAIN, "clinstudy.rating.renderings.run"),
    "results": Kind("Computing results", PLAIN, "clinstudy.results.jobs.make_file", urgent=True),
    "export": Kind("Exporting results", PLAIN, "clinstudy.results.jobs.export", urgent=True),
}
