"""Parts of a rater's page that are the same from case to case. Drawing them would be much of a page's time."""

from collections.abc import Callable, Hashable

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

MAX_KEPT = 1000

_kept: dict[Hashable, SafeString] = {}


def drawn_once(key: Hashable, draw: Callable[[], str]) -> SafeString:
    """`key` must hold all that the fragment depends on. Fragments are shared, so none may hold a rater's answer."""
    if len(_kept) > MAX_KEPT:
        _kept.clear()
    return _kept.get(key) or _kept.setdefault(key, SafeString(draw()))


def head(widgets: tuple[str, ...] = ()) -> SafeString:
    """The styles and scripts of a page with these widgets."""
    return drawn_once(("head", widgets), lambda: render_to_string("rating/head.html", {"widgets": widgets}))
