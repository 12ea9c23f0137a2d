"""A model that is named through the web is a Hugging Face id, and never a folder on the server."""

import os.path
import re

from analysis.errors import InputError
from analysis.spec import Spec
from clinstudy.models import CenterSet


def check_model(name: str) -> str:
    """A folder is allowed only where the operator has already fitted centers to it, at the command line."""
    on_hub = re.fullmatch(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", name, re.ASCII)
    if (not on_hub or os.path.exists(name)) and not CenterSet.objects.filter(model=name).exists():
        raise InputError(
            f"{name[:100]!r} is not a Hugging Face model id, such as HuggingFaceTB/SmolLM2-135M-Instruct."
            " A folder on the server can be named only at the command line."
        )
    return name


def check_models(spec: Spec, before: Spec | None = None) -> None:
    """Checks the models that `spec` names and `before` did not."""
    for name in sorted(_models(spec) - _models(before or Spec())):
        check_model(name)


def _models(spec: Spec) -> set[str]:
    return {spec.model.id, *(condition.model for condition in spec.conditions)} - {""}
