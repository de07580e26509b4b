"""The `hingeline` command. NumPy and the rest are imported only when a command runs, so --help is quick."""

import signal
import sys

import typer

from hingeline import __version__
from hingeline.cli.evaluate import evaluate
from hingeline.cli.guards import plain_errors
from hingeline.cli.predict import predict
from hingeline.cli.publish import export, report
from hingeline.cli.train import train

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda token: token.replace("_", "-"),  # --multi_class, as in Python
    },
)
for command in (train, predict, evaluate, report, export):
    app.command(no_args_is_help=True)(plain_errors(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hingeline {__version__}")
        raise typer.Exit


@app.callback()
def _hingeline(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version and exit.", metavar=" "
    ),
) -> None:
    """Train linear support vector machines on data files, to a certified optimum.

    Start with: hingeline train data.csv --target COLUMN -o my.model
    """


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="hingeline")
