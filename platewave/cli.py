"""The command line. Each command is a thin call of a public function."""

import atexit
import gc
import logging
import sys

import typer

from platewave.commands import (
    generating,
    importing,
    layouts,
    learning,
    measuring,
    papers,
    rigs,
    taps,
    waves,
)

app = typer.Typer(
    help="Lamb-wave and tap testing of plates.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts twice as fast
    pretty_exceptions_enable=False,
)
for commands in (waves, taps, layouts, generating, rigs, importing, learning, measuring, papers):
    app.add_typer(commands.app)


def main() -> None:
    """Runs a command. A user's mistake gives one message and exit status 2."""
    log = logging.getLogger("platewave")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="platewave")
    except (ValueError, OSError) as error:
        from platecore import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def start() -> None:
    """The program's entry: `main`, in a process set up to start and end quickly."""
    # Collecting the libraries' many objects, while they load and at exit, costs half a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()
