"""Where the installation keeps its state, and where its own files are."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

PACKAGE = Path(__file__).resolve().parent
# A wheel carries these two folders inside the package; a checkout has them beside it.
_ROOT = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
TEMPLATES = _ROOT / "templates"
FIXTURES = _ROOT / "fixtures"


def home() -> Path:
    return Path(os.environ.get("CLINSTUDY_HOME") or "~/.clinstudy").expanduser().resolve()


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
