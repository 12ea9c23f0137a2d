"""Where the installation keeps its state, and where its own files are."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries these two folders inside the package; a checkout has them beside it.
_ROOT = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
TEMPLATES = _ROOT / "templates"
FIXTURES = _ROOT / "fixtures"


def home() -> Path:
    return Path(os.environ.get("CLINSTUDY_HOME") or "~/.clinstudy").expanduser().resolve()
