"""The command line. Commands import what they use when they run, so that `--help` and small runs start quickly."""

import atexit
import gc
import io
import os
import sys

import typer

from turnout.cli.app import app as command
from turnout.cli.terminal import print_json, say
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, TurnoutError

ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def main() -> None:
    """Run the `turnout` command, and turn errors into messages and exit statuses."""
    _configure_garbage_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal's encoding has "✓"
    try:
        status = command(standalone_mode=False, prog_name="turnout")
    except TurnoutError as error:
        status = _report_error(error)
    except typer.TyperException as error:
        usage = getattr(error, "ctx", None)
        see = f"{usage.command_path if usage else 'turnout'} --help"
        status = _report_error(Refusal(ErrorCode.USAGE, f"{error.format_message()} See: {see}"))
    except (typer.Abort, KeyboardInterrupt):
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    sys.exit(status)


def _configure_garbage_collector() -> None:
    """Collect less often, and not on the way out. Only the command does this, since the process is its own.

    The model SDKs create over 100,000 objects that live to the end. Scanning them again and again takes a fifth of a
    first agent step, and stalls a server's pages for 100 ms at a time.
    """
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _report_error(error: TurnoutError) -> int:
    """Print the error, and return the exit status for it."""
    if "--json" in sys.argv or sys.argv[1:2] == ["call"]:
        print_json({"error": {"code": error.code, "message": error.message}})
    else:
        say(error.message, err=True)
    return 2 if isinstance(error, Refusal) else 1
