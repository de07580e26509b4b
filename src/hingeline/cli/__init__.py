"""The `hingeline` command. NumPy and the rest are imported only when a command runs, so --help is quick."""

import atexit
import gc
import signal
import sys
from typing import Any

import typer
from typer.core import TyperCommand

from hingeline import __version__
from hingeline.cli.compile import compile_kernels, noting_compiles
from hingeline.cli.evaluate import evaluate
from hingeline.cli.guards import plain_errors
from hingeline.cli.predict import predict
from hingeline.cli.publish import export, report
from hingeline.cli.train import train


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Keep the options' groups, which Typer shows only through Rich."""
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                title = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
                sections.setdefault(title, []).append(record)
        for title in sorted(sections, key=lambda title: title not in ("Arguments", "Options")):
            with formatter.section(title):
                formatter.write_dl(sections[title])


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time that --help takes
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda token: token.replace("_", "-"),  # --multi_class, as in Python
    },
)
for command in (train, predict, evaluate, report, export):
    app.command(cls=_Command, no_args_is_help=True)(plain_errors(command))
app.command("compile", cls=_Command)(plain_errors(compile_kernels))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hingeline {__version__}")
        raise typer.Exit


@app.callback()
def _hingeline(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version and exit."
    ),
) -> None:
    """Train linear support vector machines on data files, to a certified optimum.

    Start with: hingeline train data.csv --target COLUMN -o my.model
    """


def main() -> None:
    # Imports make a million objects and no garbage, and the last collection frees what exit frees anyway.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    with noting_compiles():
        app(prog_name="hingeline")
