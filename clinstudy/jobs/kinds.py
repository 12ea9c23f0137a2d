"""The kinds of background work. Each names a function `run(job, progress)` that returns the job's result."""

from typing import NamedTuple

MODEL, PLAIN = "model", "plain"  # the queues: one served with torch, one without


class Kind(NamedTuple):
    title: str
    queue: str
    function: str
    shared: bool = False  # several workers take part at once, and lease its rows in place of the job
    urgent: bool = False  # someone is watching, so it runs in the pauses of a longer job


KINDS = {
    "generate": Kind("Generating responses", MODEL, "clinstudy.jobs.generate.run", shared=True),
    "centers": Kind("Fitting concept centers", MODEL, "clinstudy.jobs.science.fit_centers"),
    "lab": Kind("Running experiments", MODEL, "clinstudy.jobs.science.run_lab"),
    "probe_pairs": Kind("Writing a probe's pairs", MODEL, "clinstudy.probes.jobs.write_pairs"),
    "probe_fit": Kind("Validating a probe", MODEL, "clinstudy.probes.jobs.fit"),
    "chat": Kind("Answering in the monitor", MODEL, "clinstudy.probes.jobs.answer", urgent=True),
    "pages": Kind("Preparing the rating pages", PLAIN, "clinstudy.rating.renderings.run"),
    "results": Kind("Computing results", PLAIN, "clinstudy.results.jobs.make_file"),
    "export": Kind("Exporting results", PLAIN, "clinstudy.results.jobs.export"),
}
