"""What commands share: groups of flags, messages, printing a result, and ending on an error."""

import functools
import inspect
import io
import json
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from whytree import _words as words
from whytree._cli.flags import flag, flag_name, parameter
from whytree._errors import WhytreeError
from whytree._files import destination, write_whole

OUTPUT = "Output"  # a heading of the help page

# An option with its value, as the library's messages write it: by="concept", between=(100, 200).
_KEYWORD = re.compile(r'(?<= )(\w+)=(?:True|"(\w+)"|\((\w+), (\w+)\))')


def say(message: str) -> None:
    """Tell the user something, apart from the results. It is plain text on one line."""
    typer.echo(words.name(message), err=True)


def print_exactly(text: str) -> None:
    """Print what a program will read: as UTF-8, with every character. A terminal gets escapes."""
    if not sys.stdout.isatty():
        # Text would lose its colour codes, and whatever the locale's encoding lacks.
        typer.echo(text.encode(errors="surrogatepass"))
        return
    harmless = "\n".join(map(words.name, text.split("\n")))
    typer.echo(harmless)
    if harmless != text:
        say("Unprintable characters are shown as escapes. For the exact text, add > FILE.")


@dataclass(frozen=True)
class Printing:
    """How a command gives its one result: as text or JSON, and perhaps as a picture too."""

    plot: Path | None
    as_json: bool

    def __post_init__(self) -> None:
        # Refuse a picture that could not be written, before the long work starts.
        if self.plot is not None:
            destination(self.plot, (".png", ".svg", ".pdf"))

    @staticmethod
    def flags(noun: str, json_help: str) -> list[inspect.Parameter]:
        """Return `--plot` and `--json`, for a result that is called `noun`."""
        plot = flag(OUTPUT, f"Draw {noun} into a .png, .svg or .pdf file.", "FILE")
        as_json = flag(OUTPUT, json_help, None, "--json")
        return [parameter("plot", Path | None, plot), parameter("as_json", bool, as_json, False)]

    def show(self, result: Any, noun: str, text: str | None = None) -> None:
        """Draw the result and print it. `text` stands in for its own sentences."""
        if self.as_json:
            text = json.dumps(result.to_dict(), indent=2)
        self.draw(result, noun)
        typer.echo(str(result) if text is None else text)

    def draw(self, result: Any, noun: str) -> None:
        """Write the result's picture whole, if one is wanted."""
        if self.plot is None:
            return
        from matplotlib import pyplot

        # A command opens no window, and must work where there is no screen.
        pyplot.switch_backend("agg")
        figure = result.plot().figure
        picture = io.BytesIO()
        figure.savefig(picture, format=self.plot.suffix[1:].lower(), dpi=150)
        pyplot.close(figure)
        write_whole(self.plot, picture.getvalue())
        say(f"Drew {noun} in {self.plot}.")


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Prepare a function for Typer.

    A parameter whose type is a dataclass stands for its fields. One that is annotated with a list
    of parameters stands for those, and its type is called with their values.
    """
    groups: dict[str, tuple[Callable[..., Any], list[inspect.Parameter]]] = {}
    flat: list[inspect.Parameter] = []
    for name, declared in inspect.signature(function).parameters.items():
        kind = declared.annotation
        if isinstance(kind, type) and is_dataclass(kind):
            groups[name] = kind, [*inspect.signature(kind).parameters.values()]
        elif get_origin(kind) is Annotated and isinstance(get_args(kind)[1], list):
            groups[name] = get_args(kind)
        flat += groups[name][1] if name in groups else [declared]

    @functools.wraps(function)
    def run(**given: Any) -> None:
        with _one_message_on_error([*given]), _notices():
            for name, (gather, members) in groups.items():
                given[name] = gather(**{member.name: given.pop(member.name) for member in members})
            function(**given)

    flat = [one.replace(kind=one.KEYWORD_ONLY) for one in flat]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run


@contextmanager
def _one_message_on_error(options: Collection[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, and Typer ends quietly
        raise
    except (WhytreeError, OSError) as error:
        if isinstance(error, OSError) and error.filename is not None:
            say(f"Error: {error.filename}: {error.strerror}.")
        else:
            say(_with_flags(f"Error: {error}", options))
        raise typer.Exit(1) from error


def _with_flags(message: str, options: Collection[str]) -> str:
    """Write the options that a message names as they are typed on the command line."""

    def typed(found: re.Match[str]) -> str:
        name, *parts = found.groups()
        if name not in options:
            return found[0]
        value = ",".join(filter(None, parts))
        return f"{flag_name(name)} {value}".rstrip()

    return _KEYWORD.sub(typed, message)


@contextmanager
def _notices() -> Iterator[None]:
    """Say once that kernels compile, and each warning, without the line of Python behind it."""
    from numba.core import event

    from whytree._tables.tables import Note

    say_once = functools.cache(say)

    def show(message: Warning | str, *_: object) -> None:
        text = " ".join(str(message).split())
        say_once(str(message) if isinstance(message, Note) else f"Warning: {text}")

    class Compiling(event.Listener):
        def on_start(self, _: object) -> None:
            say_once("Compiling whytree's kernels. This takes a while; they are kept for later.")

        on_end = on_start

    with (
        warnings.catch_warnings(action="always", category=Note),
        event.install_listener("numba:compile", Compiling()),
    ):
        warnings.showwarning = show  # type: ignore[assignment]
        yield
