"""Read a column's formula as arithmetic, and work it out on arrays. No code is run."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from whytree._errors import InputError

_OPERATIONS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d]\w*)")
_LONGEST = 1000  # characters
_ALLOWED = (
    "It may hold columns, numbers, brackets and + - * / // **. "
    "Put a name with spaces or signs in backticks, as in `loan amount`."
)


@dataclass(frozen=True)
class Arithmetic:
    """Operations on columns and numbers, each after its operands."""

    text: str
    steps: tuple[str | float | np.ufunc, ...]

    @classmethod
    def of(cls, text: str, column: str) -> "Arithmetic":
        """Read the formula of a column."""
        names: dict[str, str] = {}

        def plain_name(found: re.Match[str]) -> str:  # Python has no column "class" or "a b"
            key = f"column{len(names)}"
            names[key] = found[1] or found[2]
            return f" {key} "

        text = " ".join(line.strip() for line in text.strip().splitlines())
        code = _NAME.sub(plain_name, text).strip()
        try:
            if len(text) > _LONGEST or "#" in code:
                raise SyntaxError
            steps = _steps(ast.parse(code, mode="eval").body, names)
        except (SyntaxError, ValueError, KeyError, OverflowError, RecursionError, MemoryError):
            raise InputError(
                f"The formula of {column!r}, {text!r:.80}, is not plain arithmetic. {_ALLOWED}"
            ) from None
        return cls(text, tuple(steps))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it names."""
        return tuple(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    def with_labels(self, labels: Mapping[str, str]) -> str:
        """Write it with a label for each column."""
        return _NAME.sub(lambda found: labels[found[1] or found[2]], self.text)

    def of_values(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Work it out for each row. A division by 0 gives an infinity or NaN."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, np.ufunc):
                    stack[-step.nin :] = [step(*stack[-step.nin :])]
                else:
                    stack.append(values[step] if isinstance(step, str) else step)
        return stack.pop()


def _steps(node: ast.expr, names: Mapping[str, str]) -> list[str | float | np.ufunc]:
    match node:
        case ast.Name(id=key):
            return [names[key]]
        case ast.Constant(value=int() | float() as number):
            return [float(number)]
        case ast.UnaryOp(op=operation, operand=operand):
            return [*_steps(operand, names), _OPERATIONS[type(operation)]]
        case ast.BinOp(left=left, op=operation, right=right):
            return [*_steps(left, names), *_steps(right, names), _OPERATIONS[type(operation)]]
    raise SyntaxError
