"""Creating a draft from a spec file, and from the files that it names."""

from pathlib import Path

from analysis.spec.toml_file import read_spec
from analysis.tables import Notify, ignore
from clinstudy.core.audit import COMMAND_LINE
from clinstudy.core.center_sets import register
from clinstudy.models import Study
from clinstudy.studies import drafts
from clinstudy.studies.downloads import OFFICIAL


def create_from_file(slug: str, path: Path, notify: Notify = ignore) -> Study:
    """Paths in the spec are relative to it. What is sealed keeps only names, since it must open on any machine."""
    spec = read_spec(path.read_bytes(), path.name)

    def beside(name: str) -> Path:
        return path.parent / Path(name).expanduser()

    def centers(name: str) -> str:
        return register(beside(name)).name if name and beside(name).is_dir() else name

    def model(name: str) -> str:
        return str(beside(name).resolve()) if name and beside(name).is_dir() else name

    sources = [name if name in OFFICIAL else beside(name) for name in spec.cohort.sources]
    spec = spec.with_changes(
        cohort={"sources": [Path(name).name for name in spec.cohort.sources]},
        model={"id": model(spec.model.id), "centers": centers(spec.model.centers)},
        conditions=[c.model_dump() | {"model": model(c.model), "centers": centers(c.centers)} for c in spec.conditions],
    )
    study = drafts.create(slug, spec)
    try:
        if sources:
            drafts.add_cases(study, sources, COMMAND_LINE, notify)
    except BaseException:
        study.delete()  # so that the same command works once the file is mended
        raise
    return study
