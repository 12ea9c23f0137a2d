"""The concept lab: the source paper's experiments, on any model. docs/lab.md describes each."""

from typing import TYPE_CHECKING, Any

from generation.lab.catalog import EXPERIMENTS, QUICK, LabSettings, Result

if TYPE_CHECKING:
    from generation.lab.run import run_lab

__all__ = ["EXPERIMENTS", "QUICK", "LabSettings", "Result", "run_lab"]


def __getattr__(name: str) -> Any:
    """Running needs torch, so it is imported on first use. The console lists the experiments without it."""
    if name != "run_lab":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from generation.lab.run import run_lab

    return run_lab
