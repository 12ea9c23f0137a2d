"""Concept centers: the corpus, its activations, the fit and the artifact."""

from typing import TYPE_CHECKING, Any

from generation.centers.artifact import Centers
from generation.centers.settings import FitSettings

if TYPE_CHECKING:
    from generation.centers.build import fit_centers

__all__ = ["Centers", "FitSettings", "fit_centers"]


def __getattr__(name: str) -> Any:
    """Fitting needs torch, so it is imported on first use. Reading centers and choosing a corpus do not."""
    if name != "fit_centers":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from generation.centers.build import fit_centers

    return fit_centers
