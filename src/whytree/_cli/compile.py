"""`whytree compile`: prepare every method ahead of its first use."""

from typing import Annotated

import typer

from whytree._cli.frame import command, say


@command
def compile(
    n_jobs: Annotated[int, typer.Option(metavar="N", help="The cores to use; -1 is all.")] = -1,
) -> None:
    """Compile every method now, as when building an image, so that no first call waits."""
    from whytree._api.compiling import compile_kernels

    compile_kernels(n_jobs=n_jobs)
    say("Every method is compiled.")
