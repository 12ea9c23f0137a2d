"""A question's controls as HTML, with the rater's answer in them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from clinstudy.rating import plain_form
from clinstudy.rating.fragments import drawn_once
from clinstudy.rating.shown_types import Field
from clinstudy.rating.steps import WAY_OUT_KEYS

DOCKED_WIDGETS = ("options", "ranking")  # alone on a screen, these fit at its foot


@dataclass
class Drawn:
    field: Field
    value: str = ""
    revision: int = 0
    unsaved: Sequence[str] | None = None  # what a refused form held
    docked: bool = False

    @property
    def widget(self) -> str:
        """On a sheet a button for each option would send the form, so they become choices to tick."""
        return "choices" if self.field["widget"] == "options" and not self.docked else self.field["widget"]

    @property
    def is_open(self) -> bool:
        return self.field["required"] and self.field["applies"] and not self.value

    @cached_property
    def html(self) -> SafeString:
        if self.revision or self.unsaved is not None or self.field["criterion"]:
            return self._render()
        return drawn_once(repr((self.field, self.docked)), self._render)

    def _render(self) -> SafeString:
        field = self.field
        stored = plain_form.controls_for(field, self.value)
        held = stored if self.unsaved is None else plain_form.entered(field, self.unsaved)
        options = [
            option._asdict() | {"key": option.keys[:1], "picked": option.value in held.picked}
            for option in field["options"]
        ]
        filled = {
            **field,
            "name": plain_form.name_of(field),
            "template": f"rating/widgets/{self.widget}.html",
            "value": self.value,
            "revision": self.revision,
            "digest": plain_form.digest("\n".join([*stored.picked, stored.typed])),
            "typed": held.typed,
            "unsaved": self.unsaved is not None,
            "options": [option for option in options if option["value"] not in WAY_OUT_KEYS],
            "ways_out": [option for option in options if option["value"] in WAY_OUT_KEYS],
            "show_if": field["show_if"] and json.dumps(field["show_if"]),
            "docked": self.docked,
        }
        template = "rating/question.html" if field["place"] == "step" else str(filled["template"])
        return SafeString(render_to_string(template, {"field": filled}))
