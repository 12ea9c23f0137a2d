"""Where the installation keeps its state, and where its own files are."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries these two folders inside the package; a checkout has them beside it.
_ROOT = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
TEMPLATES = _ROOT / "templates"
FIXTURES = _ROOT / "fixtures"


def home() -> Path:
    return Path(os.environ.get("CLINSTUDY_HOME") or "~/.clinstudy").expanduser().resolve()


def make_private(database: Path | None) -> None:
    """Closes what the home holds to other users. A home that was there before keeps its own mode, as it may be shared.

    SQLite gives its log the mode of the database, so that file is made here, before SQLite would make it readable.
    """
    with suppress(OSError):
        (home() / "cache").mkdir(mode=0o700)
    private = [home() / name for name in ("cache", "broker", "broker-control", "files", "secret_key")]
    if database:
        with suppress(OSError):
            database.touch(mode=0o600, exist_ok=False)
        private += [Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm")]
    for path in private:
        with suppress(OSError):  # it is absent, or another user's
            if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                path.chmod(mode & 0o700)


def secret_key() -> str:
    """Made on first use. It is linked into place whole, because several processes may start at once."""
    path = home() / "secret_key"
    if not path.exists():
        with NamedTemporaryFile("w", dir=home()) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()


def served_at() -> Path:
    """Holds the address that `serve` last listened on, for links that other commands print."""
    return home() / "address"
