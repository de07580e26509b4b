"""Arguments and options that several commands take."""

import codecs
import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from hingeline.io import options


def option(panel: str | None, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **settings)


def _one_character(text: str | None) -> str | None:
    text = {"tab": "\t", "\\t": "\t"}.get(text or "", text)
    if text and not (len(text) == 1 and text.isascii() and text not in "\r\n"):
        raise typer.BadParameter("it must be one ASCII character, or 'tab'.")
    return text


def _known_encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise typer.BadParameter(f"there is no text encoding named {name!r}.") from None
    return "utf-8-sig" if name and codecs.lookup(name).name == "utf-8" else name


DATA_HELP = "Tables, LIBSVM or .npz (see --format): files, folders, glob patterns, or - for standard input."
_FILES = "Reading files (found out unless given)"

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that train wrote.")]
Data = Annotated[list[Path], typer.Argument(metavar="DATA", help=DATA_HELP)]
Json = Annotated[bool, option(None, "Print the result as one JSON object.", "--json")]
Target = Annotated[
    list[str] | None, option(None, "The column of labels, if not named as in training.", metavar="COLUMN")
]
Threshold = Annotated[
    float | None, option(None, "The score to exceed, if not the model's threshold.", metavar="VALUE")
]


def _reading(
    format: Annotated[
        options.Format | None, option(_FILES, ", ".join(get_args(options.Format)) + ".", metavar="NAME")
    ] = None,
    encoding: Annotated[
        str | None, option(_FILES, "Such as cp1250 or shift_jis.", metavar="NAME", callback=_known_encoding)
    ] = None,
    separator: Annotated[
        str | None,
        option(_FILES, "What stands between cells, or 'tab'.", metavar="CHAR", callback=_one_character),
    ] = None,
    quote: Annotated[
        str, option(_FILES, "What encloses a cell; '' for nothing.", metavar="CHAR", callback=_one_character)
    ] = '"',
    header_line: Annotated[
        int | None,
        option(_FILES, "The line of column names; 0 names the columns 1, 2...", metavar="N", min=0),
    ] = None,
    sheet: Annotated[str | None, option(_FILES, "The sheet of a workbook.", metavar="NAME")] = None,
    tag_separator: Annotated[
        str | None, option(_FILES, "What stands between several labels in one cell.", metavar="TEXT")
    ] = None,
    index_base: Annotated[
        int | None, option(_FILES, "LIBSVM's first index.", metavar="N", min=0, max=1)
    ] = None,
    decimal: Annotated[
        options.DecimalMark | None, option(_FILES, "The decimal mark: . or ,", metavar="MARK")
    ] = None,
    date_order: Annotated[
        options.DateOrder | None, option(_FILES, "dmy, mdy or ymd, for dates like 01/02/03.", metavar="ORDER")
    ] = None,
    missing: Annotated[
        list[str] | None,
        option(_FILES, "A cell that means 'no value', or COLUMN=TEXT. Can be repeated.", metavar="TEXT"),
    ] = None,
) -> None:
    """Only a signature: the options of every command that reads data."""


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the reading options in place of the command's `**reading`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = inspect.signature(_reading).parameters.values()
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ |= _reading.__annotations__
    return command


def gathered(kind: Any, given: dict[str, Any]) -> Any:
    """The options among a command's arguments."""
    values = {field.name: given[field.name] for field in fields(kind) if given.get(field.name) is not None}
    return kind(
        **{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
    )
