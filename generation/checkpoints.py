"""Find a model's files and identify them, without loading the model or torch."""

import hashlib
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.constants import HF_ASSETS_CACHE, HF_HUB_CACHE
from huggingface_hub.utils import tqdm

from analysis.errors import InputError
from generation.sizes import free_disk, size_text

log = logging.getLogger(__name__)

MODEL_FILES = ["*.json", "*.jinja", "*.model", "*.txt", "*.safetensors"]
NOT_IDENTITY = {"_name_or_path", "transformers_version", "dtype", "torch_dtype", "use_cache"}
REMEMBER_ABOVE_BYTES = 32 << 20


class _PatientBar(tqdm):
    """Shows nothing for a model that is already here."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"delay": 2})


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def checkpoint_folder(id_or_folder: str | Path) -> Path:
    """The folder itself, or a Hugging Face model's, downloaded if need be."""
    folder = Path(id_or_folder).expanduser()
    if not folder.is_dir():
        try:
            folder = _download(str(id_or_folder))
        except InputError:
            raise
        except Exception as error:  # The hub client passes on its HTTP library's errors as well as its own.
            raise InputError(
                f"The model {id_or_folder} is not a folder, and Hugging Face did not serve it: check the spelling, "
                f"the connection and, for a gated model, HF_TOKEN ({first_line(error)})"
            ) from error
    if not ((folder / "config.json").is_file() and any(folder.glob("*.safetensors"))):
        raise InputError(f"The model {id_or_folder} needs a config.json and weights in .safetensors files.")
    return folder


def _download(model_id: str) -> Path:
    wanted: dict[str, Any] = {"allow_patterns": MODEL_FILES, "ignore_patterns": "*/*", "tqdm_class": _PatientBar}
    config = try_to_load_from_cache(model_id, "config.json")
    if not (isinstance(config, str) and any(Path(config).parent.glob("*.safetensors"))):
        files = snapshot_download(model_id, dry_run=True, **wanted)
        needed, free = sum(file.file_size for file in files if file.will_download), free_disk(HF_HUB_CACHE)
        if needed > free:
            raise InputError(
                f"{model_id} is a download of {size_text(needed)}, and {size_text(free)} is free in {HF_HUB_CACHE}. "
                "Free some space, or set HF_HOME to a folder on a larger disk."
            )
        log.info("%s is a download of %s.", model_id, size_text(needed))
    return Path(snapshot_download(model_id, **wanted))


def fingerprint(folder: Path) -> str:
    """SHA-256 over the weight files and the config, so no host, device or loading dtype changes it."""
    with ThreadPoolExecutor(8) as pool:
        weights = sorted(pool.map(_file_hash, folder.glob("*.safetensors")))
    config = json.loads((folder / "config.json").read_bytes(), object_hook=_identity_only)
    return hashlib.sha256(json.dumps({"config": config, "weights": weights}, sort_keys=True).encode()).hexdigest()


def _identity_only(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in NOT_IDENTITY}


def _file_hash(file: Path) -> str:
    """Hashing 50 GB takes minutes, so a large file's hash is remembered until the file changes."""
    stat = file.stat()
    version = f"{file.resolve()} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    memo = Path(HF_ASSETS_CACHE, "clinstudy", "hashes", hashlib.sha256(version.encode()).hexdigest())
    with suppress(OSError):
        if len(remembered := memo.read_text()) == 64:
            return remembered
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if stat.st_size > REMEMBER_ABOVE_BYTES:
        with suppress(OSError):  # A read-only cache only costs time.
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(digest)
    return digest
