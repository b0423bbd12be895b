"""A transformed target: the way back to the target's own units is one more link."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special
from sklearn import preprocessing

from whytree._errors import UnsupportedModelError, class_name
from whytree._models import links
from whytree._models.known import check_options
from whytree._models.outputs import Identity, Link, Output, ValueOutput, one_sum

_RISING = (None, np.exp, np.expm1, np.exp2, np.sinh, np.cbrt, special.exp10, special.expit)
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
_CURVES = ("PowerTransformer", "QuantileTransformer")  # steep, so only in float64
_PROBES = np.linspace(-3, 3, 13)


def linked(
    wrapper: Any, outputs: tuple[Output, ...], single: bool, extremes: np.ndarray
) -> tuple[Output, ...]:
    """Return outputs as a `TransformedTargetRegressor` gives them.

    `single` says that they are float32. `extremes` has a row of the least sums and one of the most.
    """
    found = []
    for place, output in enumerate(outputs):
        if not isinstance(output, ValueOutput):
            raise UnsupportedModelError("A transformed target needs a regressor inside it.")
        score = one_sum(output.score)
        back = WayBack.of(wrapper, single, place, len(outputs))
        back.check_between(*score.of(extremes))
        link: Link = _Transformed(score.link, back)
        if back.function is np.exp and score.link == Identity():
            link = links.Exp(links.SINGLE if single else links.DOUBLE)
        found.append(replace(output, score=score._replace(link=link)))
    return tuple(found)


def reach_of(values: np.ndarray, is_leaf: np.ndarray, roots: np.ndarray) -> float:
    """Return the furthest that a sum of these trees' leaves can lie from 0."""
    leaves = np.where(is_leaf, np.abs(values).max(axis=1), 0)
    return float(np.maximum.reduceat(leaves, np.sort(roots)).sum())


@dataclass(frozen=True)
class WayBack:
    """A transformer's inverse for one target, known never to fall by more than its error."""

    transformer: Any = field(repr=False)
    place: int
    width: int
    error: float  # as a share of the result and of the result for 0
    shape: tuple[str, ...] = ()  # some of its values, for the fingerprint

    @classmethod
    def of(cls, wrapper: Any, single: bool, place: int = 0, width: int = 1) -> "WayBack":
        """Refuse a transformer that is not known to keep numbers in order."""
        transformer = wrapper.transformer_
        check_options(transformer)
        known = [
            getattr(preprocessing, name) for name in (_SCALERS if single else _SCALERS + _CURVES)
        ]
        if type(transformer) is preprocessing.FunctionTransformer:
            rises = not transformer.inv_kw_args and transformer.inverse_func in _RISING
        else:
            rises = type(transformer) in known
        if not rises:
            raise _refusal(transformer, "it is not known to keep this model's numbers in order")
        back = cls(transformer, place, width, 2 * links.SINGLE if single else 1e-9)
        return replace(back, shape=tuple(f"{value:.9g}" for value in back(_PROBES)))

    @property
    def function(self) -> Any:
        """The inverse function, if that is all that the transformer is."""
        return getattr(self.transformer, "inverse_func", None)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Apply the inverse. Past the ends of its range it is infinite."""
        table = np.tile(np.clip(values, -1e300, 1e300).reshape(-1, 1), self.width)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            found = np.asarray(self.transformer.inverse_transform(table))[:, self.place]
        return np.where(np.isnan(found), np.copysign(np.inf, values), found)

    def check_between(self, least: float, most: float) -> None:
        """Refuse a power transform that has no inverse for some sum that the trees might give."""
        curved = type(self.transformer) is preprocessing.PowerTransformer
        if curved and not np.isfinite(self(np.array([least, most]))).all():
            raise _refusal(self.transformer, "it has no inverse for the trees' most extreme sums")


@dataclass(frozen=True)
class _Transformed:
    inner: Link
    back: WayBack

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return self.back(self.inner(raw))

    def reach(self, level: float) -> tuple[float, float]:
        error = self.back.error * (abs(level) + abs(self.back(np.zeros(1))[0]) + 1e-30)
        fails_below, holds_from = links.reach_within(self.back, level, error)
        return self.inner.reach(fails_below)[0], self.inner.reach(holds_from)[1]


def _refusal(transformer: Any, cause: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"whytree cannot follow the target back through this {class_name(transformer)}: {cause}. "
        "Explain the model inside, in transformed units: Explainer(model.regressor_, X)."
    )
