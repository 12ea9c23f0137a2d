"""`clinstudy account`: whoever has the shell decides who gets in. Each link or token is printed last."""

from argparse import ArgumentParser, Namespace

from django.contrib.auth.models import User

from analysis.errors import InputError
from clinstudy.access import accounts, invitations, tokens
from clinstudy.core import audit
from clinstudy.core.states import find
from clinstudy.models import Member


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, function: object, summary: str, *, optional: bool = False) -> ArgumentParser:
        sub = actions.add_parser(name, help=summary, description=summary)
        sub.set_defaults(action=function)
        if optional:
            sub.add_argument("email", nargs="?", help="the first admin's account if left out")
        else:
            sub.add_argument("email")
        return sub

    sub = action("invite", invite, "Invite someone to create studies, or to join one")
    sub.add_argument("--study", metavar="SLUG")
    sub.add_argument("--role", choices=Member.Role.values, help="in that study (default: admin)")
    sub.add_argument("--send", action="store_true", help="also email the link")
    action("link", link, "Print a link that signs in once, as for a forgotten password", optional=True)
    sub = action("token", token, "Print a new API token", optional=True)
    sub.add_argument("--name", default="Made by command")
    action("reset-two-factor", reset_two_factor, "Turn two-factor off for someone who has lost their codes")
    action("disable", disable, "Shut an account out of the site and the API")
    action("enable", enable, "Let a disabled account back in")


def run(args: Namespace) -> None:
    args.action(args)


def _account(email: str | None, *, even_disabled: bool = False) -> User:
    user = accounts.first_admin() if email is None else accounts.account_of(accounts.clean_email(email))
    if user is None:
        raise InputError(f"No account has the address {email}. Invite it with: clinstudy account invite {email}")
    if not (user.is_active or even_disabled):
        raise InputError(f"That account is disabled. Let it back in with: clinstudy account enable {user.email}")
    return user


def invite(args: Namespace) -> None:
    if args.role and not args.study:
        raise InputError("A role belongs to a study. Name it with --study.")
    study = find(args.study) if args.study else None
    # Gives any study without members to the first admin, before the invited person can join it.
    accounts.first_admin()
    role = (args.role or Member.Role.ADMIN) if study else ""
    invited = invitations.invite(args.email, audit.COMMAND_LINE, study, role, send=args.send)
    if args.send:
        print("The link was emailed." if invited.emailed else "The link could NOT be emailed. Pass it on yourself.")
    print(f"An invitation for {invited.email}. It works once, within {invitations.DAYS} days:\n{invited.link}")


def link(args: Namespace) -> None:
    print(f"This link works once, within {accounts.LINK_HOURS} hours:\n{accounts.sign_in_link(_account(args.email))}")


def token(args: Namespace) -> None:
    print(tokens.issue(_account(args.email), args.name))


def reset_two_factor(args: Namespace) -> None:
    user = _account(args.email)
    accounts.remove_two_factor(user)
    print(f"Two-factor is off for {user.email}.")


def disable(args: Namespace) -> None:
    accounts.set_enabled(_account(args.email, even_disabled=True), False)
    print(f"{args.email} can no longer sign in or use the API.")


def enable(args: Namespace) -> None:
    accounts.set_enabled(_account(args.email, even_disabled=True), True)
    print(f"{args.email} can sign in again.")
