"""The `clinstudy` program. It imports only the command asked for, so that each starts quickly."""

import argparse
import os
import sys
from importlib import import_module
from typing import NamedTuple

from analysis.errors import InputError
from clinstudy.commands.terminal import PrintableStream


class Command(NamedTuple):
    summary: str
    needs_database: bool = True


COMMANDS = {
    "demo": Command("Run a whole study, from cases to rating"),
    "serve": Command("Start the web server with its workers"),
    "worker": Command("Start a worker alone"),
    "cohort": Command("Show which cases a chapter keeps and drops, and why", needs_database=False),
    "centers": Command("Fit concept centers from labelled notes", needs_database=False),
    "study": Command("Create, fill, seal, unseal and export a study"),
    "workbook": Command("Export a rater's Excel workbook, or import a returned one"),
    "analyze": Command("Compute every statistic for a judgments table", needs_database=False),
    "power": Command("Plan the cases and raters that a study needs", needs_database=False),
    "verify": Command("Recheck a study's bundle", needs_database=False),
    "lab": Command("Run the concept experiments on a model", needs_database=False),
    "probe": Command("Build and list behaviour probes"),
    "account": Command("Invite an admin, or print a sign-in link or an API token"),
    "doctor": Command("Check the database, broker, storage, workers, mail and GPU", needs_database=False),
    "backup": Command("Write the whole installation to one file"),
    "restore": Command("Fill an empty installation from a backup"),
}
MODEL_PACKAGES = {"torch", "transformers", "sae_lens", "accelerate"}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "clinstudy.settings")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    if sys.argv[1:] and sys.argv[1] in COMMANDS:  # Django's own commands write colours
        sys.stdout, sys.stderr = PrintableStream(sys.stdout), PrintableStream(sys.stderr)
    try:
        dispatch(sys.argv[1:])
    except InputError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:
        sys.exit(141)
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error.strerror or error}"
        )
    except ModuleNotFoundError as error:
        if error.name not in MODEL_PACKAGES:
            raise
        sys.exit('error: This needs a model. Install the models extra: pip install ".[models]" in the checkout.')
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not _is_outage(error):
            raise
        cause = str(error).partition("\n")[0]
        sys.exit(f"error: The database is full, damaged or unreachable ({cause}). Run `clinstudy doctor`.")


def _is_outage(error: Exception) -> bool:
    from django.db import DatabaseError, InterfaceError, OperationalError

    return isinstance(error, OperationalError | InterfaceError) or type(error) is DatabaseError


def dispatch(argv: list[str]) -> None:
    name = argv[0] if argv else "--help"
    if name == "--version":
        from importlib.metadata import version

        print(version("clinstudy"))
    elif name in ("-h", "--help"):
        print("usage: clinstudy COMMAND [--help]\n")
        print(*(f"  {key:<10}{command.summary}" for key, command in COMMANDS.items()), sep="\n")
        print("\nDjango's commands, such as `check --deploy` and `migrate`, work too.")
    elif name in COMMANDS:
        run(name, argv[1:])
    else:
        from django.core.management import execute_from_command_line

        execute_from_command_line(["clinstudy", *argv])


def run(name: str, argv: list[str]) -> None:
    if COMMANDS[name].needs_database:
        from clinstudy.core.startup import start

        start()
    module = import_module(f"clinstudy.commands.{name}")
    parser = argparse.ArgumentParser(prog=f"clinstudy {name}", description=COMMANDS[name].summary)
    module.add_arguments(parser)
    module.run(parser.parse_args(argv))
