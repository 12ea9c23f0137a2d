"""Loads templates without their indentation, so that laying one out for people does not make its page larger."""

import re

from django.template import Origin
from django.template.loaders import filesystem

LINE_BREAK = re.compile(
    r"""
    (?P<preformatted> <(?P<tag>pre|textarea)\b .*? </(?P=tag)> )
    | \s* \n \s* (?P<tag_end>>)?
    """,
    re.DOTALL | re.VERBOSE,
)


def join_lines(source: str) -> str:
    """Turns each line break, with its indentation, into the one space that a browser would show for it."""
    return LINE_BREAK.sub(lambda match: match["preformatted"] or match["tag_end"] or " ", source)


class Loader(filesystem.Loader):
    def get_contents(self, origin: Origin) -> str:
        source = super().get_contents(origin)
        return join_lines(source) if origin.name.endswith(".html") else source
