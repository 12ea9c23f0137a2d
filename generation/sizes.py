"""Sizes in bytes: how they are written, and how much disk is free."""

import math
import shutil
from pathlib import Path


def size_text(size: float) -> str:
    if size < 1e9:
        return f"{math.ceil(size / 1e6)} MB"
    return f"{size / 1e9:,.1f} GB" if size < 1e10 else f"{size / 1e9:,.0f} GB"


def existing_parent(path: str | Path) -> Path:
    """The path itself or the nearest folder above it, which lies on the disk that the path will."""
    path = Path(path).absolute()
    return next(folder for folder in (path, *path.parents) if folder.exists())


def free_disk(path: str | Path) -> int:
    return shutil.disk_usage(existing_parent(path)).free
