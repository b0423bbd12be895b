"""The release's number. Pickles carry it, and any other release refuses them.

A pickle names this module and its two functions before all else, so they must never move.
"""

from typing import Any

from whytree._errors import InputError

__version__ = "0.2.0"


class SameRelease:
    """Base of what users pickle."""

    def __reduce__(self) -> tuple[Any, ...]:
        state: Any = self.__getstate__() or {}
        return blank, (_STAMP, type(self)), {**state, "_release": __version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_release(state.pop("_release", None))  # 0.1.0 wrote no stamp
        vars(self).update(state)


class _Stamp:
    """Checks the release as it is loaded, before any class that may have moved is looked up."""

    def __reduce__(self) -> tuple[Any, ...]:
        return check_release, (__version__,)


_STAMP = _Stamp()


def blank(stamp: object, kind: type) -> object:
    """Return the object that a pickle goes on to fill."""
    return object.__new__(kind)


def check_release(release: str | None) -> None:
    """Refuse a pickle of another release, whose fixes and checks may differ from ours."""
    if release != __version__:
        writer = "an earlier release of whytree" if release is None else f"whytree {release}"
        raise InputError(
            f"This pickle was written by {writer}, and this is whytree {__version__}. "
            "Make a new Explainer from the model. To keep a result or a ConceptTree, load it "
            "with the release that wrote it, and store its to_dict()."
        )
