"""The official HealthBench files, fetched once by name and checked against their SHA-256."""

import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from analysis.errors import InputError
from analysis.tables import LIMITS
from clinstudy.core.paths import home

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class OfficialFile:
    url: str
    sha256: str


_OPENAI = "https://openaipublic.blob.core.windows.net/simple-evals/healthbench/"
_PROFESSIONAL = "https://huggingface.co/datasets/openai/healthbench-professional/resolve/main/"
OFFICIAL = {
    "healthbench": OfficialFile(
        _OPENAI + "2025-05-07-06-14-12_oss_eval.jsonl",
        "e99dd3c6372c10d6fcc5e385c5fae69d0dd40392dae56836ef9493ae324ecd2f",
    ),
    "healthbench-consensus": OfficialFile(
        _OPENAI + "consensus_2025-05-09-20-00-46.jsonl",
        "fabe37553327238928b05357d8b309737b5d426d6dee432a3376da618d0969d6",
    ),
    "healthbench-hard": OfficialFile(
        _OPENAI + "hard_2025-05-08-21-00-10.jsonl",
        "b0320430e5cd974e746585594c1dd10b5a3fc2aff9c72b26106c2c4a069d74e9",
    ),
    "healthbench-professional": OfficialFile(
        _PROFESSIONAL + "healthbench_professional_eval.jsonl",
        "d44b08e6e952e04c945e2c406f02533d9e7a989a84e35820ee7efdff20c9e4e2",
    ),
}


def download(name: str, progress: Progress | None = None) -> Path:
    """The path of an official file in the clinstudy home. Only a whole, checked file ever gets that path."""
    official = OFFICIAL[name]
    target = home() / "healthbench" / official.url.rpartition("/")[2]
    if target.is_file() and _sha256(target) == official.sha256:
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        partial = Path(folder, target.name)
        _fetch(name, partial, progress)
        if _sha256(partial) != official.sha256:
            raise _failed(name, "its SHA-256 is not the expected one")
        return partial.replace(target)


def _fetch(name: str, path: Path, progress: Progress | None) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(OFFICIAL[name].url, timeout=30) as response, path.open("wb") as file:
            total = response.length or 0
            while chunk := response.read(1 << 20):
                file.write(chunk)
                if file.tell() > LIMITS.unpacked_bytes:
                    raise _failed(name, "it is far larger than expected")
                if progress:
                    progress(f"Downloading {name} (kB)", file.tell() // 1000, max(total, file.tell()) // 1000)
    except (OSError, HTTPException) as error:
        raise _failed(name, str(getattr(error, "reason", error))) from None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _failed(name: str, cause: str) -> InputError:
    return InputError(
        f"Could not download {name}: {cause}. Get {OFFICIAL[name].url} yourself, and give its path instead."
    )
