"""Describe the model and the background that a policy is checked on."""

import hashlib

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.tables import plain
from whytree._methods.checks.checklist import Record
from whytree._models.context import Context
from whytree._models.ensemble import Ensemble
from whytree._release import __version__

_DIGITS = 16  # of a digest, in hexadecimal


def record_of(context: Context) -> Record:
    """Return what the results of a policy say of this explainer."""
    ensemble = context.ensemble
    kind = type(ensemble.estimator).__name__
    wrappers = "".join(f" in {wrapper}" for wrapper, _ in reversed(ensemble.wrappers))
    return Record(
        model=f"{kind}{wrappers} with {words.count(len(ensemble.trees.roots), 'tree')}",
        cut_off=getattr(ensemble.outputs[0], "threshold", None),
        rows=len(ensemble.points),
        columns=tuple(ensemble.given_names),
        digest=_digest(ensemble),
        release=__version__,
    )


def _digest(ensemble: Ensemble) -> str:
    """Hash the values as the model reads them, so that a table's types and file do not count."""
    found = hashlib.sha256()
    for column, values in zip(ensemble.columns, ensemble.values, strict=True):
        if ensemble.is_input(column):
            codes, distinct = pd.factorize(values)
            found.update(ascii([column.name, *map(plain, distinct)]).encode())
            found.update(np.asarray(codes, "<i8").tobytes())
    return found.hexdigest()[:_DIGITS]
