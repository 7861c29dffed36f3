"""The entry point: loads the command that was asked for, and reports its failure."""

import errno
import importlib
import os
import sys
from contextlib import nullcontext
from typing import Annotated, NoReturn

import typer

from gpusetup import __version__
from gpusetup.base import privilege
from gpusetup.base.activity import waiting
from gpusetup.base.errors import ELSEWHERE_HINT, BadInput, Failure, denied_to_root
from gpusetup.cli import output
from gpusetup.cli.overview import GroupedCommands

# Only the module of the given command is imported, which keeps start-up short.
MODULES = {
    "install": ("plan", "install"),
    "uninstall": ("uninstall",),
    "packages": ("add", "remove", "upgrade"),
    "undo": ("undo", "clean"),
    "purge": ("purge",),
    "catalogue": ("profiles", "lock"),
    "stacks": ("list", "use", "env"),
    "run": ("run",),
    "doctor": ("doctor",),
    "verify": ("verify",),
    "explain": ("explain",),
    "driver": ("driver",),
    "freeze": ("freeze",),
    "bundle": ("bundle",),
    "export": ("export",),
    "fleet": ("fleet",),
}
_AS_ROOT = "--as-root"
_BEFORE_SUDO = f"{privilege.VARIABLES_OF}="
_CTRL_C = 130  # what typer makes of it
_COMPLETING = "_GPUSETUP_COMPLETE"


def main() -> NoReturn:
    arguments = sys.argv[1:]
    before_sudo = (
        arguments.pop(0) if arguments[:1] and arguments[0].startswith(_BEFORE_SUDO) else ""
    )
    as_root = arguments[:1] == [_AS_ROOT] and bool(arguments.pop(0))
    typed = os.environ.get("COMP_WORDS", "").split()[1:-1] if _COMPLETING in os.environ else []
    as_json = "--json" in arguments and arguments[0] != "run"
    try:
        # These use the caller's files as given.
        if as_root or arguments[:1] not in (["explain"], ["fleet"]):
            _choose_user(before_sudo.removeprefix(_BEFORE_SUDO), as_root)
        # Imports take seconds on a busy machine. A shell that is completing has the line itself.
        with nullcontext() if _COMPLETING in os.environ else waiting("Starting"):
            app = build_app((arguments or typed)[:1])
        status = app(arguments, "gpusetup", standalone_mode=False)
        if status == _CTRL_C:
            raise KeyboardInterrupt
    except Failure as failure:
        fail(failure, as_json)
    except (KeyboardInterrupt, typer.Abort):
        fail(Failure("Interrupted.", "Run the command again to go on."), as_json)
    except typer.TyperException as usage:
        command = " ".join(["gpusetup", *(a for a in arguments[:1] if _module_of(a))])
        fail(BadInput(usage.format_message(), f"See `{command} --help`."), as_json)
    except Exception as error:
        fail(_unexpected(error), as_json)
    sys.exit(status or 0)


def build_app(first_argument: list[str]) -> typer.Typer:
    app = typer.Typer(
        help="Takes a Linux machine to a working GPU deep-learning stack, and back.",
        epilog="`gpusetup COMMAND --help` has each command's options.",
        cls=GroupedCommands,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(invoke_without_command=True)(_top_level)
    wanted = [module for word in first_argument if (module := _module_of(word))]
    for module in [] if first_argument == ["--version"] else wanted or MODULES:
        app.add_typer(importlib.import_module(f"gpusetup.cli.{module}").app)
    return app


def fail(failure: Failure, as_json: bool) -> NoReturn:
    from gpusetup.cli.wrapping import fitted, terminal_width

    if as_json:
        output.print_json({"error": failure.message, "hint": failure.hint})
    # The rest may be a program's output, and the hint a command to copy, so those are not wrapped.
    first, newline, rest = failure.message.partition("\n")
    first = fitted(f"error: {first}", terminal_width(on_stderr=True)).removeprefix("error:")
    typer.echo(f"{output.bold('error:', 'red')}{first}{newline}{output.printable(rest)}", err=True)
    if failure.hint:
        typer.echo(f"{output.bold('hint:', 'cyan')} {output.printable(failure.hint)}", err=True)
    sys.exit(failure.status)


def _choose_user(process_before_sudo: str, as_root: bool) -> None:
    privilege.become_invoking_user()
    privilege.before_acting_as_root.append(_keep_network_settings)
    if process_before_sudo:
        from gpusetup.base import sudo

        sudo.take_variables_of(process_before_sudo)
    if as_root:
        privilege.become_root(_AS_ROOT)
        os.environ.pop("SUDO_UID", None)


def _keep_network_settings() -> None:
    from gpusetup.fetch.client_variables import keep_for_root

    keep_for_root()


def _top_level(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    as_root: Annotated[  # `main` has acted on it already
        bool,
        typer.Option(_AS_ROOT, help="Become root through sudo, and act for root."),
    ] = False,
) -> None:
    if version:
        output.finish(False, {}, f"gpusetup {__version__}")
    if context.invoked_subcommand is None:
        output.finish(False, {}, context.get_help(), BadInput.status)


def _module_of(command: str) -> str | None:
    return next((module for module, commands in MODULES.items() if command in commands), None)


def _unexpected(error: Exception) -> Failure:
    import traceback

    from gpusetup.base import log

    logged = log.write("".join(traceback.format_exception(error)))
    where = f"The details are in {log.path()}." if logged else ""
    if denied := denied_to_root(error):
        return denied
    if not isinstance(error, OSError):
        return Failure(f"gpusetup has a bug: {type(error).__name__}: {error}", where)
    message = f"{error.strerror}: {error.filename}" if error.filename else str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f"{ELSEWHERE_HINT} {where}"
    return Failure(message, where.strip())
