"""The name under which the rating views import the renderer."""

from clinstudy.markup.markdown import render

__all__ = ["render"]
