"""What every command shares: groups of flags, messages on stderr, and how it ends on an error."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Annotated, Any, get_args, get_origin

import typer

from whytree._errors import WhytreeError


def say(message: str) -> None:
    """Tell the user something, apart from the results. It is plain text on one line."""
    from whytree import _words as words

    typer.echo(words.name(message), err=True)


def print_exactly(text: str) -> None:
    """Print what a program will read: as UTF-8, with every character. A terminal gets escapes."""
    from whytree import _words as words

    if not sys.stdout.isatty():
        # Text would lose its colour codes, and whatever the locale's encoding lacks.
        typer.echo(text.encode(errors="surrogatepass"))
        return
    harmless = "\n".join(map(words.name, text.split("\n")))
    typer.echo(harmless)
    if harmless != text:
        say("Unprintable characters are shown as escapes. For the exact text, add > FILE.")


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Prepare a function for Typer.

    A parameter whose type is a dataclass stands for its fields. One that is annotated with a list
    of parameters stands for those, and gets them as a dictionary.
    """
    groups: dict[str, tuple[Callable[..., Any], list[inspect.Parameter]]] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        kind = parameter.annotation
        if isinstance(kind, type) and is_dataclass(kind):
            groups[name] = kind, [*inspect.signature(kind).parameters.values()]
        elif get_origin(kind) is Annotated and isinstance(get_args(kind)[1], list):
            groups[name] = dict, get_args(kind)[1]
        flat += groups[name][1] if name in groups else [parameter]

    @functools.wraps(function)
    def run(**given: Any) -> None:
        for name, (gather, members) in groups.items():
            given[name] = gather(**{member.name: given.pop(member.name) for member in members})
        with _one_message_on_error(), _notice_of_compiling():
            function(**given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


@contextmanager
def _one_message_on_error() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, and Typer ends quietly
        raise
    except (WhytreeError, OSError) as error:
        named = isinstance(error, OSError) and error.filename is not None
        say(f"Error: {error.filename}: {error.strerror}." if named else f"Error: {error}")  # type: ignore[union-attr]
        raise typer.Exit(1) from error


def _notice_of_compiling() -> Any:
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                say("Compiling whytree's kernels. This takes a while, and they are kept for later.")

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Notice())
