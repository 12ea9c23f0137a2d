from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password

from clinstudy.models import Member


class PlainForm(forms.Form):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["label_suffix"] = ""
        super().__init__(*arguments, **options)


def password_field(label: str, autocomplete: str = "new-password", **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, **options)


class NewPasswordForm(PlainForm):
    password = password_field("New password", help_text="At least 10 characters.", validators=[validate_password])
    again = password_field("New password, again")

    def clean(self) -> None:
        if not self.errors and self.cleaned_data["password"] != self.cleaned_data["again"]:
            self.add_error("again", "The two passwords differ.")


class CredentialsForm(NewPasswordForm):
    field_order = ["email", "current"]
    email = forms.EmailField(label="Email", widget=forms.EmailInput({"autocomplete": "username"}))
    current = password_field("Current password", "current-password")

    def __init__(self, *arguments: Any, ask_current: bool, has_password: bool, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if not ask_current:
            del self.fields["current"]
        if has_password:
            self.fields["password"].required = self.fields["again"].required = False
            self.fields["password"].help_text += " Leave it empty to keep your password."


class InviteForm(PlainForm):
    email = forms.EmailField(label="Their email", widget=forms.EmailInput({"autocomplete": "off"}))


class MemberForm(InviteForm):
    role = forms.ChoiceField(choices=Member.Role.choices, initial=Member.Role.RESEARCHER)
