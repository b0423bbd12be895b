"""What the reasons for one answer share, and how their numbers are written."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import cached_property
from typing import Annotated, Any, Literal

from whytree._render.changes import chance
from whytree._statements.claims import Promise, Unit, measure
from whytree._stored.codec import NOT_STORED, Stored

Peers = Literal["other answers", "background", "given"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Setting:
    """The fields of a `Reason` that do not depend on the row, but for the class it speaks for."""

    label: Any = None
    base: float
    by: Literal["column", "concept"]
    unit: Unit
    reference: Peers
    noun: str
    reference_rows: int
    used_rows: int
    additive: bool = True
    reference_prediction: float | None = None
    probability_of: Any = None
    cut_off: float | None = None
    other_label: Any = None
    fingerprint: str
    _names: Annotated[tuple[str, ...], NOT_STORED]
    # Of the proof, if it rests on steps that are not followed.
    _caveats: Annotated[tuple[str, ...], Stored(since=2)] = ()
    # Whether some columns are computed from others. None if it was stored in version 1, which says
    # neither this nor which values the proof covers.
    _has_derived: Annotated[bool | None, Stored(since=2)] = False
    # A sentence about the free text that stays as it is, if any.
    _held: Annotated[tuple[str, ...], Stored(since=2)] = ()


def chance_text(setting: Setting, probability: float) -> str:
    """Write a probability with enough digits to show on which side of the cut-off it lies."""
    return chance(probability, setting.cut_off or 0.5)


@dataclass(frozen=True)
class NumberWriter:
    """Writes a numeric output and its parts with the same decimals, so that they add up."""

    setting: Setting
    promise: Promise  # any that is about the output
    decimals: int

    @staticmethod
    def decimals_for(
        setting: Setting, promise: Promise, prediction: Any, effects: Sequence[float]
    ) -> int:
        """Return the output's own decimals, or else enough for three digits of the largest part."""
        scale = _scale(promise)
        if (declared := measure(promise).decimals) is not None:
            return declared
        largest = max(map(abs, effects), default=0.0)
        if setting.unit == "ratio" or (setting.unit != "score" and largest == 0):
            largest = abs(prediction)
        magnitude = math.log10(largest * scale) if 0 < largest < math.inf else 2
        return min(max(2 - math.floor(magnitude), 0), 1 if scale > 1 else 12)

    def output(self, value: float) -> str:
        """Write a value of the output. A chance reads as 0% or 100% only if it is that."""
        shown = self._rounded(value)
        if self._scale > 1 and 0 < value < 1 and shown in (0, 100):
            step = 10**-self.decimals
            return f"under {step:g}%" if value < 0.5 else f"over {100 - step:g}%"
        return self._written(shown)

    def sizes(self, prediction: Any, effects: Sequence[float], rest: float) -> list[str]:
        """Write each factor's effect and, last, that of the `rest` of the score."""
        setting = self.setting
        if setting.unit == "ratio":
            changes = [100 * (ratio - 1) for ratio in [*effects, math.exp(rest)]]
            return [f"{change:+,.{0 if abs(change) >= 10 else 1}f}%" for change in changes]
        parts = [*map(self._rounded, effects)]
        if setting.reference_prediction is not None and setting.unit != "score":
            total = self._rounded(prediction) - self._rounded(setting.reference_prediction)
            rest = total - sum(parts)
        about = "about " if setting.unit == "approximate amount" else ""
        return [about + self._signed(part) for part in [*parts, round(rest, self.decimals)]]

    def range(self, promise: Promise) -> str:
        """Write proved limits so that the printed range holds the proved one."""
        # A reason's range comes from a tolerance, so it has both limits.
        assert promise.lower is not None
        assert promise.upper is not None
        lower = self._outwards(promise.lower, ROUND_FLOOR)
        return f"between {lower} and {self._outwards(promise.upper, ROUND_CEILING)}"

    def _outwards(self, limit: float, rounding: str) -> str:
        exact = Decimal(repr(limit)) * self._scale
        return self._written(float(exact.quantize(self._step, rounding, _EXACT)))

    def _signed(self, part: float) -> str:
        size = abs(part)
        text = f"{size:.{self.decimals}f} points" if self._scale > 1 else self._written(size)
        return f"-{text}" if part < 0 else f"+{text}"

    def _rounded(self, value: float) -> float:
        return round(value * self._scale, self.decimals)

    @cached_property
    def _written(self) -> Callable[[float], str]:
        output = measure(self.promise)
        unit = "%" if self._scale > 1 else output.unit
        return replace(output, unit=unit, decimals=self.decimals).quantity

    @cached_property
    def _scale(self) -> int:
        return _scale(self.promise)

    @cached_property
    def _step(self) -> Decimal:
        return Decimal(10) ** -self.decimals


_EXACT = Context(prec=400)


def _scale(promise: Promise) -> int:
    return 100 if promise.kind == "survival" else 1  # chances are in percent
